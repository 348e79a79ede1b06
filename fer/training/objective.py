"""Targets, loss, optimiser and schedule, shared by the fold trainer and the Lightning module."""

import math
from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor

from fer.core.balance import balancing_weights
from fer.core.errors import UserError
from fer.core.method import Fold
from fer.training.settings import TrainSettings


def targets_of(fold: Fold, classes: int, settings: TrainSettings) -> np.ndarray:
    """Return (rows, classes) shares, each row scaled by its sample's weight."""
    soft = settings.soft_labels and fold.votes is not None
    shares = np.asarray(fold.votes) if soft else np.eye(classes)[fold.labels]
    if settings.balance == "weights":
        shares = shares * balancing_weights(fold.labels)[:, None]
    return shares.astype(np.float32)


def losses(outputs: Tensor, targets: Tensor, settings: TrainSettings) -> Tensor:
    """Return each sample's loss, given `targets_of` and outputs shaped (..., classes)."""
    outputs = outputs.to(torch.promote_types(outputs.dtype, torch.float32))
    if smoothing := settings.label_smoothing:
        targets = targets * (1 - smoothing) + targets.mean(-1, keepdim=True) * smoothing
    if settings.head == "softmax":
        return -(targets * outputs.log_softmax(-1)).sum(-1)
    against = targets.sum(-1, keepdim=True) - targets
    return (targets * (1 - outputs).relu() + against * (1 + outputs).relu()).sum(-1)


def make_optimizer(
    parameters: Iterable[tuple[str, Tensor]],
    settings: TrainSettings,
    fused: bool = True,
    capturable: bool = False,
) -> torch.optim.Optimizer:
    """Return an optimiser that treats each number on its own, so stacked folds stay apart.

    Args:
        capturable: Whether a CUDA graph will replay its step; the rates are tensors then.
    """
    groups: dict[tuple[float, float], list[Tensor]] = {}
    for name, parameter in parameters:
        if parameter.requires_grad:
            own_rate = settings.backbone_learning_rate if "backbone." in name else None
            decay = 0.0 if name.endswith("bias") else settings.weight_decay
            groups.setdefault((own_rate or settings.learning_rate, decay), []).append(parameter)
    if not groups:
        raise UserError("the network has no weights to train")
    specs = [
        {
            "params": members,
            "lr": torch.tensor(rate, device=members[0].device) if capturable else rate,
            "full_lr": rate,
            "weight_decay": decay,
        }
        for (rate, decay), members in groups.items()
    ]
    if settings.optimizer == "sgd":
        return torch.optim.SGD(specs, momentum=0.9, fused=fused)
    return torch.optim.AdamW(specs, fused=fused, capturable=capturable)


def rate_factor(step: int, steps: int, settings: TrainSettings) -> float:
    """Return the share of the full learning rate at a step. It depends on no score."""
    warmup = settings.warmup * steps
    if step + 1 < warmup:
        return (step + 1) / warmup
    done = min(max(step - warmup, 0) / (steps - warmup), 1)
    match settings.schedule:
        case "cosine":
            return (1 + math.cos(math.pi * done)) / 2
        case "linear":
            return 1 - done
        case "step":
            return 0.1 ** min(int(done * 3), 2)
    return 1.0


def uses_bfloat16(settings: TrainSettings, device: torch.device) -> bool:
    if settings.precision == "auto":
        return device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    return settings.precision == "bfloat16"


def diverged(epoch: int) -> UserError:
    return UserError(
        f"training diverged: the loss is not a number in epoch {epoch + 1}",
        "Lower the rate with --set learning_rate=..., or pass --set clip_gradient=1.",
    )
