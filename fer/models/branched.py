"""A network of side-by-side branches (a backbone, DCT, wavelets) under one head."""

import torch
from torch import Tensor, nn

from fer.models.head import Head
from fer.models.spec import NetworkSpec

_OF_VIEW = "__"


def branch_name(branch: str, view: str | None) -> str:
    """Return a branch's name in the network. With several views, each has branches of its own."""
    return f"{view}{_OF_VIEW}{branch}" if view else branch


def view_of(name: str) -> str:
    """Return the view that a branch reads; empty if there is only one."""
    return name.rpartition(_OF_VIEW)[0]


def run_branch(branch: nn.Module, inputs: Tensor) -> Tensor:
    """Return (batch, width) features, or (batch, frames, width) if it reads frame by frame."""
    if inputs.ndim == 5 and "sequence" not in branch.views:  # type: ignore[operator]
        return branch(inputs.flatten(0, 1)).flatten(1).unflatten(0, (-1, inputs.shape[1]))
    return branch(inputs).flatten(1)


class Branches(nn.ModuleDict):
    """Runs every branch on its view and joins their features."""

    def each(self, only: Tensor | None = None, /, **views: Tensor) -> list[Tensor]:
        return [
            run_branch(branch, views[view_of(name)] if only is None else only)
            for name, branch in self.items()
        ]

    def forward(self, only: Tensor | None = None, /, **views: Tensor) -> Tensor:
        return torch.cat(self.each(only, **views), dim=-1)


class BranchedNetwork(nn.Module):
    """Images, flow or sequences, channels first, to a value for each output."""

    spec = NetworkSpec(classifier="head.output")

    def __init__(self, branches: Branches, head: Head) -> None:
        super().__init__()
        self.branches = branches
        self.head = head

    def forward(self, only: Tensor | None = None, /, **views: Tensor) -> Tensor:
        return self.head(self.branches(only, **views))
