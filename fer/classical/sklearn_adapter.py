"""A user's scikit-learn estimator, behind the interface of our own classifiers."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from fer.classical.base import Classifier, Components
from fer.classical.layers import Affine, Layer, NumpyOnly, run_layers, softmax
from fer.classical.maps import Map, restore_map
from fer.classical.points import Points
from fer.core.balance import balancing_weights
from fer.core.errors import UserError
from fer.core.method import State

_PROBE_ROWS = 32


def _per_class(decisions: np.ndarray) -> np.ndarray:
    """Give two classes a column each, so that a softmax equals the decision's sigmoid."""
    columns = decisions.reshape(len(decisions), -1)
    return np.hstack([-columns, columns]) / 2 if columns.shape[1] == 1 else columns


def _weight_argument(estimator: Any) -> str | None:
    """Return the name under which `fit` takes row weights, unless the user has set weights."""
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        inner = _weight_argument(last)
        return inner and f"{name}__{inner}"
    unweighted = getattr(estimator, "class_weight", None) is None
    return "sample_weight" if unweighted and has_fit_parameter(estimator, "sample_weight") else None


class SklearnAdapter(Classifier):
    """Fits a clone of any estimator or Pipeline, and turns whatever it answers into scores.

    Args:
        estimator: None for a restored one, of which only the linear map remains.
        random_state: Goes to each `random_state` in the estimator that the user left unset.
        balanced: Make the classes weigh the same, if the estimator takes weights and has none.
    """

    map_: Map | None

    def __init__(
        self, estimator: Any, pca: Components = None, random_state: int = 0, balanced: bool = False
    ) -> None:
        self.estimator = estimator
        self.pca = pca
        self.random_state = random_state
        self.balanced = balanced

    @property
    def name(self) -> str:
        return type(self.estimator).__name__

    def fit_points(self, points: Points, labels: np.ndarray, groups: np.ndarray) -> Self:
        self.groups_ = groups
        return super().fit_points(points, labels, groups)

    def fit_clone(self, points: Points, labels: np.ndarray, groups: np.ndarray) -> Any:
        """Return a fitted copy of the user's estimator."""
        estimator, arguments = clone(self.estimator, safe=False), {}
        if hasattr(estimator, "get_params"):
            for name, value in estimator.get_params().items():
                if name.rpartition("__")[2] == "random_state" and value is None:
                    estimator.set_params(**{name: self.random_state})
        # A search such as GridSearchCV hands `groups` to its splitter.
        splitter = getattr(estimator, "cv", None)
        if has_fit_parameter(estimator, "groups") or "Group" in type(splitter).__name__:
            arguments["groups"] = groups
        if self.balanced and (weights := _weight_argument(estimator)):
            arguments[weights] = balancing_weights(labels)
        try:
            estimator.fit(points.vectors(), labels, **arguments)
        except (TypeError, ValueError) as error:
            raise UserError(
                f"{self.name} could not be fitted to {len(points)} samples "
                f"of {points.dimensions} features",
                *str(error).strip().splitlines(),
            ) from error
        return estimator

    def _learn(self, points: Points, labels: np.ndarray) -> None:
        if len(self.classes_) == 1:  # most estimators refuse one class
            self.estimator_ = clone(self.estimator, safe=False)
            self.map_ = Affine.of(np.zeros((points.dimensions, 1)))
        else:
            self.estimator_ = self.fit_clone(points, labels, self.groups_)
            self.map_, self.training_rows_ = None, points

    def _layers(self) -> list[Layer]:
        return [*self.map_.layers(), softmax] if self.map_ else [NumpyOnly(self._scores)]

    def _scores(self, points: Points) -> np.ndarray:
        rows, fitted = points.vectors(), self.estimator_
        if hasattr(fitted, "predict_proba"):
            return np.asarray(fitted.predict_proba(rows), np.float64)
        one_versus_one = getattr(fitted, "decision_function_shape", "") == "ovo"
        if hasattr(fitted, "decision_function") and not one_versus_one:
            decisions = _per_class(np.asarray(fitted.decision_function(rows), np.float64))
            if decisions.shape[1] == len(self.classes_):
                return softmax(decisions)
        predicted = np.asarray(fitted.predict(rows)).ravel()
        if not np.isin(predicted, np.arange(len(self.classes_))).all():
            raise UserError(
                f"{self.name} predicts values that are not classes", "Use a classifier."
            )
        return np.eye(len(self.classes_))[predicted.astype(np.int64)]

    def _state(self) -> State:
        if self.map_:
            return self.map_.state()
        rows = self.training_rows_
        return linear_map(self.estimator_, rows, self._scores, _per_class, [softmax]).state()

    def _restore(self, state: State) -> None:
        self.map_ = restore_map(state)


def linear_map(
    fitted: Any,
    points: Points,
    answers: Callable[[Points], np.ndarray],
    columns: Callable[[np.ndarray], np.ndarray] = np.asarray,
    link: list[Layer] | None = None,
) -> Affine:
    """Return the estimator as an affine map, if that gives its own `answers` on some `points`.

    Args:
        columns: Rearranges the columns of its weights and offsets.
        link: The layers between the map and the answers.
    """
    probe = points[:: -(-len(points) // _PROBE_ROWS)]
    if hasattr(fitted, "coef_"):
        weights, expected = columns(np.atleast_2d(fitted.coef_).T), answers(probe)
        offset = columns(np.atleast_2d(getattr(fitted, "intercept_", 0.0)))[0]
        if weights.shape == (probe.dimensions, expected.shape[1]):
            linear = Affine(np.zeros(len(weights)), weights, np.resize(offset, weights.shape[1]))
            if np.allclose(run_layers([linear, *(link or [])], probe), expected, atol=1e-4):
                return linear
    raise UserError(
        f"{type(fitted).__name__} can be evaluated but not saved: "
        "a model file holds arrays and no code",
        "Only an estimator whose scores follow from coef_ and intercept_ can be stored.",
        "Use one such as LogisticRegression, LinearSVC or Ridge, or a built-in classifier.",
    )
