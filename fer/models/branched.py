"""A network of side-by-side branches (a backbone, DCT, wavelets) under one head."""

import torch
from torch import Tensor, nn

from fer.models.head import Head


class Branches(nn.ModuleDict):
    """Runs every branch on the same input and joins their features."""

    def forward(self, images: Tensor) -> Tensor:
        return torch.cat([branch(images).flatten(1) for branch in self.values()], dim=1)

    @torch.no_grad()
    def widths(self, side: int) -> list[int]:
        self.eval()
        return [branch(torch.zeros(1, 3, side, side))[0].numel() for branch in self.values()]


class BranchedNetwork(nn.Module):
    """Images or flow, channels first, to a value for each class."""

    def __init__(self, branches: Branches, head: Head) -> None:
        super().__init__()
        self.branches = branches
        self.head = head

    def forward(self, inputs: Tensor) -> Tensor:
        """`inputs` may also be (batch, width) features that frozen branches gave earlier."""
        return self.head(inputs if inputs.ndim == 2 else self.branches(inputs))
