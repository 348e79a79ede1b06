"""The one-versus-all support vector machine."""

from collections.abc import Callable
from functools import partial
from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from fer.classical.base import Classifier, Components, Count, Positive
from fer.classical.layers import Affine, Kernel, KernelName, Layer, run_layers, softmax
from fer.classical.maps import Expansion, Map, metric_of, restore_map
from fer.classical.points import MAX_TABLE_ROWS, Metric, Points, cache_sized_strips
from fer.classical.search import Setting
from fer.classical.svm_problems import Problems, Solution
from fer.classical.svm_solvers import solve_dual, solve_primal
from fer.core.method import State
from fer.core.progress import log

Share = Annotated[float, Field(ge=0, le=1)]
Values = Positive | Annotated[list[Positive], Field(min_length=1)]
ProblemsFor = Callable[[float], Problems]  # given `balanced`, the problems at a C of 1

LANDMARKS = 2000


class SVM(Classifier):
    """One-versus-all support vector machine: linear, RBF, polynomial or chi-square.

    Past `MAX_TABLE_ROWS` training rows it minimises the squared hinge loss in the primal, with a
    non-linear kernel approximated on `LANDMARKS` rows (Nystroem).

    Args:
        C: The cost of a margin violation. It is relative to the spread of the training rows.
        gamma: The scale of a non-linear kernel, likewise relative. Larger is narrower.
        balanced: At 1 both sides of each binary problem weigh the same, and at 0 all rows do.
        epsilon: For numbers, the error that costs nothing, in standard deviations of the labels.
        kernel: `linear`, `rbf`, `poly` or `chi2`.
        degree: That of the `poly` kernel.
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
        epsilon: Share = 0.1,
    ) -> None:
        self.kernel = kernel
        self.C = C
        self.gamma = gamma
        self.degree = degree
        self.balanced = balanced
        self.pca = pca
        self.epsilon = epsilon

    @property
    def shared_metric(self) -> Metric:
        return metric_of(self.kernel)

    @property
    def holds_training_data(self) -> bool:
        return self.kernel != "linear"

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        points = self._checked(X)
        margins = run_layers(self.layers()[:-1], points)
        return margins[:, 1] if len(self.classes_) == 2 else margins

    def fit_machines(self, points: Points, problems_for: ProblemsFor, grid: list[Setting]) -> Map:
        """Return the machines of settings that share a gamma, as one map with all their outputs."""
        weighted = {share: problems_for(share) for share in {one["balanced"] for one in grid}}
        parts = [weighted[one["balanced"]].times(one["C"]) for one in grid]
        if len(points) <= MAX_TABLE_ROWS:
            kernel, gram = self._kernel_matrix(points, grid[0]["gamma"])
            rank = points.dimensions if self.kernel == "linear" else None
            found = solve_dual(gram, Problems.joined(parts), rank)
            return Expansion(kernel, points, found.coefficients.T, found.offsets)
        if self.kernel == "linear":
            return self._large_linear(points, parts)
        return self._large_kernel(points, parts, grid[0]["gamma"])

    def try_machines(
        self, train: Points, problems_for: ProblemsFor, held: Points, grid: list[Setting]
    ) -> list[np.ndarray]:
        """Return the machines' outputs on `held`, for each setting."""
        outputs: dict[int, np.ndarray] = {}
        for gamma in {setting["gamma"] for setting in grid}:
            alike = [at for at, setting in enumerate(grid) if setting["gamma"] == gamma]
            machines = self.fit_machines(train, problems_for, [grid[at] for at in alike])
            parts = np.split(run_layers(machines.layers(), held), len(alike), axis=1)
            outputs.update(zip(alike, parts, strict=True))
        return [outputs[at] for at in range(len(grid))]

    def _one_versus_all(self, labels: np.ndarray) -> ProblemsFor:
        """Give each class a machine. Two classes need only the second's, and one class none."""
        classes = np.arange(len(self.classes_))
        return partial(Problems.binary, labels == classes[int(len(classes) <= 2) :, None])

    def _class_margins(self) -> Affine:
        """Return the layer from a column per machine to a column per class."""
        count = len(self.classes_)
        few = {1: np.zeros((0, 1)), 2: np.array([[-1.0, 1.0]])}
        return Affine.of(few.get(count, np.eye(count)))

    def _learn(self, points: Points, labels: np.ndarray) -> None:
        self.map_ = self.fit_machines(points, self._one_versus_all(labels), [self.chosen_])

    def _layers(self) -> list[Layer]:
        return [*self.map_.layers(), self._class_margins(), softmax]

    def _trials(
        self, train: Points, labels: np.ndarray, held: Points, grid: list[Setting]
    ) -> list[np.ndarray]:
        outputs = self.try_machines(train, self._one_versus_all(labels), held, grid)
        return list(map(self._class_margins(), outputs))

    def _kernel_matrix(self, points: Points, gamma: float) -> tuple[Kernel, np.ndarray]:
        distances = points.distances(points, self.shared_metric)
        kernel = Kernel.of(self.kernel, distances.mean(0), gamma, self.degree)
        for strip in cache_sized_strips(distances):  # in place, since it may take 512 MB
            distances[strip] = kernel(distances[strip])
        return kernel, distances

    def _large_linear(self, points: Points, parts: list[Problems]) -> Map:
        rows = points.vectors()
        mean = rows.mean(0, dtype=np.float64)
        rows -= mean.astype(rows.dtype)
        spread = float(np.einsum("ij,ij->i", rows, rows).mean()) ** 0.5 or 1.0
        rows /= spread
        found = Solution.joined([solve_primal(rows, part) for part in parts])
        return Affine(mean, found.coefficients.T / spread, found.offsets)

    def _large_kernel(self, points: Points, parts: list[Problems], gamma: float) -> Map:
        log.info(
            f"svm: {len(points):,} training rows are too many for an exact {self.kernel} kernel; "
            f"approximating it on {LANDMARKS:,} of them"
        )
        landmarks = points[np.sort(np.random.default_rng(0).permutation(len(points))[:LANDMARKS])]
        kernel, gram = self._kernel_matrix(landmarks, gamma)
        values, vectors = np.linalg.eigh(gram)
        kept = values > 1e-6 * values[-1]
        basis = vectors[:, kept] / np.sqrt(values[kept])
        embed = Expansion(kernel, landmarks, basis, np.zeros(basis.shape[1])).layers()
        rows = run_layers([*embed, np.float32], points)
        mean = rows.mean(0)
        rows -= mean
        found = Solution.joined([solve_primal(rows, part) for part in parts])
        weights = found.coefficients.T
        return Expansion(kernel, landmarks, basis @ weights, found.offsets - mean @ weights)

    def _state(self) -> State:
        return self.map_.state()

    def _restore(self, state: State) -> None:
        self.map_ = restore_map(state, self.kernel, self.degree)
