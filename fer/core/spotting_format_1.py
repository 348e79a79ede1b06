"""The spotting runs of format 1, which had no `run.json` and kept only the totals over videos."""

import html
import json
import re
import shlex
from collections import Counter
from pathlib import Path
from typing import Any

import pandas as pd

from fer.core.cache import digest
from fer.core.samples import Problem
from fer.core.settings import read_document
from fer.core.targets import Intervals

_SIZE = re.compile(r"<figcaption>(.*), spotting: (\d+) videos, (\d+) subjects</figcaption>")


def is_spotting_run(folder: Path) -> bool:
    """The page was written last, so it marks a finished run."""
    page = folder / "report.html"
    return page.is_file() and b'<p class="kicker">Spotting report</p>' in page.read_bytes()


def record_and_totals(folder: Path) -> tuple[dict[str, Any], pd.DataFrame]:
    """Return what `run.json` would hold, and a table of videos with one row for them all."""
    page, config = (folder / "report.html").read_text("utf-8"), folder / "config.yaml"
    metrics, settings = json.loads((folder / "metrics.json").read_bytes()), read_document(config)
    if not (size := _SIZE.search(page)):
        raise ValueError("report.html has lost its table")
    name, videos, subjects = html.unescape(size[1]), int(size[2]), int(size[3])
    listed = re.findall(r"<li>(.*?)</li>", page.partition("<h3>Problems</h3>")[2], re.DOTALL)
    totals = pd.DataFrame([_totals(method, name, scores) for method, scores in metrics.items()])
    true = totals.filter(like="true_").iloc[0].tolist()
    record = {
        "format": 1,
        "dataset": name,
        "protocol": "spotting",
        "split": "loso",
        "input": settings["set"].get("input", "photos"),
        "shares_subjects": False,
        "synthetic": "<li>Synthetic or semi-synthetic" in page,
        "target": Intervals(),
        "samples": videos,
        "subjects": subjects,
        "samples_key": digest(settings["dataset"], settings["roots"], videos, subjects, true),
        "seeds": [0],
        "device": "cpu",
        "command": shlex.join(["fer", "evaluate", "--config", str(config)]),
        "versions": {},
        "folds": [],
        "methods": {key: _method(key, settings["set"], one) for key, one in metrics.items()},
        "problems": [_problem(html.unescape(line)) for line in listed],
    }
    return record, totals


def _totals(method: str, dataset: str, scores: dict[str, Any]) -> dict[str, Any]:
    row = {"method": method, "seed": 0, "fold": "", "sample": "", "dataset": dataset, "subject": ""}
    for kind in ("micro", "macro"):
        row |= {f"{count}_{kind}": scores[kind][count] for count in Intervals.counts}
    # Only their sum is ever read.
    return row | {"hits_any_kind_micro": scores["any_kind"]["hits"], "hits_any_kind_macro": 0}


def _method(name: str, given: dict[str, Any], scores: dict[str, Any]) -> dict[str, Any]:
    general = {key: value for key, value in given.items() if "." not in key}
    own = {k.partition(".")[2]: v for k, v in given.items() if k.startswith(f"{name}.")}
    chosen = Counter(f"{value:.4g}" for value in scores["thresholds"].values())
    return {
        "settings": {"spotter": name, **general, **own},
        "seconds": 0,
        "ms_per_sample": 0,
        "random": False,
        "chosen": {} if scores["threshold_fixed"] else {"threshold": chosen},
        "caveats": [Intervals.fixed_threshold] * scores["threshold_fixed"],
    }


def _problem(line: str) -> Problem:
    kind: Any
    kind, _, text = line.partition(": ")
    sample, _, message = text.partition(": ") if kind == "unusable" else ("", "", text)
    return Problem(kind, message, sample)
