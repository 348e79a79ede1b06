"""`fer predict`."""

import argparse
import sys
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", type=Path, metavar="INPUT", help="an image, video, folder or table")
    add("--model", help="a .safetensors or .onnx file (default: the shipped model)")
    add(
        "--input",
        choices=("photos", "faces", "flow"),
        help="photos: find the faces (default); faces: already cropped; flow: ready flow maps",
    )
    add("--detector", help="builtin, cascade, yunet or a YuNet file (default: the model's own)")
    add("--threshold", type=float, metavar="T", help="the confidence that a face needs, 0 to 1")
    add(
        "--method", type=Path, metavar="FILE.yaml", help="names the model's network, if it is yours"
    )
    add("--device", default="cpu", help="cpu (default), cuda or cuda:N")

    add = parser.add_argument_group("video").add_argument
    add("--smooth", type=float, default=0.0, metavar="SECONDS", help="average each face's scores")
    add("--window", type=float, metavar="SECONDS", help="slide a clip model over a long video")
    add("--stride", type=float, metavar="SECONDS", help="between windows (default: half a window)")

    add = parser.add_argument_group("a person's baseline").add_argument
    add("--baseline", type=float, metavar="SECONDS", help="each face's first seconds in a video")
    add(
        "--reference",
        action="append",
        type=Path,
        metavar="IMAGE",
        help="one person's neutral face; may be repeated, or be a folder or a video",
    )
    add("--subject", metavar="COLUMN", help="the column of a table that names the person")

    add = parser.add_argument_group("output").add_argument
    add("--out", type=Path, metavar="FILE.csv", help="write the table here, instead of printing it")
    add("--details", action="store_true", help="add detection confidence, head pose and landmarks")
    add("--embeddings", type=Path, metavar="FILE.npy", help="write an embedding for each row")
    add("--annotate", type=Path, metavar="FILE", help="write the image or video with boxes drawn")
    add("--overwrite", action="store_true", help="replace existing output files")


def run(arguments: argparse.Namespace) -> None:
    from fer.core.modelfile import DEFAULT_MODEL
    from fer.deploy.options import Options
    from fer.workflows.predict import load, write_predictions

    predictor = load(
        arguments.model or DEFAULT_MODEL,
        device=arguments.device,
        detector=arguments.detector,
        threshold=arguments.threshold,
        method=arguments.method,
    )
    options = Options(
        input=arguments.input,
        smooth=arguments.smooth,
        baseline=arguments.baseline,
        reference=arguments.reference,
        window=arguments.window,
        stride=arguments.stride,
        subject=arguments.subject,
    )
    write_predictions(
        predictor,
        arguments.inputs,
        arguments.out or sys.stdout,
        options,
        details=arguments.details,
        annotate=arguments.annotate,
        embeddings=arguments.embeddings,
        overwrite=arguments.overwrite,
    )
