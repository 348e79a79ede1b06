"""Nearest neighbours."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np
from pydantic import Field

from fer.classical.base import Classifier, Components, Count, Setting
from fer.classical.points import Metric, Points
from fer.core.method import State

NEAREST_DISTANCE = 1e-12  # keeps the vote of an identical row finite


class KNN(Classifier):
    """The k nearest training rows vote, each by the inverse of its distance."""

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

    def _learn(self, points: Points, labels: np.ndarray) -> None:
        self.reference_, self.labels_ = points, labels

    def _scores(self, points: Points) -> np.ndarray:
        return self._votes(points, [self.chosen_["k"]])[0]

    def _trials(
        self, train: Points, labels: np.ndarray, held: Points, grid: list[Setting]
    ) -> Iterator[np.ndarray]:
        self._learn(train, labels)
        counts = [setting["k"] for setting in grid]
        parts = [self._votes(held[at : at + 1024], counts) for at in range(0, len(held), 1024)]
        return iter(np.concatenate(parts, axis=1))

    def _votes(self, points: Points, counts: list[int]) -> np.ndarray:
        """Return (counts, rows, classes) shares of the vote."""
        distances = points.distances(self.reference_, self.metric)
        nearest = distances.argsort(axis=1, kind="stable")[:, : max(counts)]
        weights = np.maximum(np.take_along_axis(distances, nearest, 1), NEAREST_DISTANCE) ** -0.5
        ballots = weights[..., None] * np.eye(len(self.classes_))[self.labels_[nearest]]
        votes = np.stack([ballots[:, :count].sum(1) for count in counts])
        return votes / votes.sum(2, keepdims=True)

    def _state(self) -> State:
        return {"reference": self.reference_.vectors(), "labels": self.labels_}

    def _restore(self, state: State) -> None:
        self._learn(Points.of(state["reference"]), state["labels"])
