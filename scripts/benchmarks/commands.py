"""How quickly commands answer, and whether their time grows faster than the job."""

import io
import subprocess
import sys
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from PIL import Image, ImageOps

from benchmarks.harness import Bench, Comparison
from fer.datasets.catalog import read

_USUAL_SIZE = 500
_UNITS = {"happiness": "6+12", "surprise": "1+2+5", "sadness": "1+15", "neutral": "14"}


def _python(*words: object) -> str:
    command = [sys.executable, *map(str, words)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


_fer = partial(_python, "-m", "fer")


@dataclass(frozen=True)
class Call:
    """One call of fer on a table of faces, as a command or in Python.

    Attributes:
        options, settings: The keyword arguments and the `--set` keys. `FOLDER` is the table's.
    """

    name: str
    options: dict[str, str] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)

    @property
    def flags(self) -> list[str]:
        options = [word for key, value in self.options.items() for word in (f"--{key}", value)]
        pairs = (f"{key}={value}".replace(" ", "") for key, value in self.settings.items())
        return options + [word for pair in pairs for word in ("--set", pair)]

    def run(self, table: Path, api: bool) -> str:
        source = (
            [str(table.with_name("faces"))] if self.name == "predict" else ["table", str(table)]
        )
        words = ["-m", "fer", self.name, *source, *self.flags, "--input", "faces"]
        if api:
            keywords = self.options | ({"settings": self.settings} if self.settings else {})
            call = f"fer.{self.name}(*{source}, **{keywords}, input='faces')"
            words = [
                "-c",
                f"import fer; result = {call}; print(getattr(result, 'metrics', result))",
            ]
        return _python(*(word.replace("FOLDER", str(table.parent)) for word in words))


def help_(bench: Bench) -> Comparison:
    def check(text: str, _: None) -> str:
        assert "evaluate" in text
        return "lists the commands"

    return Comparison("`fer --help`", partial(_fer, "--help"), check)


def run_again(bench: Bench) -> Comparison:
    table = bench.data / "megc2019-flow" / "samples.csv"
    command = partial(_fer, "evaluate", "table", table, "--input", "flow", "--method", "flow+svm")
    first = command()

    def check(again: str, _: None) -> str:
        assert again == first
        return "the same table"

    return Comparison("A finished `evaluate` of 442 clips, run again", command, check)


def demo(bench: Bench) -> Comparison:
    def check(text: str, _: None) -> str:
        assert "synthetic" in text.lower()
        return "marked synthetic"

    return Comparison("`fer demo`", partial(_fer, "demo"), check)


def every_pair(bench: Bench) -> Comparison:
    weights = bench.data / "weights" / "alexnet_conv1-5.safetensors"
    words = ["table", bench.data / "london" / "samples.csv", "--set", f"weights={weights}"]

    def check(text: str, _: None) -> str:
        assert "pixels+hcrf" in text
        return "prints the table"

    work = "Every feature with every classifier on `london`, 56 methods"
    return Comparison(work, partial(_fer, "evaluate", *words, "--config", "every-pair"), check)


def _faces(bench: Bench, count: int) -> Path:
    """Write a table of FER+ faces, for timing only: its subjects and units are made up.

    The faces are upside down, or the default method would refuse them as its own training images.
    """
    (folder := bench.scratch / str(count) / "faces").mkdir(parents=True)
    rows = []
    for index, sample in enumerate(read("ferplus", [bench.data / "ferplus.zip"]).rows[:count]):
        ImageOps.flip(Image.open(io.BytesIO(sample.encoded or b""))).save(folder / f"{index}.png")
        shares, units = sample.votes or (), _UNITS.get(sample.label, "4")
        views = {"path": f"faces/{index}.png", "path before": f"faces/{max(index - 50, 0)}.png"}
        labels = {"label": sample.label, "action_units": units, "valence": shares[1] - shares[3]}
        rows.append(views | labels | {"subject": index % 50})
    table, listed = folder.with_name("samples.csv"), pd.DataFrame(rows)
    listed.to_csv(table, index=False)
    ids = [sample.id for sample in read("table", [table])]
    pd.DataFrame({"sample": ids, "predicted": "neutral"}).to_csv(
        table.with_name("theirs.csv"), index=False
    )
    return table


def growth(call: Call, bench: Bench) -> Comparison:
    """Time a command at ten times the usual size; the baseline is ten runs at the usual size."""
    small = round(_USUAL_SIZE * bench.scale)
    tables = {count: _faces(bench, count) for count in (small, 10 * small)}

    def run(count: int) -> str:
        return call.run(tables[count], bench.api)

    def check(large: str, usual: Any) -> str:
        assert large and usual and (large != usual or call.name == "train")  # it prints a path
        return "both finish"

    work = f"`fer {' '.join([call.name, *call.flags])}` on {10 * small:,} faces"
    usual = f"Ten times the run on {small}"
    return Comparison(work, partial(run, 10 * small), check, partial(run, small), usual, 10)


def _evaluate(method: str = "", target: str = "", **settings: Any) -> Call:
    options = {"split": "kfold:5", "target": target, "method": method}
    return Call("evaluate", {key: value for key, value in options.items() if value}, settings)


_GROWING = {
    "check": Call("check"),
    "predict": Call("predict"),
    "train": Call(
        "train", {"method": "wavelet-softmax", "out": "model.safetensors"}, {"epochs": 5}
    ),
    "default": _evaluate(),
    **{
        method: _evaluate(method)
        for method in ("dct-hinge", "lbp+svm", "hog+knn", "gabor+lvq", "dct+id3", "dct+hmm")
    },
    "units": _evaluate("hog+svm", "action-units"),
    "numbers": _evaluate("hog+svm", "valence"),
    "baseline": _evaluate("hog+knn", baseline="subject"),
    "views": _evaluate("dct-hinge", epochs=5, views="apex,before"),
    "search": _evaluate("dct-hinge", epochs=5, search={"dropout": [0, 0.3]}),
    "early-stopping": _evaluate("dct-hinge", patience=2, keep="best"),
    "pretrain": _evaluate("dct-hinge", epochs=5, pretrain="FOLDER/samples.csv"),
    "outside": Call("evaluate", {"split": "kfold:5", "predictions": "FOLDER/theirs.csv"}),
}
ROWS = {
    "help": help_,
    "run-again": run_again,
    "demo": demo,
    "every-pair": every_pair,
    **{f"growth-{name}": partial(growth, call) for name, call in _GROWING.items()},
}
