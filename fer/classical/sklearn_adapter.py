"""A user's scikit-learn estimator, behind the interface of our own classifiers."""

from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from fer.classical.base import Classifier, Components
from fer.classical.maps import Affine, restore_map
from fer.classical.points import Points
from fer.core.errors import UserError
from fer.core.method import State

_PROBE_ROWS = 32


def _per_class(decisions: np.ndarray) -> np.ndarray:
    """Give two classes a column each, so that a softmax equals the decision's sigmoid."""
    columns = decisions.reshape(len(decisions), -1)
    return np.hstack([-columns, columns]) / 2 if columns.shape[1] == 1 else columns


class SklearnAdapter(Classifier):
    """Fits a clone of any estimator or Pipeline, and turns whatever it answers into scores.

    Args:
        estimator: None for a restored one, of which only the linear map remains.
        random_state: Goes to each `random_state` in the estimator that the user left unset.
    """

    map_: Affine | None

    def __init__(self, estimator: Any, pca: Components = None, random_state: int = 0) -> None:
        self.estimator = estimator
        self.pca = pca
        self.random_state = random_state

    def fit_points(
        self, points: Points, labels: np.ndarray, groups: np.ndarray
    ) -> "SklearnAdapter":
        self.groups_ = groups
        return super().fit_points(points, labels, groups)

    def _learn(self, points: Points, labels: np.ndarray) -> None:
        self.estimator_ = clone(self.estimator, safe=False)
        if len(self.classes_) == 1:  # most estimators refuse one class
            self.map_ = Affine(
                np.zeros(points.dimensions), np.zeros((points.dimensions, 1)), np.zeros(1)
            )
            return
        if hasattr(self.estimator_, "get_params"):
            for name, value in self.estimator_.get_params().items():
                if name.rpartition("__")[2] == "random_state" and value is None:
                    self.estimator_.set_params(**{name: self.random_state})
        # A search such as GridSearchCV hands `groups` to its splitter.
        splitter = getattr(self.estimator_, "cv", None)
        grouped = has_fit_parameter(self.estimator_, "groups") or "Group" in type(splitter).__name__
        try:
            self.estimator_.fit(
                points.vectors(), labels, **({"groups": self.groups_} if grouped else {})
            )
        except (TypeError, ValueError) as error:
            raise UserError(
                f"{self._name} could not be fitted to {len(points)} samples "
                f"of {points.dimensions} features",
                *str(error).strip().splitlines(),
            ) from error
        self.map_ = None
        self.probe_ = points[:: -(-len(points) // _PROBE_ROWS)]

    @property
    def _name(self) -> str:
        return type(self.estimator).__name__

    def _scores(self, points: Points) -> np.ndarray:
        if self.map_:
            return softmax(self.map_(points), axis=1)
        rows, fitted = points.vectors(), self.estimator_
        if hasattr(fitted, "predict_proba"):
            return np.asarray(fitted.predict_proba(rows), np.float64)
        one_versus_one = getattr(fitted, "decision_function_shape", "") == "ovo"
        if hasattr(fitted, "decision_function") and not one_versus_one:
            decisions = _per_class(np.asarray(fitted.decision_function(rows), np.float64))
            if decisions.shape[1] == len(self.classes_):
                return softmax(decisions, axis=1)
        predicted = np.asarray(fitted.predict(rows)).ravel()
        if not np.isin(predicted, np.arange(len(self.classes_))).all():
            raise UserError(
                f"{self._name} predicts values that are not classes", "Use a classifier."
            )
        return np.eye(len(self.classes_))[predicted.astype(np.int64)]

    def _state(self) -> State:
        if self.map_:
            return self.map_.state()
        if hasattr(self.estimator_, "coef_"):
            weights = _per_class(np.atleast_2d(self.estimator_.coef_).T)
            offset = _per_class(np.atleast_2d(getattr(self.estimator_, "intercept_", 0.0)))[0]
            if weights.shape == (self.probe_.dimensions, len(self.classes_)):
                linear = Affine(
                    np.zeros(len(weights)), weights, np.resize(offset, weights.shape[1])
                )
                scores = softmax(linear(self.probe_), axis=1)
                if np.allclose(scores, self._scores(self.probe_), atol=1e-4):
                    return linear.state()
        raise UserError(
            f"{self._name} can be evaluated but not saved: a model file holds arrays and no code",
            "Only an estimator whose scores follow from coef_ and intercept_ can be stored.",
            "Use one such as LogisticRegression or LinearSVC, or a built-in classifier.",
        )

    def _restore(self, state: State) -> None:
        linear = restore_map(state)
        assert isinstance(linear, Affine)
        self.map_ = linear
