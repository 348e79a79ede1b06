"""Inputs to the rows that a model reads, by the code that prepared its training data."""

import io
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from PIL import Image

from fer.core.errors import NoFace, UnusableSample, UserError
from fer.core.modelfile import ModelInfo
from fer.core.progress import log
from fer.core.recipe import REFERENCE, Recipe
from fer.core.samples import Input, Sample
from fer.deploy.baselines import Baseline, Rows
from fer.deploy.inputs import Source
from fer.deploy.results import Box, Prediction, box_within
from fer.prepare.detectors import Detector, load_detector, main_face
from fer.prepare.faces import Face, resize
from fer.prepare.stills import Photo

_LARGEST_UNCHECKED_MAP = 128


@dataclass(frozen=True, eq=False)
class PreparedFace:
    """A `FaceResult` that has the model's inputs in place of its answers."""

    rows: Rows
    number: int = 0
    box: Box | None = None
    detection: Face | None = None
    baseline: Baseline | None = None


@dataclass(frozen=True)
class Prepared:
    """A prediction that still lacks its scores."""

    prediction: Prediction
    faces: Sequence[PreparedFace] = ()

    def against(self, baseline: Baseline | None) -> "Prepared":
        return replace(self, faces=[replace(face, baseline=baseline) for face in self.faces])


@dataclass(frozen=True)
class DetectorChoice:
    """A detector in place of the model's own, and a confidence in place of the detector's own."""

    name: str | None = None
    threshold: float | None = None


