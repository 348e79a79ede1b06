"""The two-dimensional discrete wavelet transform."""

from typing import Annotated

import numpy as np
import pywt
import torch
from pydantic import Field
from torch import Tensor

from fer.core.errors import unknown
from fer.core.views import FLOW_VIEWS, FRAME, IMAGE_VIEWS, View
from fer.features.base import Feature
from fer.features.enhance import Enhance, LuminanceFactor, Threshold
from fer.features.grid import Blocks, block_means, constant, same_length, soft_root, strips


def _analysis(length: int, wavelet: str) -> np.ndarray:
    """Return one level as a matrix, mirrored borders included: low-pass rows, then high-pass."""
    return np.concatenate(pywt.dwt(np.eye(length), wavelet, "symmetric", axis=0))


def dwt(maps: Tensor, wavelet: str) -> tuple[Tensor, Tensor]:
    """Return the approximation, and the horizontal, vertical and diagonal details as channels."""
    down, across = (constant(maps, _analysis, int(n), wavelet) for n in maps.shape[-2:])
    low, high = (half.chunk(2, -1) for half in (down @ (maps @ across.T)).chunk(2, -2))
    return low[0], torch.cat([high[0], low[1], high[1]], 1)


class Wavelet(Feature):
    """The detail bands of each channel. Flow, which is smooth, also keeps its approximation.

    Args:
        wavelet: Any discrete wavelet of PyWavelets.
        levels: By default 3 for images, and 1 for flow maps, which are small.
        blocks: Each band is averaged over this many blocks along each side; None keeps every
            coefficient, as one step.
        signed: Keep the coefficients as they are, instead of their square-rooted magnitudes.
        luminance_factor: Multiplies the luminance of every image.
        high_pass: Sharpen first, with the 3 x 3 filter that has 9 in its centre and -1 around it.
        binarise: Make the image black and white, at a threshold from 0 to 1 or at `otsu`.
    """

    views = (*IMAGE_VIEWS, *FLOW_VIEWS)

    def __init__(
        self,
        wavelet: str = "bior4.4",
        levels: Annotated[int, Field(ge=1, le=6)] | None = None,
        blocks: Blocks | None = 12,
        signed: bool | None = None,
        luminance_factor: LuminanceFactor = 1.0,
        high_pass: bool = False,
        binarise: Threshold | None = None,
        view: View = FRAME,
    ) -> None:
        super().__init__()
        if wavelet not in (names := pywt.wavelist(kind="discrete")):
            raise unknown("wavelet", wavelet, names)
        self.wavelet, self.blocks, self.view = wavelet, blocks, view
        self.levels = levels or (3 if view.is_image else 1)
        self.signed = not view.is_image if signed is None else signed
        self.enhance = Enhance(luminance_factor, high_pass, binarise, view)

    def forward(self, images: Tensor) -> Tensor:
        coarse = self.enhance(images)
        bands = []
        for level in range(1, self.levels + 1):
            coarse, details = dwt(coarse, self.wavelet)
            if not self.view.is_image and level == self.levels:
                details = torch.cat([coarse, details], 1)
            values = details if self.signed else soft_root(details.abs())
            bands.append(self._steps(values, images.shape[2:], level))
        steps = torch.cat(bands, 2)
        return steps if self.signed else same_length(steps)

    def _steps(self, band: Tensor, size: torch.Size, level: int) -> Tensor:
        if self.blocks is None:
            return band.flatten(1).unsqueeze(1)
        for axis, length in enumerate(size, 2):  # long filters add a margin outside the image
            inside = -(-length // 2**level)
            band = band.narrow(axis, (band.shape[axis] - inside) // 2, inside)
        return strips(block_means(band, self.blocks))
