"""`fer predict`."""

import argparse
import sys
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", type=Path, metavar="INPUT", help="an image, a video or a folder")
    add("--model", help="a .safetensors or .onnx file (default: the shipped model)")
    add(
        "--input",
        choices=("photos", "faces", "flow"),
        help="photos: find the faces (default); faces: already cropped; flow: ready flow maps",
    )
    add("--detector", help="builtin, cascade, yunet or a YuNet file (default: the model's own)")
    add(
        "--method", type=Path, metavar="FILE.yaml", help="names the model's network, if it is yours"
    )
    add("--device", default="cpu", help="cpu (default), cuda or cuda:N")
    add("--out", type=Path, metavar="FILE.csv", help="write the table here, instead of printing it")
    add("--annotate", type=Path, metavar="FILE", help="write the image or video with boxes drawn")
    add("--overwrite", action="store_true", help="replace existing output files")


def run(arguments: argparse.Namespace) -> None:
    from fer.core.modelfile import DEFAULT_MODEL
    from fer.workflows.predict import load, write_predictions

    predictor = load(
        arguments.model or DEFAULT_MODEL,
        device=arguments.device,
        detector=arguments.detector,
        method=arguments.method,
    )
    write_predictions(
        predictor,
        arguments.inputs,
        arguments.out or sys.stdout,
        input=arguments.input,
        annotate=arguments.annotate,
        overwrite=arguments.overwrite,
    )
