"""How each classifier gives several real outputs: a margin for each action unit, or numbers."""

from abc import ABC, abstractmethod
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from fer.classical.base import Classifier
from fer.classical.knn import KNN
from fer.classical.layers import Affine, Layer, NumpyOnly, SideBySide, run_layers
from fer.classical.maps import Map, restore_map
from fer.classical.points import Points
from fer.classical.search import Setting
from fer.classical.sections import nested, section
from fer.classical.sklearn_adapter import SklearnAdapter, linear_map
from fer.classical.svm import SVM, ProblemsFor
from fer.classical.svm_problems import Problems
from fer.core.method import State


@dataclass(frozen=True)
class TrainingSet:
    """Rows after PCA, with their (rows, outputs) labels and their subjects."""

    points: Points
    labels: np.ndarray
    groups: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> "TrainingSet":
        return TrainingSet(self.points[rows], self.labels[rows], self.groups[rows])


class Outputs(ABC):
    """A way to fit a map with an output for each column of the labels."""

    classifier: Any

    def grid(self) -> list[Setting]:
        return self.classifier.grid()

    @abstractmethod
    def fit(self, data: TrainingSet, setting: Setting) -> Map: ...

    @abstractmethod
    def restore(self, state: State, setting: Setting, columns: int) -> Map: ...

    def trials(self, data: TrainingSet, held: Points, grid: list[Setting]) -> list[np.ndarray]:
        """Return each setting's outputs on `held`."""
        return [run_layers(self.fit(data, setting).layers(), held) for setting in grid]


@dataclass(frozen=True)
class UnitSVM(Outputs):
    """A machine for each unit. All of them, under every C, are solved on one kernel matrix."""

    classifier: SVM

    def problems_for(self, labels: np.ndarray) -> ProblemsFor:
        return partial(Problems.binary, labels.T > 0)

    def fit(self, data: TrainingSet, setting: Setting) -> Map:
        return self.classifier.fit_machines(data.points, self.problems_for(data.labels), [setting])

    def trials(self, data: TrainingSet, held: Points, grid: list[Setting]) -> list[np.ndarray]:
        return self.classifier.try_machines(data.points, self.problems_for(data.labels), held, grid)

    def restore(self, state: State, setting: Setting, columns: int) -> Map:
        return restore_map(state, self.classifier.kernel, self.classifier.degree)


class SupportVectorRegression(UnitSVM):
    def grid(self) -> list[Setting]:
        grid = self.classifier.grid()  # numbers have no sides to balance
        return [setting for setting in grid if setting["balanced"] == grid[0]["balanced"]]

    def problems_for(self, labels: np.ndarray) -> ProblemsFor:
        return lambda _: Problems.regression(labels.T, self.classifier.epsilon)


@dataclass(frozen=True)
class NeighbourMeans(Outputs):
    """The neighbours' mean label: a number, or the share of them that show a unit."""

    classifier: KNN

    def fit(self, data: TrainingSet, setting: Setting) -> Map:
        return self.classifier.neighbours(data.points, data.labels.astype(np.float64), [setting])

    def trials(self, data: TrainingSet, held: Points, grid: list[Setting]) -> list[np.ndarray]:
        return self.classifier.try_neighbours(data.points, data.labels, held, grid)

    def restore(self, state: State, setting: Setting, columns: int) -> Map:
        return self.classifier.neighbours(Points.of(state["reference"]), state["values"], [setting])


@dataclass(frozen=True)
class _BinaryClassifiers:
    """Each one's score for the presence of its unit."""

    fitted: list[Classifier]

    def layers(self) -> list[Layer]:
        present = [Affine.of(one.classes_[:, None].astype(np.float64)) for one in self.fitted]
        pairs = zip(self.fitted, present, strict=True)
        return [SideBySide([[*one.layers(), column] for one, column in pairs])]

    def state(self) -> State:
        state: State = {}
        for at, one in enumerate(self.fitted):
            state |= nested(f"unit{at}", one.state())
        return state


@dataclass(frozen=True)
class ClassifierPerUnit(Outputs):
    """A copy of the classifier for each unit, which tells present from absent."""

    classifier: Classifier

    def grid(self) -> list[Setting]:
        return self.classifier.grid()[:1]  # each copy searches for itself

    def _copy(self) -> Classifier:
        one = copy(self.classifier)
        one.pca = None  # all units share one projection
        return one

    def fit(self, data: TrainingSet, setting: Setting) -> Map:
        return _BinaryClassifiers(
            [self._copy().fit_points(data.points, unit, data.groups) for unit in data.labels.T]
        )

    def restore(self, state: State, setting: Setting, columns: int) -> Map:
        states = [section(f"unit{at}", state) for at in range(columns)]
        return _BinaryClassifiers([self._copy().restore(one) for one in states])


@dataclass(frozen=True)
class _Regressors:
    fitted: list[Any]
    training_rows: Points

    def layers(self) -> list[Layer]:
        return [SideBySide([[NumpyOnly(partial(_predict, one))] for one in self.fitted])]

    def state(self) -> State:
        maps = [linear_map(one, self.training_rows, partial(_predict, one)) for one in self.fitted]
        weights, offsets = np.hstack([m.weights for m in maps]), np.hstack([m.offset for m in maps])
        return Affine(maps[0].mean, weights, offsets).state()


def _predict(estimator: Any, points: Points) -> np.ndarray:
    return np.asarray(estimator.predict(points.vectors()), np.float64).reshape(len(points), 1)


@dataclass(frozen=True)
class RegressorPerColumn(Outputs):
    """A clone of the user's regressor for each column."""

    classifier: SklearnAdapter

    def fit(self, data: TrainingSet, setting: Setting) -> Map:
        fit = self.classifier.fit_clone
        return _Regressors([fit(data.points, y, data.groups) for y in data.labels.T], data.points)

    def restore(self, state: State, setting: Setting, columns: int) -> Map:
        return restore_map(state)
