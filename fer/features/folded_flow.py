"""A description of facial flow that is the same for a face and for its mirror image."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fer.core.views import FLOW_VIEWS
from fer.features.base import Feature
from fer.features.grid import Blocks, constant, same_length, soft_root, strips

_FIT_ROUNDS = 8


def _planes(height: int, width: int) -> np.ndarray:
    """Return an orthonormal (pixels, 3) basis of the maps that are linear in position."""
    y, x = np.mgrid[:height, :width].reshape(2, -1)
    return np.linalg.qr(np.stack([np.ones(len(x)), x, y], axis=1))[0]


def _windows(length: int, blocks: int) -> np.ndarray:
    """Return (blocks, length) overlapping Gaussian weights, which tolerate a shifted crop."""
    offsets = (np.arange(length) + 0.5) * blocks / length - (np.arange(blocks)[:, None] + 0.5)
    weights = np.exp(-(offsets**2) / (2 * max(0.6, 0.6 * blocks / length) ** 2))
    return weights / weights.sum(1, keepdims=True)


def _compass() -> np.ndarray:
    angles = np.arange(8) * np.pi / 4
    return np.stack([np.cos(angles), np.sin(angles)], axis=1)


def without_head_motion(flow: Tensor) -> Tensor:
    """Subtract an affine field, and scale what remains to a mean absolute value of 1.

    The fit clips its residuals (Huber), so that a blink or a brow doesn't pass for head motion.
    """
    basis = constant(flow, _planes, int(flow.shape[2]), int(flow.shape[3]))
    rest = flow.flatten(2)
    for _ in range(_FIT_ROUNDS):
        limit = rest.abs().mean(2, keepdim=True)
        rest = rest - torch.minimum(torch.maximum(rest, -limit), limit) @ basis @ basis.T
    return (rest / (rest.abs().mean((1, 2), keepdim=True) + 1e-4)).view_as(flow)


class FoldedFlow(Feature):
    """Four cues, each summed with that of the mirror image and kept for half of the face.

    The cues are the flow itself, its strength in eight directions, its positive and negative
    gradients, and strain. So a one-sided movement looks the same on either side, and like a weaker
    two-sided one. Square roots keep a blink from drowning the rest.

    Args:
        blocks: The number of blocks along each side.
    """

    views = FLOW_VIEWS

    def __init__(self, blocks: Blocks = 12) -> None:
        super().__init__()
        self.blocks = blocks

    def forward(self, flow: Tensor) -> Tensor:
        motion = without_head_motion(flow[:, :2])
        mirrored = torch.cat([-motion[:, :1], motion[:, 1:]], 1).flip(3)
        strain = flow[:, 2:] - flow[:, 2:].amin((2, 3), keepdim=True)
        field, directions, gradients = (
            (self._pool(own) + self._pool(other)) / 2
            for own, other in zip(self._cues(motion), self._cues(mirrored), strict=True)
        )
        strain = (self._pool(strain) + self._pool(strain.flip(3))) / 2
        cues = (field, soft_root(directions), soft_root(gradients), soft_root(strain))
        return torch.cat([same_length(strips(cue)) for cue in cues], 2)

    @staticmethod
    def _cues(motion: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        length = (motion.square().sum(1, keepdim=True) + 1e-2).sqrt()
        along = torch.einsum("dc,bchw->bdhw", constant(motion, _compass), motion)
        padded = functional.pad(motion, (1, 1, 1, 1), mode="replicate")
        across = padded[..., 1:-1, 2:] - padded[..., 1:-1, :-2]
        down = padded[..., 2:, 1:-1] - padded[..., :-2, 1:-1]
        gradients = torch.cat([across, -across, down, -down], 1).relu()
        return motion / length.sqrt(), along.relu().square() / length, gradients

    def _pool(self, maps: Tensor) -> Tensor:
        down, across = (constant(maps, _windows, int(n), self.blocks) for n in maps.shape[-2:])
        return down @ (maps @ across[: (self.blocks + 1) // 2].T)
