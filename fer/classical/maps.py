"""Fitted maps from features to a few numbers: what an SVM or a PCA comes down to."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from fer.classical.points import Metric, Points
from fer.core.method import State

KernelName = Literal["linear", "rbf", "poly", "chi2"]


def metric_of(kernel: KernelName) -> Metric:
    return "chi2" if kernel == "chi2" else "euclidean"


@dataclass(frozen=True)
class Kernel:
    """A kernel against reference rows, which also set its centre and scale.

    `rbf` and `chi2` are exp(-gamma * distance / mean distance between reference rows). `linear` is
    the product of centred rows over their total variance, and `poly` (gamma * that + 1) ** degree.
    So one C and one gamma suit features of any size and unit.

    Attributes:
        mean_distances: From each reference row to all of them.
    """

    name: KernelName
    mean_distances: np.ndarray
    gamma: float = 1.0
    degree: int = 3

    @property
    def spread(self) -> float:
        """The mean distance, which for Euclidean ones is twice the total variance."""
        return float(self.mean_distances.mean()) or 1.0

    def __call__(self, distances: np.ndarray) -> np.ndarray:
        if self.name in ("rbf", "chi2"):
            return np.exp(distances * (-self.gamma / self.spread))
        products = self.mean_distances - self.mean_distances.mean() - distances
        products += distances.mean(1, keepdims=True)
        products /= self.spread
        return products if self.name == "linear" else (self.gamma * products + 1) ** self.degree


@dataclass(frozen=True)
class Affine:
    """(row - mean) @ weights + offset."""

    mean: np.ndarray
    weights: np.ndarray
    offset: np.ndarray

    def __call__(self, points: Points) -> np.ndarray:
        return (points.vectors() - self.mean.astype(np.float64)) @ self.weights + self.offset

    def state(self) -> State:
        return dict(vars(self))


@dataclass(frozen=True)
class Expansion:
    """kernel(row, reference rows) @ coefficients + offset. With a table it reads no features."""

    kernel: Kernel
    reference: Points
    coefficients: np.ndarray
    offset: np.ndarray

    def __call__(self, points: Points) -> np.ndarray:
        distances = points.distances(self.reference, metric_of(self.kernel.name))
        return self.kernel(distances) @ self.coefficients + self.offset

    def state(self) -> State:
        """Return the arrays; for a linear kernel those of an `Affine`, without training rows."""
        if self.kernel.name != "linear":
            return {
                "reference": self.reference.vectors(),
                "mean_distances": self.kernel.mean_distances,
                "gamma": np.array(self.kernel.gamma),
                "coefficients": self.coefficients,
                "offset": self.offset,
            }
        rows = self.reference.vectors()
        mean = rows.mean(0, dtype=np.float64)
        weights = (rows - mean).T @ self.coefficients * (2 / self.kernel.spread)
        return Affine(mean, weights, self.offset).state()


Map = Affine | Expansion


def restore_map(state: State, kernel: KernelName = "linear", degree: int = 3) -> Map:
    """Rebuild a map from its `state`."""
    if kernel == "linear":
        return Affine(state["mean"], state["weights"], state["offset"])
    return Expansion(
        Kernel(kernel, state["mean_distances"], state["gamma"].item(), degree),
        Points.of(state["reference"]),
        state["coefficients"],
        state["offset"],
    )
