"""Nearest neighbours."""

from typing import Annotated

import numpy as np
from pydantic import Field

from fer.classical.base import Classifier, Components, Count
from fer.classical.layers import Layer, run_layers
from fer.classical.maps import Neighbours
from fer.classical.points import Metric, Points
from fer.classical.search import Setting
from fer.core.method import State


class KNN(Classifier):
    """The k nearest training rows vote, each by the inverse of its distance.

    Args:
        k: The number of neighbours.
        metric: `euclidean`, or `chi2` for histograms.
    """

    searched = ("k",)

    def __init__(
        self,
        k: Count | Annotated[list[Count], Field(min_length=1)] = 5,
        metric: Metric = "euclidean",
        pca: Components = None,
    ) -> None:
        self.k = k
        self.metric = metric
        self.pca = pca

    @property
    def shared_metric(self) -> Metric:
        return self.metric

    @property
    def holds_training_data(self) -> bool:
        return True

    def neighbours(self, points: Points, values: np.ndarray, grid: list[Setting]) -> Neighbours:
        """Return the map from a row to its neighbours' mean values, under each setting in turn."""
        return Neighbours(points, values, self.metric, tuple(setting["k"] for setting in grid))

    def try_neighbours(
        self, train: Points, values: np.ndarray, held: Points, grid: list[Setting]
    ) -> list[np.ndarray]:
        means = run_layers(self.neighbours(train, values, grid).layers(), held)
        return np.split(means, len(grid), axis=1)

    def _learn(self, points: Points, labels: np.ndarray) -> None:
        self.reference_, self.labels_ = points, labels

    def _layers(self) -> list[Layer]:
        ballots = np.eye(len(self.classes_))[self.labels_]
        return self.neighbours(self.reference_, ballots, [self.chosen_]).layers()

    def _trials(
        self, train: Points, labels: np.ndarray, held: Points, grid: list[Setting]
    ) -> list[np.ndarray]:
        return self.try_neighbours(train, np.eye(len(self.classes_))[labels], held, grid)

    def _state(self) -> State:
        return {"reference": self.reference_.vectors(), "labels": self.labels_}

    def _restore(self, state: State) -> None:
        self._learn(Points.of(state["reference"]), state["labels"])
