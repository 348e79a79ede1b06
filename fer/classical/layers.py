"""The steps from features to scores, written once for NumPy arrays and torch tensors.

Evaluation runs them on `Points`, so that distances come from the shared table. Export wraps the
same layers in torch modules. A layer is therefore a flat dataclass whose arrays may be swapped for
tensors, and it uses only operations that both libraries spell alike.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import mul
from typing import Any, Literal

import numpy as np

from fer.classical.points import Metric, Points
from fer.core.method import State

Array = Any  # a NumPy array or a torch tensor
Layer = Callable[[Any], Array]
KernelName = Literal["linear", "rbf", "poly", "chi2"]

_ROWS_AT_ONCE = 1024
_NEAREST_DISTANCE = 1e-12  # keeps the vote of an identical row finite
_LEAST_SHARE = 1e-4  # keeps a unanimous vote's logit finite, and steady in single precision


def run_layers(layers: Sequence[Layer], points: Points) -> np.ndarray:
    """Pass rows through the layers, in blocks that bound the memory."""
    parts = []
    for start in range(0, max(len(points), 1), _ROWS_AT_ONCE):
        rows: Any = points[start : start + _ROWS_AT_ONCE]
        for layer in layers:
            rows = layer(rows)
        parts.append(rows)
    return np.concatenate(parts)


def _library(rows: Array) -> Any:
    if isinstance(rows, np.ndarray):
        return np
    import torch

    return torch


def _as_points(rows: Points | np.ndarray) -> Points:
    return rows if isinstance(rows, Points) else Points.of(rows)


def softmax(rows: Array) -> Array:
    library = _library(rows)
    powers = library.exp(rows - library.amax(rows, 1)[:, None])
    return powers / powers.sum(1)[:, None]


def sigmoid(rows: Array) -> Array:
    return 0.5 + 0.5 * _library(rows).tanh(rows / 2)


def logit(shares: Array) -> Array:
    return _library(shares).log((shares + _LEAST_SHARE) / (1 + _LEAST_SHARE - shares))


@dataclass(frozen=True)
class Affine:
    """(row - mean) @ weights + offset."""

    mean: np.ndarray
    weights: np.ndarray
    offset: np.ndarray

    @classmethod
    def of(cls, weights: np.ndarray, offset: np.ndarray | float = 0.0) -> "Affine":
        return cls(np.zeros(()), weights, np.asarray(offset))

    def __call__(self, rows: Points | Array) -> Array:
        if isinstance(rows, Points):
            rows = rows.vectors().astype(np.float64)
        return (rows - self.mean) @ self.weights + self.offset

    def layers(self) -> list[Layer]:
        return [self]

    def state(self) -> State:
        return dict(vars(self))


@dataclass(frozen=True)
class Distances:
    """From each row to each reference row. Export has its own form, which has no table to read."""

    reference: Points
    metric: Metric

    def __call__(self, rows: Points | np.ndarray) -> np.ndarray:
        return _as_points(rows).distances(self.reference, self.metric)


@dataclass(frozen=True)
class Kernel:
    """A kernel from distances to reference rows, which also set its centre and scale.

    `rbf` and `chi2` are exp(-gamma * distance / mean distance between reference rows). `linear` is
    the product of centred rows over their total variance, and `poly` (gamma * that + 1) ** degree.
    So one C and one gamma suit features of any size and unit.

    Attributes:
        mean_distances: From each reference row to all of them.
        spread: Their mean, which for Euclidean distances is twice the total variance.
    """

    name: KernelName
    mean_distances: np.ndarray
    spread: float
    gamma: float
    degree: int

    @classmethod
    def of(
        cls, name: KernelName, mean_distances: np.ndarray, gamma: float = 1.0, degree: int = 3
    ) -> "Kernel":
        return cls(name, mean_distances, float(mean_distances.mean()) or 1.0, gamma, degree)

    def __call__(self, distances: Array) -> Array:
        if self.name in ("rbf", "chi2"):
            return _library(distances).exp(distances * (-self.gamma / self.spread))
        products = self.mean_distances - self.mean_distances.mean() - distances
        products += distances.mean(1)[:, None]
        products *= 1 / self.spread
        if self.name == "linear":
            return products
        return reduce(mul, [self.gamma * products + 1] * self.degree)  # quicker than a power


@dataclass(frozen=True)
class Vote:
    """From distances to the mean of the nearest rows' values, weighted by inverse distance.

    Attributes:
        counts: How many rows vote. For several counts, the results stand side by side.
    """

    counts: tuple[int, ...]
    values: np.ndarray

    def __call__(self, distances: Array) -> Array:
        library, most = _library(distances), min(max(self.counts), len(self.values))
        if library is np:
            index = distances.argsort(axis=1, kind="stable")[:, :most]
            nearest = np.take_along_axis(distances, index, 1)
        else:
            nearest, index = distances.topk(most, dim=1, largest=False)
        weights = nearest.clip(min=_NEAREST_DISTANCE)[..., None] ** -0.5
        ballots = weights * self.values[index]
        means = [ballots[:, :count].sum(1) / weights[:, :count].sum(1) for count in self.counts]
        return library.concatenate(means, 1)


@dataclass(frozen=True)
class NearestOfEachClass:
    """Scores each class as minus the distance to its nearest prototype, in units of `spread`.

    Attributes:
        barred: (classes, prototypes): 0 for a class's own prototypes, and else huge.
    """

    barred: np.ndarray
    spread: float

    def __call__(self, distances: Array) -> Array:
        return -_library(distances).amin(distances[:, None] / self.spread + self.barred, 2)


@dataclass(frozen=True)
class SideBySide:
    """Gives the rows to each branch of layers, and joins the branches' columns."""

    branches: Sequence[Sequence[Layer]]

    def __call__(self, rows: Points | np.ndarray) -> np.ndarray:
        return np.hstack([run_layers(branch, _as_points(rows)) for branch in self.branches])


@dataclass(frozen=True)
class NumpyOnly:
    """A step that can't be exported, such as walking down a tree."""

    function: Callable[[Points], np.ndarray]

    def __call__(self, rows: Points | np.ndarray) -> np.ndarray:
        return self.function(_as_points(rows))
