"""How each classifier gives several real outputs: a margin for each action unit, or numbers."""

from abc import ABC, abstractmethod
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.stats import rankdata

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

RANGES = 5
_LEAST_SPREAD = 1e-3  # in standard deviations of the labels; below it, answers differ by rounding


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
class _Expectations:
    """For each column, its classifier's scores times the value that each class stands for."""

    fitted: list[Classifier]
    values: list[np.ndarray]

    def layers(self) -> list[Layer]:
        pairs = zip(self.fitted, self.values, strict=True)
        return [SideBySide([[*one.layers(), Affine.of(own[:, None])] for one, own in pairs])]

    def state(self) -> State:
        state: State = {}
        for at, (one, values) in enumerate(zip(self.fitted, self.values, strict=True)):
            state |= nested(f"column{at}", one.state() | {"class_values": values})
        return state


@dataclass(frozen=True)
class ClassifierPerUnit(Outputs):
    """A copy of the classifier for each unit, which tells present from absent."""

    classifier: Classifier

    def grid(self) -> list[Setting]:
        return self.classifier.grid()[:1]  # each copy searches for itself

    def fit(self, data: TrainingSet, setting: Setting) -> Map:
        columns = [self._fit_column(data, labels) for labels in data.labels.T]
        return _Expectations([one for one, _ in columns], [values for _, values in columns])

    def restore(self, state: State, setting: Setting, columns: int) -> Map:
        states = [section(f"column{at}", state) for at in range(columns)]
        fitted = [self._copy().restore(one) for one in states]
        return _Expectations(fitted, [one["class_values"] for one in states])

    def _fit_column(self, data: TrainingSet, labels: np.ndarray) -> tuple[Classifier, np.ndarray]:
        fitted = self._copy().fit_points(data.points, labels, data.groups)
        return fitted, fitted.classes_.astype(np.float64)

    def _copy(self) -> Classifier:
        one = copy(self.classifier)
        one.pca = None  # all columns share one projection
        return one


class ClassifierOfRanges(ClassifierPerUnit):
    """Regression by classification: each column is cut into ranges of about equal counts.

    Scores aren't calibrated, and cautious ones would pull every answer to the middle. So the
    values of the ranges are stretched, until the training rows' answers have the mean and spread of
    their labels.
    """

    def _fit_column(self, data: TrainingSet, labels: np.ndarray) -> tuple[Classifier, np.ndarray]:
        # Equal labels share a rank and so a range, even where most of them are equal.
        ranks = (rankdata(labels) - 0.5) / len(labels)
        ranges = np.unique(np.floor(ranks * RANGES), return_inverse=True)[1]
        fitted = self._copy().fit_points(data.points, ranges, data.groups)
        means = np.bincount(ranges, labels) / np.bincount(ranges)
        answers = fitted.score_points(data.points) @ means
        stretch = labels.std() / answers.std() if answers.std() > _LEAST_SPREAD else 1.0
        return fitted, labels.mean() + stretch * (means - answers.mean())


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
