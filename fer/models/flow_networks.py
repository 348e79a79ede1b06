"""Small networks that read a flow map: horizontal flow, vertical flow and strain."""

from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from fer.models.backbone import resize

Dropout = Annotated[float, Field(ge=0, lt=1)]
_SIDE = 28


class STSTNet(nn.Module):
    """The shallow triple-stream network of Liong et al. (2019).

    Its streams of 3, 5 and 8 filters are one convolution of 16 here, which computes the same.
    """

    # With stacked weights, `forward` takes (copies, batch, ...) itself: a grouped convolution is
    # about twice as fast as vmap.
    stacks_itself = True

    def __init__(self, num_classes: int, dropout: Dropout = 0.5) -> None:
        super().__init__()
        self.convolution = nn.Conv2d(3, 16, 3, padding=2)
        self.norm = nn.BatchNorm2d(16)
        self.dropout = dropout
        self.output = nn.Linear(400, num_classes)

    def forward(self, flow: Tensor) -> Tensor:
        stacked = flow.ndim == 5
        copies = flow.shape[0] if stacked else 1
        maps = resize(flow.transpose(0, 1).flatten(1, 2) if stacked else flow, _SIDE)
        maps = maps.contiguous(memory_format=torch.channels_last)
        if stacked:
            weight, bias = self.convolution.weight.flatten(0, 1), self.convolution.bias.flatten()  # type: ignore[union-attr]
            maps = functional.conv2d(maps, weight, bias, padding=2, groups=copies).relu_()
            norm = self.norm
            values = (norm.running_mean, norm.running_var, norm.weight, norm.bias)
            mean, variance, gain, shift = (value.view(-1) for value in values)  # type: ignore[union-attr]
            maps = functional.batch_norm(maps, mean, variance, gain, shift, self.training)
        else:
            maps = self.norm(self.convolution(maps).relu_())
        maps = functional.max_pool2d(maps, 3, stride=3, padding=1)
        if self.training and maps.is_cpu:  # three times as fast there as torch's own dropout
            maps = maps * torch.rand_like(maps).ge_(self.dropout).div_(1 - self.dropout)
        else:
            maps = functional.dropout(maps, self.dropout, self.training)
        features = functional.avg_pool2d(maps, 2).flatten(1)
        if not stacked:
            return self.output(features)
        features = features.unflatten(1, (copies, -1)).transpose(0, 1)
        return torch.baddbmm(self.output.bias[:, None], features, self.output.weight.mT)


class OffApexNet(nn.Module):
    """OFF-ApexNet (Gan et al., 2019): a path for each flow component, then two dense layers."""

    def __init__(self, num_classes: int, dropout: Dropout = 0.5) -> None:
        super().__init__()
        self.paths = nn.Sequential(  # two groups keep the two paths apart
            nn.Conv2d(2, 2 * 6, 5, padding=2, groups=2),
            nn.ReLU(),
            nn.MaxPool2d(2),
            nn.Conv2d(2 * 6, 2 * 16, 5, padding=2, groups=2),
            nn.ReLU(),
            nn.MaxPool2d(2),
            nn.Flatten(),
        )
        self.dense = nn.Sequential(
            nn.Linear(2 * 16 * 7 * 7, 1024),
            nn.ReLU(),
            nn.Dropout(dropout),
            nn.Linear(1024, 1024),
            nn.ReLU(),
            nn.Dropout(dropout),
        )
        self.output = nn.Linear(1024, num_classes)

    def forward(self, flow: Tensor) -> Tensor:
        return self.output(self.dense(self.paths(resize(flow[:, :2], _SIDE))))


FLOW_NETWORKS: dict[str, type[nn.Module]] = {"ststnet": STSTNet, "offapexnet": OffApexNet}
