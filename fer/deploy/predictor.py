"""A model together with the preparation of its inputs."""

from collections.abc import Collection, Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from fer.core.errors import UserError
from fer.core.samples import Input, Sample
from fer.deploy.inputs import Inputs
from fer.deploy.job import Job
from fer.deploy.live import Live
from fer.deploy.options import Options
from fer.deploy.preparing import DetectorChoice
from fer.deploy.results import Prediction
from fer.deploy.scoring import Scorer
from fer.deploy.tables import Layout, to_table
from fer.prepare.detectors import DETECTORS, load_detector

if TYPE_CHECKING:
    import pandas as pd


class Predictor:
    """Scores the faces in images, clips, videos and live frames. `fer.load` returns one.

    Attributes:
        info: The model's description: its target, architecture, preparation, licence and more.
        classes: The order of all scores: the names of the classes, action units or numbers.
    """

    def __init__(
        self, model: Scorer, detector: str | None = None, threshold: float | None = None
    ) -> None:
        self.info, self.classes = model.info, model.info.classes
        self._model, self._detector = model, DetectorChoice(detector, threshold)
        for recipe in self.info.preparation:
            if recipe.detector not in DETECTORS:  # a file must not make us open what it names
                raise UserError(
                    f"the model '{self.info.name}' names the detector '{recipe.detector}'",
                    f"A model file may name only: {', '.join(DETECTORS)}.",
                )
        if detector or threshold is not None:
            load_detector(detector or self.info.preparation[0].detector, threshold)

    def predict(
        self,
        inputs: Inputs,
        input: Input | None = None,
        *,
        smooth: float = 0.0,
        baseline: float | None = None,
        reference: Inputs | None = None,
        window: float | None = None,
        stride: float | None = None,
        subject: str | None = None,
        embeddings: bool = False,
        details: bool = False,
    ) -> "pd.DataFrame":
        """Return the table that `fer predict` writes, with a row for each face.

        An image without a face has one row, without scores. The other arguments are those of
        `stream`.

        Args:
            details: Add the detector's confidence, the head pose and the landmarks.
            embeddings: Add a column `embedding` of arrays.

        Raises:
            UnreadableInputs: A `UserError` that names every input that can't be read. Its
                `table` has the rows of the others.
        """
        options = Options(input, smooth, baseline, reference, window, stride, subject, embeddings)
        layout = Layout(self.info.target, window is not None, details, embeddings)
        return to_table(self.run(inputs, options), layout)

    def stream(
        self,
        inputs: Inputs,
        input: Input | None = None,
        *,
        smooth: float = 0.0,
        baseline: float | None = None,
        reference: Inputs | None = None,
        window: float | None = None,
        stride: float | None = None,
        subject: str | None = None,
        embeddings: bool = False,
        keep_images: bool = False,
    ) -> Iterator[Prediction]:
        """Yield a prediction per image, frame, window or clip, in order.

        Each item of a generator is answered before the next is taken.

        Args:
            inputs: Paths of images, videos, folders and tables, PIL images or RGB arrays.
            input: `photos` (the default: find the faces), `faces` (already cropped) or `flow`
                (ready maps; the default for the images of a model that was trained on those).
            smooth: The time constant, in seconds, of a running mean of each face's scores.
            baseline: Judge each face of a video against its own first seconds.
            reference: Pictures of one person to judge against. Only the largest face is scored.
            window: Slide a clip model over each video, in windows of this many seconds.
            stride: The seconds from one window to the next; by default half a window.
            subject: The header of a table's subject column, where that is unusual.
            embeddings: Give each face its `embedding`.
            keep_images: Give each prediction its `image`.
        """
        options = Options(
            input, smooth, baseline, reference, window, stride, subject, embeddings, keep_images
        )
        is_lazy = isinstance(inputs, Iterable) and not isinstance(inputs, Collection)
        return Job(self._model, self._detector, options).run(inputs, ahead=not is_lazy)

    def run(self, inputs: Inputs, options: Options) -> Iterator[Prediction]:
        """Like `stream`, but always work ahead on all cores."""
        return Job(self._model, self._detector, options).run(inputs, ahead=True)

    def live(
        self,
        input: Input | None = None,
        *,
        smooth: float = 0.0,
        baseline: float | None = None,
        reference: Inputs | None = None,
        embeddings: bool = False,
    ) -> Live:
        """Start to follow the faces of one camera. See `stream` for the arguments."""
        if other := {recipe.clip for recipe in self.info.preparation} - {"apex"}:
            raise UserError(
                f"the model '{self.info.name}' reads a clip's {min(other)}, not single frames",
                "Record a video, and predict it with `window`.",
            )
        options = Options(input, smooth, baseline, reference, embeddings=embeddings)
        job = Job(self._model, self._detector, options)
        return Live(self.info, job.tracks(), job.scoring, smooth)

    def classify(self, sample: Sample, input: Input | None = None) -> np.ndarray:
        """Return the scores of one sample's largest face, prepared exactly as in training.

        A still-image model reads a clip's apex frame.

        Raises:
            UnusableSample: The sample can't be read, or shows no face (the subclass `NoFace`).
        """
        return Job(self._model, self._detector, Options(input)).one(sample).scores
