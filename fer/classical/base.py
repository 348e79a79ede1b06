"""What the classifiers share: scikit-learn's interface, PCA, the inner search and storage."""

from copy import copy
from itertools import product
from typing import Annotated, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import AfterValidator, Field
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from fer.classical.layers import Layer, NumpyOnly, run_layers
from fer.classical.maps import Map, restore_map
from fer.classical.pca import principal_components
from fer.classical.points import Metric, Points
from fer.classical.search import Setting, held_out, mean_f1
from fer.classical.sections import nested, section
from fer.core.method import State


def _count_or_share(size: float) -> float:
    if size > 1 and size != int(size):
        raise ValueError("give a number of components, or a share of the variance below 1")
    return size


Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Count = Annotated[int, Field(ge=1)]
Components = Annotated[Positive, AfterValidator(_count_or_share)] | None


def projected(points: Points, projection: Map | None) -> Points:
    return Points.of(run_layers(projection.layers(), points)) if projection else points


class Classifier(ClassifierMixin, BaseEstimator):
    """A scikit-learn classifier that can also learn from `Points`, and so from a shared table.

    A subclass gives `_learn`, and `_layers` or, if it can't be exported, `_scores`. They see rows
    after PCA, and classes numbered from 0.

    Attributes:
        pca: A number of principal components to keep, or a share of the variance below 1.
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
        self.projection_ = self.fit_projection(points)
        points, grid = projected(points, self.projection_), self.grid()
        self.chosen_ = grid[0] if len(grid) == 1 else self._search(points, labels, groups, grid)
        self._learn(points, labels)
        return self

    def grid(self) -> list[Setting]:
        """Return every combination of the `searched` parameters' values."""
        options = [np.atleast_1d(getattr(self, name)).tolist() for name in self.searched]
        return [dict(zip(self.searched, values, strict=True)) for values in product(*options)]

    def layers(self) -> list[Layer]:
        """Return the steps from features to the scores of `classes_`."""
        return [*(self.projection_.layers() if self.projection_ else []), *self._layers()]

    def score_points(self, points: Points) -> np.ndarray:
        if not len(points):
            return np.empty((0, len(self.classes_)))
        return run_layers(self.layers(), points)

    def state(self) -> State:
        """Return all that was fitted, as arrays."""
        common = self.common_state(self.chosen_, self.projection_)
        return {"classes": self.classes_, **common, **self._state()}

    def restore(self, state: State) -> Self:
        """Take over the `state` of a classifier with the same parameters."""
        self.classes_ = state["classes"]
        self.chosen_, self.projection_ = self.restore_common(state)
        self._restore(state)
        return self

    def fit_projection(self, points: Points) -> Map | None:
        return principal_components(points, self.pca) if self.pca else None

    def common_state(self, chosen: Setting, projection: Map | None) -> State:
        """Return the arrays that a model of any target has."""
        values = {name: np.array(value) for name, value in chosen.items()}
        return nested("chosen", values) | nested("pca", projection.state() if projection else {})

    def restore_common(self, state: State) -> tuple[Setting, Map | None]:
        """Undo `common_state`."""
        chosen = {name: state[f"chosen.{name}"].item() for name in self.searched}
        projection = section("pca", state)
        return chosen, restore_map(projection) if projection else None

    def _checked(self, X: ArrayLike) -> Points:
        check_is_fitted(self)
        floats = (np.float64, np.float32)
        return Points.of(validate_data(self, X, reset=False, allow_nd=True, dtype=floats))

    def _search(
        self, points: Points, labels: np.ndarray, groups: np.ndarray, grid: list[Setting]
    ) -> Setting:
        """Return the setting with the best UF1, pooled over inner folds; the first of equals."""
        points = points.tabulated(self.shared_metric)

        def predictions(train: np.ndarray, held: np.ndarray) -> list[np.ndarray]:
            trial = copy(self)
            trial.classes_, inner_labels = np.unique(labels[train], return_inverse=True)
            trials = trial._trials(points[train], inner_labels, points[held], grid)
            return [trial.classes_[scores.argmax(1)] for scores in trials]

        predicted = held_out(predictions, groups)
        return grid[0 if predicted is None else mean_f1(labels, predicted).argmax()]

    def _trials(
        self, train: Points, labels: np.ndarray, held: Points, grid: list[Setting]
    ) -> list[np.ndarray]:
        """Return each setting's scores on `held`, or anything else that ranks the classes alike."""
        scores = []
        for self.chosen_ in grid:
            self._learn(train, labels)
            scores.append(run_layers(self._layers(), held))
        return scores

    def _learn(self, points: Points, labels: np.ndarray) -> None:
        raise NotImplementedError

    def _layers(self) -> list[Layer]:
        return [NumpyOnly(self._scores)]

    def _scores(self, points: Points) -> np.ndarray:
        raise NotImplementedError

    def _state(self) -> State:
        return {name: getattr(self, f"{name}_") for name in self.stored}

    def _restore(self, state: State) -> None:
        for name in self.stored:
            setattr(self, f"{name}_", state[name])
