"""`fer spot`."""

import argparse
from pathlib import Path

from fer.cli.options import add_set, parse_settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("videos", nargs="+", type=Path, metavar="VIDEO", help="a video file or a folder of frames")
    add("--model", help="classifies each event: a model file, or a shipped model's name")
    add("--out", type=Path, metavar="FILE.csv", help="write the table here, instead of printing it")
    add("--timeline", type=Path, metavar="FILE.png", help="draw regional motion and the events")
    add_set(
        parser,
        "fps (a folder needs it), threshold, shortest, longest, least_motion, rate, "
        "detector or input",
    )
    add("--overwrite", action="store_true", help="replace existing output files")


def run(arguments: argparse.Namespace) -> None:
    from fer.core.spreadsheets import csv_text
    from fer.workflows.spot import spot

    table = spot(
        *arguments.videos,
        model=arguments.model,
        settings=parse_settings(arguments.set),
        out=arguments.out,
        timeline=arguments.timeline,
        overwrite=arguments.overwrite,
    )
    if not arguments.out:
        print(csv_text(table), end="")
