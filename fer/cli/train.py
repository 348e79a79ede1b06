"""`fer train`."""

import argparse
import os

from fer.cli.options import add_experiment, add_switch, keyword_arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_experiment(parser)
    parser.add_argument("--out", required=True, metavar="MODEL", help="a .safetensors file")
    parser.add_argument("--seed", type=int, metavar="N")
    parser.add_argument(
        "--validation", type=float, metavar="SHARE", help="subjects to validate on (default 0.1)"
    )
    parser.add_argument("--devices", type=int, metavar="N", help="GPUs or CPU processes per node")
    parser.add_argument("--nodes", type=int, metavar="N")
    parser.add_argument("--logger", choices=["csv", "tensorboard"])
    parser.add_argument("--licence", help="the terms to record in the model file")
    add_switch(parser, "--allow-training-data", "write a model that holds training features")


def run(arguments: argparse.Namespace) -> None:
    from fer.core.modelfile import ModelFile
    from fer.workflows.train import train

    path = train(arguments.dataset, *arguments.roots, **keyword_arguments(arguments))
    if any(os.environ.get(rank, "0") != "0" for rank in ("LOCAL_RANK", "NODE_RANK", "RANK")):
        return
    if not path.exists():  # another process of a Slurm job writes it
        return
    info = ModelFile.open(path).info
    print(f"{path}: {info.name}, classes {', '.join(info.classes)}")
    if held := info.training.get("validation"):
        mark = "synthetic " if info.training["synthetic"] else ""
        print(
            f"{mark}validation on {held['samples']} samples: accuracy {held['accuracy']:.3f}, "
            f"UF1 {held['uf1']:.3f}, UAR {held['uar']:.3f}"
        )
