"""Optimisers and schedules, by name or by class path."""

import math
from collections.abc import Iterable, Sequence
from types import ModuleType
from typing import Any

import torch
from torch import Tensor, optim
from torch.optim import Optimizer, lr_scheduler
from torch.optim.lr_scheduler import LRScheduler

from fer.core.errors import UserError, unknown
from fer.core.imports import import_object, is_path
from fer.core.settings import parameters_of
from fer.training.settings import BUILT_IN_SCHEDULES, Optimisation

# These treat each number on its own, so stacked folds stay apart.
_ELEMENTWISE = (
    "SGD",
    "Adam",
    "AdamW",
    "Adamax",
    "NAdam",
    "RAdam",
    "RMSprop",
    "Rprop",
    "Adagrad",
    "Adadelta",
    "ASGD",
)
_FUSED = (optim.SGD, optim.Adam, optim.AdamW)


def _find(given: Any, what: str, module: ModuleType, base: type, more: Sequence[str] = ()) -> Any:
    if isinstance(given, str) and not is_path(given):
        known = {
            name.lower(): value
            for name, value in vars(module).items()
            if isinstance(value, type) and issubclass(value, base) and name[0] != "_"
        }
        if given.lower() not in known:
            raise UserError(*unknown(what, given, [*more, *known]).args, "or a class path")
        return known[given.lower()]
    found = import_object(given) if isinstance(given, str) else given
    if not callable(found):
        raise UserError(f"the {what} {given!r} is not a class", "Give its name or its class path.")
    return found


def optimizer_class(given: Any) -> Any:
    return _find(given, "optimizer", optim, Optimizer)


def scheduler_class(given: Any) -> Any:
    """Return the class of a scheduler; None for a built-in schedule."""
    if given in BUILT_IN_SCHEDULES:
        return None
    return _find(given, "schedule", lr_scheduler, LRScheduler, BUILT_IN_SCHEDULES)


def counts_steps(schedule: Any) -> bool:
    """Tell whether a schedule is meant to advance after each step, and not after each epoch."""
    return scheduler_class(schedule) in (None, lr_scheduler.OneCycleLR, lr_scheduler.CyclicLR)


def why_not_stackable(settings: Optimisation) -> str | None:
    if optimizer_class(settings.optimizer) not in [getattr(optim, name) for name in _ELEMENTWISE]:
        return "its optimiser may couple the weights of different folds"
    if scheduler_class(settings.schedule) is lr_scheduler.ReduceLROnPlateau:
        return "its schedule follows each fold's own loss"
    return None


def can_be_captured(settings: Optimisation) -> bool:
    """Tell whether all that changes between steps lies in tensors, as a CUDA graph needs."""
    return optimizer_class(settings.optimizer) in _FUSED and settings.schedule in BUILT_IN_SCHEDULES


def make_optimizer(
    parameters: Iterable[tuple[str, Tensor]],
    settings: Optimisation,
    backbone: Sequence[str],
    fused: bool = True,
    capturable: bool = False,
) -> Optimizer:
    """Return the optimiser of the weights that train.

    Args:
        backbone: A weight with one of these in its name takes `backbone_learning_rate`.
        capturable: Whether a CUDA graph will replay its step; the rates are tensors then.
    """
    kind = optimizer_class(settings.optimizer)
    decays = "weight_decay" in parameters_of(kind)
    members: dict[tuple[float, float], list[Tensor]] = {}
    for name, parameter in parameters:
        if parameter.requires_grad:
            in_backbone = any(part in name for part in backbone)
            rate = (in_backbone and settings.backbone_learning_rate) or settings.learning_rate
            decay = settings.weight_decay if decays and not name.endswith("bias") else 0.0
            members.setdefault((rate, decay), []).append(parameter)
    if not members:
        raise UserError("the network has no weights to train")
    groups = [
        {"params": weights, "lr": rate, **({"weight_decay": decay} if decays else {})}
        for (rate, decay), weights in members.items()
    ]
    arguments: dict[str, Any] = {"momentum": 0.9} if kind is optim.SGD else {}
    if kind in _FUSED:
        arguments |= (
            {"fused": fused} if kind is optim.SGD else {"fused": fused, "capturable": capturable}
        )
    try:
        optimizer = kind(
            groups, lr=settings.learning_rate, **arguments | settings.optimizer_arguments
        )
    except (TypeError, ValueError) as error:
        raise UserError(f"can't build the optimizer {settings.optimizer}", str(error)) from error
    for group in optimizer.param_groups if capturable else ():
        group["initial_lr"] = group["lr"]
        group["lr"] = torch.tensor(group["lr"], device=group["params"][0].device)
    return optimizer


def make_scheduler(
    optimizer: Optimizer, settings: Optimisation, steps: int, epochs: int
) -> LRScheduler:
    """Return the scheduler of a training of `steps` steps in all."""
    kind = scheduler_class(settings.schedule)
    if kind is None:
        return lr_scheduler.LambdaLR(optimizer, lambda step: rate_factor(step, steps, settings))
    length = steps if settings.schedule_interval == "step" else epochs
    rates = [group["lr"] for group in optimizer.param_groups]
    known = {"T_max": length, "total_steps": length, "max_lr": rates}
    arguments = {key: known[key] for key in parameters_of(kind) if key in known}
    try:
        return kind(optimizer, **arguments | settings.schedule_arguments)
    except (TypeError, ValueError) as error:
        raise UserError(
            f"can't build the schedule {settings.schedule}: {error}",
            "Give its arguments under schedule_arguments.",
        ) from error


def rate_factor(step: int, steps: int, settings: Optimisation) -> float:
    """Return the share of the full learning rate at a step of a built-in schedule."""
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
