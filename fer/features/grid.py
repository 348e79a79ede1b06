"""The grid of blocks over which features are pooled, and what else they share."""

from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import Annotated

import numpy as np
import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional

Blocks = Annotated[int, Field(ge=1, le=32)]
Maker = Callable[..., np.ndarray | Tensor]

# About the length of an 8 x 8 grid of square-rooted histograms, so that one C suits all features.
ROW_LENGTH = 8.0


def constant(like: Tensor, make: Maker, *arguments: Hashable) -> Tensor:
    """Return `make(*arguments)`, cached, on the device and in the float type of `like`.

    Features work at any size, so their matrices can't be buffers.
    """
    build = _constant.__wrapped__ if torch.compiler.is_compiling() else _constant
    return build(like.device, like.dtype, make, *arguments)


@lru_cache(maxsize=512)
def _constant(
    device: torch.device, dtype: torch.dtype, make: Maker, *arguments: Hashable
) -> Tensor:
    with torch.inference_mode(False):  # a later caller may want gradients
        made = torch.as_tensor(make(*arguments))
        return made.to(device, dtype if made.is_floating_point() else made.dtype).contiguous()


def block_of(length: int, blocks: int) -> np.ndarray:
    """Return the block of each position along one axis."""
    return np.arange(length) * blocks // length


def _shares(length: int, blocks: int) -> np.ndarray:
    edges, starts = np.linspace(0, length, blocks + 1)[:, None], np.arange(length)
    overlap = np.minimum(edges[1:], starts + 1) - np.maximum(edges[:-1], starts)
    return overlap.clip(0) * blocks / length


def block_means(maps: Tensor, blocks: int) -> Tensor:
    """Average the last two axes over a grid. A pixel on an edge is shared by area."""
    down, across = (constant(maps, _shares, int(length), blocks) for length in maps.shape[-2:])
    return down @ (maps @ across.T)


def _first_bins(height: int, width: int, blocks: int, bins: int) -> np.ndarray:
    return np.add.outer(block_of(height, blocks) * blocks, block_of(width, blocks)).ravel() * bins


def block_histograms(
    codes: Tensor, bins: int, blocks: int, weights: Tensor | None = None
) -> Tensor:
    """Count (batch, maps, height, width) codes into (batch, maps, blocks, blocks, bins)."""
    height, width = map(int, codes.shape[-2:])
    places = codes.to(torch.int64, copy=True).flatten(2)
    places += constant(codes, _first_bins, height, width, blocks, bins)
    counts = codes.new_zeros((*codes.shape[:2], blocks * blocks * bins), dtype=torch.float32)
    votes = counts.new_ones(()).expand_as(places) if weights is None else weights.flatten(2)
    return counts.scatter_add_(2, places, votes).unflatten(2, (blocks, blocks, bins))


def strips(maps: Tensor) -> Tensor:
    """Turn (batch, maps, rows, ...) into a step for each row."""
    return maps.transpose(1, 2).flatten(2)


def soft_root(magnitudes: Tensor) -> Tensor:
    """Return a square root whose slope is finite at 0, so that rounding errors stay small."""
    return (magnitudes + 1e-4).sqrt()


def same_length(steps: Tensor) -> Tensor:
    """Scale each row to `ROW_LENGTH`, which removes the image's contrast."""
    return functional.normalize(steps.flatten(1)).view_as(steps) * ROW_LENGTH
