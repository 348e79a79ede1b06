"""`fer export`."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", nargs="?", help="a model file (default: the shipped model)")
    parser.add_argument("--out", required=True, metavar="FILE.onnx")
    parser.add_argument("--method", metavar="FILE.yaml", help="your own network, if it has one")
    parser.add_argument(
        "--allow-training-data", action="store_true", help="export a model with training features"
    )
    parser.add_argument("--overwrite", action="store_true")


def run(arguments: argparse.Namespace) -> None:
    from fer.core.modelfile import DEFAULT_MODEL
    from fer.workflows.export import export

    path = export(
        arguments.model or DEFAULT_MODEL,
        arguments.out,
        method=arguments.method,
        allow_training_data=arguments.allow_training_data,
        overwrite=arguments.overwrite,
    )
    print(path)
