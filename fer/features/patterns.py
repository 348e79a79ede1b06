"""Local binary pattern codes in any plane of an image or a clip."""

from collections.abc import Sequence
from math import ceil, floor

import numpy as np
import torch
from torch import Tensor

from fer.core.errors import UserError
from fer.features.grid import constant

MOST_PLAIN_NEIGHBOURS = 10


def bin_count(neighbours: int, uniform: bool) -> int:
    """Return how many codes there are."""
    if not uniform and neighbours > MOST_PLAIN_NEIGHBOURS:
        raise UserError(
            f"neighbours={neighbours} would give {2**neighbours:,} bins in every block",
            f"Set uniform=true, or at most {MOST_PLAIN_NEIGHBOURS} neighbours.",
        )
    return neighbours * (neighbours - 1) + 3 if uniform else 2**neighbours


def _weights(first: int, count: int, offset: float) -> np.ndarray:
    positions = np.arange(first, first + count) + offset
    share = positions - np.floor(positions)
    return np.stack([1 - share, share])


class Neighbourhood:
    """Compares every pixel whose neighbours all lie inside the array with those neighbours.

    Neighbours between pixels are interpolated in float64, in scikit-image's order of operations.
    They often tie with the centre, and only that gives the same bit, on every device.

    Args:
        radii: The radius along each axis, which is counted from the end.
    """

    def __init__(self, values: Tensor, radii: dict[int, float]) -> None:
        self.values, self.radii = values, radii
        self.margins = {axis: ceil(radius) for axis, radius in radii.items()}
        for axis, margin in self.margins.items():
            if values.shape[axis] <= 2 * margin:
                unit, remedy = ("frames", "more frames") if axis == -3 else ("pixels", "more size")
                raise UserError(
                    f"a radius of {radii[axis]:g} doesn't fit in {values.shape[axis]} {unit}",
                    f"Set a smaller radius, or {remedy}.",
                )

    def codes(self, down: int, across: int, neighbours: int, uniform: bool) -> Tensor:
        """Return the codes in the plane of two axes: scikit-image's `default` or `nri_uniform`."""
        plane = self.values
        for axis in self.radii.keys() - {down, across}:
            plane = self._shifted(plane, axis, 0)
        angles = 2 * np.pi * np.arange(neighbours) / neighbours
        rows = np.round(-self.radii[down] * np.sin(angles), 5).tolist()
        columns = np.round(self.radii[across] * np.cos(angles), 5).tolist()
        beside = {column: self._shifted(plane, across, column) for column in {0, *columns}}
        centre = self._shifted(beside[0], down, 0)
        bits = [
            self._shifted(beside[column], down, row) >= centre
            for row, column in zip(rows, columns, strict=True)
        ]
        return (
            _uniform_codes(bits) if uniform else _weighted(bits, [2**n for n in range(len(bits))])
        )

    def _shifted(self, values: Tensor, axis: int, offset: float) -> Tensor:
        margin = self.margins[axis]
        count = int(values.shape[axis]) - 2 * margin
        if offset == floor(offset):
            return values.narrow(axis, margin + floor(offset), count)
        values = values.double()
        before, after = (values.narrow(axis, margin + floor(offset) + n, count) for n in (0, 1))
        weights = constant(values, _weights, margin, count, offset).view(2, -1, *[1] * (-1 - axis))
        return (before * weights[0]).add_(after * weights[1])


def _weighted(bits: Sequence[Tensor], weights: Sequence[int]) -> Tensor:
    total = torch.zeros_like(bits[0], dtype=torch.int32)
    for bit, weight in zip(bits, weights, strict=True):
        total.add_(bit.int(), alpha=weight)
    return total


def _uniform_codes(bits: Sequence[Tensor]) -> Tensor:
    """Number each pattern with one run of ones by the run's length and start."""
    count = len(bits)
    starts = [bit & ~bits[n - 1] for n, bit in enumerate(bits)]
    ones, runs = _weighted(bits, [1] * count), _weighted(starts, [1] * count)
    turn = _weighted(starts, [-n % count for n in range(count)])
    codes = ((ones - 1) * count + turn + 1).clamp(min=0)
    return codes.masked_fill(runs > 1, count * (count - 1) + 2)
