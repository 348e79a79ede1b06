"""What support vector machines are asked to fit, in one form for classes, units and numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from fer.core.balance import balancing_weights


@dataclass(frozen=True)
class Problems:
    """Several machines on the same rows. Each array is shaped (machines, rows).

    A machine pays a row's cost times the distance from its output to the interval from `low` to
    `high`. That is the hinge loss where one end is infinite, and else the epsilon-insensitive loss.
    """

    low: np.ndarray
    high: np.ndarray
    costs: np.ndarray

    @classmethod
    def binary(cls, positive: np.ndarray, balanced: float) -> Self:
        """Ask for at least 1 where `positive` is true, and for at most -1 elsewhere."""
        costs = [balancing_weights(own.astype(np.int64), balanced) for own in positive]
        low, high = np.where(positive, 1, -np.inf), np.where(positive, np.inf, -1)
        return cls(low, high, np.reshape(costs, positive.shape))

    @classmethod
    def regression(cls, values: np.ndarray, epsilon: float) -> Self:
        return cls(values - epsilon, values + epsilon, np.ones(values.shape))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        low, high = np.vstack([p.low for p in parts]), np.vstack([p.high for p in parts])
        return cls(low, high, np.vstack([p.costs for p in parts]))

    def __len__(self) -> int:
        return len(self.costs)

    def __getitem__(self, machines: np.ndarray) -> "Problems":
        return Problems(self.low[machines], self.high[machines], self.costs[machines])

    def times(self, C: float) -> "Problems":
        return Problems(self.low, self.high, C * self.costs)


@dataclass(frozen=True)
class Solution:
    """Machines' (machines, rows or dimensions) coefficients, and an offset for each."""

    coefficients: np.ndarray
    offsets: np.ndarray

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        coefficients = np.vstack([part.coefficients for part in parts])
        return cls(coefficients, np.concatenate([part.offsets for part in parts]))
