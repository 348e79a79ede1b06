"""Augmentation, batched on the device.

The random numbers come from outside, a row for each sample. So every view of a sample is changed
in the same way, and stacking folds or resuming a run changes nothing.
"""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import grid_sample

from fer.core.views import View
from fer.training.settings import Augmentation

# The columns of the noise. All but the last are uniform from -1 to 1.
MIRROR, ANGLE, ZOOM, MIXUP = 0, 1, 2, 10
SHIFT, LIGHT, ERASE = slice(3, 5), slice(5, 7), slice(7, 10)
_ERASED_HALF_SIDE = 0.35


def draw_noise(random: np.random.Generator, shape: tuple[int, ...], mixup: float = 0) -> np.ndarray:
    """Return the noise for batches shaped (..., batch). A batch has one mixup share."""
    noise = random.random((*shape, MIXUP), dtype=np.float32) * 2 - 1
    if not mixup:
        return noise
    shares = np.broadcast_to(random.beta(mixup, mixup, (*shape[:-1], 1, 1)), (*shape, 1))
    return np.concatenate([noise, shares], -1, dtype=np.float32)


def augment(inputs: Tensor, noise: Tensor, settings: Augmentation, view: View) -> Tensor:
    """Change a batch of one view. Frozen features pass through."""
    if not view.is_spatial:
        return inputs
    each_sample = (-1, *[1] * (inputs.ndim - 1))
    if settings.warps:
        inputs = _warp(inputs, noise, settings, view)
    elif settings.mirror:
        inputs = torch.where((noise[:, MIRROR] < 0).view(each_sample), view.mirror(inputs), inputs)
    if settings.brightness and view.is_image:
        light, contrast = (settings.brightness * noise[:, LIGHT]).T.reshape(2, *each_sample)
        inputs = ((inputs - 0.5) * (1 + contrast) + (0.5 + light / 2)).clamp_(0, 1)
    if settings.erase:
        xs, ys = _coordinates(inputs)
        chance, x, y = noise[:, ERASE].T.reshape(3, *each_sample)
        inside = torch.maximum((xs - x).abs(), (ys[:, None] - y).abs()) < _ERASED_HALF_SIDE
        inputs = inputs.masked_fill(inside & (chance < 2 * settings.erase - 1), view.blank)
    return inputs


def _coordinates(inputs: Tensor) -> tuple[Tensor, Tensor]:
    """Return the pixel centres along x and along y, from -1 to 1."""
    height, width = inputs.shape[-2:]
    xs, ys = (
        torch.linspace(1 / side - 1, 1 - 1 / side, side, dtype=inputs.dtype, device=inputs.device)
        for side in (width, height)
    )
    return xs, ys


def _warp(inputs: Tensor, noise: Tensor, settings: Augmentation, view: View) -> Tensor:
    """Mirror, rotate, zoom and shift in one resampling."""
    angle = noise[:, ANGLE] * math.radians(settings.rotate)
    cos, sin = angle.cos(), angle.sin()
    side = (noise[:, MIRROR] >= 0) * 2 - 1 if settings.mirror else 1
    turn = torch.stack([cos * side, -sin, sin * side, cos], dim=1).view(-1, 2, 2)
    scale = 1 + settings.zoom * noise[:, ZOOM, None, None]
    xs, ys = _coordinates(inputs)
    points = torch.stack(torch.meshgrid(xs, ys, indexing="xy")).flatten(1)
    grid = (turn * scale) @ points + 2 * settings.shift * noise[:, SHIFT, None]
    planes = inputs.flatten(1, -3)
    grid = grid.mT.unflatten(1, planes.shape[-2:])
    warped = grid_sample(planes, grid, view.interpolation, "border", align_corners=False)
    return view.after_warp(warped, turn).view(inputs.shape)
