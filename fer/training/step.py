"""The one training step: augment, run the network, and compute the loss."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

from fer.core.errors import UserError
from fer.core.targets import Target
from fer.core.views import View
from fer.features.base import full_precision
from fer.models.calling import call_network, scored_output
from fer.models.freezing import FROZEN
from fer.training.augment import MIXUP, augment
from fer.training.batch import Batch
from fer.training.losses import built_in_loss, named_loss
from fer.training.settings import OWN_LOSS, Execution, TrainingConfig


class TrainingStep(nn.Module):
    """A network with its augmentation and loss. Every trainer runs its batches through this.

    Args:
        views: The kind of each input, by name.
    """

    def __init__(
        self, network: nn.Module, views: Mapping[str, View], target: Target, config: TrainingConfig
    ) -> None:
        super().__init__()
        self.network, self.views, self.target, self.config = network, views, target, config
        self.default_loss = built_in_loss(config.objective, target)
        self.named_loss = named_loss(config.objective, target)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for module in self.modules():
            if getattr(module, FROZEN, False):
                module.eval()
        return self

    def augment(self, batch: Batch, noise: Tensor) -> Batch:
        """Return the batch as it is trained on. Axes before the batch's are steps or folds."""
        leading, flat = noise.shape[:-1], noise.flatten(0, -2)
        inputs, settings = {}, self.config.augmentation
        with full_precision(noise.device):  # bfloat16 would blur a warp
            for name, values in batch.inputs.items():
                changed = augment(
                    values.flatten(0, len(leading) - 1), flat, settings, self.views[name]
                )
                inputs[name] = changed.unflatten(0, leading)
        if not self.config.objective.mixup:
            return replace(batch, inputs=inputs)
        share = noise[..., MIXUP]
        for name, values in inputs.items():
            own = share.view(*leading, *[1] * (values.ndim - len(leading)))
            inputs[name] = torch.lerp(values.roll(1, len(leading) - 1), values, own)
        return replace(batch, inputs=inputs, mixup_share=share)

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Return the scored outputs and the loss."""
        outputs = _at_least_float32(call_network(self.network, batch.inputs))
        with full_precision(batch.targets.device):
            loss = self._loss(outputs, batch)
            if (share := batch.mixup_share) is not None:
                partners = batch.map(lambda values: values.roll(1, share.ndim - 1))
                other = self._loss(outputs, replace(partners, inputs=batch.inputs))
                loss = torch.lerp(other, loss, share[..., 0].to(loss.dtype))
        return scored_output(outputs).detach(), loss

    def _loss(self, outputs: Any, batch: Batch) -> Tensor:
        if self.config.objective.loss != OWN_LOSS:
            return self.named_loss(scored_output(outputs), batch)
        loss = self.network.loss(outputs, replace(batch, _default_loss=self.default_loss))  # type: ignore[operator]
        if not isinstance(loss, Tensor) or loss.ndim:
            raise UserError(
                f"the network's loss returned {getattr(loss, 'shape', type(loss).__name__)}",
                "Return one number, as a tensor: the mean over the batch.",
            )
        return loss


def _at_least_float32(outputs: Any) -> Any:
    if not isinstance(outputs, Tensor):
        return tree_map_only(Tensor, _at_least_float32, outputs)
    return outputs.float() if outputs.dtype in (torch.bfloat16, torch.float16) else outputs


def uses_bfloat16(settings: Execution, device: torch.device) -> bool:
    if settings.precision == "auto":
        return device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    return settings.precision == "bfloat16"


def autocast(settings: Execution, device: torch.device) -> torch.autocast:
    # Its cache of converted weights would go stale inside a CUDA graph.
    enabled = uses_bfloat16(settings, device)
    return torch.autocast(device.type, torch.bfloat16, enabled, cache_enabled=False)


def diverged(epoch: int) -> UserError:
    return UserError(
        f"training diverged: the loss is not a number in epoch {epoch + 1}",
        "Lower the rate with --set learning_rate=..., or pass --set clip_gradient=1.",
    )
