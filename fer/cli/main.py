"""The `fer` command. A module per subcommand gives `add_arguments` and `run`."""

import argparse
import gc
import io
import logging
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

from fer.core.errors import UserError, needing_full_install
from fer.core.version import __version__
from fer.evaluation.allocator import keep_freed_memory

COMMANDS = {
    "demo": "compare methods on a small synthetic corpus, offline",
    "list": "show the datasets, protocols, methods and shipped models",
    "check": "count a corpus's samples and show every problem",
    "evaluate": "compare methods on held-out subjects, or score a finished model",
    "train": "fit a method on a whole corpus and write a model file",
    "report": "merge finished runs into one report",
    "review": "show a run's samples as the models saw them, the worst errors first",
    "predict": "classify the faces in images, clips and videos",
    "export": "write a model as one checked ONNX file",
    "spot": "find brief facial movements in long video",
    "stages": "draw each processing stage for one image or clip",
    "cache": "show or clear the cache of prepared faces",
}


class Terminated(BaseException):
    """Raised by SIGTERM, so that a command removes its partial files as it does on Ctrl-C."""


def _terminate(*_: object) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # a second signal ends the process at once
    raise Terminated


def build_parser(chosen: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="fer", description="Facial expression and micro-expression recognition."
    )
    parser.add_argument("--version", action="version", version=f"fer-lab {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if name == chosen:
            module = import_module(f"fer.cli.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    return parser


def _print_any_name() -> None:
    """Write UTF-8 to files and pipes. Windows would use a code page, which lacks most letters."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            encoding = stream.encoding if stream.isatty() else "utf-8"
            errors = "backslashreplace" if stream.errors == "strict" else stream.errors
            stream.reconfigure(encoding=encoding, errors=errors)


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    _print_any_name()
    words = list(sys.argv[1:] if argv is None else argv)
    log = logging.getLogger("fer")
    handler = logging.StreamHandler()
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        with needing_full_install(f"`fer {' '.join(words[:1])}`"):
            arguments = build_parser(words[0] if words else None).parse_args(words)
            arguments.run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except UserError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except OSError as error:
        print(f"error: {error}\n  Put that right and repeat the command.", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("interrupted; the same command carries on from here", file=sys.stderr)
        return 130
    except Terminated:
        print("terminated", file=sys.stderr)
        return 128 + signal.SIGTERM
    finally:
        log.removeHandler(handler)
    return 0


def run() -> None:
    """The installed command."""
    signal.signal(signal.SIGTERM, _terminate)
    keep_freed_memory()
    status = main()
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    gc.freeze()  # collecting torch's objects on the way out would take half a second
    sys.exit(status)
