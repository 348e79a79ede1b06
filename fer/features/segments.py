"""Any feature, taken on segments of the face."""

import torch
from torch import Tensor
from torch.nn import functional

from fer.core.segments import WHOLE_FACE, boxes_of, pixel_slices
from fer.features.base import Feature
from fer.features.distances import Distances


class Segmented(Feature):
    """Runs a feature on each segment, at the segment's own size, and joins the steps.

    Where the width depends on the size, narrower steps are filled up with zeros.

    Args:
        segments: `face`, a set such as `DOBO`, or one segment such as `mouth`.
    """

    exact = False

    def __init__(self, feature: Feature, segments: str = WHOLE_FACE) -> None:
        super().__init__()
        self.feature = feature
        self.boxes = boxes_of(segments)
        self.views, self.histogram = feature.views, feature.histogram  # type: ignore[misc]

    def forward(self, images: Tensor) -> Tensor:
        if isinstance(self.feature, Distances):  # its unit of length lies between the eyes
            return self.feature(images, self.boxes)
        height, width = images.shape[-2:]
        parts = [self.feature(images[..., *pixel_slices(b, height, width)]) for b in self.boxes]
        widest = max(part.shape[2] for part in parts)
        return torch.cat([functional.pad(part, (0, widest - part.shape[2])) for part in parts], 1)
