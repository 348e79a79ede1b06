"""Predictions that other code made, read from a table."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fer.core.errors import UserError
from fer.core.samples import Samples
from fer.core.spreadsheets import unescaped
from fer.core.targets import Classes, Target
from fer.core.targets.base import Columns
from fer.core.wording import some
from fer.datasets.labels import canonical, label_key
from fer.datasets.sheets import Row, Sheet, plain, read_sheet

_FLAGS = {"0": 0, "1": 1, "false": 0, "true": 1, "no": 0, "yes": 1}


@dataclass(frozen=True)
class FromFile:
    """Where one method's predictions with one seed come from."""

    file: Path
    method: str
    seed: int


@dataclass(frozen=True)
class Answers(FromFile):
    """A prediction for each of some samples.

    Attributes:
        rows: The samples' positions in the corpus.
        columns: Their values under `Target.prediction_columns`. Scores not given are NaN.
    """

    rows: np.ndarray
    columns: Columns

    @property
    def title(self) -> str:
        return f"{self.file} ({self.method}, seed {self.seed})"


def read_answers(path: Path, samples: Samples, target: Target) -> list[Answers]:
    """Read a file of predictions. Unknown and repeated samples are refused by name."""
    wanted = list(target.prediction_columns(np.empty((0, len(target.names)))))
    scores = [column for column in wanted if column.startswith("score_")]
    required = {column: [plain(column)] for column in wanted if column not in scores}
    optional = {column: [plain(column)] for column in ("method", "seed", "label")}
    if len({plain(column) for column in scores}) == len(scores):
        optional |= {column: [plain(column)] for column in scores}
    sheet = read_sheet(
        path, {"sample": ["sample", "sampleid", "id"]} | required, optional, users_own=True
    )
    if sheet.columns & set(scores) and (lacking := [c for c in scores if c not in sheet.columns]):
        raise UserError(
            f"{path} has some scores, but not {some(lacking)}", "Give all of them, or none."
        )
    answers = []
    for (method, seed), rows in by_method_and_seed(path, sheet).items():
        positions, rows = _positions(f"{path} ({method}, seed {seed})", rows, samples)
        if isinstance(target, Classes) and "label" in sheet.columns:
            _require_same_labels(rows, positions, samples)
        columns = {column: _column(rows, column, target) for column in wanted}
        answers.append(Answers(path, method, seed, positions, columns))
    return answers


def by_method_and_seed(path: Path, sheet: Sheet) -> dict[tuple[str, int], list[Row]]:
    groups = defaultdict(list)
    for row in sheet.rows:
        method = unescaped(row.text("method")) if "method" in sheet.columns else path.stem
        groups[method, _seed(row) if "seed" in sheet.columns else 0].append(row)
    return groups


def _seed(row: Row) -> int:
    seed = row.number("seed")
    if seed is None or not seed.is_integer():
        raise row.error(f"the seed '{row['seed']}' is not a whole number")
    return int(seed)


def _loosely(sample_id: str) -> str:
    return label_key(sample_id.replace("\\", "/"))


def _positions(title: str, rows: Sequence[Row], samples: Samples) -> tuple[np.ndarray, list[Row]]:
    """Return where each row's sample is, and the rows, less those of samples that can't be used."""
    exact = {sample.id: at for at, sample in enumerate(samples)}
    ids = [unescaped(row.text("sample")) for row in rows]
    loose: dict[str, int | None] = {}
    for name, at in exact.items() if not exact.keys() >= set(ids) else ():
        loose[_loosely(name)] = None if _loosely(name) in loose else at
    found = [exact[name] if name in exact else loose.get(_loosely(name)) for name in ids]
    unusable = {problem.sample for problem in samples.problems if problem.kind == "unusable"}
    strangers = [
        name for name, at in zip(ids, found, strict=True) if at is None and name not in unusable
    ]
    if strangers:
        raise UserError(
            f"{title} has {len(strangers)} samples that {samples.name} doesn't: {some(strangers)}",
            f"Its ids read like {samples.rows[0].id}; `fer check --out FILE.csv` writes them all.",
        )
    known = [at for at in found if at is not None]
    if repeated := [samples.rows[at].id for at, count in Counter(known).items() if count > 1]:
        raise UserError(
            f"{title} repeats {len(repeated)} samples: {some(repeated)}",
            "Keep one row for each, or tell them apart in a `method` or `seed` column.",
        )
    return np.array(known, int), [
        row for row, at in zip(rows, found, strict=True) if at is not None
    ]


def _require_same_labels(rows: Sequence[Row], positions: np.ndarray, samples: Samples) -> None:
    for row, at in zip(rows, positions, strict=True):
        truth = samples.rows[at].label
        if row["label"] and canonical(unescaped(row["label"])) != canonical(truth):
            raise row.error(
                f"{row['sample']} has the label '{row['label']}', but '{truth}' in {samples.name}",
                "These predictions may be for another protocol. Check --protocol.",
            )


def _column(rows: Sequence[Row], column: str, target: Target) -> np.ndarray:
    if column == "predicted":
        names = {canonical(name): name for name in target.names} | {
            name: name for name in ("", *target.names)
        }
        cells = {row[column]: row for row in reversed(rows)}
        spelt = {cell: names.get(cell, names.get(canonical(unescaped(cell)))) for cell in cells}
        for cell in (cell for cell, name in spelt.items() if name is None):
            raise cells[cell].error(
                f"'{cell}' is not a class", f"Predict one of: {some(target.names, 30)}."
            )
        return np.array([spelt[row[column]] for row in rows], object)
    if column.startswith("predicted_") and target.link == "sigmoid":
        flags = [_FLAGS.get(label_key(row[column])) for row in rows]
        for row in (row for row, flag in zip(rows, flags, strict=True) if flag is None):
            raise row.error(f"the {column} '{row[column]}' is neither 0 nor 1")
        return np.array(flags)
    return np.array([row.number(column) for row in rows], float)
