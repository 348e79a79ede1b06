"""Block histograms of local binary patterns, in an image and in three planes of a clip."""

from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor

from fer.core.errors import UserError
from fer.core.views import FLOW_VIEWS, FRAME, IMAGE_VIEWS, View
from fer.features.base import Feature
from fer.features.enhance import grey_levels
from fer.features.grid import Blocks, strips
from fer.features.patterns import ACROSS, DOWN, TIME, Neighbourhood, bin_count, ring

Radius = Annotated[float, Field(gt=0, le=32)]
Neighbours = Annotated[int, Field(ge=2, le=32)]


def _shares(counts: Tensor, square_root: bool) -> Tensor:
    shares = counts / counts.sum(-1, keepdim=True).clamp(min=1)
    return shares.sqrt() if square_root else shares


class LBP(Feature):
    """Local binary patterns of the grey levels, or of each channel of a flow map.

    Args:
        uniform: Give all patterns with several runs of ones one bin: 59 bins instead of 256.
        square_root: Take the root of each share, so that a dot product is Hellinger's kernel.
        radius: That of the circle, in pixels. It may be fractional.
        neighbours: The number of points on the circle.
        blocks: The number of blocks along each side.
    """

    views = (*IMAGE_VIEWS, *FLOW_VIEWS)
    histogram = True

    def __init__(
        self,
        radius: Radius = 2,
        neighbours: Neighbours = 8,
        uniform: bool = True,
        blocks: Blocks = 8,
        square_root: bool = True,
        view: View = FRAME,
    ) -> None:
        super().__init__()
        self.radii = (0, radius, radius)
        self.ring, self.uniform = ring(self.radii, DOWN, ACROSS, neighbours), uniform
        self.blocks, self.square_root, self.view = blocks, square_root, view
        self.bins = bin_count(neighbours, uniform)

    def codes(self, images: Tensor) -> Tensor:
        """Return the code of each pixel that is at least a radius from the border."""
        return self._around(images).codes(self.ring, self.uniform)

    def forward(self, images: Tensor) -> Tensor:
        counts = self._around(images).histograms((self.ring,), self.uniform, self.blocks)
        return strips(_shares(counts, self.square_root))

    def _around(self, images: Tensor) -> Neighbourhood:
        return Neighbourhood(grey_levels(images) if self.view.is_image else images, self.radii)


class LBPTOP(Feature):
    """Patterns in the XY, XT and YT planes of a clip (Zhao and Pietikäinen, 2007).

    Args:
        radius_t: In frames of the interpolated sequence.
        time_blocks: With more than one, the steps run through time instead of down the face.
        radius_x: The horizontal radius, in pixels.
        radius_y: The vertical radius, in pixels.
        neighbours: The number of points on the circle.
        uniform: Give all patterns with several runs of ones one bin.
        blocks: The number of blocks along each side.
        square_root: Take the square root of each bin.
    """

    views = ("sequence",)
    histogram = True

    def __init__(
        self,
        radius_x: Radius = 1,
        radius_y: Radius = 1,
        radius_t: Radius = 2,
        neighbours: Neighbours = 4,
        uniform: bool = False,
        blocks: Blocks = 5,
        time_blocks: Blocks = 1,
        square_root: bool = True,
    ) -> None:
        super().__init__()
        self.radii = (radius_t, radius_y, radius_x)
        planes = ((DOWN, ACROSS), (TIME, ACROSS), (TIME, DOWN))
        self.rings = tuple(ring(self.radii, *axes, neighbours) for axes in planes)
        self.uniform, self.square_root = uniform, square_root
        self.blocks, self.time_blocks = blocks, time_blocks
        self.bins = bin_count(neighbours, uniform)

    def forward(self, clips: Tensor) -> Tensor:
        around = Neighbourhood(grey_levels(clips).squeeze(2), self.radii)
        by_frame = around.histograms(self.rings, self.uniform, self.blocks)
        if by_frame.shape[1] < self.time_blocks:
            raise UserError(
                f"time_blocks={self.time_blocks}, but radius_t leaves {by_frame.shape[1]} frames",
                "Set fewer time_blocks, or more frames.",
            )
        counts = torch.stack(
            [part.sum(1) for part in by_frame.tensor_split(self.time_blocks, 1)], 1
        )
        shares = _shares(counts, self.square_root)
        return strips(shares) if self.time_blocks == 1 else shares.flatten(2)
