"""What a prediction is, and its rows in a table."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from fer.core.errors import UnusableSample, UserError

if TYPE_CHECKING:
    import pandas as pd

Box = tuple[int, int, int, int]
_COLUMN_TYPES = {
    "file": object,
    "frame": "Int64",
    "time": float,
    **dict.fromkeys(("face", "x", "y", "width", "height"), "Int64"),
    "predicted": object,
}


@dataclass(frozen=True)
class FaceResult:
    """One face's scores, in the order of the model's classes.

    Attributes:
        number: From 0: largest first in an image, and lasting through a video.
        box: x, y, width and height within the upright image; None for a clip as a whole.
    """

    number: int
    box: Box | None
    predicted: str
    scores: np.ndarray


@dataclass(frozen=True)
class Prediction:
    """The faces in one image, frame or clip; there may be none.

    Attributes:
        frame: 0 for an image, and None for a clip as a whole.
        time: Seconds since a video's first frame.
        image: The RGB pixels, if they were asked for.
    """

    file: str
    frame: int | None = None
    time: float | None = None
    faces: tuple[FaceResult, ...] = ()
    image: np.ndarray | None = field(default=None, repr=False)

    def rows(self, classes: Sequence[str]) -> list[list[Any]]:
        """Return a row for each face, or one that is empty from `face` on."""
        start = [self.file, self.frame, None if self.time is None else round(self.time, 6)]
        return [
            [*start, face.number, *(face.box or [None] * 4), face.predicted, *face.scores]
            for face in self.faces
        ] or [start + [None] * (len(columns(classes)) - len(start))]


class UnreadableInputs(UserError):
    """Some inputs can't be read. It is raised once the others are done.

    Attributes:
        table: The others' results, when it comes from `predict`.
    """

    table: "pd.DataFrame | None" = None

    @classmethod
    def naming(cls, failures: Sequence[UnusableSample]) -> "UnreadableInputs":
        if len(failures) == 1:
            return cls(*failures[0].args)
        causes = ("; ".join(failure.args) for failure in failures)
        return cls(f"{len(failures)} inputs can't be read, and have no results", *causes)


def columns(classes: Sequence[str]) -> list[str]:
    return [*_COLUMN_TYPES, *(f"score_{name}" for name in classes)]


def to_table(predictions: Iterable[Prediction], classes: Sequence[str]) -> "pd.DataFrame":
    """Collect predictions. An `UnreadableInputs` at their end gets the table so far."""
    import pandas as pd

    rows: list[list[Any]] = []
    types = dict.fromkeys(columns(classes), float) | _COLUMN_TYPES

    def table() -> pd.DataFrame:
        return pd.DataFrame(rows, columns=list(types)).astype(types)

    try:
        for prediction in predictions:
            rows += prediction.rows(classes)
    except UnreadableInputs as error:
        error.table = table()
        raise
    return table()


def box_within(box: Sequence[float], width: float, height: float) -> Box:
    """Return the whole pixels of a box that lie in the image."""
    left, top = round(max(box[0], 0)), round(max(box[1], 0))
    right, bottom = round(min(box[0] + box[2], width)), round(min(box[1] + box[3], height))
    return left, top, right - left, bottom - top
