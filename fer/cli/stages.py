"""`fer stages`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from fer.cli.options import add_set, parse_settings


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("source", type=Path, metavar="INPUT", help="an image, a video or a folder of frames")
    add("--out", type=Path, required=True, metavar="FILE.png", help="or .jpg, .pdf or .svg")
    add(
        "--input",
        choices=("photos", "faces"),
        default="photos",
        help="photos: find the face (default); faces: already cropped",
    )
    add_set(parser, "a setting such as weights=FILE (AlexNet's), detector=yunet or wavelet=haar")
    add("--overwrite", action="store_true", help="replace an existing picture")


def run(arguments: Namespace) -> None:
    from fer.workflows.stages import stages

    picture = stages(
        arguments.source,
        arguments.out,
        input=arguments.input,
        settings=parse_settings(arguments.set),
        overwrite=arguments.overwrite,
    )
    print(picture)
