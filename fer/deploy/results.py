"""What a prediction is."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from fer.core.errors import UnusableSample, UserError
from fer.core.targets import Classes, MultiLabel, Target
from fer.prepare.faces import Face
from fer.prepare.pose import HeadPose, head_pose

if TYPE_CHECKING:
    import pandas as pd

Box = tuple[int, int, int, int]


@dataclass(frozen=True)
class FaceResult:
    """The prediction for one face.

    Attributes:
        number: Counted from 0. In an image the largest face is first; in a video a face keeps it.
        box: x, y, width and height within the upright image; None for a clip as a whole.
        predicted: A class, action units such as `AU6+AU12`, or numbers such as `valence=0.31`.
        scores: A score for each of the model's `classes`, in their order.
        detection: What the detector found; None for a clip, a flow map or a ready crop.
        embedding: What the model's classifier read, if that was asked for.
    """

    number: int
    box: Box | None
    predicted: str
    scores: np.ndarray
    detection: Face | None = field(default=None, repr=False)
    embedding: np.ndarray | None = field(default=None, repr=False)

    @property
    def confidence(self) -> float | None:
        """The detector's score, from 0 to 1."""
        return self.detection.confidence if self.detection else None

    @property
    def landmarks(self) -> np.ndarray | None:
        """The (5, 2) pixels of the eyes, nose tip and mouth corners, left of the picture first."""
        return self.detection.landmarks if self.detection else None

    @property
    def pose(self) -> HeadPose | None:
        """Yaw, pitch and roll in degrees."""
        return head_pose(self.detection) if self.detection else None


@dataclass(frozen=True)
class Prediction:
    """The faces in one image, frame, window or clip; there may be none.

    Attributes:
        file: The input's path, or a name such as `image 0` for an array.
        frame: 0 for an image, the first frame of a window, and None for a clip as a whole.
        time: Seconds since a video's first frame.
        faces: A result for each face.
        image: The RGB pixels, if they were asked for.
        last_frame: The last frame of a window.
        last_time: That frame's time.
    """

    file: str
    frame: int | None = None
    time: float | None = None
    faces: tuple[FaceResult, ...] = ()
    image: np.ndarray | None = field(default=None, repr=False)
    last_frame: int | None = None
    last_time: float | None = None


class UnreadableInputs(UserError):
    """Some inputs can't be read. It is raised once the others are done.

    Attributes:
        table: The others' results, when it comes from `predict`.
    """

    table: "pd.DataFrame | None" = None

    @classmethod
    def naming(cls, failures: Sequence[UnusableSample]) -> "UnreadableInputs":
        failures = list({failure.args: failure for failure in failures}.values())
        if len(failures) == 1:
            return cls(*failures[0].args)
        causes = ("; ".join(failure.args) for failure in failures)
        return cls(f"{len(failures)} inputs can't be read, and have no results", *causes)


def verdict(target: Target, scores: np.ndarray) -> str:
    """Return what one row of scores stands for, as short text."""
    decided = target.decide(scores)
    if isinstance(target, Classes):
        return target.names[int(decided)]
    named = zip(target.names, decided, strict=True)
    if isinstance(target, MultiLabel):
        return "+".join(name for name, is_present in named if is_present)
    return " ".join(f"{name}={value:.2f}" for name, value in named)


def box_within(box: Sequence[float], width: float, height: float) -> Box:
    """Return the whole pixels of a box that lie in the image."""
    left, top = round(max(box[0], 0)), round(max(box[1], 0))
    right, bottom = round(min(box[0] + box[2], width)), round(min(box[1] + box[3], height))
    return left, top, right - left, bottom - top
