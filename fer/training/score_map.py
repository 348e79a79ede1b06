"""From a network's outputs to the scores of its target."""

import numpy as np
import torch
from torch import Tensor, nn

from fer.core.targets import Target


class ScoreMap(nn.Module):
    """Applies the target's link to `outputs * scale + offset`.

    For numbers, scale and offset undo the standardisation of the training labels. For action units,
    the offset moves each unit's threshold to a score of 0.5.
    """

    scale: Tensor
    offset: Tensor

    def __init__(self, target: Target) -> None:
        super().__init__()
        self.link = target.link
        for name, value in (("scale", 1.0), ("offset", 0.0)):
            stored = self.link != "softmax"
            self.register_buffer(name, torch.full((len(target.names),), value), persistent=stored)

    def standardise(self, labels: np.ndarray) -> None:
        """Let outputs with a mean of 0 and a spread of 1 stand for these numbers."""
        spread = labels.std(0)
        self.scale.copy_(torch.from_numpy(np.where(spread > 0, spread, 1).astype(np.float32)))
        self.offset.copy_(torch.from_numpy(labels.mean(0).astype(np.float32)))

    def in_output_units(self, numbers: np.ndarray) -> np.ndarray:
        return (numbers - self.offset.cpu().numpy()) / self.scale.cpu().numpy()

    def forward(self, outputs: Tensor) -> Tensor:
        if self.link == "softmax":
            return outputs.softmax(-1)
        values = outputs * self.scale + self.offset
        return values.sigmoid() if self.link == "sigmoid" else values
