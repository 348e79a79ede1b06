"""Inputs to the rows that a model reads, by the code that prepared its training data."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from PIL import Image

from fer.core.errors import NoFace, UnusableSample, UserError
from fer.core.progress import log, progress
from fer.core.recipe import Recipe
from fer.core.samples import Input, Sample
from fer.core.threads import read_ahead
from fer.deploy.inputs import Source
from fer.deploy.results import Box, Prediction, box_within
from fer.prepare.detectors import Detector, load_detector
from fer.prepare.faces import Face, resize
from fer.prepare.stills import Photo
from fer.prepare.tracking import Tracker
from fer.prepare.video import open_video

_LARGEST_UNCHECKED_MAP = 128


@dataclass(frozen=True)
class Prepared:
    """A prediction that still lacks its scores.

    Attributes:
        faces: Each one's number, box, and a row for each recipe.
    """

    prediction: Prediction
    faces: list[tuple[int, Box | None, list[np.ndarray]]] = field(default_factory=list)


@dataclass(frozen=True)
class Preparer:
    """Prepares inputs of one kind for one model.

    Attributes:
        recipes: The model's, with the `input` and the detector of this prediction.
        assumes_maps: The user didn't say that images are flow maps, so photos are looked for.
    """

    recipes: Sequence[Recipe]
    keep_images: bool = False
    assumes_maps: bool = False

    @property
    def input(self) -> Input:
        return self.recipes[0].input

    @property
    def detector(self) -> Detector:
        names = {recipe.detector for recipe in self.recipes}
        if len(names) > 1:
            raise UserError(
                f"the model's parts use different detectors: {', '.join(sorted(names))}",
                "Choose one with --detector.",
            )
        return load_detector(names.pop())

    def sample(self, sample: Sample) -> list[np.ndarray]:
        """Return one sample's row for each recipe."""
        from fer.prepare.corpus import prepare_sample

        return [prepare_sample(sample, recipe)[0] for recipe in self.recipes]

    def image(self, source: Source) -> Prepared:
        """Prepare each face in an image, or a flow map."""
        if self.input == "flow":
            return self._flow_map(source)
        if other := {recipe.clip for recipe in self.recipes} - {"apex"}:
            raise UnusableSample(
                f"{source.name} is a still image, but the model reads a clip's {min(other)}",
                "Name a video or a folder of frames, or pass --input flow for a ready flow map.",
            )
        photo = source.photo() if self.input == "photos" else Photo(source.pixels())
        found = self.detector.detect(photo.preview) if self.input == "photos" else []
        faces = [replace(face, number=number) for number, face in enumerate(found)]
        return self._faces(Prediction(source.name, 0), photo, faces)

    def frames(self, path: Path) -> Iterator[Prepared]:
        """Prepare each face in each frame of a video."""
        video = open_video(path)
        tracker = Tracker(self.detector) if self.input == "photos" else None
        with progress(path.name, video.count, "frame") as bar:
            for number, time, image in read_ahead((f.number, f.time, f.rgb()) for f in video):
                faces = tracker.update(image) if tracker else []
                yield self._faces(Prediction(str(path), number, time), Photo(image), faces)
                bar.update()

    def clip(self, path: Path) -> Prepared:
        """Prepare a clip as a whole, from its first frame to its last."""
        if self.input == "flow":
            raise UnusableSample(f"{path} is a clip, not a flow map", "Leave out --input flow.")
        try:
            rows = self.sample(Sample(str(path), path, is_clip=True))
        except NoFace as error:
            log.warning("warning: %s", error)
            return Prepared(Prediction(str(path)))
        return Prepared(Prediction(str(path)), [(0, None, rows)])

    def _faces(self, prediction: Prediction, photo: Photo, faces: list[Face]) -> Prepared:
        height, width = (length * photo.divisor for length in photo.preview.shape[:2])
        prepared = Prepared(replace(prediction, image=photo.full if self.keep_images else None))
        if self.input == "faces":
            rows = [resize(photo.preview, recipe.size) for recipe in self.recipes]
            prepared.faces.append((0, (0, 0, width, height), rows))
        for face in sorted(faces, key=lambda face: face.number):
            box = box_within(face.scaled(photo.divisor).box, width, height)
            rows = [photo.crop(face, recipe.size) for recipe in self.recipes]
            prepared.faces.append((face.number, box, rows))
        return prepared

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
        return Prepared(Prediction(source.name), [(0, None, rows)])
