"""The built-in losses, and a user's own by its path."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from fer.core.errors import UserError, unknown
from fer.core.imports import import_object, is_path
from fer.core.targets import Target
from fer.core.targets.base import Link
from fer.training.batch import Batch
from fer.training.settings import OWN_LOSS, Objective

Loss = Callable[[Tensor, Batch], Tensor]

LOSSES: dict[Link, tuple[str, ...]] = {
    "softmax": ("cross-entropy", "hinge", "focal"),
    "sigmoid": ("cross-entropy", "hinge", "focal"),
    "identity": ("ccc", "mse", "hinge"),
}
_TOLERATED_ERROR = 0.1  # the epsilon of support vector regression, in standard deviations


def default_loss(target: Target, head: str) -> str:
    return "hinge" if head == "hinge" else target.default_loss


def is_built_in(loss: object, target: Target) -> bool:
    return loss in LOSSES[target.link]


def built_in_loss(objective: Objective, target: Target) -> Loss:
    """Return the built-in loss that is named, or else the target's default one."""
    own = is_built_in(objective.loss, target)
    name = objective.loss if own else default_loss(target, objective.head)
    return partial(_mean_loss, name, target.link, objective)


def named_loss(objective: Objective, target: Target) -> Loss:
    """Return the loss of the scored outputs, whether it is built in or given by its path."""
    given = objective.loss
    if is_built_in(given, target) or given == OWN_LOSS:
        return built_in_loss(objective, target)
    if isinstance(given, str):
        if not is_path(given):
            raise UserError(*unknown("loss", given, LOSSES[target.link]).args, "or a class path")
        given = import_object(given)
    try:
        arguments = objective.loss_arguments
        return _OfLabels(
            given(**arguments) if isinstance(given, type) else partial(given, **arguments)
        )
    except TypeError as error:
        raise UserError(f"can't build the loss {objective.loss}", str(error)) from error


class _OfLabels(torch.nn.Module):
    """A loss in torch's usual form. As a module, its own weights and buffers train and move too."""

    def __init__(self, function: Callable[[Tensor, Tensor], Tensor]) -> None:
        super().__init__()
        self.function = function

    def forward(self, outputs: Tensor, batch: Batch) -> Tensor:
        one_class_each = batch.labels.shape != batch.targets.shape
        return self.function(outputs, batch.labels if one_class_each else batch.targets).mean()


def _mean_loss(
    name: str, link: Link, objective: Objective, outputs: Tensor, batch: Batch
) -> Tensor:
    """Return the mean over the batch. Any axes before the batch's are stacked folds, and stay."""
    targets, weights = batch.targets, batch.weights
    if name == "ccc":
        return (1 - concordance(outputs, targets)).sum(-1)
    if link == "identity":
        errors = outputs - targets
        terms = errors.square() if name == "mse" else (errors.abs() - _TOLERATED_ERROR).relu()
    else:
        if smoothing := objective.label_smoothing:
            even = 1 / targets.shape[-1] if link == "softmax" else 0.5
            targets = targets * (1 - smoothing) + smoothing * even
        gamma = objective.focal_gamma if name == "focal" else 0
        if name == "hinge":
            terms = targets * (1 - outputs).relu() + (1 - targets) * (1 + outputs).relu()
        elif link == "softmax":
            terms = targets * _surprise(outputs.log_softmax(-1), gamma)
        else:
            present, absent = (_surprise(logsigmoid(o), gamma) for o in (outputs, -outputs))
            terms = targets * present + (1 - targets) * absent
    weighted = (terms * weights).sum(-1) if weights.ndim == terms.ndim else terms.sum(-1) * weights
    return weighted.mean(-1)


def _surprise(log_chance: Tensor, gamma: float) -> Tensor:
    """Return the negative log-likelihood, discounted as in the focal loss (Lin et al., 2017)."""
    return -log_chance * (-log_chance.expm1()).clamp(min=1e-12) ** gamma if gamma else -log_chance


def concordance(outputs: Tensor, targets: Tensor) -> Tensor:
    """Return Lin's CCC of each column of (..., batch, columns) values."""
    agreement = 2 * ((outputs * targets).mean(-2) - outputs.mean(-2) * targets.mean(-2))
    return agreement / (agreement + (outputs - targets).square().mean(-2) + 1e-8)
