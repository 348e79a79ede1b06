"""A model file as a working model, and a fitted model's settings as they go into one."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fer.core.arrays import Arrays
from fer.core.errors import UserError
from fer.core.method import Fold, Method, Model, Prepared, State, Task
from fer.core.modelfile import ModelFile
from fer.core.recipe import Recipe
from fer.core.samples import Input, Kind
from fer.core.settings import Document
from fer.datasets.labels import canonical
from fer.methods.architecture import BRANCHED, BUILT_IN
from fer.methods.catalog import build_method
from fer.methods.devices import resolve_device
from fer.methods.documents import documents_of, leaves, plain
from fer.methods.transfer import open_model, require_built_in


def portable(document: Document) -> Document:
    """Return a method's settings as plain values that name no file of this machine."""
    settings = plain({k: v for k, v in document.items() if k != "members"})
    for key in ("weights", "from"):
        if key in settings:
            settings[key] = settings[key] and Path(settings[key]).name
    if "detector" in settings:
        settings["detector"] = portable_detector(settings["detector"])
    if "members" in document:
        settings["members"] = {name: portable(one) for name, one in document["members"].items()}
    return settings


def portable_detector(detector: str) -> str:
    return detector if detector in ("builtin", "cascade") else "yunet"


class StoredModel:
    """A trained model, rebuilt without importing, opening or fetching anything that it names.

    Args:
        method: The user's own network, if the model has one, as `--method` takes it.
        kind, input: What it will be given, where that differs from what it was trained on.
        settings: Changes to its preparation, such as another detector.
    """

    def __init__(
        self,
        file: ModelFile,
        source: object,
        device: str = "cpu",
        method: Any = None,
        kind: Kind | None = None,
        input: Input | None = None,
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        self.info = file.info
        info = file.info.model_copy(deep=True)
        classes = tuple(info.classes)
        task = Task(kind or info.kind, input or info.input, classes, resolve_device(device), True)
        (own,) = documents_of([method], task.kind, Path()).values() if method else ({},)
        try:
            networks = [leaf.get("network", BRANCHED) for leaf in leaves(info.architecture)]
            if own and all(network in BUILT_IN for network in networks):
                raise UserError(f"{source} holds its own method", "Leave out --method.")
            for leaf in leaves(info.architecture):
                if "network" in own and leaf.get("network", BRANCHED) not in BUILT_IN:
                    leaf["network"] = own["network"]
                elif "network" in leaf:
                    require_built_in(leaf, source)
                if "detector" in leaf:
                    leaf["detector"] = portable_detector(leaf["detector"])
                if len({recipe.clip for recipe in info.preparation}) == 1:
                    leaf["clip"] = info.preparation[0].clip
                leaf.update(settings or {})
            self.method = build_method(str(source), info.architecture, task)
            self.model = self.method.restore(file.state)
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise UserError(f"{source} has a damaged description: {error!r}") from error

    @classmethod
    def open(cls, path: Path | str, device: str = "cpu", method: Any = None) -> "StoredModel":
        return cls(open_model(path), path, device, method)

    def scores(self, rows: Mapping[Recipe, np.ndarray]) -> np.ndarray:
        """Return (samples, classes) scores, given prepared rows for each of `info.preparation`."""
        pairs = zip(self.method.recipes, self.info.preparation, strict=True)
        prepared = {own: Arrays(rows[stored], own) for own, stored in pairs}
        count = len(next(iter(rows.values())))
        return self.model.scores(self.method.encode(prepared), np.arange(count))


class Finished(Method, Model):
    """A stored model in the fold loop: it trains nothing, and gives scores in the corpus's order.

    Args:
        classes: The corpus's. They are matched to the model's by name.
        restrict: Choose only among those. Otherwise the model's other classes follow them, and
            predicting one is an error, as it would be in use.
    """

    random = False

    def __init__(self, stored: StoredModel, classes: Sequence[str], restrict: bool) -> None:
        self.stored, self.recipes = stored, stored.method.recipes
        own = [canonical(name) for name in stored.info.classes]
        theirs = [canonical(name) for name in classes]
        self.unknown = [name for name in classes if canonical(name) not in own]
        if len(self.unknown) == len(classes):
            raise UserError(
                "the model and the corpus have no class in common",
                f"model: {', '.join(stored.info.classes)}",
                f"corpus: {', '.join(classes)}",
            )
        others = [name for name in stored.info.classes if canonical(name) not in theirs]
        self.classes = (*classes, *(() if restrict else others))
        names = [canonical(name) for name in self.classes]
        if len(set(names)) < len(names):
            raise UserError(f"two of these classes mean the same: {', '.join(self.classes)}")
        self.mapping = np.array([[old == new for new in names] for old in own], float)

    def encode(self, prepared: Prepared) -> Any:
        return self.stored.method.encode(prepared)

    def fit(self, inputs: Any, folds: Sequence[Fold]) -> list[Model]:
        return [self for _ in folds]

    def scores(self, inputs: Any, rows: np.ndarray) -> np.ndarray:
        scores = np.maximum(self.stored.model.scores(inputs, rows), 1e-30) @ self.mapping
        return scores / scores.sum(1, keepdims=True)

    def restore(self, state: State) -> Model:
        return self.stored.method.restore(state)

    def state(self) -> State:
        return self.stored.model.state()

    def module(self) -> Any:
        return self.stored.model.module()
