"""Predictions as the rows of a table, and their embeddings as the rows of an array."""

import csv
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import numpy as np
from numpy.lib.format import write_array_header_1_0

from fer.core.errors import needing_full_install
from fer.core.spreadsheets import as_text
from fer.core.targets import Target
from fer.core.wording import spelt_out
from fer.deploy.results import FaceResult, Prediction, UnreadableInputs

if TYPE_CHECKING:
    import pandas as pd

_LANDMARKS = ("left_eye", "right_eye", "nose", "mouth_left", "mouth_right")
_DETAILS = ("confidence", "yaw", "pitch", "roll", *(f"{p}_{a}" for p in _LANDMARKS for a in "xy"))
_TYPE_OF_KIND = {"O": object, "i": "Int64", "f": float}


@dataclass(frozen=True)
class Layout:
    """Which columns a table has."""

    target: Target
    windows: bool = False
    details: bool = False
    embeddings: bool = False

    @cached_property
    def types(self) -> dict[str, Any]:
        """The pandas type of each column, in order."""
        answers = self.target.prediction_columns(np.zeros((0, len(self.target.names))))
        return {
            "file": object,
            "frame": "Int64",
            "time": float,
            **({"last_frame": "Int64", "last_time": float} if self.windows else {}),
            **dict.fromkeys(("face", "x", "y", "width", "height"), "Int64"),
            **{name: _TYPE_OF_KIND[values.dtype.kind] for name, values in answers.items()},
            **dict.fromkeys(_DETAILS if self.details else (), float),
            **({"embedding": object} if self.embeddings else {}),
        }

    def rows(self, prediction: Prediction) -> list[list[Any]]:
        """Return a row for each face, or one that is empty from `face` on."""
        start = [prediction.file, prediction.frame, _rounded(prediction.time)]
        if self.windows:
            start += [prediction.last_frame, _rounded(prediction.last_time)]
        rows = [start + self._cells(face) for face in prediction.faces]
        return rows or [start + [None] * (len(self.types) - len(start))]

    def _cells(self, face: FaceResult) -> list[Any]:
        answers = self.target.prediction_columns(face.scores[None]).values()
        cells = [face.number, *(face.box or [None] * 4), *(values[0] for values in answers)]
        return cells + (_details(face) if self.details else []) + [face.embedding] * self.embeddings


def _details(face: FaceResult) -> list[Any]:
    pose, landmarks = face.pose, face.landmarks
    if pose is None or landmarks is None:
        return [None] * len(_DETAILS)
    return [_rounded(face.confidence), *np.round([*pose, *landmarks.flat], 2).tolist()]


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(value, 6)


def to_table(predictions: Iterable[Prediction], layout: Layout) -> "pd.DataFrame":
    """Collect predictions. An `UnreadableInputs` at their end gets the table so far."""
    with needing_full_install("a table in Python"):
        import pandas as pd

    rows: list[list[Any]] = []

    def table() -> pd.DataFrame:
        return pd.DataFrame(rows, columns=list(layout.types)).astype(layout.types)

    try:
        for prediction in predictions:
            rows += layout.rows(prediction)
    except UnreadableInputs as error:
        error.table = table()
        raise
    return table()


def write_csv(predictions: Iterable[Prediction], layout: Layout, file: TextIO) -> None:
    writer = csv.writer(file, lineterminator="\n")
    for row in chain([layout.types], chain.from_iterable(map(layout.rows, predictions))):
        writer.writerow(as_text(spelt_out(cell)) if isinstance(cell, str) else cell for cell in row)


def saving_embeddings(predictions: Iterable[Prediction], path: Path) -> Iterator[Prediction]:
    """Pass on predictions, and write a `.npy` row for each table row: NaN where it has no face."""
    rows = written = width = 0
    with path.open("wb") as file:

        def write_header() -> None:
            # NumPy pads the header, so that a longer first axis fits in the same bytes.
            file.seek(0)
            header = {"descr": "<f4", "fortran_order": False, "shape": (rows, width)}
            write_array_header_1_0(file, header)

        def fill_gap() -> None:
            for _ in range(rows - written):
                file.write(np.full(width, np.nan, "<f4").tobytes())

        for prediction in predictions:
            if prediction.faces:
                found = np.array([face.embedding for face in prediction.faces], "<f4")
                if not width:
                    width = found.shape[1]
                    write_header()
                fill_gap()
                file.write(found.tobytes())
                written = rows + len(found)
            rows += len(prediction.faces) or 1
            yield prediction
        fill_gap()
        write_header()
