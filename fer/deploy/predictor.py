"""A model together with the preparation of its inputs."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import groupby, islice
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, get_args

import cv2
import numpy as np

from fer.core.errors import UnusableSample, UserError, unknown
from fer.core.modelfile import ModelInfo
from fer.core.progress import progress
from fer.core.recipe import Recipe
from fer.core.samples import Input, Sample
from fer.core.threads import map_ahead
from fer.deploy.inputs import Inputs, Source, list_sources
from fer.deploy.preparing import Prepared, Preparer
from fer.deploy.results import FaceResult, Prediction, UnreadableInputs, to_table
from fer.prepare.detectors import DETECTORS, load_detector

if TYPE_CHECKING:
    import pandas as pd

_BATCH = 16


class Scorer(Protocol):
    """An ONNX file or a model file, opened."""

    @property
    def info(self) -> ModelInfo: ...

    def scores(self, rows: Mapping[Recipe, np.ndarray]) -> np.ndarray: ...


class Predictor:
    """Classifies the faces in images, clips and videos. `fer.load` returns one.

    Attributes:
        info: The model's description: its architecture, preparation, licence and more.
        classes: The order of all scores.
    """

    def __init__(self, model: Scorer, detector: str | None = None) -> None:
        self.info, self.classes = model.info, model.info.classes
        self._model, self._detector = model, detector
        for recipe in self.info.preparation:
            if recipe.detector not in DETECTORS:  # a file must not make us open what it names
                raise UserError(
                    f"the model '{self.info.name}' names the detector '{recipe.detector}'",
                    f"A model file may name only: {', '.join(DETECTORS)}.",
                )
        if detector:
            load_detector(detector)

    def predict(self, inputs: Inputs, input: Input | None = None) -> "pd.DataFrame":
        """Return the table that `fer predict` writes: a row per face, or one where there is none.

        Args:
            inputs: Paths of images, videos and folders, PIL images or RGB arrays: one or many.
            input: `photos` (the default: find the faces), `faces` (already cropped) or `flow`
                (ready maps; the default for the images of a model that was trained on those).

        Raises:
            UnreadableInputs: Names all that can't be read. Its `table` has the others' rows.
        """
        return to_table(self.stream(inputs, input), self.classes)

    def stream(
        self, inputs: Inputs, input: Input | None = None, *, keep_images: bool = False
    ) -> Iterator[Prediction]:
        """Yield a prediction per image, frame or clip, in order and in constant memory."""
        failures: list[UnusableSample] = []
        prepared = self._prepare(inputs, input, keep_images, failures)
        while batch := list(islice(prepared, _BATCH)):
            yield from self._score(batch)
        if failures:
            raise UnreadableInputs.naming(failures)

    def classify(self, sample: Sample, input: Input | None = None) -> np.ndarray:
        """Return the scores of one sample's largest face, prepared exactly as in training.

        A still-image model reads a clip's apex frame.

        Raises:
            UnusableSample: It can't be read. It is a `NoFace` if it shows none.
        """
        return self._scores([self._preparer(input, sample.is_clip).sample(sample)])[0]

    def _preparer(self, input: Input | None, for_clips: bool) -> Preparer:
        assumes_maps = input is None and self.info.kind == "flow" and not for_clips
        input = input or ("flow" if assumes_maps else "photos")
        if input not in get_args(Input):
            raise unknown("input", input, get_args(Input))
        if input == "flow" and any(recipe.clip != "flow" for recipe in self.info.preparation):
            raise UserError(
                f"the model '{self.info.name}' reads faces, not flow maps",
                "Leave out --input flow, or name a model that was trained on flow.",
            )
        recipes = [
            recipe.model_copy(
                update={"input": input, "detector": self._detector or recipe.detector}
            )
            for recipe in self.info.preparation
        ]
        return Preparer(recipes, assumes_maps=assumes_maps)

    def _prepare(
        self, inputs: Inputs, input: Input | None, keep_images: bool, failures: list[UnusableSample]
    ) -> Iterator[Prepared]:
        stills, clips = (
            replace(self._preparer(input, for_clips), keep_images=keep_images)
            for for_clips in (False, True)
        )
        by_frame = self.info.kind == "still"
        sources = list_sources(inputs, not by_frame and stills.input != "flow", failures)
        one = partial(_prepare_whole, stills, clips)
        threads = cv2.getNumberOfCPUs()
        with progress("predicting", None, "input") as bar:
            for are_videos, group in groupby(sources, lambda source: by_frame and source.is_clip):
                for item in _frames(clips, group) if are_videos else map_ahead(one, group, threads):
                    bar.update(not are_videos)
                    if isinstance(item, UnusableSample):
                        failures.append(item)
                    else:
                        yield item

    def _score(self, batch: list[Prepared]) -> Iterator[Prediction]:
        rows = [rows for item in batch for _, _, rows in item.faces]
        parts = (rows[start : start + _BATCH] for start in range(0, len(rows), _BATCH))
        scores = iter([row for part in parts for row in self._scores(part)])
        for item in batch:
            faces = tuple(
                FaceResult(number, box, self.classes[score.argmax()], score)
                for (number, box, _), score in zip(item.faces, scores, strict=False)
            )
            yield replace(item.prediction, faces=faces)

    def _scores(self, rows: list[list[np.ndarray]]) -> np.ndarray:
        by_recipe = map(np.stack, zip(*rows, strict=True))
        scores = self._model.scores(dict(zip(self.info.preparation, by_recipe, strict=True)))
        if not np.isfinite(scores).all():
            raise UserError(f"the model '{self.info.name}' gives scores that are not numbers")
        return scores


def _prepare_whole(stills: Preparer, clips: Preparer, source: Source) -> Prepared | UnusableSample:
    try:
        return clips.clip(Path(source.name)) if source.is_clip else stills.image(source)
    except UnusableSample as error:
        return UnusableSample(*error.args)  # without the traceback, which holds pixels


def _frames(preparer: Preparer, videos: Iterable[Source]) -> Iterator[Prepared | UnusableSample]:
    for video in videos:
        try:
            yield from preparer.frames(Path(video.name))
        except UnusableSample as error:
            yield error
