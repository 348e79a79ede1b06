"""RCN-A."""

from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn

from fer.features.grid import block_means
from fer.models.backbone import resize
from fer.models.head import Dropout
from fer.models.spec import NetworkSpec

_RECURRENCES = 2


class RCNA(nn.Module):
    """The recurrent convolutional network of Xia et al. (2020), with its attention unit.

    The attention has no weights of its own. It is the mean of the class activation maps that the
    classifier's weights make of the first layer's output.

    Args:
        resolution: The side to which the flow is resized.
        width: The number of feature maps.
        pooled_side: The side to which they are averaged for the classifier.
        dropout: The chance that a value is zeroed in training.
    """

    spec = NetworkSpec(("flow",), "Xia et al., 2020", "output")

    def __init__(
        self,
        num_classes: int,
        resolution: Annotated[int, Field(ge=8, le=256)] = 60,
        width: Annotated[int, Field(ge=4, le=1024)] = 64,
        pooled_side: Annotated[int, Field(ge=2, le=32)] = 7,
        dropout: Dropout = 0.5,
    ) -> None:
        super().__init__()
        self.resolution, self.pooled_side = resolution, pooled_side
        self.stem, self.feed_forward = _unit(3, width, 5, 0), _unit(width, width, 1, 0)
        self.recurrent = _unit(width, width, 3, 1)
        self.shrink = nn.Sequential(nn.MaxPool2d(2), nn.Dropout(dropout))
        self.output = nn.Linear(width * pooled_side**2, num_classes)
        nn.init.normal_(self.output.weight, std=0.01)
        nn.init.zeros_(self.output.bias)

    def forward(self, flow: Tensor) -> Tensor:
        maps = resize(flow, self.resolution).contiguous(memory_format=torch.channels_last)
        maps = self.shrink(self.stem(maps))
        state = self.feed_forward(maps)
        for _ in range(_RECURRENCES):
            state = self.recurrent(maps + state)
        return self.output((self._pooled(self.shrink(state)) * self._attention(maps)).flatten(1))

    def _pooled(self, maps: Tensor) -> Tensor:
        """Return (batch, width, places) values."""
        return block_means(maps.contiguous(), self.pooled_side).flatten(2)

    def _attention(self, maps: Tensor) -> Tensor:
        weights = self.output.weight.unflatten(1, (-1, self.pooled_side**2))
        activation = (self._pooled(maps)[:, None] * weights).mean(2)
        activation = activation - activation.amin(2, keepdim=True)
        return (activation / (activation.amax(2, keepdim=True) + 1e-8)).mean(1, keepdim=True)


def _unit(inputs: int, outputs: int, kernel: int, padding: int) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, kernel, padding=padding)
    nn.init.kaiming_normal_(convolution.weight, mode="fan_out", nonlinearity="relu")
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())
