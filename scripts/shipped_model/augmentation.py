"""Random changes to a batch of small grey faces, (batch, 1, side, side) from 0 to 1."""

import math

import torch
from torch import Tensor
from torch.nn.functional import affine_grid, avg_pool2d, grid_sample

MIXUP = torch.distributions.Beta(0.2, 0.2)


def _uniform(faces: Tensor, low: float, high: float) -> Tensor:
    return torch.empty(len(faces), 1, 1, 1).uniform_(low, high)


def _chance(faces: Tensor, share: float) -> Tensor:
    return _uniform(faces, 0, 1) < share


def _coordinates(faces: Tensor) -> tuple[Tensor, Tensor]:
    x = torch.linspace(-1, 1, faces.shape[-1])
    return x, x[:, None]


def relight(faces: Tensor) -> Tensor:
    """Vary gamma, side light and sharpness, and underexpose some faces as an 8-bit camera would."""
    x, y = _coordinates(faces)
    slope = _uniform(faces, -0.25, 0.25) * x + _uniform(faces, -0.2, 0.2) * y
    faces = faces ** _uniform(faces, -0.4, 0.4).exp() * (1 + slope * _chance(faces, 0.5))
    blurred = avg_pool2d(faces, 3, stride=1, padding=1, count_include_pad=False)
    faces = faces.lerp(blurred, _uniform(faces, -0.8, 0.8) * _chance(faces, 0.5))
    exposure = torch.where(_chance(faces, 0.2), _uniform(faces, 0.08, 0.4), 1)
    noise = torch.randn_like(faces) * _uniform(faces, 0, 0.02) * _chance(faces, 0.2)
    return ((faces + noise) * exposure * 255).round().clamp(0, 255) / 255


def warp(faces: Tensor, side: int) -> Tensor:
    """Mirror, turn, stretch, zoom and shift, and enlarge to `side` in the same interpolation."""
    angle = _uniform(faces, -1, 1) * math.radians(15)
    zoom, stretch = _uniform(faces, -0.18, 0.1).exp(), _uniform(faces, -0.05, 0.05).exp()
    width, height = zoom * stretch * torch.where(_chance(faces, 0.5), -1, 1), zoom / stretch
    top = [width * angle.cos(), -height * angle.sin(), _uniform(faces, -0.12, 0.12)]
    bottom = [width * angle.sin(), height * angle.cos(), _uniform(faces, -0.12, 0.12)]
    matrices = torch.cat(top + bottom, 1).view(-1, 2, 3)
    grid = affine_grid(matrices, [len(faces), 1, side, side], align_corners=False)
    return grid_sample(faces, grid, padding_mode="border", align_corners=False)


def erase(faces: Tensor) -> Tensor:
    """Cover a rectangle of some faces with a flat grey."""
    x, y = _coordinates(faces)
    across = (x - _uniform(faces, -1, 1)).abs() < _uniform(faces, 0.15, 0.5)
    down = (y - _uniform(faces, -1, 1)).abs() < _uniform(faces, 0.15, 0.5)
    grey = faces.mean((2, 3), keepdim=True) * _uniform(faces, 0.5, 1.5)
    return torch.where(across & down & _chance(faces, 0.4), grey, faces)


def augment(faces: Tensor, votes: Tensor, side: int) -> tuple[Tensor, Tensor]:
    """Return changed faces and their targets. Mixup (Zhang et al., 2018) blends a third of them."""
    faces = erase(relight(faces))
    other = MIXUP.sample((len(faces), 1, 1, 1))
    other = other.minimum(1 - other) * _chance(faces, 1 / 3)
    # A dark face has less contrast, so it shows less in the blend than its weight says.
    contrast = faces.std((2, 3), keepdim=True) + 1e-3
    shown = other * contrast.roll(1, 0)
    shown = shown / (shown + (1 - other) * contrast)
    blended = faces.lerp(faces.roll(1, 0), other)
    return warp(blended, side), votes.lerp(votes.roll(1, 0), shown.view(-1, 1))
