"""`fer train`."""

import argparse
import os

from fer.cli.options import add_experiment, keyword_arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_experiment(parser)
    parser.add_argument("--out", required=True, metavar="MODEL", help="a .safetensors file")
    parser.add_argument("--seed", type=int, metavar="N")
    parser.add_argument(
        "--validation", type=float, metavar="SHARE", help="subjects to validate on (default 0.1)"
    )
    parser.add_argument("--devices", type=int, metavar="N", help="GPUs or CPU processes per node")
    parser.add_argument("--nodes", type=int, metavar="N")
    parser.add_argument("--licence", help="the terms to record in the model file")


def run(arguments: argparse.Namespace) -> None:
    from fer.core.modelfile import ModelFile
    from fer.workflows.train import train

    options = keyword_arguments(arguments)
    path = train(arguments.dataset, *arguments.roots, method=options.pop("methods"), **options)
    if any(os.environ.get(rank, "0") != "0" for rank in ("LOCAL_RANK", "NODE_RANK", "RANK")):
        return
    if not path.exists():  # another process of a Slurm job writes it
        return
    info = ModelFile.open(path).info
    print(f"{path}: {info.name}, {info.target.kind} {', '.join(info.classes)}")
    if held := info.training.get("validation"):
        mark = "synthetic " if info.training["synthetic"] else ""
        headings = {
            key: title if title.isupper() else title.lower()
            for key, title in info.target.headings.items()
        }
        scores = ", ".join(f"{title} {held[key]:z.3f}" for key, title in headings.items())
        print(f"{mark}validation on {held['samples']} samples: {scores}")
