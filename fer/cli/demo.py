"""`fer demo`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

_NEXT = """\
With your own data:

  fer evaluate rafd path/to/RaFD --method lbp+svm --method fusion-hinge
  fer evaluate casme2 path/to/CASME2 --method lbptop+svm --method ststnet
  fer evaluate table path/to/samples.csv    # columns: path, label, subject"""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("runs/demo"),
        metavar="DIR",
        help="for the drawn faces and the results (default: %(default)s)",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace other results there")


def run(arguments: Namespace) -> None:
    from fer.reporting.terminal import table
    from fer.workflows.demo import demo

    for result in demo(arguments.out, overwrite=arguments.overwrite):
        print(table([result]), f"Report: {result.folder / 'report.html'}", "", sep="\n")
    print(_NEXT)
