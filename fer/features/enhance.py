"""Grey levels, and the brightness, high-pass and binarisation steps of the 2013 paper."""

from typing import Annotated, Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from fer.core.errors import UserError
from fer.core.views import FRAME, View
from fer.features.grid import block_histograms, constant

LuminanceFactor = Annotated[float, Field(gt=0, le=10)]
Threshold = Annotated[float, Field(gt=0, lt=1)] | Literal["otsu"]


def _luminance_weights() -> np.ndarray:
    return np.array([77, 150, 29]) / 256


def luminance(images: Tensor) -> Tensor:
    """Return BT.601 luminance, in 256ths as in 8-bit video. The channel axis stays, as one."""
    if images.shape[-3] == 1:
        return images
    return (images.movedim(-3, -1) @ constant(images, _luminance_weights)).unsqueeze(-3)


def grey_levels(images: Tensor) -> Tensor:
    """Return luminance as whole numbers from 0 to 255, the same on every device.

    An 8-bit image's luminance is a multiple of 1/256, and the rounding edge lies between two.
    """
    return (luminance(images) * 255).add_(0.5 + 1 / 512).int()


def brighten(images: Tensor, factor: float) -> Tensor:
    """Multiply the luminance and keep the chrominance."""
    return (images + (factor - 1) * luminance(images)).clamp(0, 1)


def sharpen(images: Tensor) -> Tensor:
    """Apply the paper's high-pass filter: 9 in the centre and -1 around, clipped to 0 to 1."""
    padded = functional.pad(images, (1, 1, 1, 1), mode="replicate")
    rows = padded[..., :-2, :] + padded[..., 1:-1, :] + padded[..., 2:, :]
    return (10 * images - (rows[..., :-2] + rows[..., 1:-1] + rows[..., 2:])).clamp(0, 1)


def otsu_level(levels: Tensor) -> Tensor:
    """Return the last dark level of each image, shaped (batch, 1, 1, 1) (Otsu, 1979)."""
    counts = block_histograms(levels, 256, 1).flatten(1).double()  # neighbours are nearly tied
    dark = counts.cumsum(1)
    mass = (counts * torch.arange(256, device=levels.device)).cumsum(1)
    total, total_mass = dark[:, -1:], mass[:, -1:]
    gap = total_mass * dark - mass * total
    between = gap * gap / (dark * (total - dark)).clamp(min=1)
    return between.argmax(1).view(-1, 1, 1, 1)


def black_and_white(images: Tensor, threshold: Threshold) -> Tensor:
    """Return one channel that is 1 where the luminance is above the threshold, and 0 elsewhere."""
    levels = grey_levels(images)
    return (levels > (otsu_level(levels) if threshold == "otsu" else threshold * 255)).float()


class Enhance(nn.Module):
    """The three steps in the paper's order. By default each is off."""

    def __init__(
        self,
        luminance_factor: float = 1.0,
        high_pass: bool = False,
        binarise: Threshold | None = None,
        view: View = FRAME,
    ) -> None:
        super().__init__()
        if not view.is_image and (luminance_factor != 1 or high_pass or binarise):
            raise UserError(
                "luminance_factor, high_pass and binarise apply to images, and the input is flow",
                "Leave those settings out.",
            )
        self.luminance_factor, self.high_pass, self.binarise = luminance_factor, high_pass, binarise

    def forward(self, images: Tensor) -> Tensor:
        if self.luminance_factor != 1:
            images = brighten(images, self.luminance_factor)
        if self.high_pass:
            images = sharpen(images)
        return black_and_white(images, self.binarise) if self.binarise else images
