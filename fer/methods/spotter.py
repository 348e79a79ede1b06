"""A spotter as a method: its candidates are the features, and a threshold is all that is fitted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from fer.core.cache import digest
from fer.core.errors import UserError, unknown
from fer.core.imports import import_object, is_path
from fer.core.intervals import Candidate, Interval
from fer.core.method import Details, Fold, Method, Model, Prepared, State, Task
from fer.core.settings import Document, arguments_for, parameters_of, plain_defaults
from fer.methods.documents import GRID_NAME
from fer.methods.fingerprint import fingerprint
from fer.methods.keys import Keys, keys_in
from fer.spotting.candidates import Search, candidates
from fer.spotting.config import BUILT_IN, SpotterConfig, Thresholding
from fer.spotting.own import Spotter
from fer.spotting.scoring import best_threshold, matches
from fer.spotting.settings import ReadingSettings

Candidates = Sequence[Sequence[Candidate]]  # by video


def _own(spotter: Any) -> Any:
    """Return a user's class or object, or None for a built-in spotter."""
    if isinstance(spotter, str) and spotter in BUILT_IN:
        return None
    if isinstance(spotter, str) and not is_path(spotter):
        error = unknown("spotting method", spotter, BUILT_IN)
        raise UserError(*error.args, "or a class path such as my_module.MySpotter, or a YAML file")
    own = import_object(spotter) if isinstance(spotter, str) else spotter
    if not callable(getattr(own, "spot", None)):
        raise UserError(
            f"{getattr(own, '__name__', type(own).__name__)} is not a spotter",
            "Give it a method `spot(self, video)` that returns (onset, offset, score) tuples.",
        )
    return own


def spotter_keys(document: Document) -> Keys:
    own = _own(document["spotter"])
    if own is None:
        return keys_in(Thresholding, BUILT_IN[document["spotter"]])
    return keys_in(*[own] * isinstance(own, type), Thresholding, ReadingSettings)


def resolve_spotter(document: Document) -> SpotterConfig:
    own, arguments = _own(document["spotter"]), {}
    if isinstance(own, type):
        # `threshold` always means ours, so that the spotter returns all its candidates.
        given = {key: value for key, value in document.items() if key != "threshold"}
        arguments = plain_defaults(own) | arguments_for(own, given)
    return SpotterConfig(
        spotter=document["spotter"],
        settings=(ReadingSettings if own else BUILT_IN[document["spotter"]]).pick(document),
        arguments=arguments,
        threshold=Thresholding.pick(document).threshold,
        grid=document.get(GRID_NAME),
    )


def build_spotters(
    documents: Mapping[str, Document], defaults: Document, settings: Document, task: Task
) -> dict[str, "SpotterMethod"]:
    """Return each method, given `KEY` and `METHOD.KEY` overrides, of which the second kind wins.

    Args:
        defaults: For the methods that have these keys and don't set them.
    """
    final = {name: defaults | document for name, document in documents.items()}
    keys = {name: spotter_keys(document) for name, document in documents.items()}
    for name, document in documents.items():
        for key in document.keys() - keys[name].keys() - {"spotter", GRID_NAME}:
            raise unknown(f"setting of {name}", key, keys[name])
    for target in sorted(settings, key=lambda target: "." in target):
        method, _, key = target.rpartition(".")
        if method and method not in final:
            raise unknown("method in --set", method, final)
        chosen = [method] if method else list(final)
        if not (takers := [name for name in chosen if key in keys[name]]):
            raise unknown("setting", key, {key for name in chosen for key in keys[name]})
        for name in takers:
            final[name][key] = settings[target]
    return {name: SpotterMethod(resolve_spotter(one), task) for name, one in final.items()}


def _instance(config: SpotterConfig) -> Spotter:
    own = _own(config.spotter)
    if not isinstance(own, type):
        return own
    try:
        return own(**config.arguments)
    except TypeError as error:
        if set(parameters_of(own)) <= config.arguments.keys():
            raise
        raise UserError(
            f"can't build {own.__name__}: {error}", "Give its arguments with --set KEY=VALUE."
        ) from None


@dataclass
class Threshold(Model):
    """Passes the candidates that score at least `value`."""

    config: SpotterConfig
    value: float

    def __post_init__(self) -> None:
        if not self.config.is_fixed:
            self.details = Details(chosen={"threshold": f"{self.value:.4g}"})

    def scores(self, inputs: Candidates, rows: np.ndarray) -> np.ndarray:
        """Return a list of events for each row."""
        passed = ([e for e in inputs[row] if (e.score or 0) >= self.value] for row in rows)
        return np.fromiter(passed, object, len(rows))

    def state(self) -> State:
        return {"threshold": np.array(self.value)}

    def module(self) -> NoReturn:
        raise UserError("a spotter has no ONNX form")


class SpotterMethod(Method):
    """Finds each video's candidates alone, and keeps those above the threshold with the best F1."""

    config: SpotterConfig
    random = False
    uses_threads = False

    def __init__(self, config: SpotterConfig, task: Task) -> None:
        self.config, self.task = config, task
        if config.is_built_in:
            self.search = Search.built_in(config)
        else:
            facts = {"spotter": config.spotter, "settings": config.settings}
            key = digest(fingerprint([facts, config.arguments]))
            self.search = Search(key, config, _instance(config))

    def encode(self, prepared: Prepared) -> Candidates:
        return [
            [] if video is None else candidates(video, [self.search])[self.search].events
            for video in prepared.videos
        ]

    def folds_at_once(self, inputs: Candidates, example: Fold) -> int:
        """All of them, so that each video's candidates are matched once."""
        return 1 << 30

    def fit(self, inputs: Candidates, folds: Sequence[Fold]) -> list[Model]:
        if self.config.threshold is not None:
            return [Threshold(self.config, self.config.threshold) for _ in folds]
        judged: dict[int, np.ndarray] = {}
        models: list[Model] = []
        for fold in folds:
            for row, truth in zip(fold.rows, fold.events, strict=True):
                if row not in judged:
                    judged[row] = _scores_and_hits(inputs[row], truth)
            scores, hits = np.hstack([judged[row] for row in fold.rows])
            value = best_threshold(scores, hits, int(fold.labels.sum()))
            models.append(Threshold(self.config, value))
        return models

    def restore(self, state: State) -> Model:
        return Threshold(self.config, float(state["threshold"]))


def _scores_and_hits(events: Sequence[Candidate], truth: Sequence[Interval]) -> np.ndarray:
    hits = [len(true) for true in matches(events, truth)]
    return np.array([[event.score for event in events], hits], float)