@dataclass(frozen=True)
class Preparer:
    """Prepares inputs of one kind for one model.

    Attributes:
        recipes: For each of the model's recipes that is to be filled, the one to follow now.
        assumes_maps: Images are taken for flow maps only by default, so each is checked for being a
            photo instead.
        one_person: Only the largest face of an image is wanted.
    """

    recipes: Mapping[Recipe, Recipe] = field(repr=False)
    input: Input
    threshold: float | None = None
    assumes_maps: bool = False
    folders_are_clips: bool = False
    keep_images: bool = False
    one_person: bool = False

    @classmethod
    def of(
        cls, info: ModelInfo, input: Input | None, detector: DetectorChoice, for_clips: bool
    ) -> "Preparer":
        assumes_maps = input is None and info.kind == "flow" and not for_clips
        input = input or ("flow" if assumes_maps else "photos")
        recipes = {
            recipe: recipe.model_copy(
                update={"input": input, "detector": detector.name or recipe.detector}
            )
            for recipe in info.preparation
        }
        folders_are_clips = info.kind != "still" and input != "flow"
        return cls(recipes, input, detector.threshold, assumes_maps, folders_are_clips)

    def without_reference(self) -> "Preparer":
        """Leave the neutral face to the person's baseline."""
        return replace(
            self, recipes={k: r for k, r in self.recipes.items() if r.source != REFERENCE}
        )

    def of_source(self, name: str) -> "Preparer":
        return replace(self, recipes={k: r for k, r in self.recipes.items() if r.source == name})

    def for_baseline(self) -> "Preparer":
        """Take the neutral face from the input itself."""
        own = {"source": ""}
        recipes = {
            key: recipe.model_copy(update=own) if recipe.source == REFERENCE else recipe
            for key, recipe in self.recipes.items()
        }
        return replace(self, recipes=recipes)

    @property
    def detector(self) -> Detector:
        """That of the first input, which decides what faces there are."""
        name = next(iter(self.recipes.values())).detector
        return load_detector(name, self.threshold) if self.threshold else load_detector(name)

    def sample(self, sample: Sample) -> Rows:
        """Return the rows of one sample's largest face."""
        from fer.prepare.corpus import prepare_sample

        if self.threshold and self.input == "photos":
            raise UserError(
                "--threshold applies to images and frames, but a clip is prepared as in training",
                "Leave it out.",
            )
        if not sample.is_clip and self.input != "flow":
            self._require_still(str(sample.path))
        return {key: prepare_sample(sample, recipe)[0] for key, recipe in self.recipes.items()}

    def whole(self, sample: Sample, prediction: Prediction) -> Prepared:
        """Prepare a clip, a window or a row of a table, each of which shows one face."""
        if sample.is_clip and self.input == "flow":
            raise UnusableSample(
                f"{sample.path} is a clip, not a flow map", "Leave out --input flow."
            )
        try:
            if sample.is_clip or self.input == "flow":
                return Prepared(prediction, [PreparedFace(self.sample(sample))])
            return self._listed_image(sample, replace(prediction, frame=0))
        except NoFace as error:
            if prediction.last_frame is None:  # a long video may have windows without a face
                log.warning("warning: %s", error)
            return Prepared(prediction)

    def image(self, source: Source) -> Prepared:
        """Prepare each face in an image, or a flow map."""
        if self.input == "flow":
            return self._flow_map(source)
        self._require_still(source.name)
        photo, found = Photo(source.pixels()) if self.input == "faces" else source.photo(), []
        if self.input == "photos":
            detector, pixels = self.detector, photo.preview
            with suppress(NoFace):
                found = (
                    [main_face(pixels, detector)] if self.one_person else detector.detect(pixels)
                )
        faces = [replace(face, number=number) for number, face in enumerate(found)]
        return self.faces(Prediction(source.name, 0), photo, faces)

    def faces(self, prediction: Prediction, photo: Photo, faces: Sequence[Face]) -> Prepared:
        """Cut out faces that were found in the photo's preview, or take it as one ready crop."""
        height, width = (length * photo.divisor for length in photo.preview.shape[:2])
        prediction = replace(prediction, image=photo.full if self.keep_images else None)
        if self.input == "faces":
            rows = {key: resize(photo.preview, recipe.size) for key, recipe in self.recipes.items()}
            return Prepared(prediction, [PreparedFace(rows, box=(0, 0, width, height))])
        prepared = []
        for face in sorted(faces, key=lambda face: face.number):
            rows = {key: photo.crop(face, recipe.size) for key, recipe in self.recipes.items()}
            seen = face.scaled(photo.divisor)
            prepared.append(
                PreparedFace(rows, face.number, box_within(seen.box, width, height), seen)
            )
        return Prepared(prediction, prepared)

    def require_one_detector(self) -> None:
        """Several faces in an image can't be matched between two detectors."""
        names = {recipe.detector for recipe in self.recipes.values()}
        if len(names) > 1 and self.input == "photos":
            raise UserError(
                f"the model's parts use different detectors: {', '.join(sorted(names))}",
                "Choose one with --detector.",
            )

    def _listed_image(self, sample: Sample, prediction: Prediction) -> Prepared:
        """Join the largest faces of a row's images. The row's own image gives the box."""
        face, rows = None, dict[Recipe, np.ndarray]()
        for name, detector in sorted({(r.source, r.detector) for r in self.recipes.values()}):
            if name and name not in sample.views:
                raise UnusableSample(f"{sample.id} has nothing under `path {name}`", "Fill it in.")
            path = sample.views.get(name, sample).path
            recipes = {
                k: r for k, r in self.of_source(name).recipes.items() if r.detector == detector
            }
            found = replace(self, recipes=recipes, one_person=True).image(Source(str(path), path))
            if not found.faces:
                raise NoFace(f"{path}: the {detector} detector found no face")
            rows.update(found.faces[0].rows)
            face = face or (None if name else found.faces[0])
        return Prepared(prediction, [replace(face, rows=rows) if face else PreparedFace(rows)])

    def _require_still(self, name: str) -> None:
        for key, recipe in self.recipes.items():
            is_neutral_face = key.source == REFERENCE and recipe.clip in ("onset", "offset")
            if recipe.clip != "apex" and not is_neutral_face:
                raise UnusableSample(
                    f"{name} is a still image, but the model reads a clip's {recipe.clip}",
                    "Name a video or a folder of frames, or pass --input flow for a flow map.",
                )

    def _flow_map(self, source: Source) -> Prepared:
        pixels = source.pixels()
        is_doubtful = self.assumes_maps and max(pixels.shape) > _LARGEST_UNCHECKED_MAP
        if is_doubtful and load_detector("builtin").detect(pixels):
            raise UnusableSample(
                f"{source.name} shows a face, but the model reads flow maps",
                "Pass --input photos with a folder of frames, or --input flow if it is a flow map.",
            )
        encoded = io.BytesIO()
        Image.fromarray(pixels).save(encoded, "BMP")
        rows = self.sample(Sample(source.name, Path(source.name), encoded=encoded.getvalue()))
        return Prepared(Prediction(source.name), [PreparedFace(rows)])
