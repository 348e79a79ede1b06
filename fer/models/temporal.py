"""Temporal heads: (batch, frames, width) features to one vector for each clip."""

from typing import Literal

import torch
from torch import Tensor, nn

Temporal = Literal["mean", "attention", "gru"]
_GRU_WIDTH = 128


class MeanOverTime(nn.Module):
    """Every frame counts the same.

    Attributes:
        width: That of its output.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width

    def forward(self, frames: Tensor) -> Tensor:
        return frames.mean(1)


class AttentionOverTime(MeanOverTime):
    """A learned weight for each frame. It starts as the mean."""

    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.query = nn.Parameter(torch.zeros(width))

    def forward(self, frames: Tensor) -> Tensor:
        relevance = _unit_spread(frames) @ self.query
        return (relevance.softmax(1)[..., None] * frames).sum(1)


class GRUOverTime(MeanOverTime):
    """The mean state of a GRU (Cho et al., 2014). Unlike torch's own, this one can be stacked."""

    def __init__(self, width: int) -> None:
        super().__init__(_GRU_WIDTH)
        self.from_frame = nn.Linear(width, 3 * self.width)
        self.from_state = nn.Linear(self.width, 3 * self.width)

    def forward(self, frames: Tensor) -> Tensor:
        steps = self.from_frame(_unit_spread(frames)).unbind(1)
        states = [torch.zeros_like(steps[0][:, : self.width])]
        for step in steps:
            reset, update, new = step.chunk(3, -1)
            old_reset, old_update, old = self.from_state(states[-1]).chunk(3, -1)
            candidate = (new + (reset + old_reset).sigmoid() * old).tanh()
            states.append(candidate + (update + old_update).sigmoid() * (states[-1] - candidate))
        return torch.stack(states[1:]).mean(0)


def _unit_spread(frames: Tensor) -> Tensor:
    """Scale each clip to the spread that a layer's initial weights expect."""
    return frames / (frames.square().mean((1, 2), keepdim=True) + 1e-12).sqrt()


TEMPORAL_HEADS = {"mean": MeanOverTime, "attention": AttentionOverTime, "gru": GRUOverTime}
