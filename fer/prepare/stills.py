"""A still image to a face crop."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from fer.core.errors import NoFace
from fer.core.recipe import Recipe
from fer.core.samples import Sample
from fer.prepare.detectors import load_detector, main_face
from fer.prepare.faces import Face, crop, resize
from fer.prepare.images import read_image, read_reduced
from fer.prepare.video import read_frame

_PREVIEW_SIDE = 1000


@dataclass(frozen=True)
class Photo:
    """An image to search for faces. A large JPEG is decoded in full only for a small face.

    Attributes:
        preview: RGB pixels, `divisor` times smaller than those in `source`.
    """

    preview: np.ndarray
    divisor: int = 1
    source: Path | bytes = b""

    @classmethod
    def open(cls, source: Path | bytes, name: object = None) -> "Photo":
        return cls(*read_reduced(source, _PREVIEW_SIDE, name), source)

    @cached_property
    def full(self) -> np.ndarray:
        return self.preview if self.divisor == 1 else read_image(self.source)

    def crop(self, face: Face, size: int) -> np.ndarray:
        """Cut out a face that was found in the preview."""
        if face.side >= size or self.divisor == 1:
            return crop(self.preview, face, size)
        return crop(self.full, face.scaled(self.divisor), size)


def sample_name(sample: Sample) -> str:
    """Return how preparation's messages about this sample begin."""
    return str(sample.path) if sample.encoded is None and sample.frame is None else sample.id


def open_still(sample: Sample, least_side: int | None = _PREVIEW_SIDE) -> Photo:
    """Read a still from its file, its embedded bytes or its frame of a video.

    Args:
        least_side: How far a JPEG's preview may be reduced; None for not at all.
    """
    if sample.frame is not None:
        return Photo(read_frame(sample.path, sample.frame))
    source = sample.path if sample.encoded is None else sample.encoded
    return Photo(*read_reduced(source, least_side, sample_name(sample)), source)


def prepare_still(sample: Sample, recipe: Recipe) -> np.ndarray:
    """Return the crop of a photo's largest face, or a ready crop at the recipe's size.

    Raises:
        UnusableSample: The image can't be read. It is a `NoFace` if it shows none.
    """
    if recipe.input == "faces":
        return resize(open_still(sample, None).preview, recipe.size)
    photo = open_still(sample)
    try:
        return photo.crop(main_face(photo.preview, load_detector(recipe.detector)), recipe.size)
    except NoFace as error:
        raise NoFace(f"{sample_name(sample)}: {error}") from None
