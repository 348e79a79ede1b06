"""STSTNet."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from fer.models.backbone import resize
from fer.models.head import Dropout
from fer.models.pooled_norm import convolve_norm_pool
from fer.models.spec import NetworkSpec

_SIDE = 28


def _quick_dropout(maps: Tensor, chance: float) -> Tensor:
    """Use each random number for four values. On a CPU, torch's dropout is ten times as slow."""
    batch, channels, height, width = maps.shape
    bits = maps.new_empty((batch, height, width, channels // 4), dtype=torch.int64)
    draws = bits.random_(-(2**63), None).view(torch.int16).to(maps.dtype).permute(0, 3, 1, 2)
    return maps * draws.ge_(round(2**16 * (chance - 0.5))).div_(1 - chance)


class STSTNet(nn.Module):
    """The shallow triple-stream network of Liong et al. (2019).

    Its streams of 3, 5 and 8 filters are one convolution of 16 here, which computes the same.

    Args:
        dropout: The chance that a value is zeroed in training.
    """

    # It stacks itself as one grouped convolution, which is about twice as fast as vmap.
    spec = NetworkSpec(("flow",), "Liong et al., 2019", "output", stacks_itself=True)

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
            maps = functional.max_pool2d(maps, 3, stride=3, padding=1)
        else:
            maps = convolve_norm_pool(maps, self.convolution, self.norm, size=3, padding=1)
        if self.training and maps.is_cpu:
            maps = _quick_dropout(maps, self.dropout)
        else:
            maps = functional.dropout(maps, self.dropout, self.training)
        features = functional.avg_pool2d(maps, 2).flatten(1)
        if not stacked:
            return self.output(features)
        features = features.unflatten(1, (copies, -1)).transpose(0, 1)
        return torch.baddbmm(self.output.bias[:, None], features, self.output.weight.mT)
