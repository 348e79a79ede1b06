"""Prediction from frame to frame, for a camera and for a video file alike."""

import math
from collections.abc import Mapping
from dataclasses import replace
from numbers import Real

import numpy as np
from PIL import Image

from fer.core.errors import UserError
from fer.core.modelfile import ModelInfo
from fer.deploy.baselines import Baseline, TrackBaseline
from fer.deploy.inputs import copy_image
from fer.deploy.preparing import Prepared, PreparedFace, Preparer
from fer.deploy.results import FaceResult, Prediction, verdict
from fer.deploy.scoring import Scoring
from fer.prepare.stills import Photo
from fer.prepare.tracking import Tracker

_FORGOTTEN = 1e-6  # the weight below which a face's earlier scores are dropped


class Tracks:
    """Follows the faces of one video, and gives each its crops and its baseline.

    Args:
        reference: The baseline of the largest face, which is then the only one.

    Attributes:
        settled: Baselines by face number, from an earlier pass over the same video.
    """

    def __init__(
        self, info: ModelInfo, preparer: Preparer, seconds: float | None, reference: Baseline | None
    ) -> None:
        self.settled: Mapping[int, Baseline] = {}
        self._preparer, self._reference = preparer.for_baseline(), reference
        self._scored = preparer.without_reference().recipes
        self._seconds = seconds or (math.inf if info.subject_baseline else None)
        self._tracker = Tracker(preparer.detector) if preparer.input == "photos" else None
        self._collected: dict[int, TrackBaseline] = {}

    def prepare(self, image: np.ndarray, prediction: Prediction) -> Prepared:
        faces = self._tracker.update(image) if self._tracker else []
        if self._tracker:
            remembered = self._tracker.numbers
            self._collected = {n: one for n, one in self._collected.items() if n in remembered}
        found = self._preparer.faces(
            prediction, Photo(image), faces[:1] if self._reference else faces
        )
        return replace(found, faces=[self._placed(f, prediction.time or 0) for f in found.faces])

    def _placed(self, face: PreparedFace, time: float) -> PreparedFace:
        baseline = self._reference or self.settled.get(face.number)
        if not baseline and self._seconds:
            collected = self._collected.setdefault(face.number, TrackBaseline(self._seconds))
            baseline = collected.add(face.rows, time)
        return replace(face, rows={key: face.rows[key] for key in self._scored}, baseline=baseline)


class Smoother:
    """Averages each face's scores so far, with weights that fall by a factor e in `seconds`."""

    def __init__(self, info: ModelInfo, seconds: float) -> None:
        self._target, self._seconds = info.target, seconds
        self._time = -math.inf
        self._past: dict[int, tuple[np.ndarray, float]] = {}  # each face's mean, and its weight

    def __call__(self, prediction: Prediction) -> Prediction:
        if not self._seconds or prediction.time is None:
            return prediction
        decay = math.exp(min(self._time - prediction.time, 0) / self._seconds)
        self._time = prediction.time
        self._past = {
            number: (mean, weight * decay)
            for number, (mean, weight) in self._past.items()
            if weight * decay > _FORGOTTEN
        }
        return replace(prediction, faces=tuple(map(self._smoothed, prediction.faces)))

    def _smoothed(self, face: FaceResult) -> FaceResult:
        mean, weight = self._past.get(face.number, (face.scores, 0.0))
        mean = (mean * weight + face.scores) / (weight + 1)
        self._past[face.number] = mean, weight + 1
        return replace(face, scores=mean.copy(), predicted=verdict(self._target, mean))


class Live:
    """Follows the faces of one camera. Call `Predictor.live` once for each camera or thread."""

    def __init__(self, info: ModelInfo, tracks: Tracks, scoring: Scoring, smooth: float) -> None:
        self._tracks, self._scoring = tracks, scoring
        self._smoother = Smoother(info, smooth)
        self._frame, self._time = 0, -math.inf

    def step(self, frame: np.ndarray | Image.Image, time: float) -> Prediction:
        """Return this frame's prediction, in which a face keeps its `number`.

        Args:
            frame: uint8 RGB, shaped (height, width, 3). The caller may reuse its buffer.
            time: Seconds on any clock that doesn't run backwards.
        """
        if not isinstance(time, Real) or not math.isfinite(time):
            raise UserError(f"a frame's time must be a number of seconds, not {time!r}")
        if time < self._time:
            raise UserError(
                f"frame {self._frame} is at {time} s, before the previous one at {self._time} s",
                "Pass frames in order, and call live() again for another video.",
            )
        image = copy_image(frame, f"frame {self._frame}")
        prepared = self._tracks.prepare(image, Prediction("live", self._frame, float(time)))
        self._frame, self._time = self._frame + 1, float(time)
        return self._smoother(*self._scoring.predictions([prepared]))
