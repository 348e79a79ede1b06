"""`fer review`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="RUN_DIR", help="a run's folder")
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("review.html"),
        metavar="FILE.html",
        help="the page, which holds faces and which only you can read (default: %(default)s)",
    )
    parser.add_argument(
        "--root",
        action="append",
        default=[],
        dest="roots",
        type=Path,
        metavar="PATH",
        help="where the corpus lies now, if it has moved; repeat it for each root of a composite",
    )
    parser.add_argument(
        "--allow-changed",
        action="store_true",
        help="show the corpus's present files, marked, although it has changed since the run",
    )
    parser.add_argument(
        "--no-pictures",
        action="store_false",
        dest="pictures",
        help="list the samples by id, which needs no corpus",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier review")


def run(arguments: Namespace) -> None:
    from fer.workflows.review import review

    options = ("out", "roots", "allow_changed", "pictures", "overwrite")
    print(review(arguments.folder, **{name: getattr(arguments, name) for name in options}))
