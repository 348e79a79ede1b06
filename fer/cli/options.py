"""Flags that several commands share."""

import argparse
from typing import Any

from fer.core.errors import UserError


def add_corpus(parser: argparse.ArgumentParser, optional: bool = False) -> None:
    parser.add_argument("dataset", nargs="?" if optional else None, help="see `fer list`")
    parser.add_argument(
        "roots", nargs="*" if optional else "+", metavar="root", help="its folder, or a table"
    )
    parser.add_argument("--protocol", help="which samples and classes; see `fer list`")
    parser.add_argument(
        "--input",
        choices=["photos", "faces", "flow"],
        help="photos (find the face), faces (already cropped) or flow (ready flow maps)",
    )
    parser.add_argument("--target", help="label, action-units, or numeric columns: valence,arousal")
    parser.add_argument("--subject", metavar="COLUMN", help="a table's subject column, or none")
    add_set(parser, "a setting for every method that has it, or METHOD.KEY=VALUE for one")


def add_experiment(parser: argparse.ArgumentParser) -> None:
    add_corpus(parser, optional=True)
    parser.add_argument(
        "--method",
        action="append",
        dest="methods",
        metavar="M",
        help="a preset, FEATURES+CLASSIFIER or a YAML file (default: the recommended one)",
    )
    parser.add_argument("--from", dest="start_from", metavar="MODEL", help="a model to start from")
    parser.add_argument("--split", help="such as loso, kfold:5 or official; see `fer list`")
    parser.add_argument("--device", help="auto, cpu, cuda or cuda:N")
    parser.add_argument("--logger", help="csv, tensorboard, mlflow, wandb or a class path")
    add_switch(parser, "--allow-training-data", "write a model that holds training features")
    parser.add_argument("--config", help="a YAML file of these settings; flags override it")
    parser.add_argument("--overwrite", action="store_true", help="replace earlier results")
    add_switch(parser, "--skip-unusable", "leave out samples that are damaged or show no face")


def add_set(parser: argparse.ArgumentParser, help: str) -> None:
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help=help)


def add_switch(parser: argparse.ArgumentParser, flag: str, help: str) -> None:
    """Add a flag that is None when absent, so that a config file's value stands."""
    parser.add_argument(flag, action="store_true", default=None, help=help)


def parse_settings(pairs: list[str]) -> dict[str, Any]:
    """Return `KEY=VALUE` flags as a dict, with the values read as YAML."""
    from fer.core.settings import FILE_KEYS, parse_yaml

    settings = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not equals or not key.strip():
            raise UserError(f"--set {pair} should read KEY=VALUE, as in --set epochs=10")
        is_file = key.strip().rpartition(".")[2] in FILE_KEYS
        settings[key.strip()] = value if is_file else parse_yaml(value, f"--set {pair}")
    return settings


def keyword_arguments(arguments: argparse.Namespace) -> dict[str, Any]:
    """Return the flags as the workflow's keyword arguments."""
    values = {
        k: v for k, v in vars(arguments).items() if k not in ("command", "run", "dataset", "roots")
    }
    values["settings"] = parse_settings(values.pop("set"))
    return values
