"""Dual-Inception."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from fer.models.backbone import resize
from fer.models.spec import NetworkSpec

EMBEDDING = 1024
_SIDE = 28


class DualInception(nn.Module):
    """Dual-Inception (Zhou et al., 2019): two Inception blocks for each flow component."""

    spec = NetworkSpec(("flow",), "Zhou et al., 2019", "output")

    def __init__(self, num_classes: int) -> None:
        super().__init__()
        self.features = InceptionStreams()
        self.output = nn.Linear(EMBEDDING, num_classes)

    def forward(self, flow: Tensor) -> Tensor:
        return self.output(self.features(flow))


class InceptionStreams(nn.Module):
    """Maps flow to an embedding, through a stream for the horizontal and the vertical part."""

    def __init__(self) -> None:
        super().__init__()
        self.streams = nn.ModuleList(
            nn.Sequential(_Inception(1, 6), _Inception(4 * 6, 16), nn.Flatten()) for _ in range(2)
        )
        self.dense = nn.Linear(2 * 4 * 16 * (_SIDE // 4) ** 2, EMBEDDING)

    def forward(self, flow: Tensor) -> Tensor:
        maps = resize(flow[:, :2], _SIDE)
        features = [stream(maps[:, at : at + 1]) for at, stream in enumerate(self.streams)]
        return self.dense(torch.cat(features, 1)).relu()


class _Inception(nn.Module):
    """Four branches of `filters` maps each, joined and halved in size."""

    def __init__(self, inputs: int, filters: int) -> None:
        super().__init__()
        self.branches = nn.ModuleList([nn.Conv2d(inputs, filters, 1)])
        for kernel in (3, 5):
            wide = nn.Conv2d(filters, filters, kernel, padding=kernel // 2)
            self.branches.append(nn.Sequential(nn.Conv2d(inputs, filters, 1), nn.ReLU(), wide))
        self.branches.append(nn.Sequential(nn.MaxPool2d(3, 1, 1), nn.Conv2d(inputs, filters, 1)))

    def forward(self, maps: Tensor) -> Tensor:
        joined = torch.cat([branch(maps) for branch in self.branches], 1)
        joined = joined.contiguous(memory_format=torch.channels_last)
        return functional.max_pool2d(joined, 2).relu()
