"""The main direction of motion in each region of the face."""

from math import pi
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor

from fer.core.views import FLOW_VIEWS
from fer.features.base import Feature
from fer.features.folded_flow import without_head_motion
from fer.features.grid import Blocks, block_histograms, strips

_DIRECTIONS = 8


class MDMO(Feature):
    """Main directional mean optical flow (Liu et al., 2016).

    Each region's vectors are sorted into eight directions. The mean of those in the fullest one
    gives a length, as a share of the longest region's, and an angle. The paper's 36 regions follow
    66 landmarks; these are a grid over the aligned face.

    Args:
        length_weight: The weight of the lengths. The angles, in radians, get the rest.
        blocks: The number of regions along each side.
    """

    views = FLOW_VIEWS

    def __init__(
        self, blocks: Blocks = 6, length_weight: Annotated[float, Field(ge=0, le=1)] = 0.9
    ) -> None:
        super().__init__()
        self.blocks, self.length_weight = blocks, length_weight

    def forward(self, flow: Tensor) -> Tensor:
        x, y = without_head_motion(flow[:, :2]).split(1, 1)
        codes = (_angle(x, y) * (_DIRECTIONS / (2 * pi))).floor().clamp(max=_DIRECTIONS - 1)
        counts, *sums = (
            block_histograms(codes, _DIRECTIONS, self.blocks, weights) for weights in (None, x, y)
        )
        main = counts.argmax(-1, keepdim=True)
        x, y = ((total / counts.clamp(min=1)).gather(-1, main) for total in sums)
        length = (x * x + y * y).sqrt()
        length = length / (length.amax((2, 3), keepdim=True) + 1e-6)
        weight = self.length_weight
        return strips(torch.cat([weight * length, (1 - weight) * _angle(x, y)], -1))


def _angle(x: Tensor, y: Tensor) -> Tensor:
    """Measure from the first direction's edge, so that none spans the jump from 2 pi to 0."""
    angle = torch.atan2(y, x) + pi / _DIRECTIONS
    return angle.where(angle >= 0, angle + 2 * pi)
