"""FeatRef."""

from typing import TYPE_CHECKING, Annotated

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from fer.models.head import Dropout
from fer.models.networks.dual_inception import EMBEDDING, InceptionStreams
from fer.models.spec import NetworkSpec

if TYPE_CHECKING:
    from fer.training.batch import Batch

_HIDDEN = 32


class FeatRef(nn.Module):
    """Feature refinement (Zhou et al., 2022) on top of Dual-Inception's embedding.

    Each class weighs the embedding by its own attention, and a detector learns to tell that class
    from the rest by the result. The sum of these refined embeddings is classified.

    Args:
        proposal_weight: The weight of the detectors' loss, beside the classifier's.
        dropout: The chance that a value is zeroed in training.
    """

    spec = NetworkSpec(("flow",), "Zhou et al., 2022", "output")

    def __init__(
        self,
        num_classes: int,
        proposal_weight: Annotated[float, Field(ge=0)] = 0.85,
        dropout: Dropout = 0.5,
    ) -> None:
        super().__init__()
        self.proposal_weight = proposal_weight
        self.features = InceptionStreams()
        self.attention = nn.Linear(EMBEDDING, num_classes * EMBEDDING)
        self.detectors = nn.ModuleList(
            nn.Sequential(nn.Linear(EMBEDDING, _HIDDEN), nn.ReLU(), nn.Linear(_HIDDEN, 1))
            for _ in range(num_classes)
        )
        self.hidden = nn.Sequential(nn.Linear(EMBEDDING, _HIDDEN), nn.ReLU(), nn.Dropout(dropout))
        self.output = nn.Linear(_HIDDEN, num_classes)

    def forward(self, flow: Tensor) -> tuple[Tensor, Tensor]:
        shared = self.features(flow)
        attention = self.attention(shared).unflatten(1, (-1, EMBEDDING)).softmax(2)
        refined = EMBEDDING * attention * shared[:, None]  # even attention changes nothing
        proposals = [detector(refined[:, at]) for at, detector in enumerate(self.detectors)]
        return self.output(self.hidden(refined.sum(1))), torch.cat(proposals, 1)

    def loss(self, outputs: tuple[Tensor, Tensor], batch: "Batch") -> Tensor:
        scored, proposals = outputs
        if batch.labels.ndim > 1:  # each action unit or number already has a loss of its own
            proposal_loss = batch.default_loss(proposals)
        else:
            errors = functional.binary_cross_entropy_with_logits(
                proposals, batch.targets, reduction="none"
            )
            proposal_loss = (errors.mean(1) * batch.weights).mean()
        return batch.default_loss(scored) + self.proposal_weight * proposal_loss
