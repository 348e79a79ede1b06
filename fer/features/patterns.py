"""Local binary pattern codes in any plane of an image or a clip, and their histograms."""

from collections.abc import Sequence
from math import ceil, floor

import numpy as np
import torch
from torch import Tensor

from fer.core.errors import UserError
from fer.features.grid import block_histograms, constant

TIME, DOWN, ACROSS = -3, -2, -1
MOST_PLAIN_NEIGHBOURS = 10
_MOST_JOINT_BITS = 8

Offset = tuple[float, float, float]  # indexed by the three axes
Ring = tuple[Offset, ...]


def bin_count(neighbours: int, uniform: bool) -> int:
    """Return how many codes there are."""
    if not uniform and neighbours > MOST_PLAIN_NEIGHBOURS:
        raise UserError(
            f"neighbours={neighbours} would give {2**neighbours:,} bins in every block",
            f"Set uniform=true, or at most {MOST_PLAIN_NEIGHBOURS} neighbours.",
        )
    return neighbours * (neighbours - 1) + 3 if uniform else 2**neighbours


def ring(radii: Offset, down: int, across: int, neighbours: int) -> Ring:
    """Return the neighbours in the plane of two axes, placed and ordered as in scikit-image."""
    angles = 2 * np.pi * np.arange(neighbours) / neighbours
    offsets = np.zeros((neighbours, 3))
    offsets[:, down] = -radii[down] * np.sin(angles)
    offsets[:, across] = radii[across] * np.cos(angles)
    return tuple((t, y, x) for t, y, x in offsets.round(5).tolist())


class Neighbourhood:
    """Compares each pixel that is at least a radius from every border with its neighbours.

    Neighbours between pixels are interpolated in float64, in scikit-image's order of operations.
    They often tie with the centre, and any other arithmetic would break some ties differently.

    Args:
        values: (batch, frames or channels, height, width).
    """

    def __init__(self, values: Tensor, radii: Offset) -> None:
        self.values = values if values.is_floating_point() else values.to(_integers(255))
        self.margins = [ceil(radius) for radius in radii]
        self._sideways: dict[float, Tensor] = {}
        for axis in (TIME, DOWN, ACROSS):
            if values.shape[axis] <= 2 * self.margins[axis]:
                unit, key = ("frames", "frames") if axis == TIME else ("pixels", "size")
                raise UserError(
                    f"a radius of {radii[axis]:g} doesn't fit in {values.shape[axis]} {unit}",
                    f"Set a smaller radius, or raise the setting '{key}'.",
                )

    def codes(self, neighbours: Ring, uniform: bool) -> Tensor:
        """Return scikit-image's `default` or `nri_uniform` codes."""
        centre = self._at((0, 0, 0))
        return _numbered([self._at(offset) >= centre for offset in neighbours], uniform)

    def histograms(self, rings: tuple[Ring, ...], uniform: bool, blocks: int) -> Tensor:
        """Return counts shaped (batch, frames or channels, blocks, blocks, rings, bins).

        Counting costs most. So where the rings have few neighbours between them, their joint
        pattern is counted once, and each ring's histogram is summed from that.
        """
        bins, joint = bin_count(len(rings[0]), uniform), _distinct(rings)
        if len(joint) <= _MOST_JOINT_BITS:
            counts = block_histograms(self.codes(joint, False), 2 ** len(joint), blocks)
            places = constant(counts, _ring_bins, rings, uniform)
            votes = torch.cat([counts] * len(rings), -1)
            sums = counts.new_zeros((*counts.shape[:-1], len(rings) * bins))
            return sums.scatter_add_(-1, places.expand_as(votes), votes).unflatten(-1, (-1, bins))
        if len(rings) > 1:
            return torch.cat([self.histograms((one,), uniform, blocks) for one in rings], -2)
        return block_histograms(self.codes(rings[0], uniform), bins, blocks).unsqueeze(-2)

    def _at(self, offset: Offset) -> Tensor:
        if offset[ACROSS] not in self._sideways:
            self._sideways[offset[ACROSS]] = self._shifted(self.values, ACROSS, offset[ACROSS])
        values = self._sideways[offset[ACROSS]]
        for axis in sorted((DOWN, TIME), key=lambda axis: offset[axis] % 1 != 0):  # cut first
            values = self._shifted(values, axis, offset[axis])
        return values

    def _shifted(self, values: Tensor, axis: int, offset: float) -> Tensor:
        margin = self.margins[axis]
        first, count = margin + floor(offset), int(values.shape[axis]) - 2 * margin
        if offset % 1 == 0:
            return values.narrow(axis, first, count)
        values = values.double()
        before, after = constant(values, _weights, axis, margin, count, offset)
        mixed = values.narrow(axis, first, count) * before
        return mixed.add_(values.narrow(axis, first + 1, count) * after)


def _weights(axis: int, first: int, count: int, offset: float) -> np.ndarray:
    share = (np.arange(first, first + count) + offset) % 1
    return np.stack([1 - share, share]).reshape(2, count, *[1] * (ACROSS - axis))


def _distinct(rings: tuple[Ring, ...]) -> Ring:
    return tuple(dict.fromkeys(offset for one in rings for offset in one))


def _ring_bins(rings: tuple[Ring, ...], uniform: bool) -> Tensor:
    """Return, ring after ring, the bin that each joint pattern falls in."""
    joint, bins = _distinct(rings), bin_count(len(rings[0]), uniform)
    patterns = np.arange(2 ** len(joint))
    bits = {offset: torch.tensor(patterns >> n & 1 > 0) for n, offset in enumerate(joint)}
    codes = [_numbered([bits[offset] for offset in one], uniform).long() for one in rings]
    return torch.cat([code + n * bins for n, code in enumerate(codes)])


def _integers(largest: int) -> torch.dtype:
    """Bytes are several times as fast, but many ONNX runtimes can't add or compare them."""
    return torch.uint8 if largest < 256 and not torch.compiler.is_exporting() else torch.int32


def _weighted(bits: Sequence[Tensor], weights: Sequence[int]) -> Tensor:
    total = torch.zeros_like(bits[0], dtype=_integers(sum(weights)))
    for bit, weight in zip(bits, weights, strict=True):
        total.add_(bit.to(total.dtype), alpha=weight)
    return total


def _numbered(bits: Sequence[Tensor], uniform: bool) -> Tensor:
    """Read the bits as a number or, if uniform, by the length and start of their run of ones."""
    count = len(bits)
    if not uniform:
        return _weighted(bits, [2**n for n in range(count)])
    starts = [bit & ~bits[n - 1] for n, bit in enumerate(bits)]
    ones, runs = _weighted(bits, [1] * count), _weighted(starts, [1] * count)
    turn = _weighted(starts, [-n % count for n in range(count)])
    codes = ((ones.int() - 1) * count + turn + 1).clamp(min=0)
    return codes.masked_fill(runs > 1, bin_count(count, uniform) - 1)
