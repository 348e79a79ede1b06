"""The plain Viola-Jones cascade that comes with scikit-image."""

from collections.abc import Iterator

import cv2
import numpy as np
from skimage.data import lbp_frontal_face_cascade_filename
from skimage.feature import Cascade

from fer.prepare.builtin import BuiltinDetector
from fer.prepare.faces import Face, distinct, fit_within

# The image's longer side, the smallest and largest window, and the step between windows' sizes.
_PASSES = ((160, 32, 224, 1.1), (320, 24, 80, 1.15))
_MARGIN = 0.2  # the cascade's window takes in more than a tight crop holds
_NEIGHBOURS = 6


class CascadeDetector:
    """Its box frames a face as the template does, so the box is the crop.

    A cascade gives boxes alone. The builtin detector adds their landmarks and confidence.
    """

    def __init__(self, builtin: BuiltinDetector, threshold: float) -> None:
        self._builtin, self._threshold = builtin, threshold
        self._cascade = Cascade(lbp_frontal_face_cascade_filename())

    def search(self, image: np.ndarray) -> Iterator[Face]:
        whole = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
        found: list[Face] = []
        for side, smallest, largest, step in _PASSES:
            grey, factor = fit_within(whole, side)
            margin = round(_MARGIN * min(grey.shape))
            grey = np.pad(grey, margin, mode="edge")
            largest = min(largest, *grey.shape)
            if largest <= smallest:
                continue
            boxes = self._cascade.detect_multi_scale(
                grey, step, 1, (smallest, smallest), (largest, largest), _NEIGHBOURS
            )
            faces = [
                Face((box["c"] - margin, box["r"] - margin, box["width"], box["width"]))
                for box in sorted(boxes, key=lambda box: -box["width"])
            ]
            faces = self._builtin.describe(image, [face.scaled(factor) for face in faces])
            faces = [face for face in faces if face.confidence >= self._threshold]
            known, found = len(found), distinct(found + faces)
            yield from found[known:]
