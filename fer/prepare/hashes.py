"""Perceptual hashes, which barely change when an image is resized or recompressed.

Model files store them, so a change to how they are computed needs a new model format.
"""

from contextlib import suppress

import cv2
import numpy as np

from fer.core.errors import UnusableSample
from fer.core.recipe import Recipe
from fer.core.samples import Input, Sample
from fer.prepare.detectors import load_detector, main_face
from fer.prepare.faces import resize
from fer.prepare.stills import Photo, open_still
from fer.prepare.video import open_video

# A sample has two hashes of four 64-bit words: of its whole picture, and of the face that the
# builtin detector finds in a photo. Zeros stand for none.
HASHES_SHAPE = (2, 4)
PICTURE, FACE = 0, 1

_SIDE, _FREQUENCIES = 32, 16
_READ_SIDE = 128
_LEAST_DETAIL = 0.1  # below it the signs come from rounding, and unrelated images share them


def image_hash(image: np.ndarray) -> np.ndarray:
    """Return 255 bits: which of an RGB image's lowest DCT terms lie above their median."""
    grey = resize(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY).astype(np.float32), _SIDE)
    terms = cv2.dct(grey)[:_FREQUENCIES, :_FREQUENCIES].ravel()
    middle = (len(terms) - 1) // 2
    if np.partition(np.abs(terms), middle)[middle] < _LEAST_DETAIL:
        return np.zeros(HASHES_SHAPE[1], np.uint64)
    bits = terms > np.partition(terms[1:], middle)[middle]
    bits[0] = True  # in place of the mean brightness, so that no hash is zero
    return np.packbits(bits).view("<u8")


def gives_hashed_crop(recipe: Recipe) -> bool:
    """Tell whether this recipe's crop of a still is the one that `sample_hashes` needs."""
    return recipe.size >= _SIDE and (recipe.input == "faces" or recipe.detector == "builtin")


def sample_hashes(sample: Sample, input: Input, crop: np.ndarray | None = None) -> np.ndarray:
    """Return the hashes of a still, or of a clip's first frame. No other setting bears on them.

    Args:
        crop: The sample's prepared row, from a recipe that `gives_hashed_crop`.
    """
    hashes = np.zeros(HASHES_SHAPE, np.uint64)
    with suppress(UnusableSample):  # preparation names the cause
        if crop is not None and input == "faces":
            hashes[PICTURE] = image_hash(crop)
        elif crop is not None:
            hashes[PICTURE] = image_hash(open_still(sample, _READ_SIDE).preview)
            hashes[FACE] = image_hash(crop)
        else:
            photo = Photo(_first_frame(sample)) if sample.is_clip else open_still(sample)
            hashes[PICTURE] = image_hash(photo.preview)
            if input == "photos":
                face = main_face(photo.preview, load_detector("builtin"))
                hashes[FACE] = image_hash(photo.crop(face, _READ_SIDE))
    return hashes


def _first_frame(sample: Sample) -> np.ndarray:
    video = open_video(sample.path, sample.fps)
    for number in video.numbers:
        if number >= (sample.onset or 0):
            for frame in video.pick([number]):
                return frame.rgb()
    raise UnusableSample(f"{sample.path} has no frame from its onset on")
