"""HTNet."""

from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from fer.models.backbone import resize
from fer.models.spec import NetworkSpec
from fer.models.transformer import TransformerLayer

_SIDE, _PATCH, _HEADS = 28, 7, 3
# The top left corners of the half-size squares around the eyes and the mouth's corners, at 28 x 28.
_REGIONS = (((3, 2), (3, 12)), ((14, 3), (14, 11)))


class HTNet(nn.Module):
    """The hierarchical transformer of Wang et al. (2024), on four regions of the flow.

    The regions are tiled and cut into patches. Three levels attend within 16, 4 and 1 blocks.

    Args:
        width: That of the first level. Each further level is twice as wide.
        depth: The number of layers in the last level. The others have two.
        block_side: The patches along each side of a block; the flow is resized to 28 times this.
            At the published 1, a patch attends only to itself.
    """

    spec = NetworkSpec(("flow",), "Wang et al., 2024", "output")

    def __init__(
        self,
        num_classes: int,
        width: Annotated[int, Field(ge=4, le=1024)] = 256,
        depth: Annotated[int, Field(ge=1, le=32)] = 10,
        block_side: Annotated[int, Field(ge=1, le=8)] = 1,
    ) -> None:
        super().__init__()
        self.block_side = block_side
        self.embed = nn.Conv2d(3, width, _PATCH, stride=_PATCH)
        self.levels = nn.Sequential(  # these take and give maps with their channels last
            _Level(width, _HEADS, 2, block_side),
            _Aggregation(width),
            _Level(2 * width, 2 * _HEADS, 2, block_side),
            _Aggregation(2 * width),
            _Level(4 * width, 4 * _HEADS, depth, block_side),
            nn.LayerNorm(4 * width),
        )
        self.output = nn.Linear(4 * width, num_classes)

    def forward(self, flow: Tensor) -> Tensor:
        maps = resize(flow, _SIDE * self.block_side)
        rows = [torch.cat([self._region(maps, *corner) for corner in row], 3) for row in _REGIONS]
        patches = self.embed(torch.cat(rows, 2)).movedim(1, 3)
        return self.output(self.levels(patches).mean((1, 2)))

    def _region(self, maps: Tensor, top: int, left: int) -> Tensor:
        side = _SIDE // 2 * self.block_side
        return maps.narrow(2, top * self.block_side, side).narrow(3, left * self.block_side, side)


class _Level(nn.Module):
    """The same transformer on each block."""

    def __init__(self, width: int, heads: int, depth: int, block_side: int) -> None:
        super().__init__()
        self.block_side = block_side
        self.position = nn.Parameter(torch.randn(block_side**2, 1))
        self.layers = nn.Sequential(
            *(TransformerLayer(width, heads, projection_bias=False) for _ in range(depth))
        )

    def forward(self, maps: Tensor) -> Tensor:
        side, count, width = self.block_side, maps.shape[1] // self.block_side, maps.shape[3]
        blocks = maps.reshape(-1, count, side, count, side, width).transpose(2, 3)
        tokens = self.layers(blocks.reshape(-1, side * side, width) + self.position)
        return tokens.reshape(blocks.shape).transpose(2, 3).reshape(maps.shape)


class _Aggregation(nn.Module):
    """Joins each four neighbouring blocks into one that is twice as wide."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.convolution = nn.Conv2d(width, 2 * width, 3, padding=1)
        self.norm = nn.LayerNorm(2 * width)

    def forward(self, maps: Tensor) -> Tensor:
        maps = self.norm(self.convolution(maps.movedim(3, 1)).movedim(1, 3))
        return functional.max_pool2d(maps.movedim(3, 1), 3, stride=2, padding=1).movedim(1, 3)
