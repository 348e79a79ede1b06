"""A fitted fusion as one torch module, for export."""

import torch
from torch import Tensor, nn


class EnsembleModule(nn.Module):
    """Prepared rows in, the weighted mixture of the members' ballots out.

    Args:
        tie_break: For a vote, the part of it that follows the scores; None to average scores.
    """

    def __init__(
        self, members: list[nn.Module], weights: list[float], tie_break: float | None
    ) -> None:
        super().__init__()
        self.members, self.tie_break = nn.ModuleList(members), tie_break
        self.weights = nn.Buffer(torch.tensor(weights)[:, None, None])

    def forward(self, rows: Tensor) -> Tensor:
        scores = torch.stack([member(rows) for member in self.members])
        if self.tie_break is not None:
            winners = scores.argmax(2, keepdim=True) == torch.arange(scores.shape[2])
            scores = (1 - self.tie_break) * winners.float() + self.tie_break * scores
        return (self.weights * scores).sum(0)
