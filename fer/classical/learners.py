"""Any classifier for any target: the one entry point that methods use."""

from abc import ABC, abstractmethod
from copy import copy
from typing import Any, Self

import numpy as np
from sklearn.base import is_classifier, is_regressor

from fer.classical.base import Classifier, projected
from fer.classical.knn import KNN
from fer.classical.layers import Affine, Layer, logit, run_layers, sigmoid
from fer.classical.maps import Map
from fer.classical.outputs import (
    ClassifierOfRanges,
    ClassifierPerUnit,
    NeighbourMeans,
    Outputs,
    RegressorPerColumn,
    SupportVectorRegression,
    TrainingSet,
    UnitSVM,
)
from fer.classical.points import Metric, Points
from fer.classical.search import Setting, held_out
from fer.classical.sklearn_adapter import SklearnAdapter
from fer.classical.svm import SVM
from fer.core.errors import UserError
from fer.core.method import State
from fer.core.settings import arguments_for
from fer.core.targets import Continuous, MultiLabel, Target
from fer.core.targets.multilabel import best_thresholds


def for_target(classifier: Any, target: Target, pca: float | None = None) -> "Learner":
    """Return the unfitted learner that makes a classifier serve a target.

    Args:
        classifier: A built-in one, any scikit-learn estimator, or None to restore such an
            estimator from a model file.
        pca: For a scikit-learn estimator. Built-in classifiers have this parameter themselves.
    """
    if not isinstance(classifier, Classifier):
        _require_kind(classifier, numbers=isinstance(target, Continuous))
        checked = arguments_for(SklearnAdapter, {"pca": pca})
        classifier = SklearnAdapter(classifier, balanced=isinstance(target, MultiLabel), **checked)
    if isinstance(target, MultiLabel):
        return _UnitLearner(classifier, target)
    if isinstance(target, Continuous):
        return _NumberLearner(classifier, target)
    return _ClassLearner(classifier, target)


def _require_kind(estimator: Any, numbers: bool) -> None:
    if not hasattr(estimator, "__sklearn_tags__"):
        return
    name = type(estimator).__name__
    if numbers and is_classifier(estimator):
        raise UserError(f"{name} predicts classes, but the target is numbers", "Use a regressor.")
    if not numbers and is_regressor(estimator):
        raise UserError(f"{name} predicts values that are not classes", "Use a classifier.")


class Learner(ABC):
    """A classifier with a target. Fitting and restoring return a new learner.

    Attributes:
        chosen: What the inner search picked, for each parameter that had several values.
    """

    def __init__(self, classifier: Classifier, target: Target) -> None:
        self.classifier, self.target = classifier, target
        self.chosen: Setting = {}

    @property
    def shared_metric(self) -> Metric | None:
        """The distances that are worth computing once for all folds."""
        return self.classifier.shared_metric

    @property
    def random(self) -> bool:
        """Whether the seed matters."""
        return hasattr(self.classifier, "random_state")

    @property
    def holds_training_data(self) -> bool:
        return self.classifier.holds_training_data

    @property
    def estimator(self) -> Any:
        """The fitted scikit-learn estimator, where there is one for all outputs."""
        return getattr(self.classifier, "estimator_", self.classifier)

    def fit_points(
        self, points: Points, labels: np.ndarray, groups: np.ndarray, seed: int = 0
    ) -> Self:
        """Fit to labels that are laid out as the target says. Inner folds keep `groups` whole."""
        fitted = self._copy()
        if self.random:
            fitted.classifier.random_state = seed % 2**32
        fitted._fit(points, labels, groups)
        return fitted

    def restore(self, state: State) -> Self:
        restored = self._copy()
        restored._restore(state)
        return restored

    def score_points(self, points: Points) -> np.ndarray:
        """Return (rows, outputs) scores, laid out as the target says."""
        if not len(points):
            return np.empty((0, len(self.target.names)))
        return run_layers(self.layers(), points)

    @abstractmethod
    def layers(self) -> list[Layer]:
        """Return the steps from features to scores."""

    @abstractmethod
    def state(self) -> State:
        """Return all that was fitted, as arrays."""

    @abstractmethod
    def _fit(self, points: Points, labels: np.ndarray, groups: np.ndarray) -> None: ...

    @abstractmethod
    def _restore(self, state: State) -> None: ...

    def _copy(self) -> Self:
        return type(self)(copy(self.classifier), self.target)

    def _note_choice(self, setting: Setting, grid: list[Setting]) -> None:
        varied = [name for name in setting if len({other[name] for other in grid}) > 1]
        self.chosen = {name: setting[name] for name in varied}


class _ClassLearner(Learner):
    """A class that the training rows lack scores 0."""

    def layers(self) -> list[Layer]:
        to_all_classes = np.eye(len(self.target.names))[self.classifier.classes_]
        return [*self.classifier.layers(), Affine.of(to_all_classes)]

    def state(self) -> State:
        return self.classifier.state()

    def _fit(self, points: Points, labels: np.ndarray, groups: np.ndarray) -> None:
        self.classifier.fit_points(points, labels, groups)
        self._note_choice(self.classifier.chosen_, self.classifier.grid())

    def _restore(self, state: State) -> None:
        self.classifier.restore(state)
        self._note_choice(self.classifier.chosen_, self.classifier.grid())


