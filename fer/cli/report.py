"""`fer report`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "runs", nargs="+", type=Path, metavar="RUN", help="a run's folder, or a folder of runs"
    )
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("report.html"),
        metavar="FILE.html",
        help="the page; FILE-table.tex, .md, .csv and FILE-figures/ go beside it "
        "(default: %(default)s)",
    )
    parser.add_argument(
        "--against",
        metavar="METHOD",
        help="test this planned method against each of the others, instead of all pairs",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier report")


def run(arguments: Namespace) -> None:
    from fer.reporting.terminal import describe
    from fer.workflows.report import report

    groups = report(
        *arguments.runs, out=arguments.out, overwrite=arguments.overwrite, against=arguments.against
    )
    print(describe(groups))
