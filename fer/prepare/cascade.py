"""The plain Viola-Jones cascade that comes with scikit-image. It gives boxes and no landmarks."""

from collections.abc import Iterator

import cv2
import numpy as np
from skimage.data import lbp_frontal_face_cascade_filename
from skimage.feature import Cascade

from fer.prepare.faces import Face, distinct, fit_within

_SEARCH_SIDE = 320
_WINDOW = 24
_MARGIN = 0.15  # the cascade's window takes in more than a tight crop holds
# From the cascade's box to the template's framing, in shares of the box.
_SIDE, _DOWN = 1.04, 0.0


class CascadeDetector:
    def __init__(self) -> None:
        self._cascade = Cascade(lbp_frontal_face_cascade_filename())

    def search(self, image: np.ndarray) -> Iterator[Face]:
        grey, factor = fit_within(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), _SEARCH_SIDE)
        margin = round(_MARGIN * min(grey.shape))
        grey = np.pad(grey, margin, mode="edge")
        boxes = self._cascade.detect_multi_scale(
            grey, 1.15, 1, (48, 48), (min(grey.shape),) * 2, min_neighbor_number=4
        )
        for box in distinct(
            Face.around(
                box["c"] + box["width"] / 2 - margin,
                box["r"] + box["height"] * (0.5 + _DOWN) - margin,
                box["width"] * _SIDE,
            )
            for box in sorted(boxes, key=lambda box: -box["width"])
        ):
            yield box.scaled(factor)