class _OutputLearner(Learner):
    """PCA, then a map with an output per column, whose setting is chosen on inner folds."""

    projection: Map | None
    setting: Setting
    map: Map

    @property
    @abstractmethod
    def _outputs(self) -> Outputs: ...

    def layers(self) -> list[Layer]:
        return [*(self.projection.layers() if self.projection else []), *self.map.layers()]

    def state(self) -> State:
        return self.classifier.common_state(self.setting, self.projection) | self.map.state()

    def _restore(self, state: State) -> None:
        self.setting, self.projection = self.classifier.restore_common(state)
        self.map = self._outputs.restore(state, self.setting, len(self.target.names))
        self._note_choice(self.setting, self._outputs.grid())

    def _project(self, points: Points, labels: np.ndarray, groups: np.ndarray) -> TrainingSet:
        self.projection = self.classifier.fit_projection(points)
        return TrainingSet(projected(points, self.projection), labels, groups)

    def _held_out(self, data: TrainingSet) -> np.ndarray | None:
        """Return (settings, rows, outputs) from inner folds, or None for a single subject."""
        outputs, points = self._outputs, data.points
        if isinstance(self.classifier, SVM | KNN):
            points = points.tabulated(self.shared_metric)
        tabulated, grid = TrainingSet(points, data.labels, data.groups), outputs.grid()
        return held_out(
            lambda train, held: outputs.trials(tabulated[train], points[held], grid), data.groups
        )

    def _fit_map(self, data: TrainingSet, position: int) -> None:
        grid = self._outputs.grid()
        self.setting = grid[position]
        self.map = self._outputs.fit(data, self.setting)
        self._note_choice(self.setting, grid)


class _UnitLearner(_OutputLearner):
    """Each unit's margin is shifted by the threshold that was best on inner folds."""

    thresholds: np.ndarray

    @property
    def _outputs(self) -> Outputs:
        if isinstance(self.classifier, SVM):
            return UnitSVM(self.classifier)
        if isinstance(self.classifier, KNN):
            return NeighbourMeans(self.classifier)
        return ClassifierPerUnit(self.classifier)

    @property
    def _gives_shares(self) -> bool:
        return not isinstance(self.classifier, SVM)

    def layers(self) -> list[Layer]:
        to_margins = [logit] if self._gives_shares else []
        shift = Affine.of(np.eye(len(self.thresholds)), -self.thresholds)
        return [*super().layers(), *to_margins, shift, sigmoid]

    def state(self) -> State:
        return super().state() | {"thresholds": self.thresholds}

    def _restore(self, state: State) -> None:
        super()._restore(state)
        self.thresholds = state["thresholds"]

    def _fit(self, points: Points, labels: np.ndarray, groups: np.ndarray) -> None:
        data, best = self._project(points, labels, groups), 0
        self.thresholds = np.zeros(labels.shape[1])
        if (outputs := self._held_out(data)) is not None:
            margins = logit(outputs) if self._gives_shares else outputs
            thresholds = np.stack([best_thresholds(labels, one) for one in margins])
            scores = sigmoid(margins - thresholds[:, None])
            best = int(np.argmax([self.target.quality(labels, one) for one in scores]))
            self.thresholds = thresholds[best]
        self._fit_map(data, best)


class _NumberLearner(_OutputLearner):
    """Built-in regressions see standardised columns, so that one C suits any unit."""

    mean: np.ndarray
    scale: np.ndarray

    @property
    def _outputs(self) -> Outputs:
        if isinstance(self.classifier, SVM):
            return SupportVectorRegression(self.classifier)
        if isinstance(self.classifier, KNN):
            return NeighbourMeans(self.classifier)
        if isinstance(self.classifier, SklearnAdapter):
            return RegressorPerColumn(self.classifier)
        return ClassifierOfRanges(self.classifier)

    def layers(self) -> list[Layer]:
        return [*super().layers(), Affine.of(np.diag(self.scale), self.mean)]

    def state(self) -> State:
        return super().state() | {"label_mean": self.mean, "label_scale": self.scale}

    def _restore(self, state: State) -> None:
        super()._restore(state)
        self.mean, self.scale = state["label_mean"], state["label_scale"]

    def _fit(self, points: Points, labels: np.ndarray, groups: np.ndarray) -> None:
        self.mean, self.scale = np.zeros(labels.shape[1]), np.ones(labels.shape[1])
        if not isinstance(self.classifier, SklearnAdapter):  # a user's estimator sees their units
            self.mean = labels.mean(0)
            self.scale = np.where(np.ptp(labels, axis=0) > 0, labels.std(0), 1.0)
        data, best = self._project(points, (labels - self.mean) / self.scale, groups), 0
        if len(self._outputs.grid()) > 1 and (outputs := self._held_out(data)) is not None:
            scores = outputs * self.scale + self.mean
            best = int(np.argmax([self.target.quality(labels, one) for one in scores]))
        self._fit_map(data, best)
