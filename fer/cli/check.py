"""`fer check`."""

import argparse
import json
from collections import Counter

from fer.cli.columns import columns
from fer.cli.options import add_corpus, keyword_arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_corpus(parser)
    parser.add_argument("--json", action="store_true", help="print the counts and problems as JSON")
    parser.add_argument("--quick", action="store_true", help="read sheets and folders, no images")
    parser.add_argument(
        "--out", metavar="FILE.csv", help="write each sample with its label and fold"
    )
    parser.add_argument("--split", help="the split whose folds are written; see `fer list`")
    parser.add_argument("--seed", type=int, metavar="N", help="draws a random split (default 0)")
    parser.add_argument("--overwrite", action="store_true", help="replace that file")


def run(arguments: argparse.Namespace) -> None:
    from fer.workflows.check import check

    options = keyword_arguments(arguments)
    del options["json"]
    found = check(arguments.dataset, *arguments.roots, **options)
    if arguments.json:
        print(json.dumps(found.as_json(), indent=2))
        return
    subjects = f"{len(found.by_subject)} subjects" if found.by_subject else "no subject ids"
    print(f"{found.title}: {found.samples} samples, {subjects}\n")
    counts = [(name, row, found.subject_sizes[name]) for name, row in found.by_subject.items()]
    counts.append(("all", Counter(found.classes), found.samples))
    rows = [[name, *(row[c] for c in found.classes), size] for name, row, size in counts]
    print(columns([["subject", *found.classes, "total"], *rows]))
    print(f"\n{len(found.problems) or 'no'} problems", *found.problems, sep="\n  ")
