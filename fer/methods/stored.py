"""A model file as a working model."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from fer.core.arrays import Arrays
from fer.core.config import MethodConfig
from fer.core.errors import UserError
from fer.core.method import Fold, Method, Model, Prepared, Size, State, Task
from fer.core.modelfile import ModelFile, ModelInfo
from fer.core.recipe import Recipe
from fer.core.samples import Samples
from fer.core.settings import Document
from fer.core.targets import Classes, Target
from fer.datasets.labels import canonical
from fer.methods.architecture import BUILT_IN, require_built_in
from fer.methods.baseline import Tensors
from fer.methods.bases import config_of, open_model
from fer.methods.calibration import tempered
from fer.methods.catalog import build_method
from fer.methods.configs import (
    EnsembleConfig,
    FactoryConfig,
    NetworkConfig,
    SearchConfig,
    with_portable_detector,
)
from fer.methods.devices import resolve_device
from fer.methods.documents import documents_of, plain
from fer.methods.inputs import adapted
from fer.training.kernels import exact_kernels

Rows = Mapping[Recipe, np.ndarray]


class StoredModel:
    """A trained model, rebuilt without importing, opening or fetching anything that it names.

    Args:
        method: The user's own network, if the model has one, as `--method` takes it.
        samples: What it will be given, where that may differ from what it was trained on.
        settings: Changes to its preparation, such as another detector.
    """

    def __init__(
        self,
        file: ModelFile,
        source: object,
        device: str = "cpu",
        method: Any = None,
        samples: Samples | None = None,
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        config, info = config_of(file, source), file.info
        self.info = info.model_copy(update={"preparation": list(config.recipes)})
        kind, input = (samples.kind, samples.input) if samples else (info.kind, info.input)
        (own,) = documents_of([method], kind, Path()).values() if method else ({},)
        networks = [part.model.network for part in config.parts if isinstance(part, NetworkConfig)]
        if own and all(network in BUILT_IN for network in networks):
            raise UserError(f"{source} holds its own method", "Leave out --method.")
        config = _with_own_code(config, own, source).with_recipes(with_portable_detector)
        if samples:
            config = config.with_recipes(lambda r: adapted(r, kind, input, str(source), settings))
        task = Task(kind, input, info.target, resolve_device(device), restoring=True)
        try:
            self.method = build_method(str(source), config, task)
            self.model = self.method.restore(file.state)
        except (AssertionError, AttributeError, LookupError, TypeError, ValueError) as error:
            raise UserError(f"{source} has a damaged description: {error!r}") from error

    @classmethod
    def open(cls, path: Path | str, device: str = "cpu", method: Any = None) -> "StoredModel":
        return cls(open_model(path), path, device, method)

    def calibrated_scores(self, inputs: Any, rows: np.ndarray) -> np.ndarray:
        scores = torch.from_numpy(self.model.scores(inputs, rows))
        return tempered(scores, self.info.temperature, self.info.target.link).numpy()

    def scores(self, rows: Rows, baseline: Rows | None = None) -> np.ndarray:
        """Return (samples, outputs) scores, given prepared rows for each of `info.preparation`.

        Args:
            baseline: Rows of the person whom all of `rows` show, if the model needs them.
        """
        count, people, in_baseline = len(next(iter(rows.values()))), None, None
        if baseline is not None:
            rows = {recipe: np.concatenate([own, baseline[recipe]]) for recipe, own in rows.items()}
            in_baseline = np.arange(len(next(iter(rows.values())))) >= count
            people = np.full(len(in_baseline), "one")
        portable = {with_portable_detector(recipe): own for recipe, own in rows.items()}
        arrays = {recipe: Arrays(portable[recipe], recipe) for recipe in self.method.recipes}
        inputs = self.method.encode(Prepared(arrays, people, in_baseline))
        return self.calibrated_scores(inputs, np.arange(count))

    def embed(self, rows: Rows, baseline: Rows | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Return the `scores`, and the features that the classifier read."""
        device, module = self.method.task.device, self._embedder
        tensors = [
            {with_portable_detector(r): torch.tensor(own, device=device) for r, own in part.items()}
            for part in (rows, baseline)
            if part is not None
        ]
        with torch.no_grad(), exact_kernels(device):
            scores, embeddings = module(*tensors)
        return scores.cpu().numpy(), embeddings.cpu().numpy()

    @cached_property
    def _embedder(self) -> nn.Module:
        try:
            return self.module().to(self.method.task.device)
        except UserError as error:
            raise UserError("only a model that exports gives embeddings", *error.args) from None

    def module(self) -> nn.Module:
        """Return `Model.module`, with calibrated scores."""
        return _Calibrated(self.model.module(), self.info).eval()


