"""Histograms of directions: of the image's gradients, and of optical flow."""

from math import cos, pi, sin
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from fer.core.views import FLOW_VIEWS, FRAME, IMAGE_VIEWS, View
from fer.features.base import Feature
from fer.features.enhance import grey_levels
from fer.features.grid import Blocks, block_histograms, block_means, same_length, strips

Orientations = Annotated[int, Field(ge=2, le=36)]


def direction_histograms(x: Tensor, y: Tensor, bins: int, span: float, blocks: int) -> Tensor:
    """Sum the vectors' lengths by block and by angle, from 0 to `span` (a half or whole turn).

    Angles are compared by cross products: an arctangent would round whole-number gradients on a
    bin's edge differently on each device.
    """
    behind = (y < 0) | ((y == 0) & (x < 0))
    if span == pi:  # opposite directions are the same
        x, y, behind = x.where(~behind, -x), y.abs(), torch.zeros_like(behind)
    codes = torch.zeros_like(x)
    for edge in (span * (n / bins) for n in range(1, bins)):
        past = y * round(cos(edge), 12) >= x * round(sin(edge), 12)
        past = past | behind if edge < pi else past & behind
        codes += past.float()
    return block_histograms(codes, bins, blocks, (x * x + y * y).sqrt())


class HOG(Feature):
    """Histograms of oriented gradients (Dalal and Triggs, 2005).

    Args:
        blocks: Cells along each side. Every 2 x 2 of them are normalised together by L2-Hys.
        orientations: The number of orientations.
    """

    views = (*IMAGE_VIEWS, *FLOW_VIEWS)
    histogram = True

    def __init__(
        self,
        orientations: Orientations = 9,
        blocks: Annotated[int, Field(ge=2, le=32)] = 8,
        view: View = FRAME,
    ) -> None:
        super().__init__()
        self.orientations, self.blocks, self.view = orientations, blocks, view

    def forward(self, images: Tensor) -> Tensor:
        maps = grey_levels(images).float() if self.view.is_image else images
        x = functional.pad(maps[..., 2:] - maps[..., :-2], (1, 1))
        y = functional.pad(maps[..., 2:, :] - maps[..., :-2, :], (0, 0, 1, 1))
        cells = direction_histograms(x, y, self.orientations, pi, self.blocks)
        halves = (slice(None, -1), slice(1, None))
        groups = torch.cat([cells[:, :, down, across] for down in halves for across in halves], -1)
        clipped = functional.normalize(groups, dim=-1).clamp(max=0.2)
        return strips(functional.normalize(clipped, dim=-1))


class BiWOOF(Feature):
    """Bi-weighted oriented optical flow (Liong et al., 2018).

    A direction counts by the flow's length, and a block by its mean strain. A prepared map's
    strain is centred, so it is measured from its lowest value.

    Args:
        orientations: The number of orientations.
        blocks: The number of blocks along each side.
        square_root: Take the square root of each bin.
    """

    views = FLOW_VIEWS
    histogram = True

    def __init__(
        self, orientations: Orientations = 8, blocks: Blocks = 5, square_root: bool = True
    ) -> None:
        super().__init__()
        self.orientations, self.blocks, self.square_root = orientations, blocks, square_root

    def forward(self, flow: Tensor) -> Tensor:
        x, y, strain = flow.split(1, 1)
        weights = block_means(strain - strain.amin((2, 3), keepdim=True), self.blocks)
        directions = direction_histograms(x, y, self.orientations, 2 * pi, self.blocks)
        steps = strips(directions * weights.unsqueeze(-1))
        return same_length(steps.sqrt() if self.square_root else steps)
