"""How quickly commands answer, and whether their time grows faster than the job."""

import io
import subprocess
import sys
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from PIL import Image, ImageOps

from benchmarks.harness import Bench, Comparison
from fer.datasets.catalog import read

_USUAL_SIZE = 500
_UNITS = {"happiness": "6+12", "surprise": "1+2+5", "sadness": "1+15", "neutral": "14"}


def _fer(*words: object) -> str:
    command = [sys.executable, "-m", "fer", *map(str, words)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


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


def growth(words: str, bench: Bench) -> Comparison:
    """Time a command at ten times the usual size; the baseline is ten runs at the usual size."""
    small = round(_USUAL_SIZE * bench.scale)
    tables = {count: _faces(bench, count) for count in (small, 10 * small)}

    def run(count: int) -> str:
        table = tables[count]
        source = [table.with_name("faces")] if words == "predict" else ["table", table]
        command, *flags = (word.replace("FOLDER", str(table.parent)) for word in words.split())
        return _fer(command, *source, *flags, "--input", "faces")

    def check(large: str, usual: Any) -> str:
        assert large and usual and large != usual
        return "both finish"

    work = f"`fer {words}` on {10 * small:,} faces"
    usual = f"Ten times the run on {small}"
    return Comparison(work, partial(run, 10 * small), check, partial(run, small), usual, 10)


_GROWING = {
    "check": "check",
    "predict": "predict",
    "train": "train --method wavelet-softmax --set epochs=5 --out model.safetensors",
    "default": "evaluate --split kfold:5",
    **{
        method: f"evaluate --split kfold:5 --method {method}"
        for method in ("dct-hinge", "lbp+svm", "hog+knn", "gabor+lvq", "dct+id3", "dct+hmm")
    },
    **{
        name: f"evaluate --split kfold:5 {words}"
        for name, words in {
            "units": "--target action-units --method hog+svm",
            "numbers": "--target valence --method hog+svm",
            "baseline": "--method hog+knn --set baseline=subject",
            "views": "--method dct-hinge --set epochs=5 --set views=apex,before",
            "search": "--method dct-hinge --set epochs=5 --set search={'dropout':[0,0.3]}",
            "early-stopping": "--method dct-hinge --set patience=2 --set keep=best",
            "pretrain": "--method dct-hinge --set epochs=5 --set pretrain=FOLDER/samples.csv",
            "outside": "--predictions FOLDER/theirs.csv",
        }.items()
    },
}
ROWS = {
    "help": help_,
    "run-again": run_again,
    "demo": demo,
    "every-pair": every_pair,
    **{f"growth-{name}": partial(growth, words) for name, words in _GROWING.items()},
}
