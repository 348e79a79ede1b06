"""Augmentation, batched on the device. The random numbers come from outside, a row per sample."""

import math

import torch
from torch import Tensor
from torch.nn.functional import grid_sample

from fer.features.base import to_channels_first
from fer.training.settings import TrainSettings

NOISE_WIDTH = 10  # uniform in -1 to 1: mirror, angle, zoom, 2 shifts, 2 for light, 3 for erasing
_ERASED_HALF_SIDE = 0.35


def mirror(inputs: Tensor, flow: bool) -> Tensor:
    """Swap left and right, in channels-first inputs. Horizontal motion changes its sign too."""
    mirrored = inputs.flip(-1)
    if flow:
        mirrored[..., 0, :, :].neg_()
    return mirrored


def network_input(rows: Tensor) -> Tensor:
    """Turn stored rows into what a network reads; rows of frozen features stay as they are."""
    return rows if rows.ndim == 2 else to_channels_first(rows)


def augment(inputs: Tensor, noise: Tensor, settings: TrainSettings, flow: bool) -> Tensor:
    """Change a batch of channels-first images, flow or sequences. Frozen features pass through."""
    if inputs.ndim == 2:
        return inputs
    flipped = (noise[:, 0] < 0).view(-1, *[1] * (inputs.ndim - 1))
    if settings.warps:
        inputs = _warp(inputs, noise, settings, flow)
    elif settings.mirror:
        inputs = torch.where(flipped, mirror(inputs, flow), inputs)
    if settings.brightness and not flow:
        light, contrast = (settings.brightness * noise[:, 5:7]).T.reshape(2, *flipped.shape)
        inputs = ((inputs - 0.5) * (1 + contrast) + (0.5 + light / 2)).clamp_(0, 1)
    if settings.erase:
        xs, ys = _coordinates(inputs)
        chance, x, y = noise[:, 7:10].T.reshape(3, *flipped.shape)
        inside = ((xs - x).abs() < _ERASED_HALF_SIDE) & (
            (ys[:, None] - y).abs() < _ERASED_HALF_SIDE
        )
        inputs = inputs.masked_fill(inside & (chance < 2 * settings.erase - 1), 0 if flow else 0.5)
    return inputs


def _coordinates(inputs: Tensor) -> tuple[Tensor, Tensor]:
    """Return the pixel centres along x and along y, from -1 to 1."""
    height, width = inputs.shape[-2:]
    xs, ys = (
        torch.linspace(1 / side - 1, 1 - 1 / side, side, dtype=inputs.dtype, device=inputs.device)
        for side in (width, height)
    )
    return xs, ys


def _warp(inputs: Tensor, noise: Tensor, settings: TrainSettings, flow: bool) -> Tensor:
    """Mirror, rotate, zoom and shift in one resampling."""
    angle = noise[:, 1] * math.radians(settings.rotate)
    cos, sin = angle.cos(), angle.sin()
    side = (noise[:, 0] >= 0) * 2 - 1 if settings.mirror else 1
    turn = torch.stack([cos * side, -sin, sin * side, cos], dim=1).view(-1, 2, 2)
    scale = 1 + settings.zoom * noise[:, 2, None, None]
    xs, ys = _coordinates(inputs)
    points = torch.stack(torch.meshgrid(xs, ys, indexing="xy")).flatten(1)
    grid = (turn * scale) @ points + 2 * settings.shift * noise[:, 3:5, None]
    planes = inputs.flatten(1, -3)
    grid = grid.mT.unflatten(1, planes.shape[-2:])
    mode = "bilinear" if flow else "bicubic"  # or training would see softer images than testing
    warped = grid_sample(planes, grid, mode, padding_mode="border", align_corners=False)
    if flow:  # the vectors turn with the picture
        warped[:, :2] = (turn.mT @ warped[:, :2].flatten(2)).view_as(warped[:, :2])
    return warped.view(inputs.shape)
