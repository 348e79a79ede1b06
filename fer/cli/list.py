"""`fer list`."""

import argparse
import textwrap

from fer.cli.columns import columns

_INDENT = 30


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "method", nargs="?", help="show this method's keys, defaults and their meanings"
    )


def run(arguments: argparse.Namespace) -> None:
    from fer.workflows.listing import listing, method_keys

    if arguments.method:
        for key in method_keys(arguments.method):
            setting = f"{key.name}={key.default}"
            print(
                textwrap.fill(
                    f"{setting:{_INDENT - 2}}  {key.meaning}", 100, subsequent_indent=" " * _INDENT
                )
            )
        return
    for heading, names in listing().items():
        print(heading, columns(list(names.items()), indent="  "), "", sep="\n")
