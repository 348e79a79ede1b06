"""How a sample becomes an array."""

from typing import Literal

import numpy as np
from pydantic import Field

from fer.core.samples import Input
from fer.core.settings import Settings
from fer.core.views import FLOW, SEQUENCE, VIEWS, View, ViewName

# Where a face crop puts the eyes, nose tip and mouth corners, as (x, y) shares of its side, left
# of the picture first. This is FER+'s median framing, so one crop suits every method and model.
FACE_TEMPLATE = np.array(
    [[0.315, 0.377], [0.685, 0.377], [0.5, 0.58], [0.347, 0.744], [0.653, 0.744]]
)

REFERENCE = "reference"  # the source that shows a person's neutral face


class Recipe(Settings):
    """Everything that decides a prepared row. It travels with a trained model.

    Attributes:
        source: Which of a sample's `views` is read; empty for the sample's own file.
        detector: `builtin`, `cascade`, `yunet`, or the path of a YuNet ONNX file.
        size: The side of a face crop, in pixels.
        clip: What a clip becomes. A still is its own `apex`, and a ready map is `flow`.
        optical_flow: The algorithm that computes flow: `dis`, `tvl1` or `farneback`.
        flow_size: The side of a flow map.
        frames: The length of a `sequence`, after temporal interpolation.
        registration: Whether head motion is removed from a clip.
        magnify: Eulerian magnification of a clip's motion; 1 is none.
        magnify_seconds: The shortest and longest period that is magnified.
        fps: The frame rate of frame folders whose table gives none.
    """

    input: Input = "photos"
    source: str = ""
    detector: str = "builtin"
    size: int = Field(default=128, ge=16, le=1024)
    clip: ViewName = "apex"
    optical_flow: Literal["dis", "tvl1", "farneback"] = "dis"
    flow_size: int = Field(default=28, ge=8, le=256)
    frames: int = Field(default=10, ge=2, le=256)
    registration: bool = True
    magnify: float = Field(default=1.0, ge=1, le=100)
    magnify_seconds: tuple[float, float] = (0.1, 2.0)
    fps: float | None = Field(default=None, gt=0)

    @property
    def name(self) -> str:
        """The name under which a network receives this input."""
        return self.source or self.clip

    @property
    def view(self) -> View:
        return VIEWS[self.clip]

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one row.

        Images are uint8 RGB; a `difference` has 128 for no change. Flow is float32: horizontal,
        vertical and strain, each centred on 0 with a spread near 1, so mirroring negates the first.
        """
        if self.view is FLOW:
            return (self.flow_size, self.flow_size, 3)
        image = (self.size, self.size, 3)
        return (self.frames, *image) if self.view is SEQUENCE else image

    @property
    def dtype(self) -> np.dtype:
        return self.view.dtype
