"""A bank of Gabor filters."""

from typing import Annotated

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from fer.core.views import FLOW_VIEWS, FRAME, IMAGE_VIEWS, View
from fer.features.base import Feature
from fer.features.enhance import luminance
from fer.features.grid import Blocks, block_means, constant, same_length, soft_root, strips

SIGMA_PER_WAVELENGTH = 0.56  # a bandwidth of one octave
POINTS_PER_BLOCK = 4  # along each side; magnitudes are smooth, so more would add little


def sampled(length: int, points: int) -> np.ndarray:
    """Return evenly spread pixels along one axis."""
    return (2 * np.arange(points) + 1) * length // (2 * points)


def _filters(
    length: int, points: int, wavelengths: tuple[float, ...], orientations: int, vertical: bool
) -> np.ndarray:
    """Return the bank along one axis, as (filters, real then imaginary points, length).

    A Gabor filter with a round envelope is a row filter times a column filter. Angles past a
    right angle are left out: each is an earlier one with its row filter conjugated.
    """
    angles = np.pi * np.arange(orientations // 2 + 1) / orientations
    directions = np.sin(angles) if vertical else np.cos(angles)
    bank = []
    for wavelength in wavelengths:
        sigma = SIGMA_PER_WAVELENGTH * wavelength
        reach = int(np.ceil(3 * sigma))
        taps = np.arange(-reach, reach + 1)
        envelope = np.exp(-0.5 * (taps / sigma) ** 2)
        waves = np.exp(2j * np.pi * directions[:, None] * taps / wavelength) * envelope
        mirrored = np.pad(np.eye(length, dtype=np.float32), ((reach, reach), (0, 0)), "reflect")
        read = mirrored[sampled(length, points) + reach + taps[:, None]]
        parts = np.stack([waves.real, waves.imag], 1) / envelope.sum()
        bank.append(np.tensordot(parts, read, 1).reshape(len(angles), 2 * points, length))
    return np.concatenate(bank)


def _length(real: Tensor, imaginary: Tensor) -> Tensor:
    return (real * real).addcmul_(imaginary, imaginary).add_(1e-12).sqrt()


class Gabor(Feature):
    """Square-rooted Gabor magnitudes of the luminance or of flow, averaged over blocks.

    Args:
        wavelength: The shortest, in pixels. Each further scale is half an octave longer.
        scales: The number of wavelengths.
        orientations: The number of orientations.
        blocks: The number of blocks along each side.
    """

    views = (*IMAGE_VIEWS, *FLOW_VIEWS)
    histogram = True

    def __init__(
        self,
        scales: Annotated[int, Field(ge=1, le=8)] = 5,
        orientations: Annotated[int, Field(ge=1, le=36)] = 8,
        wavelength: Annotated[float, Field(ge=2, le=32)] = 4.0,
        blocks: Blocks = 8,
        view: View = FRAME,
    ) -> None:
        super().__init__()
        self.wavelengths = tuple(wavelength * 2 ** (scale / 2) for scale in range(scales))
        self.orientations, self.blocks, self.view = orientations, blocks, view

    def magnitudes(self, images: Tensor, points: int) -> Tensor:
        """Return (batch, channels x scales x orientations, points, points), or fewer points."""
        maps = luminance(images) if self.view.is_image else images
        maps = maps - maps.mean((2, 3), keepdim=True)
        height, width = map(int, maps.shape[2:])
        rows, columns = min(height, points), min(width, points)
        down = constant(maps, _filters, height, rows, self.wavelengths, self.orientations, True)
        across = constant(
            maps, _filters, width, columns, self.wavelengths, self.orientations, False
        )
        # In this order, neither product copies or broadcasts anything.
        sideways = (across.flatten(0, 1) @ maps.reshape(-1, width).T).view(len(across), -1, height)
        bank = (len(self.wavelengths), self.orientations // 2 + 1)
        products = (sideways @ down.mT).view(*bank, 2, columns, -1, 2, rows)
        (real_real, real_imaginary), (imaginary_real, imaginary_imaginary) = (
            half.unbind(-2) for half in products.unbind(2)
        )
        acute = _length(real_real - imaginary_imaginary, real_imaginary + imaginary_real)
        obtuse = _length(real_real + imaginary_imaginary, real_imaginary - imaginary_real)
        both = torch.cat([acute, obtuse[:, 1 : (self.orientations + 1) // 2].flip(1)], 1)
        return both.permute(3, 0, 1, 4, 2).unflatten(0, (-1, maps.shape[1])).flatten(1, 3)

    def forward(self, images: Tensor) -> Tensor:
        magnitudes = self.magnitudes(images, POINTS_PER_BLOCK * self.blocks)
        return same_length(soft_root(strips(block_means(magnitudes, self.blocks))))
