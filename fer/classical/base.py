"""What the classifiers share: scikit-learn's interface, PCA, the inner search and storage."""

from collections.abc import Iterator
from copy import copy
from itertools import product
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import AfterValidator, Field
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from fer.classical.maps import Map, restore_map
from fer.classical.pca import principal_components
from fer.classical.points import Metric, Points
from fer.classical.search import inner_folds, mean_f1
from fer.classical.sections import nested, section
from fer.core.method import State


def _count_or_share(size: float) -> float:
    if size > 1 and size != int(size):
        raise ValueError("give a number of components, or a share of the variance below 1")
    return size


Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Count = Annotated[int, Field(ge=1)]
Components = Annotated[Positive, AfterValidator(_count_or_share)] | None
Setting = dict[str, Any]

_ROWS_AT_ONCE = 1024


class Classifier(ClassifierMixin, BaseEstimator):
    """A scikit-learn classifier that can also learn from `Points`, and so from a shared table.

    A subclass gives `_learn` and `_scores`, which see rows after PCA and classes numbered from 0.

    Attributes:
        searched: Parameters that may be a list, from which inner folds choose.
        stored: The fitted arrays, each an attribute with `_` appended.
        chosen_: The value in use of each `searched` parameter.
    """

    searched: ClassVar[tuple[str, ...]] = ()
    stored: ClassVar[tuple[str, ...]] = ()
    pca: float | None
    projection_: Map | None

    @property
    def shared_metric(self) -> Metric | None:
        """The distances that are worth computing once for all folds."""
        return "euclidean" if self.pca else None

    @property
    def holds_training_data(self) -> bool:
        return False

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Fit to (rows, width) or (rows, steps, width). Inner folds keep `groups` whole."""
        features, labels = validate_data(self, X, y, allow_nd=True, dtype=(np.float64, np.float32))
        check_classification_targets(labels)
        subjects = np.arange(len(labels)) if groups is None else np.asarray(groups)
        return self.fit_points(Points.of(features.copy()), labels, subjects)

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Return scores that sum to 1. They rank the classes, and are not calibrated."""
        return self.score_points(self._checked(X))

    def predict(self, X: ArrayLike) -> np.ndarray:
        best = self.predict_proba(X).argmax(1)
        return self.classes_[best]

    def fit_points(self, points: Points, labels: np.ndarray, groups: np.ndarray) -> Self:
        self.classes_, labels = np.unique(labels, return_inverse=True)
        self.projection_ = self._fit_projection(points)
        points = self._project(points)
        options = [np.atleast_1d(getattr(self, name)).tolist() for name in self.searched]
        grid = [dict(zip(self.searched, values, strict=True)) for values in product(*options)]
        self.chosen_ = grid[0] if len(grid) == 1 else self._search(points, labels, groups, grid)
        self._learn(points, labels)
        return self

    def score_points(self, points: Points) -> np.ndarray:
        starts = range(0, len(points), _ROWS_AT_ONCE)
        parts = [self._scores(self._project(points[at : at + _ROWS_AT_ONCE])) for at in starts]
        return np.concatenate(parts) if parts else np.empty((0, len(self.classes_)))

    def state(self) -> State:
        """Return all that was fitted, as arrays."""
        return {
            "classes": self.classes_,
            **{f"chosen.{name}": np.array(value) for name, value in self.chosen_.items()},
            **nested("pca", self.projection_.state() if self.projection_ else {}),
            **self._state(),
        }

    def restore(self, state: State) -> Self:
        """Take over the `state` of a classifier with the same parameters."""
        self.classes_ = state["classes"]
        self.chosen_ = {name: state[f"chosen.{name}"].item() for name in self.searched}
        projection = section("pca", state)
        self.projection_ = restore_map(projection) if projection else None
        self._restore(state)
        return self

    def _checked(self, X: ArrayLike) -> Points:
        check_is_fitted(self)
        floats = (np.float64, np.float32)
        return Points.of(validate_data(self, X, reset=False, allow_nd=True, dtype=floats))

    def _fit_projection(self, points: Points) -> Map | None:
        return principal_components(points, self.pca) if self.pca else None

    def _project(self, points: Points) -> Points:
        return Points.of(self.projection_(points)) if self.projection_ else points

    def _search(
        self, points: Points, labels: np.ndarray, groups: np.ndarray, grid: list[Setting]
    ) -> Setting:
        """Return the setting with the best UF1, pooled over inner folds; the first of equals."""
        points = points.tabulated(self.shared_metric)
        predicted = np.zeros((len(grid), len(labels)), np.int64)
        for train, held in inner_folds(groups):
            trial = copy(self)
            trial.classes_, inner_labels = np.unique(labels[train], return_inverse=True)
            for row, scores in enumerate(
                trial._trials(points[train], inner_labels, points[held], grid)
            ):
                predicted[row, held] = trial.classes_[scores.argmax(1)]
        return grid[mean_f1(labels, predicted).argmax()]

    def _trials(
        self, train: Points, labels: np.ndarray, held: Points, grid: list[Setting]
    ) -> Iterator[np.ndarray]:
        for self.chosen_ in grid:
            self._learn(train, labels)
            yield self._scores(held)

    def _learn(self, points: Points, labels: np.ndarray) -> None:
        raise NotImplementedError

    def _scores(self, points: Points) -> np.ndarray:
        raise NotImplementedError

    def _state(self) -> State:
        return {name: getattr(self, f"{name}_") for name in self.stored}

    def _restore(self, state: State) -> None:
        for name in self.stored:
            setattr(self, f"{name}_", state[name])
