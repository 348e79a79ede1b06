"""A fitted features-and-classifier pair as one torch module, for export."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, is_dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from fer.classical.base import Classifier
from fer.classical.layers import Distances, Layer, NumpyOnly, SideBySide
from fer.classical.learners import Learner
from fer.classical.points import Metric
from fer.core.errors import UserError
from fer.methods.baseline import Tensors, relative_tensor
from fer.methods.features import FeatureStep

_CHI2_VALUES_AT_ONCE = 2**20


def _constant(values: np.ndarray) -> Tensor:
    return nn.Buffer(torch.tensor(np.array(values), dtype=torch.float32))


class _Layer(nn.Module):
    """Runs one of the layers that evaluation runs, with its arrays as buffers."""

    def __init__(self, layer: Layer) -> None:
        super().__init__()
        self.layer: Any = layer
        for field in fields(layer) if is_dataclass(layer) else ():
            if isinstance(value := getattr(layer, field.name), np.ndarray):
                setattr(self, field.name, _constant(value))

    def forward(self, rows: Tensor) -> Tensor:
        tensors = dict(self.named_buffers())
        return (replace(self.layer, **tensors) if tensors else self.layer)(rows)


class _SideBySide(nn.ModuleList):
    def forward(self, rows: Tensor) -> Tensor:
        return torch.cat([branch(rows) for branch in self], 1)


class _Distances(nn.Module):
    """From each row to each reference row, in single precision and without a table."""

    def __init__(self, reference: np.ndarray, metric: Metric) -> None:
        super().__init__()
        self.metric = metric
        # Centring keeps the terms of the Euclidean form from cancelling in float32.
        mean = reference.mean(0) * (metric == "euclidean")
        self.mean, self.reference = _constant(mean), _constant(reference - mean)
        self.norms = _constant(np.square(reference - mean).sum(1))

    def forward(self, rows: Tensor) -> Tensor:
        if self.metric == "euclidean":
            rows = rows - self.mean
            squares = (rows * rows).sum(1, keepdim=True) + self.norms
            return (squares - 2 * rows @ self.reference.T).clamp(min=0)
        at_once = max(_CHI2_VALUES_AT_ONCE // self.reference.shape[1], 1)
        parts = [
            ((rows[:, None] - part) ** 2 / (rows[:, None] + part).clamp(min=1e-30)).sum(2)
            for part in self.reference.split(at_once)
        ]
        return torch.cat(parts, 1)


def _modules(layers: Sequence[Layer], classifier: Classifier) -> list[nn.Module]:
    def module(layer: Layer) -> nn.Module:
        if isinstance(layer, NumpyOnly):
            raise UserError(
                f"the {type(classifier).__name__} classifier has no ONNX form",
                "Predict from the model file, or train with svm, knn, kmeans or lvq.",
            )
        if isinstance(layer, SideBySide):
            return _SideBySide(nn.Sequential(*map(module, branch)) for branch in layer.branches)
        if isinstance(layer, Distances):
            return _Distances(layer.reference.vectors(), layer.metric)
        return _Layer(layer)

    return [module(layer) for layer in layers]


class ScoringHead(nn.Sequential):
    """From (rows, dimensions) features to a fitted learner's scores.

    Raises:
        UserError: The classifier has no ONNX form.
    """

    def __init__(self, fitted: Learner) -> None:
        stored = fitted.restore(fitted.state())  # in which linear maps hold no training rows
        super().__init__(*_modules(stored.layers(), fitted.classifier))


class PairModule(nn.Module):
    """Prepared rows in, scores and features out."""

    def __init__(self, features: FeatureStep, fitted: Learner, mirror: bool) -> None:
        super().__init__()
        self.features = nn.ModuleList(features.modules.values())
        self.inputs, self.mirror, self.head = features.inputs, mirror, ScoringHead(fitted)

    def _features(self, mirrored: bool, rows: Mapping[str, Tensor]) -> Tensor:
        parts = []
        for (name, recipe), module in zip(self.inputs.views.items(), self.features, strict=True):
            inputs = recipe.view.to_input(rows[name])
            parts.append(module(recipe.view.mirror(inputs) if mirrored else inputs).flatten(1))
        return torch.cat(parts, 1)

    def forward(self, rows: Tensors, baseline: Tensors | None = None) -> tuple[Tensor, Tensor]:
        features = [
            relative_tensor(partial(self._features, mirrored), self.inputs, rows, baseline)
            for mirrored in ((False, True) if self.mirror else (False,))
        ]
        return torch.stack([self.head(one) for one in features]).mean(0), features[0]
