"""The one-versus-all support vector machine."""

from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field
from scipy.special import softmax

from fer.classical.base import Classifier, Components, Count, Positive, Setting
from fer.classical.maps import Affine, Expansion, Kernel, KernelName, Map, metric_of, restore_map
from fer.classical.points import MAX_TABLE_ROWS, Metric, Points
from fer.classical.svm_solvers import OneVersusAll
from fer.core.method import State
from fer.core.progress import log

Share = Annotated[float, Field(ge=0, le=1)]
Values = Positive | Annotated[list[Positive], Field(min_length=1)]

LANDMARKS = 2000


def class_margins(decisions: np.ndarray) -> np.ndarray:
    """Turn a column per binary problem into a column per class."""
    if decisions.shape[1] == 0:
        return np.zeros((len(decisions), 1))
    return np.hstack([-decisions, decisions]) if decisions.shape[1] == 1 else decisions


class SVM(Classifier):
    """One-versus-all support vector machine: linear, RBF, polynomial or chi-square.

    Past `MAX_TABLE_ROWS` training rows it minimises the squared hinge loss in the primal, with a
    non-linear kernel approximated on `LANDMARKS` rows (Nystroem).

    Args:
        C, gamma: Relative to the spread of the training rows; see `Kernel`.
        balanced: At 1 both sides of each binary problem weigh the same, and at 0 all rows do.
    """

    searched = ("balanced", "gamma", "C")
    map_: Map

    def __init__(
        self,
        kernel: KernelName = "linear",
        C: Values = 10.0,
        gamma: Values = 1.0,
        degree: Count = 3,
        balanced: Share | Annotated[list[Share], Field(min_length=1)] = 1.0,
        pca: Components = None,
    ) -> None:
        self.kernel = kernel
        self.C = C
        self.gamma = gamma
        self.degree = degree
        self.balanced = balanced
        self.pca = pca

    @property
    def shared_metric(self) -> Metric:
        return metric_of(self.kernel)

    @property
    def holds_training_data(self) -> bool:
        return self.kernel != "linear"

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        points = self._project(self._checked(X))
        margins = class_margins(self.map_(points))
        return margins[:, 1] if len(self.classes_) == 2 else margins

    def _learn(self, points: Points, labels: np.ndarray) -> None:
        (self.map_,) = self._machines(points, labels, [self.chosen_])

    def _scores(self, points: Points) -> np.ndarray:
        return softmax(class_margins(self.map_(points)), axis=1)

    def _trials(
        self, train: Points, labels: np.ndarray, held: Points, grid: list[Setting]
    ) -> Iterator[np.ndarray]:
        return (class_margins(machine(held)) for machine in self._machines(train, labels, grid))

    def _machines(self, points: Points, labels: np.ndarray, grid: list[Setting]) -> Iterator[Map]:
        if len(points) <= MAX_TABLE_ROWS:
            fit = self._exact
        else:
            fit = self._large_linear if self.kernel == "linear" else self._large_kernel
        for (balanced, gamma), settings in groupby(grid, itemgetter("balanced", "gamma")):
            problems = OneVersusAll.of(labels, balanced)
            yield from fit(points, problems, gamma, [setting["C"] for setting in settings])

    def _kernel_matrix(self, points: Points, gamma: float) -> tuple[Kernel, np.ndarray]:
        distances = points.distances(points, self.shared_metric)
        kernel = Kernel(self.kernel, distances.mean(0), gamma, self.degree)
        return kernel, kernel(distances)

    def _exact(
        self, points: Points, problems: OneVersusAll, gamma: float, costs: list[float]
    ) -> Iterator[Map]:
        kernel, gram = self._kernel_matrix(points, gamma)
        earlier = None
        for C in costs:
            earlier = C, problems.dual(gram, C, earlier)
            yield Expansion(kernel, points, *earlier[1])

    def _large_linear(
        self, points: Points, problems: OneVersusAll, gamma: float, costs: list[float]
    ) -> Iterator[Map]:
        rows = points.vectors()
        mean = rows.mean(0, dtype=np.float64)
        rows -= mean.astype(rows.dtype)
        spread = float(np.einsum("ij,ij->i", rows, rows).mean()) ** 0.5 or 1.0
        rows /= spread
        for C in costs:
            weights, offsets = problems.primal(rows, C)
            yield Affine(mean, weights / spread, offsets)

    def _large_kernel(
        self, points: Points, problems: OneVersusAll, gamma: float, costs: list[float]
    ) -> Iterator[Map]:
        log.info(
            f"svm: {len(points):,} training rows are too many for an exact {self.kernel} kernel; "
            f"approximating it on {LANDMARKS:,} of them"
        )
        landmarks = points[np.sort(np.random.default_rng(0).permutation(len(points))[:LANDMARKS])]
        kernel, gram = self._kernel_matrix(landmarks, gamma)
        values, vectors = np.linalg.eigh(gram)
        kept = values > 1e-6 * values[-1]
        basis = vectors[:, kept] / np.sqrt(values[kept])
        embed = Expansion(kernel, landmarks, basis, np.zeros(basis.shape[1]))
        starts = range(0, len(points), LANDMARKS)
        rows = np.vstack([embed(points[at : at + LANDMARKS]).astype(np.float32) for at in starts])
        mean = rows.mean(0)
        rows -= mean
        for C in costs:
            weights, offsets = problems.primal(rows, C)
            yield Expansion(kernel, landmarks, basis @ weights, offsets - mean @ weights)

    def _state(self) -> State:
        return self.map_.state()

    def _restore(self, state: State) -> None:
        self.map_ = restore_map(state, self.kernel, self.degree)
