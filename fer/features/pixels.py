"""The crop itself, as a baseline for other features and an input for users' estimators."""

from typing import Annotated

from pydantic import Field
from torch import Tensor
from torch.nn.functional import interpolate

from fer.core.views import IMAGE_VIEWS
from fer.features.base import Feature


class Pixels(Feature):
    """The mean of the colours, shrunk to `side` pixels; a step is a row.

    Args:
        side: The width and height of the shrunken face.
    """

    views = IMAGE_VIEWS
    histogram = True

    def __init__(self, side: Annotated[int, Field(ge=2, le=256)] = 32) -> None:
        super().__init__()
        self.side = side

    def forward(self, images: Tensor) -> Tensor:
        grey = images.mean(1, keepdim=True)
        return interpolate(grey, (self.side, self.side), mode="bilinear", antialias=True)[:, 0]
