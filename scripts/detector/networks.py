"""The builtin detector's networks. All read RGB from 0 to 255, shaped (batch, y, x, 3)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from fer.core.recipe import FACE_TEMPLATE


def _block(inputs: int, outputs: int, kernel: int, stride: int, padding: int = 0) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, padding, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class _Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.convolution = nn.Conv2d(width, width, 3, padding=1, bias=False)
        self.norm = nn.BatchNorm2d(width)

    def forward(self, features: Tensor) -> Tensor:
        return (features + self.norm(self.convolution(features))).relu_()


class _ContrastFilters(nn.Conv2d):
    """Filters that sum to zero, and so see edges and colour but not brightness."""

    def forward(self, colours: Tensor) -> Tensor:
        filters = self.weight - self.weight.mean((1, 2, 3), keepdim=True)
        return functional.conv2d(colours, filters, stride=self.stride)


class Proposer(nn.Module):
    """For each 16-pixel window, 4 pixels apart: a face's log-odds, centre and log size."""

    def __init__(self) -> None:
        super().__init__()
        self.body = nn.Sequential(
            _ContrastFilters(3, 16, 4, 2, bias=False),
            nn.BatchNorm2d(16),
            nn.ReLU(inplace=True),
            _block(16, 32, 3, 2),
            _block(32, 48, 3, 1),
            _block(48, 48, 1, 1),
        )
        self.head = nn.Conv2d(48, 4, 1)

    def forward(self, pixels: Tensor) -> Tensor:
        # The root lifts the contrast of dark faces, at a fraction of the cost of a logarithm.
        return self.head(self.body(pixels.permute(0, 3, 1, 2).float().sqrt() - 10)).float()


class Refiner(nn.Module):
    """For a 40-pixel crop: a face's log-odds, then its landmarks from the crop's centre.

    The judge is the same network with more channels.
    """

    template: Tensor

    def __init__(self, first: int, second: int, third: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            _block(3, first, 4, 2, 1),
            _block(first, second, 3, 2, 1),
            _Residual(second),
            _block(second, third, 3, 2, 1),
            _Residual(third),
            _Residual(third),
            nn.Flatten(),
            nn.Linear(third * 5 * 5, 128, bias=False),
            nn.BatchNorm1d(128),
            nn.ReLU(),
        )
        self.head = nn.Linear(128, 11)
        self.register_buffer("template", torch.tensor(FACE_TEMPLATE - 0.5).float().flatten())

    def forward(self, pixels: Tensor) -> Tensor:
        colours = pixels.permute(0, 3, 1, 2).float()
        centred = colours - colours.mean((1, 2, 3), keepdim=True)
        spread = (centred * centred).mean((1, 2, 3), keepdim=True).sqrt()
        features = self.body(centred / (spread + 2))
        with torch.autocast("cpu", enabled=False):  # bfloat16 is too coarse for landmarks
            output = self.head(features.float())
        return torch.cat([output[:, :1], self.template + 0.1 * output[:, 1:]], dim=1)
