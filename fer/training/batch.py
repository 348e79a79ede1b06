"""What a training step receives."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from torch import Tensor


@dataclass(frozen=True)
class Batch:
    """Training samples, as a network's own `loss(outputs, batch)` receives them.

    Attributes:
        inputs: The augmented inputs by view name, with channels first.
        labels: Class indices, (batch, units) flags, or (batch, columns) numbers.
        targets: The labels as (batch, outputs) floats: one-hot rows or annotators' votes, flags,
            or numbers in the units of the network's outputs.
        weights: Each sample's weight under `balance=weights`, and otherwise 1. For action units
            there is one for each sample and unit.
        subjects: The number of each sample's subject, from 0 within the fold.
        action_units: (batch, units) flags, if the corpus has them.
        has_action_units: Marks the samples whose `action_units` are known. The others' are 0.
        mixup_share: Under mixup, the share of each input that is its own.
    """

    inputs: dict[str, Tensor]
    labels: Tensor
    targets: Tensor
    weights: Tensor
    subjects: Tensor | None = None
    action_units: Tensor | None = None
    has_action_units: Tensor | None = None
    mixup_share: Tensor | None = None
    _default_loss: Callable[[Tensor, "Batch"], Tensor] | None = field(default=None, repr=False)

    @classmethod
    def of(cls, inputs: dict[str, Tensor], others: Mapping[str, Any]) -> "Batch":
        return cls(inputs, **others)

    def __len__(self) -> int:
        return len(self.labels)

    def default_loss(self, outputs: Tensor) -> Tensor:
        """Return the built-in loss of (batch, outputs) values, for a loss that adds to it."""
        assert self._default_loss is not None
        return self._default_loss(outputs, self)

    def tensors(self) -> dict[str, Any]:
        """Return the fields that hold tensors. `Batch(**tensors)` is the same batch."""
        return {k: v for k, v in vars(self).items() if v is not None and k != "_default_loss"}

    def map(self, change: Callable[[Tensor], Tensor]) -> "Batch":
        """Return the batch with each of its tensors changed."""
        changed: dict[str, Any] = {k: change(v) for k, v in self.tensors().items() if k != "inputs"}
        inputs = {name: change(values) for name, values in self.inputs.items()}
        return Batch(inputs, **changed, _default_loss=self._default_loss)
