"""`FEATURES+CLASSIFIER`: features and distances computed once, a classifier fitted per fold."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from fer.classical.base import Classifier
from fer.classical.catalog import CLASSIFIERS
from fer.classical.chain import SequenceClassifier
from fer.classical.learners import Learner, for_target
from fer.classical.points import Points
from fer.classical.sections import nested, section
from fer.classical.sklearn_adapter import SklearnAdapter
from fer.core.errors import UserError, unknown
from fer.core.imports import import_object, is_path
from fer.core.method import Details, Fold, Method, Model, Prepared, State, Task
from fer.core.settings import Document, Settings, arguments_for, plain_defaults
from fer.methods.configs import PairConfig
from fer.methods.features import FeatureStep, feature_keys, resolve_features
from fer.methods.keys import Key, Keys, keys_in
from fer.models.state import load_state, state_of

if TYPE_CHECKING:
    from torch import nn

# Numbers are noisier than classes are separable, so the cost that suits classes would overfit them.
_COSTS_FOR_NUMBERS = [0.1, 1, 10]


class _MirrorKeys(Settings):
    """Mirroring for a classifier.

    Attributes:
        mirror: Also train on each mirror image, and average the scores of both.
    """

    mirror: bool = False


@dataclass(frozen=True)
class Encoded:
    """The features of the samples; with two variants, those of their mirror images follow."""

    points: Points
    variants: int

    def select(self, rows: np.ndarray) -> Points:
        starts = np.arange(self.variants) * (len(self.points) // self.variants)
        return self.points[(starts[:, None] + rows).ravel()]


def _is_built_in(classifier: object) -> bool:
    return isinstance(classifier, str) and classifier in CLASSIFIERS


def _find(classifier: object, restoring: bool = False) -> Any:
    """Return the class, function or estimator that a `classifier` key stands for."""
    if _is_built_in(classifier):
        return CLASSIFIERS[str(classifier)]
    if restoring:  # a model file must not make us import what it names; its arrays are enough
        return None
    if not isinstance(classifier, str):
        return classifier
    if is_path(classifier):
        return import_object(classifier)
    raise unknown("classifier", classifier, CLASSIFIERS)


def _is_factory(found: object) -> bool:
    return isinstance(found, type) or (callable(found) and not hasattr(found, "fit"))


def keys(document: Document) -> Keys:
    found = _find(document["classifier"])
    # The fold's seed decides the random state of a built-in classifier.
    hidden = ("random_state",) if _is_built_in(document["classifier"]) else ()
    own = keys_in(found, without=hidden) if _is_factory(found) else {}
    return (
        {"pca": Key(SklearnAdapter, "pca")}
        | own
        | keys_in(_MirrorKeys)
        | feature_keys(document["features"])
    )


def resolve(document: Document, task: Task) -> PairConfig:
    named = document["classifier"]
    found, arguments = _find(named, task.restoring), {"pca": document.get("pca")}
    if named == "svm" and task.target.link == "identity":
        document = {"C": _COSTS_FOR_NUMBERS} | document
    if _is_factory(found):
        arguments |= arguments_for(found, plain_defaults(found) | document)
    if _is_built_in(named):
        arguments.pop("random_state", None)
    in_time = issubclass(found if isinstance(found, type) else type(found), SequenceClassifier)
    inputs, extractor = resolve_features(document, task, in_time)
    mirror = _MirrorKeys.pick(document).mirror
    return PairConfig(
        inputs=inputs, extractor=extractor, classifier=named, arguments=arguments, mirror=mirror
    )


def _estimator(config: PairConfig, task: Task) -> Any:
    estimator = _find(config.classifier, task.restoring)
    if _is_factory(estimator):
        try:
            estimator = estimator(**arguments_for(estimator, config.arguments))
        except TypeError as error:
            raise UserError(
                f"can't build the classifier '{config.classifier}'", str(error)
            ) from error
    if not task.restoring and not (hasattr(estimator, "fit") and hasattr(estimator, "predict")):
        raise UserError(f"the classifier '{config.classifier}' has no fit and predict methods")
    return estimator


class PairMethod(Method):
    """Any features with a built-in classifier, or with a user's scikit-learn estimator."""

    config: PairConfig

    def __init__(self, config: PairConfig, task: Task) -> None:
        self.config, self.task = config, task
        estimator = _estimator(config, task)
        self.learner = for_target(estimator, task.target, config.arguments.get("pca"))
        self.features = FeatureStep(config.inputs, config.extractor, task)
        self.storable = _is_built_in(config.classifier) or not isinstance(estimator, Classifier)
        self.random = self.learner.random
        if self.learner.shared_metric == "chi2":
            if self.learner.classifier.pca:
                raise UserError("chi2 compares histograms, which PCA destroys", "Leave out pca.")
            if not self.features.histogram:
                raise UserError(
                    "chi2 compares histograms, and these features can be negative",
                    "Use lbp, lbptop or hog without a baseline, or the rbf kernel.",
                )

    def encode(self, prepared: Prepared) -> Encoded:
        features = self.features.encode(prepared)
        if self.config.mirror:
            features = np.concatenate([features, self.features.encode(prepared, mirrored=True)])
        if not np.isfinite(features.sum(dtype=np.float64)):
            raise UserError("some features are NaN or infinite", "Check the weights and inputs.")
        metric = None if self.task.restoring else self.learner.shared_metric
        return Encoded(Points.of(features).tabulated(metric), 1 + self.config.mirror)

    def folds_at_once(self, inputs: Encoded, example: Fold) -> int:
        return 8 if len(inputs.points) < 1000 else 1  # small folds cost less than handing them out

    def fit(self, inputs: Encoded, folds: Sequence[Fold]) -> list[Model]:
        models: list[Model] = []
        for fold in folds:
            labels, subjects = (
                np.concatenate([a] * inputs.variants) for a in (fold.labels, fold.subjects)
            )
            fitted = self.learner.fit_points(inputs.select(fold.rows), labels, subjects, fold.seed)
            models.append(PairModel(self, fitted))
        return models

    def restore(self, state: State) -> Model:
        load_state(self.features.module, section("features", state))
        try:
            return PairModel(self, self.learner.restore(section("classifier", state)))
        except KeyError as error:
            raise UserError(f"the model file lacks its classifier's array {error}") from None


class PairModel(Model):
    """A fitted classifier."""

    def __init__(self, method: PairMethod, fitted: Learner) -> None:
        self.method, self.fitted, self.config = method, fitted, method.config
        self.details = Details(chosen=fitted.chosen)

    @property
    def holds_training_data(self) -> bool:
        return self.fitted.holds_training_data

    def scores(self, inputs: Encoded, rows: np.ndarray) -> np.ndarray:
        by_variant = self.fitted.score_points(inputs.select(np.asarray(rows)))
        return by_variant.reshape(inputs.variants, len(rows), by_variant.shape[1]).mean(0)

    def state(self) -> State:
        if not self.method.storable:
            raise UserError(
                f"{self.fitted.classifier} is evaluated but not saved, as an object or a path",
                "Give a built-in classifier by its name, such as lbp+svm.",
            )
        return nested("features", state_of(self.method.features.module)) | nested(
            "classifier", self.fitted.state()
        )

    def module(self) -> "nn.Module":
        from fer.methods.pair_module import PairModule

        return PairModule(self.method.features, self.fitted, self.method.config.mirror).eval()
