"""`fer list`."""

import argparse

from fer.cli.columns import columns


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("method", nargs="?", help="show this method's --set keys instead")


def run(arguments: argparse.Namespace) -> None:
    from fer.workflows.listing import listing, method_keys

    if arguments.method:
        print("\n".join(method_keys(arguments.method)))
        return
    for heading, names in listing().items():
        print(heading, columns(list(names.items()), indent="  "), "", sep="\n")
