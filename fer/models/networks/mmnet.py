"""MMNet."""

from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from fer.models.backbone import resize
from fer.models.spec import NetworkSpec
from fer.models.transformer import TransformerLayer

_STRIDE = 16
_IMAGE_MEAN, _IMAGE_SPREAD = 0.45, 0.225


class MMNet(nn.Module):
    """The muscle motion-guided network of Li et al. (2022).

    A residual network with continuous attention reads the apex minus the onset. A transformer on
    a thumbnail of the onset adds where on the face each of its outputs lies.

    Args:
        resolution: The side to which the frames are resized.
        width: The number of feature maps where the two branches join.
    """

    spec = NetworkSpec(("onset", "apex"), "Li et al., 2022", "output")

    def __init__(
        self,
        num_classes: int,
        resolution: Annotated[int, Field(ge=32, le=512, multiple_of=_STRIDE)] = 224,
        width: Annotated[int, Field(ge=16, le=1024, multiple_of=4)] = 512,
    ) -> None:
        super().__init__()
        self.resolution, side = resolution, resolution // _STRIDE
        first, quarter = width * 180 // 512, width // 4
        self.stem = nn.Sequential(_unit(3, first, 3, 2), nn.ReLU())
        self.stem.extend([_unit(first, quarter, 3), nn.ReLU()])
        self.blocks = nn.ModuleList(
            [
                _AttentionBlock(quarter, quarter, stride=1),
                _AttentionBlock(quarter, quarter, stride=2),
                _AttentionBlock(quarter, 2 * quarter, stride=2),
                _AttentionBlock(2 * quarter, width, stride=2),
            ]
        )
        self.positions = _PositionCalibration(side, width)
        self.output = nn.Linear(width * side * side, num_classes)

    def forward(self, onset: Tensor, apex: Tensor) -> Tensor:
        motion = resize(apex - onset, self.resolution) / _IMAGE_SPREAD
        maps, attention = self.stem(motion.contiguous(memory_format=torch.channels_last)), None
        for block in self.blocks:
            maps, attention = block(maps, attention)
        return self.output((maps.flatten(2) + self.positions(onset)).flatten(1))


class _AttentionBlock(nn.Module):
    """A residual block whose spatial attention is multiplied by that of the block before."""

    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            _unit(inputs, outputs, 3, stride), nn.ReLU(), _unit(outputs, outputs, 1)
        )
        self.shortcut = _unit(inputs, outputs, 1, stride) if stride > 1 else nn.Identity()
        self.attend = _unit(2, 1, 1)

    def forward(self, maps: Tensor, earlier: Tensor | None) -> tuple[Tensor, Tensor]:
        maps = (self.body(maps) + self.shortcut(maps)).relu()
        attention = self.attend(torch.stack([maps.mean(1), maps.amax(1)], 1)).sigmoid()
        if earlier is not None:
            attention = attention * functional.max_pool2d(earlier, 3, stride=2, padding=1)
        return maps * attention, attention


class _PositionCalibration(nn.Module):
    """Maps a frame to (batch, width, places), with a token for each pixel of its thumbnail."""

    def __init__(self, side: int, width: int) -> None:
        super().__init__()
        self.side, self.embed = side, nn.Linear(3, width)
        self.position = nn.Parameter(0.02 * torch.randn(side * side, width))
        self.layers = nn.Sequential(
            *(TransformerLayer(width, 4, projection_bias=True) for _ in range(2)),
            nn.LayerNorm(width),
        )

    def forward(self, frame: Tensor) -> Tensor:
        pixels = (resize(frame, self.side).flatten(2).mT - _IMAGE_MEAN) / _IMAGE_SPREAD
        return self.layers(self.embed(pixels) + self.position).mT


def _unit(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    nn.init.kaiming_normal_(convolution.weight, mode="fan_out", nonlinearity="relu")
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs))
