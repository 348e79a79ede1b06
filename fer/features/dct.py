"""The two-dimensional discrete cosine transform."""

from typing import Annotated

import numpy as np
from pydantic import Field
from torch import Tensor

from fer.core.views import FLOW_VIEWS, FRAME, IMAGE_VIEWS, View
from fer.features.base import Feature
from fer.features.enhance import Enhance, LuminanceFactor, Threshold, luminance
from fer.features.grid import Blocks, block_of, constant, same_length, soft_root, strips


def _basis(length: int, blocks: int, kept: int | None) -> np.ndarray:
    """Return each block's orthonormal DCT-II as rows. Frequencies that it lacks are zero."""
    owner = block_of(length, blocks)
    basis = np.zeros((blocks, kept or np.bincount(owner).max(), length))
    for block in np.unique(owner):
        size = np.count_nonzero(owner == block)
        frequency = np.arange(min(size, basis.shape[1]))[:, None]
        waves = np.cos(np.pi * frequency * (np.arange(size) + 0.5) / size)
        basis[block][: len(waves), owner == block] = waves * np.sqrt((1 + (frequency > 0)) / size)
    return basis.reshape(-1, length)


def block_dct(maps: Tensor, blocks: int = 1, kept: int | None = None) -> Tensor:
    """Transform each block of the last two axes, and lay the results out like the blocks."""
    down, across = (constant(maps, _basis, int(n), blocks, kept) for n in maps.shape[-2:])
    return down @ (maps @ across.T)


class DCT(Feature):
    """The DCT of the luminance, or of each channel of a flow map.

    Args:
        blocks: Blocks along each side; None transforms the image whole, as one step.
        coefficients: The lowest frequencies kept along each side of a block; None keeps all.
        signed: Keep the coefficients as they are, instead of their square-rooted magnitudes,
            which tolerate small shifts. By default only flow is signed: its sign is a direction.
        luminance_factor: Multiplies the luminance of every image.
        high_pass: Sharpen first, with the 3 x 3 filter that has 9 in its centre and -1 around it.
        binarise: Make the image black and white, at a threshold from 0 to 1 or at `otsu`.
    """

    views = (*IMAGE_VIEWS, *FLOW_VIEWS)

    def __init__(
        self,
        blocks: Blocks | None = 8,
        coefficients: Annotated[int, Field(ge=1, le=128)] | None = 6,
        signed: bool | None = None,
        luminance_factor: LuminanceFactor = 1.0,
        high_pass: bool = False,
        binarise: Threshold | None = None,
        view: View = FRAME,
    ) -> None:
        super().__init__()
        self.blocks, self.coefficients, self.view = blocks or 1, coefficients, view
        self.signed = not view.is_image if signed is None else signed
        self.enhance = Enhance(luminance_factor, high_pass, binarise, view)

    def forward(self, images: Tensor) -> Tensor:
        maps = self.enhance(luminance(images)) if self.view.is_image else images
        if not self.signed:
            maps = maps - maps.mean((2, 3), keepdim=True)
        longest = -(-int(max(maps.shape[2:])) // self.blocks)
        spectra = block_dct(
            maps, self.blocks, self.coefficients and min(self.coefficients, longest)
        )
        steps = strips(spectra.unflatten(2, (self.blocks, -1)))
        return steps if self.signed else same_length(soft_root(steps.abs()))
