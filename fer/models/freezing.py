"""Fixing part of a network's weights."""

from typing import Literal

from torch import nn

from fer.core.errors import UserError
from fer.models.backbone import Backbone
from fer.models.branched import BranchedNetwork

FROZEN = "frozen_by_fer"  # marks a layer whose statistics stay fixed along with its weights


def freeze(
    network: nn.Module, stages: Literal["all", "none"] | int, classifier: str | None
) -> None:
    """Fix the first stages of its backbones, or of any other network its first layers.

    Args:
        classifier: The layer that always trains.
    """
    if stages == "none":
        return
    count = None if stages == "all" else stages
    if isinstance(network, BranchedNetwork):
        for branch in network.branches.values():
            if isinstance(branch, Backbone):
                branch.freeze(count)
        return
    if classifier is None and count is None:
        raise UserError(
            "freeze=all keeps only the classifier training, and this network's can't be found",
            "Name it in the class: spec = fer.NetworkSpec(classifier='NAME').",
        )
    trained = set(network.get_submodule(classifier).modules()) if classifier is not None else set()
    layers = [
        one for one in network.modules() if list(one.parameters(False)) and one not in trained
    ]
    for layer in layers[:count]:
        for weight in layer.parameters(False):
            weight.requires_grad_(False)
        setattr(layer, FROZEN, bool(list(layer.buffers(False))) and not list(layer.children()))
