"""`fer check`."""

import argparse
import json

from fer.cli.columns import columns
from fer.cli.options import add_corpus, parse_settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_corpus(parser)
    parser.add_argument("--json", action="store_true", help="print the counts and problems as JSON")
    parser.add_argument("--quick", action="store_true", help="read sheets and folders, no images")


def run(arguments: argparse.Namespace) -> None:
    from fer.workflows.check import check

    found = check(
        arguments.dataset,
        *arguments.roots,
        protocol=arguments.protocol,
        input=arguments.input,
        target=arguments.target,
        subject=arguments.subject,
        settings=parse_settings(arguments.set),
        quick=arguments.quick,
    )
    if arguments.json:
        print(json.dumps(found.as_json(), indent=2))
        return
    subjects = f"{len(found.by_subject)} subjects" if found.by_subject else "no subject ids"
    print(f"{found.title}: {found.samples} samples, {subjects}\n")
    rows = [
        [name, *(row[c] for c in found.classes), found.totals[name]]
        for name, row in found.by_subject.items()
    ]
    rows.append(["all", *found.classes.values(), found.samples])
    print(columns([["subject", *found.classes, "total"], *rows]))
    print(f"\n{len(found.problems) or 'no'} problems", *found.problems, sep="\n  ")
