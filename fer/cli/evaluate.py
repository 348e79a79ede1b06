"""`fer evaluate`."""

import argparse
import re
import sys

from fer.cli.options import add_experiment, add_switch, keyword_arguments


def _shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d+)/([1-9]\d*)", text)
    if not match or int(match[1]) > int(match[2]):
        raise argparse.ArgumentTypeError(f"'{text}' should read I/N, with I from 0 or 1 up to N")
    return int(match[1]), int(match[2])


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"'{text}' should be a whole number from 1")
    return int(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_experiment(parser)
    parser.add_argument("--seeds", type=_count, metavar="N", help="repeat with N seeds")
    parser.add_argument("--model", help="score this finished model; trains nothing")
    add_switch(parser, "--restrict", "let --model choose only among the corpus's classes")
    add_switch(parser, "--explain", "add accuracy with each segment hidden, and Grad-CAM")
    parser.add_argument(
        "--predictions",
        action="append",
        metavar="FILE.csv",
        help="score predictions that other code made",
    )
    parser.add_argument(
        "--against", metavar="METHOD", help="test this method against each other one"
    )
    add_switch(parser, "--keep-weights", "write each fold's model under weights/")
    parser.add_argument("--out", metavar="DIR", help="default: a folder under runs/")
    parser.add_argument(
        "--workers", type=_count, help="local processes (default: all cores or GPUs)"
    )
    parser.add_argument("--backend", choices=["local", "ray"], default="local")
    parser.add_argument(
        "--shard", type=_shard, default=(0, 1), metavar="I/N", help="do one N-th of the folds"
    )


def run(arguments: argparse.Namespace) -> None:
    from fer.reporting.terminal import table
    from fer.workflows.evaluate import evaluate

    result = evaluate(arguments.dataset, *arguments.roots, **keyword_arguments(arguments))
    if not result.finished:
        return
    print(table(result.parts or [result]))
    print(f"report: {result.folder / 'report.html'}", file=sys.stderr)
