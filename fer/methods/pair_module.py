"""A fitted features-and-classifier pair as one torch module, for export."""

import numpy as np
import torch
from torch import Tensor, nn

from fer.classical.base import Classifier
from fer.classical.knn import KNN, NEAREST_DISTANCE
from fer.classical.maps import Kernel, metric_of
from fer.classical.points import Metric
from fer.classical.prototypes import NearestPrototype
from fer.classical.sections import section
from fer.classical.sklearn_adapter import SklearnAdapter
from fer.classical.svm import SVM, class_margins
from fer.core.errors import UserError
from fer.core.method import State
from fer.features.base import to_channels_first
from fer.training.augment import mirror

_CHI2_VALUES_AT_ONCE = 2**20


def _constant(values: np.ndarray) -> Tensor:
    return nn.Buffer(torch.tensor(np.array(values), dtype=torch.float32))


class _Affine(nn.Module):
    def __init__(self, mean: np.ndarray, weights: np.ndarray, offset: np.ndarray) -> None:
        super().__init__()
        self.mean, self.weights, self.offset = map(_constant, (mean, weights, offset))

    def forward(self, rows: Tensor) -> Tensor:
        return (rows - self.mean) @ self.weights + self.offset


class _Distances(nn.Module):
    """From each row to each reference row."""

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


class _Kernel(nn.Module):
    """The torch form of `Kernel`, for the kernels that aren't folded into weights."""

    def __init__(self, kernel: Kernel) -> None:
        super().__init__()
        self.kernel, self.rate = kernel, kernel.gamma / kernel.spread
        self.centre = _constant(kernel.mean_distances - kernel.mean_distances.mean())

    def forward(self, distances: Tensor) -> Tensor:
        if self.kernel.name != "poly":
            return torch.exp(-self.rate * distances)
        products = distances.mean(1, keepdim=True) + self.centre - distances
        return (self.rate * products + 1) ** self.kernel.degree


class _Vote(nn.Module):
    def __init__(self, k: int, labels: np.ndarray) -> None:
        super().__init__()
        self.k, self.ballots = min(k, len(labels)), _constant(np.eye(labels.max() + 1)[labels])

    def forward(self, distances: Tensor) -> Tensor:
        nearest, index = distances.topk(self.k, dim=1, largest=False)
        votes = (nearest.clamp(min=NEAREST_DISTANCE).rsqrt()[..., None] * self.ballots[index]).sum(
            1
        )
        return votes / votes.sum(1, keepdim=True)


class _Nearest(nn.Module):
    def __init__(self, owners: np.ndarray, classes: int, spread: float) -> None:
        super().__init__()
        self.spread = spread
        self.barred = _constant(np.where(owners == np.arange(classes)[:, None], 0, 1e30))

    def forward(self, distances: Tensor) -> Tensor:
        return (-(distances[:, None] / self.spread + self.barred).amin(2)).softmax(1)


def _svm_layers(svm: SVM, state: State) -> list[nn.Module]:
    offset = class_margins(state["offset"][None])[0]
    if svm.kernel == "linear":
        return [_Affine(state["mean"], class_margins(state["weights"]), offset), nn.Softmax(1)]
    kernel = Kernel(svm.kernel, state["mean_distances"], state["gamma"].item(), svm.degree)
    return [
        _Distances(state["reference"], metric_of(svm.kernel)),
        _Kernel(kernel),
        _Affine(np.zeros(()), class_margins(state["coefficients"]), offset),
        nn.Softmax(1),
    ]


def _layers(classifier: Classifier) -> list[nn.Module]:
    """Return the layers from feature vectors to the scores of the classes that were seen."""
    state = classifier.state()
    layers: list[nn.Module] = [_Affine(**section("pca", state))] if classifier.projection_ else []
    if isinstance(classifier, SVM):
        return layers + _svm_layers(classifier, state)
    if isinstance(classifier, SklearnAdapter):
        return [*layers, _Affine(state["mean"], state["weights"], state["offset"]), nn.Softmax(1)]
    if isinstance(classifier, KNN):
        distances = _Distances(state["reference"], classifier.metric)
        return [*layers, distances, _Vote(classifier.chosen_["k"], state["labels"])]
    if isinstance(classifier, NearestPrototype):
        nearest = _Nearest(state["owners"], len(state["classes"]), state["spread"].item())
        return [*layers, _Distances(state["prototypes"], "euclidean"), nearest]
    raise UserError(
        f"the {type(classifier).__name__} classifier has no ONNX form",
        "Predict from the model file, or train with svm, knn, kmeans or lvq.",
    )


class PairModule(nn.Module):
    """Prepared rows in, scores out."""

    def __init__(
        self, features: nn.Module, classifier: Classifier, classes: int, both_views: bool
    ) -> None:
        super().__init__()
        self.features, self.both_views = features, both_views
        self.head = nn.Sequential(*_layers(classifier))
        self.to_all_classes = _constant(np.eye(classes)[classifier.classes_])

    def forward(self, rows: Tensor) -> Tensor:
        inputs = to_channels_first(rows)
        views = (
            [inputs, mirror(inputs, flow=rows.is_floating_point())] if self.both_views else [inputs]
        )
        scores = [self.head(self.features(view).flatten(1)) for view in views]
        return torch.stack(scores).mean(0) @ self.to_all_classes
