"""The head: the branches' features to a value for each class."""

import math
from collections.abc import Sequence
from typing import Annotated, Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from fer.core.settings import Settings
from fer.features.base import full_precision
from fer.models.temporal import TEMPORAL_HEADS, Temporal

Dropout = Annotated[float, Field(ge=0, lt=1)]


class HeadSettings(Settings):
    """The layers after the branches.

    Attributes:
        hidden: The width of a learned layer after the branches; 0 for none.
        dropout: The chance that a value before the last layer is zeroed in training.
        kernel: `rbf` puts random Fourier features before the last layer.
        fourier_features: How many random Fourier features there are.
        fourier_gamma: The RBF kernel's gamma, on features whose mean squared length is 1.
        temporal: How the frames of a `sequence` are joined: `mean`, `attention` or `gru`.
    """

    hidden: int = Field(default=0, ge=0, le=8192)
    dropout: Dropout = 0.0
    kernel: Literal["linear", "rbf"] = "linear"
    fourier_features: int = Field(default=2048, ge=2, le=16384)
    fourier_gamma: float = Field(default=0.5, gt=0)
    temporal: Temporal = "mean"

    @property
    def is_linear(self) -> bool:
        """Whether only the last layer has weights, so that training it is a convex problem."""
        return not self.hidden and self.temporal == "mean"


class Balance(nn.Module):
    """Centres the features and gives each branch the same share of a unit length.

    It does nothing until `fit`. Scaling each dimension instead would blow up the many that are
    nearly always zero, and let the widest branch drown the others.
    """

    mean: Tensor
    scale: Tensor

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        self.widths = list(widths)
        self.register_buffer("mean", torch.zeros(sum(widths)))
        self.register_buffer("scale", torch.ones(sum(widths)))

    def fit(self, features: Tensor) -> None:
        features = features.flatten(0, -2)
        self.mean.copy_(features.mean(0))
        variance = (features - self.mean).square_().mean(0)
        for scale, part in zip(
            self.scale.split(self.widths), variance.split(self.widths), strict=True
        ):
            total = float(part.sum()) * len(self.widths)
            scale.fill_(total**-0.5 if total > 1e-12 else 1.0)

    def forward(self, features: Tensor) -> Tensor:
        return torch.addcmul(-self.mean * self.scale, features, self.scale)


class FourierFeatures(nn.Module):
    """Features whose dot products approximate exp(-gamma |x - y|²) (Rahimi and Recht, 2007)."""

    directions: Tensor

    def __init__(self, width: int, count: int, gamma: float) -> None:
        super().__init__()
        self.register_buffer("directions", torch.randn(width, count // 2) * math.sqrt(2 * gamma))

    def forward(self, features: Tensor) -> Tensor:
        with full_precision(features.device):  # bfloat16 would scramble the phases
            angles = features.to(self.directions.dtype) @ self.directions
        return torch.cat([angles.cos(), angles.sin()], -1) / math.sqrt(angles.shape[-1])


class Head(nn.Sequential):
    """Softmax and SVM-style heads have the same layers, and differ in their loss."""

    balance: Balance
    output: nn.Linear

    def __init__(
        self, widths: Sequence[int], classes: int, settings: HeadSettings, frames: bool = False
    ) -> None:
        """With `frames`, the features have a time axis after the batch's."""
        super().__init__()
        width = sum(widths)
        self.add_module("balance", Balance(widths))
        if frames:
            self.add_module("temporal", temporal := TEMPORAL_HEADS[settings.temporal](width))
            width = temporal.width
        if settings.hidden:
            self.add_module("hidden", nn.Sequential(nn.Linear(width, settings.hidden), nn.ReLU()))
            width = settings.hidden
        if settings.kernel == "rbf":
            count = settings.fourier_features // 2 * 2
            self.add_module("fourier", FourierFeatures(width, count, settings.fourier_gamma))
            width = count
        self.add_module("dropout", nn.Dropout(settings.dropout))
        self.add_module("output", nn.Linear(width, classes))
        # From zero, gradient descent finds the smallest weights that fit, as an SVM does.
        nn.init.zeros_(self.output.weight)
        nn.init.zeros_(self.output.bias)
