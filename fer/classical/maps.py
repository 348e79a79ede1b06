"""Fitted maps from features to a few numbers: what an SVM, a kNN or a PCA comes down to."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from fer.classical.layers import Affine, Distances, Kernel, KernelName, Layer, Vote
from fer.classical.points import Metric, Points
from fer.core.method import State


class Map(Protocol):
    """Something fitted, which can be run and stored."""

    def layers(self) -> list[Layer]: ...

    def state(self) -> State: ...


def metric_of(kernel: KernelName) -> Metric:
    return "chi2" if kernel == "chi2" else "euclidean"


@dataclass(frozen=True)
class Expansion:
    """kernel(row, reference rows) @ coefficients + offset. With a table it reads no features."""

    kernel: Kernel
    reference: Points
    coefficients: np.ndarray
    offset: np.ndarray

    def layers(self) -> list[Layer]:
        distances = Distances(self.reference, metric_of(self.kernel.name))
        return [distances, self.kernel, Affine.of(self.coefficients, self.offset)]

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


def restore_map(state: State, kernel: KernelName = "linear", degree: int = 3) -> Map:
    """Rebuild an `Affine` or an `Expansion` from its `state`."""
    if kernel == "linear":
        return Affine(state["mean"], state["weights"], state["offset"])
    return Expansion(
        Kernel.of(kernel, state["mean_distances"], state["gamma"].item(), degree),
        Points.of(state["reference"]),
        state["coefficients"],
        state["offset"],
    )


@dataclass(frozen=True)
class Neighbours:
    """The weighted mean of the nearest reference rows' `values`, for each of `counts`."""

    reference: Points
    values: np.ndarray
    metric: Metric
    counts: tuple[int, ...]

    def layers(self) -> list[Layer]:
        return [Distances(self.reference, self.metric), Vote(self.counts, self.values)]

    def state(self) -> State:
        return {"reference": self.reference.vectors(), "values": self.values}
