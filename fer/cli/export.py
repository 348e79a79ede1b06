"""`fer export`."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", nargs="?", help="a model file (default: the shipped model)")
    add("--out", required=True, metavar="FILE.onnx")
    add("--method", metavar="FILE.yaml", help="your own network, if it has one")
    add("--embeddings", action="store_true", help="add `embedding` as a second output")
    add("--allow-training-data", action="store_true", help="export a model with training features")
    add("--overwrite", action="store_true")

    add = parser.add_argument_group("precision").add_argument
    add("--precision", choices=("float32", "float16", "int8"), default="float32")
    add(
        "--check",
        nargs="+",
        metavar=("DATASET", "ROOT"),
        help="calibrate on these samples, and print the accuracy before and after",
    )
    add("--protocol", help="which samples and classes of that dataset; see `fer list`")
    add("--input", choices=("photos", "faces", "flow"), help="what that dataset's files are")
    add("--allow-loss", action="store_true", help="write the file even if it loses over a point")


def run(arguments: argparse.Namespace) -> None:
    from fer.core.modelfile import DEFAULT_MODEL
    from fer.workflows.export import export, read_comparison

    path = export(
        arguments.model or DEFAULT_MODEL,
        arguments.out,
        method=arguments.method,
        precision=arguments.precision,
        check=arguments.check,
        protocol=arguments.protocol,
        input=arguments.input,
        allow_loss=arguments.allow_loss,
        embeddings=arguments.embeddings,
        allow_training_data=arguments.allow_training_data,
        overwrite=arguments.overwrite,
    )
    if arguments.check:
        print(read_comparison(path))
    print(path)