class _Calibrated(nn.Module):
    def __init__(self, model: nn.Module, info: ModelInfo) -> None:
        super().__init__()
        self.model, self.temperature, self.link = model, info.temperature, info.target.link

    def forward(self, rows: Tensors, baseline: Tensors | None = None) -> tuple[Tensor, Tensor]:
        scores, embedding = self.model(rows, baseline)
        return tempered(scores, self.temperature, self.link), embedding


def _with_own_code(config: MethodConfig, own: Document, source: object) -> MethodConfig:
    """Put the network that the user names in the place of the one that the file names."""
    if isinstance(config, EnsembleConfig | SearchConfig):
        members = {
            n: _with_own_code(m, own.get("members", {}).get(n, own), source)
            for n, m in config.members.items()
        }
        return config.model_copy(update={"members": members})
    if not isinstance(config, NetworkConfig) or config.model.network in BUILT_IN:
        return config
    if "network" not in own:
        require_built_in(config, source)
    # A file holds only the names of arguments that were Python objects.
    objects = {
        key: value
        for key, value in own.items()
        if plain(value) != value and not isinstance(value, tuple)
    }
    arguments = own | getattr(config.model, "arguments", {}) | objects
    return config.model_copy(
        update={"model": FactoryConfig(network=own["network"], arguments=arguments)}
    )


class Finished(Method, Model):
    """A stored model in the fold loop: it trains nothing, and gives scores in the corpus's order.

    Args:
        corpus: The corpus's target. Its outputs are matched to the model's by name.
        restrict: Choose only among the corpus's classes. Otherwise the model's other classes follow
            them, and predicting one is an error, as it would be in use.

    Attributes:
        target: What its scores stand for.
        unknown: The corpus's outputs that the model lacks.
    """

    random = False

    def __init__(self, stored: StoredModel, corpus: Target, restrict: bool) -> None:
        self.stored, self.config, self.task = stored, stored.method.config, stored.method.task
        self.fits_on_gpu, model = stored.method.fits_on_gpu, stored.info.target
        if model.kind != corpus.kind:
            raise UserError(
                f"the model predicts {model.kind}, and the corpus is read for {corpus.kind}",
                "Choose the same kind with --target.",
            )
        own, theirs = ([canonical(name) for name in target.names] for target in (model, corpus))
        self.unknown = [name for name in corpus.names if canonical(name) not in own]
        if len(self.unknown) == len(theirs) or (self.unknown and corpus.link == "identity"):
            what = "have no class in common" if isinstance(corpus, Classes) else "don't match"
            raise UserError(
                f"the model and the corpus {what}",
                f"model: {', '.join(model.names)}",
                f"corpus: {', '.join(corpus.names)}",
            )
        others = [name for name in model.names if canonical(name) not in theirs]
        extended = isinstance(corpus, Classes) and not restrict
        self.target = Classes(names=(*corpus.names, *others)) if extended else corpus
        names = [canonical(name) for name in self.target.names]
        if len(set(names)) < len(names):
            raise UserError(f"two of these classes mean the same: {', '.join(self.target.names)}")
        self.mapping = np.array([[old == new for new in names] for old in own], float)

    def encode(self, prepared: Prepared) -> Any:
        return self.stored.method.encode(prepared)

    def fit(self, inputs: Any, folds: Sequence[Fold]) -> list[Model]:
        return [self for _ in folds]

    def scores(self, inputs: Any, rows: np.ndarray) -> np.ndarray:
        scores = self.stored.calibrated_scores(inputs, rows)
        if self.target.link != "softmax":
            return scores @ self.mapping
        scores = np.maximum(scores, 1e-30) @ self.mapping
        return scores / scores.sum(1, keepdims=True)

    def restore(self, state: State) -> Model:
        return self.stored.method.restore(state)

    def size(self) -> Size | None:
        return self.stored.method.size()

    def state(self) -> State:
        return self.stored.model.state()

    def module(self) -> nn.Module:
        return self.stored.module()
