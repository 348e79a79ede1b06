"""SSSNet."""

from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn

from fer.models.backbone import resize
from fer.models.head import Dropout
from fer.models.spec import NetworkSpec


class SSSNet(nn.Module):
    """The shallow single-stream network of Varanka et al. (2023).

    Args:
        resolution: The side to which the flow is resized.
        dropout: The chance that a value is zeroed in training.
    """

    spec = NetworkSpec(("flow",), "Varanka et al., 2023", "output")

    def __init__(
        self,
        num_classes: int,
        resolution: Annotated[int, Field(ge=16, le=256)] = 64,
        dropout: Dropout = 0.5,
    ) -> None:
        super().__init__()
        self.resolution = resolution
        side = ((resolution - 4) // 3 - 2) // 2
        self.features = nn.Sequential(
            *_stage(3, 32, kernel=5, pool=3, dropout=dropout),
            *_stage(32, 64, kernel=3, pool=2, dropout=dropout),
            nn.Flatten(),
            nn.Linear(64 * side * side, 256),
            nn.ReLU(),
            nn.Dropout(dropout),
        )
        self.output = nn.Linear(256, num_classes)

    def forward(self, flow: Tensor) -> Tensor:
        maps = resize(flow, self.resolution).contiguous(memory_format=torch.channels_last)
        return self.output(self.features(maps))


def _stage(inputs: int, outputs: int, kernel: int, pool: int, dropout: float) -> list[nn.Module]:
    return [
        nn.Conv2d(inputs, outputs, kernel),
        nn.MaxPool2d(pool),  # pooling before the ReLU gives the same result on fewer values
        nn.ReLU(),
        nn.BatchNorm2d(outputs),
        nn.Dropout2d(dropout),
    ]
