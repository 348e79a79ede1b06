"""A finished evaluation as it lies in its folder. Every reported number derives from it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel, ValidationError

from fer.core import spotting_format_1
from fer.core.errors import UserError
from fer.core.files import write_text
from fer.core.recipe import Recipe
from fer.core.records import Record
from fer.core.samples import Problem
from fer.core.settings import flattened
from fer.core.spreadsheets import read_csv, write_csv
from fer.core.targets import Intervals

RUN_FORMAT = 2
TEXT_COLUMNS = ("method", "fold", "sample", "dataset", "subject", "label", "predicted")
_EVENT_TEXTS = ("file", "kind", "region")


class FoldInfo(BaseModel):
    seed: int
    name: str
    train_samples: int
    test_samples: int
    train_subjects: int
    test_subjects: list[str]


class MethodInfo(BaseModel):
    """One method's settings and costs.

    Attributes:
        seconds: Features, fitting and scoring, summed over folds and seeds.
        ms_per_sample: Features and scoring for one test sample.
        loss: Per seed, the training loss of each epoch as a mean over folds. Empty if it has none.
        chosen: For each setting of an inner search, how many folds chose each value.
        random: Whether the seed changes its predictions.
        parameters, multiply_adds: A network's weights, and its arithmetic for one sample.
        outside: Its predictions came from a file, so how it was trained is unchecked.
        caveats: Short phrases that every table prints with this method's scores.
        grid: The name of the grid that it is one point of. Ranking those points uses test data.
        recipes: How each of its inputs was prepared, so that a review can show them again.
    """

    settings: dict[str, Any]
    seconds: float
    ms_per_sample: float
    loss: list[list[float]] = []
    chosen: dict[str, dict[str, int]] = {}
    random: bool | None = None
    parameters: int | None = None
    multiply_adds: int | None = None
    outside: bool = False
    caveats: list[str] = []
    grid: str | None = None
    recipes: list[Recipe] = []

    @property
    def flat_settings(self) -> dict[str, Any]:
        """The settings by their `--set` keys, without the groups that they are stored in."""
        return flattened(self.settings)


class RunInfo(Record):
    """The audit of a run: `run.json`.

    Attributes:
        split: As the user writes it, such as `loso` or `sample-holdout:0.5`.
        shares_subjects: Whether the split puts a person on both sides.
        samples: How many were evaluated; `problems` has those left out.
        samples_key: Equal for runs on the same samples, labels and file contents.
        command: Repeats the run.
        caveats: Sentences that every table of these scores must print.
        against: The method that was planned to be tested against each of the others.
    """

    format: int = RUN_FORMAT
    dataset: str
    protocol: str
    split: str
    input: str
    shares_subjects: bool
    synthetic: bool
    samples: int
    subjects: int
    samples_key: str
    seeds: list[int]
    device: str
    command: str
    versions: dict[str, str]
    folds: list[FoldInfo]
    methods: dict[str, MethodInfo]
    problems: list[Problem]
    caveats: list[str] = []
    against: str | None = None


@dataclass(frozen=True)
class Run:
    """The results of `fer evaluate`.

    Attributes:
        folder: Where its files lie.
        info: The audit in `run.json`: the split, folds, settings, problems and versions.
        predictions: A row for each method, seed and test sample, as in `predictions.csv`.
            `subject` is empty where unknown, and unique only within `dataset`. A sample without
            a face has NaN scores. For spotting, it has a row for each spotted event instead.
        metrics: Each method's scores, such as `uf1`, `f1` or `ccc`, as in `metrics.json`.
        occlusion: With `explain`, the accuracy of each method and seed with each segment hidden.
            The segment `none` is the accuracy with nothing hidden.
        attention: With `explain`, each network's mean Grad-CAM map of each true class, shaped
            (classes, height, width), over the face crop.
        parts: For a list of splits, the run of each.
        videos: For spotting, a row of counts for each method, seed and test video.
    """

    folder: Path
    info: RunInfo
    predictions: pd.DataFrame
    metrics: dict[str, dict[str, Any]]
    occlusion: pd.DataFrame | None = None
    attention: dict[str, np.ndarray] | None = None
    parts: tuple["Run", ...] = ()
    videos: pd.DataFrame | None = None

    @classmethod
    def of_splits(cls, folder: Path, parts: Sequence["Run"]) -> "Run":
        """Join the runs of a list of splits. Metrics are then named `METHOD (SPLIT)`."""
        tables = [run.predictions.assign(split=run.info.split) for run in parts]
        metrics = {
            f"{name} ({run.info.split})": one for run in parts for name, one in run.metrics.items()
        }
        return cls(
            folder, parts[0].info, pd.concat(tables, ignore_index=True), metrics, parts=tuple(parts)
        )

    @property
    def finished(self) -> bool:
        """Whether it has results. A shard that ends while others still work has none."""
        return all(run.metrics for run in self.parts or [self])

    @property
    def by_sample(self) -> pd.DataFrame:
        """The table with a row for each method, seed and test sample, which the target can read."""
        return self.predictions if self.videos is None else self.videos

    @property
    def has_only_totals(self) -> bool:
        """Whether it is a spotting run of format 1, whose `videos` has one row for them all."""
        return self.videos is not None and self.info.format == 1

    def save(self) -> None:
        """Write the folder. `run.json` comes last, and marks it as finished."""
        write_csv(self.predictions, self.folder / "predictions.csv")
        write_text(self.folder / "metrics.json", json.dumps(self.metrics, indent=2) + "\n")
        if self.videos is not None:
            write_csv(self.videos, self.folder / "videos.csv")
        if self.occlusion is not None:
            write_csv(self.occlusion, self.folder / "occlusion.csv")
        if self.attention:
            maps = {method: values.round(4).tolist() for method, values in self.attention.items()}
            write_text(self.folder / "attention.json", json.dumps(maps))
        write_text(self.folder / "run.json", self.info.model_dump_json(indent=1) + "\n")

    @classmethod
    def open(cls, folder: Path | str) -> "Run":
        """Read a finished run from its folder, which an earlier release may have written."""
        folder = Path(folder)
        has_record = (folder / "run.json").is_file()
        if not has_record and not spotting_format_1.is_spotting_run(folder):
            raise UserError(
                f"{folder} is not a finished run: it has no run.json",
                "Name a folder that `fer evaluate` wrote, or repeat that command to finish it.",
            )
        occlusion, attention = folder / "occlusion.csv", folder / "attention.json"
        try:
            if has_record:
                record, videos = json.loads((folder / "run.json").read_bytes()), None
            else:
                record, videos = spotting_format_1.record_and_totals(folder)
            if record["format"] > RUN_FORMAT:
                raise UserError(f"{folder} was written by a later release", "Upgrade fer-lab.")
            maps = json.loads(attention.read_bytes()) if attention.exists() else {}
            info = RunInfo(**record)
            if has_record and isinstance(info.target, Intervals):
                videos = read_csv(folder / "videos.csv", TEXT_COLUMNS)
            return cls(
                folder,
                info,
                _read_predictions(folder / "predictions.csv"),
                json.loads((folder / "metrics.json").read_bytes()),
                read_csv(occlusion, ("method", "segment")) if occlusion.exists() else None,
                {method: np.array(values) for method, values in maps.items()} or None,
                videos=videos,
            )
        except (FileNotFoundError, KeyError, ValueError, ValidationError) as error:
            raise UserError(
                f"{folder} is damaged: {error}", "Repeat its `fer evaluate` command to mend it."
            ) from None


def _read_predictions(path: Path) -> pd.DataFrame:
    texts = (*TEXT_COLUMNS, *_EVENT_TEXTS)
    table = read_csv(path, texts)
    for column in table.columns.difference(texts):
        table[column] = pd.to_numeric(table[column])  # the scores of a sample without a face
    return table
