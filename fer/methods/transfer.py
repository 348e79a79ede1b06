"""Giving a new network those weights of a trained one that fit it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from fer.core.errors import UserError
from fer.core.method import State
from fer.datasets.labels import canonical

_ONE_VIEW = re.compile(r"(?<=^branches\.)\w+__")
# DDP, Lightning modules and torch.compile put these before the names of a network's weights.
_WRAPPERS = ("", "module.", "model.", "network.", "_orig_mod.")
_BACKBONE_BODY = re.compile(r"^branches\.(\w+__)?backbone\.body\.")


@dataclass(frozen=True)
class Trained:
    """The weights of a trained network.

    Attributes:
        outputs: The names of its classifier's rows; None for a plain state dict.
    """

    name: str
    state: State
    outputs: Sequence[str] | None


@dataclass(frozen=True)
class Transfer:
    """What of a trained network fits a new one.

    Attributes:
        tensors: Those with the same name and shape, apart from the classifier's.
        classifier: The classifier's, whose `old_rows` go to the new network's `new_rows`.
    """

    tensors: State
    classifier: State
    old_rows: list[int]
    new_rows: list[int]
    summary: str

    @classmethod
    def plan(
        cls,
        trained: Trained,
        network: nn.Module,
        classifier: str | None,
        outputs: Sequence[str],
        skipped: str | None = None,
    ) -> "Transfer":
        """Match by name and shape, and the classifier's rows by the names of the outputs.

        Args:
            skipped: The weights whose names start with this are not taken.
        """
        own = network.state_dict()
        rows = {key for key in own if key.rpartition(".")[0] == classifier}
        found = {key: value for key in own if (value := _find(key, trained.state)) is not None}
        fitting = {
            key: value
            for key, value in found.items()
            if value.shape[key in rows :] == own[key].shape[key in rows :]
            and not (skipped and key.startswith(skipped))
        }
        backbone = [
            k for k in own if _BACKBONE_BODY.match(k) and not k.endswith("num_batches_tracked")
        ]
        if not fitting or not all(key in fitting for key in backbone):
            raise UserError(
                f"the weights of {trained.name} don't fit this method's network",
                "Name the network that they were trained in. For a model file, leave out --method.",
            )
        sizes = {len(fitting[key]) for key in rows} if rows <= fitting.keys() else set()
        unnamed = outputs if sizes == {len(outputs)} else []
        old = [
            canonical(name) for name in (unnamed if trained.outputs is None else trained.outputs)
        ]
        kept = [name for name in outputs if canonical(name) in old and sizes == {len(old)}]
        new = [name for name in outputs if name not in kept]
        summary = (
            f"loaded {len(fitting)} of {len(own)} tensors from {trained.name}; head rows kept: "
            f"{', '.join(kept) or 'none'}; new: {', '.join(new) or 'none'}"
        )
        return cls(
            {key: value for key, value in fitting.items() if key not in rows},
            {key: value for key, value in fitting.items() if key in rows},
            [old.index(canonical(name)) for name in kept],
            [list(outputs).index(name) for name in kept],
            summary,
        )

    @torch.no_grad()
    def apply(self, network: nn.Module, skipped: str | None = None) -> None:
        own = network.state_dict()
        for key, value in self.tensors.items():
            if not (skipped and key.startswith(skipped)):
                own[key].copy_(torch.tensor(value))
        for key, value in self.classifier.items():
            own[key][self.new_rows] = torch.tensor(value[self.old_rows]).to(own[key])


def _find(key: str, state: State) -> np.ndarray | None:
    """Return a weight under its own name, that of a single view's, or a bare backbone's."""
    for name in (key, _ONE_VIEW.sub("", key), _BACKBONE_BODY.sub("", key)):
        for wrapper in _WRAPPERS:
            if wrapper + name in state:
                return state[wrapper + name]
    return None
