"""Small tools for batches of windows.

Points are complex numbers. Windows are RGB from 0 to 1, shaped (batch, 3, side, side).
"""

import torch
from torch import Tensor


def between(low: float, high: float, count: int) -> Tensor:
    return torch.empty(count, 1, 1, 1).uniform_(low, high)


def sometimes(chance: float, count: int) -> Tensor:
    return (torch.rand(count, 1, 1, 1) < chance).float()


def anywhere(reach: float, count: int) -> Tensor:
    return torch.complex(between(-reach, reach, count), between(-reach, reach, count))


def directions(count: int) -> Tensor:
    return torch.polar(torch.ones(1), between(-torch.pi, torch.pi, count))


def pixel_centres(side: int) -> Tensor:
    """Return a window's points, from its centre and in shares of its side."""
    steps = (torch.arange(side) + 0.5) / side - 0.5
    return steps[None, None, None, :] + 1j * steps[None, None, :, None]


def oval(places: Tensor, width: Tensor, height: Tensor, sharpness: float) -> Tensor:
    distance = (places.real / width).square() + (places.imag / height).square()
    return ((1 - distance) * sharpness).clamp(0, 1)


def grey(windows: Tensor) -> Tensor:
    return 0.3 * windows[:, :1] + 0.59 * windows[:, 1:2] + 0.11 * windows[:, 2:]


def skin_colour(faces: Tensor) -> Tensor:
    third = faces.shape[-1] // 3
    return faces[..., third:-third, third:-third].mean((2, 3), keepdim=True)
