"""`FEATURES+CLASSIFIER`: features and distances computed once, a classifier fitted per fold."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from fer.classical.base import Classifier
from fer.classical.catalog import CLASSIFIERS
from fer.classical.chain import SequenceClassifier
from fer.classical.points import Points
from fer.classical.sections import nested, section
from fer.classical.sklearn_adapter import SklearnAdapter
from fer.core.errors import UserError, unknown
from fer.core.method import Details, Fold, Method, Model, Prepared, State, Task
from fer.core.settings import Document, Settings, arguments_for, parameters_of
from fer.methods.features import FeatureStep
from fer.methods.imports import import_object

if TYPE_CHECKING:
    from torch import nn


class PairSettings(Settings):
    mirror: bool = False  # also train on each mirror image, and average the scores of both


@dataclass(frozen=True)
class Encoded:
    """The features of the samples; with two views, those of their mirror images follow."""

    points: Points
    views: int

    def select(self, rows: np.ndarray) -> Points:
        starts = np.arange(self.views) * (len(self.points) // self.views)
        return self.points[(starts[:, None] + rows).ravel()]


def _is_built_in(classifier: object) -> bool:
    return isinstance(classifier, str) and classifier in CLASSIFIERS


def _resolve(classifier: object) -> Any:
    """Return the class, function or estimator that a document's `classifier` stands for."""
    if not isinstance(classifier, str):
        return classifier
    if classifier in CLASSIFIERS:
        return CLASSIFIERS[classifier]
    if "." in classifier or ":" in classifier:
        return import_object(classifier)
    raise unknown("classifier", classifier, CLASSIFIERS)


def _is_factory(found: object) -> bool:
    return isinstance(found, type) or (callable(found) and not hasattr(found, "fit"))


def _classifier(document: Document, task: Task) -> Classifier:
    named, estimator = document["classifier"], None
    # A model file must not make us import what it names; its arrays are all that is needed.
    if _is_built_in(named) or not task.restoring:
        estimator = _resolve(named)
        if _is_factory(estimator):
            try:
                estimator = estimator(**arguments_for(estimator, document))
            except TypeError as error:
                raise UserError(f"can't build the classifier '{named}'", str(error)) from error
        if not (hasattr(estimator, "fit") and hasattr(estimator, "predict")):
            raise UserError(f"the classifier '{named}' has no fit and predict methods")
    if isinstance(estimator, Classifier):
        return estimator
    return SklearnAdapter(estimator, **arguments_for(SklearnAdapter, {"pca": document.get("pca")}))


class PairMethod(Method):
    """Any features with a built-in classifier, or with a user's scikit-learn estimator."""

    def __init__(self, document: Document, task: Task) -> None:
        self.task = task
        self.mirror = PairSettings.pick(document).mirror
        self.classifier = _classifier(document, task)
        self.features = FeatureStep(document, task, isinstance(self.classifier, SequenceClassifier))
        self.recipes = (self.features.recipe,)
        self.storable = _is_built_in(document["classifier"]) or isinstance(
            self.classifier, SklearnAdapter
        )
        self.random = hasattr(self.classifier, "random_state")
        if self.classifier.shared_metric == "chi2":
            if self.classifier.pca:
                raise UserError("chi2 compares histograms, which PCA destroys", "Leave out pca.")
            if not self.features.module.histogram:
                raise UserError(
                    f"chi2 compares histograms, but '{document['features']}' can be negative",
                    "Use features such as lbp, lbptop or hog, or the rbf kernel.",
                )

    @staticmethod
    def keys(document: Document) -> set[str]:
        found = _resolve(document["classifier"])
        own = set(parameters_of(found)) if _is_factory(found) else set()
        if _is_built_in(document["classifier"]):
            own.discard("random_state")  # the fold's seed decides
        return {*FeatureStep.keys(document), *PairSettings.model_fields, "pca", *own}

    def encode(self, prepared: Prepared) -> Encoded:
        features = self.features.encode(prepared)
        if self.mirror:
            features = np.concatenate([features, self.features.encode(prepared, mirrored=True)])
        if not np.isfinite(features.sum(dtype=np.float64)):
            raise UserError("some features are NaN or infinite", "Check the weights and inputs.")
        metric = None if self.task.restoring else self.classifier.shared_metric
        return Encoded(Points.of(features).tabulated(metric), 1 + self.mirror)

    def folds_at_once(self, inputs: Encoded) -> int:
        return 8 if len(inputs.points) < 1000 else 1  # small folds cost less than handing them out

    def fit(self, inputs: Encoded, folds: Sequence[Fold]) -> list[Model]:
        models: list[Model] = []
        for fold in folds:
            classifier = copy(self.classifier)
            if self.random:
                classifier.random_state = fold.seed % 2**32
            labels, subjects = (np.tile(a, inputs.views) for a in (fold.labels, fold.subjects))
            classifier.fit_points(inputs.select(fold.rows), labels, subjects)
            models.append(PairModel(self, classifier))
        return models

    def restore(self, state: State) -> Model:
        self.features.restore(section("features", state))
        try:
            return PairModel(self, copy(self.classifier).restore(section("classifier", state)))
        except KeyError as error:
            raise UserError(f"the model file lacks its classifier's array {error}") from None


class PairModel(Model):
    """A fitted classifier. A class that its fold lacked scores 0."""

    def __init__(self, method: PairMethod, classifier: Classifier) -> None:
        self.method = method
        self.classifier = classifier
        searched = [name for name in classifier.searched if np.size(getattr(classifier, name)) > 1]
        self.details = Details(chosen={name: classifier.chosen_[name] for name in searched})

    @property
    def estimator(self) -> Any:
        """The fitted scikit-learn estimator."""
        return getattr(self.classifier, "estimator_", self.classifier)

    @property
    def holds_training_data(self) -> bool:
        return self.classifier.holds_training_data

    def scores(self, inputs: Encoded, rows: np.ndarray) -> np.ndarray:
        known = self.classifier.classes_
        by_view = self.classifier.score_points(inputs.select(np.asarray(rows)))
        scores = np.zeros((len(rows), len(self.method.task.classes)))
        scores[:, known] = by_view.reshape(inputs.views, len(rows), len(known)).mean(0)
        return scores

    def state(self) -> State:
        if not self.method.storable:
            raise UserError(
                f"{self.classifier} can be evaluated but not saved when given as an object or path",
                "Give a built-in classifier by its name, such as lbp+svm.",
            )
        return {
            **nested("features", self.method.features.state()),
            **nested("classifier", self.classifier.state()),
        }

    def module(self) -> "nn.Module":
        from fer.methods.pair_module import PairModule

        method, features = self.method, self.method.features
        return PairModule(
            features.module, self.classifier, len(method.task.classes), method.mirror
        ).eval()
