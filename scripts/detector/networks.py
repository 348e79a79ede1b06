"""The builtin detector's two networks. Both read grey images in 0 to 1."""

import torch
from torch import Tensor, nn

from fer.core.recipe import FACE_TEMPLATE


def _block(inputs: int, outputs: int, kernel: int, stride: int, padding: int = 0) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, padding, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class Proposer(nn.Module):
    """For each 16-pixel window, 4 pixels apart: a face's log-odds, centre and log size."""

    def __init__(self) -> None:
        super().__init__()
        self.body = nn.Sequential(
            _block(1, 16, 4, 2), _block(16, 32, 3, 2), _block(32, 32, 3, 1), _block(32, 48, 1, 1)
        )
        self.head = nn.Conv2d(48, 4, 1)

    def forward(self, grey: Tensor) -> Tensor:
        return self.head(self.body(grey - 0.5))


class Refiner(nn.Module):
    """For a 40-pixel crop: a face's log-odds, then its landmarks from the crop's centre."""

    template: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.body = nn.Sequential(
            _block(1, 16, 4, 2, 1),
            _block(16, 32, 3, 2, 1),
            _block(32, 32, 3, 1, 1),
            _block(32, 64, 3, 2, 1),
            _block(64, 64, 3, 1, 1),
            nn.Flatten(),
            nn.Linear(64 * 5 * 5, 128, bias=False),
            nn.BatchNorm1d(128),
            nn.ReLU(),
        )
        self.head = nn.Linear(128, 11)
        self.register_buffer("template", torch.tensor(FACE_TEMPLATE - 0.5).float().flatten())

    def forward(self, grey: Tensor) -> Tensor:
        centred = grey - grey.mean((2, 3), keepdim=True)
        spread = centred.square().mean((2, 3), keepdim=True).sqrt()
        output = self.head(self.body(centred / (spread + 0.01))).float()
        return torch.cat([output[:, :1], self.template + 0.1 * output[:, 1:]], dim=1)
