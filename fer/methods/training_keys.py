"""The training keys of a network, with the defaults that suit what is being trained.

A default depends on the values of other keys, and never on whether a key was typed.
"""

import torch

from fer.core.errors import UserError, unknown
from fer.core.method import Task
from fer.core.settings import Document
from fer.core.targets import Target
from fer.methods.architecture import BUILT_IN
from fer.methods.configs import BranchedConfig, NetworkConfig
from fer.methods.keys import keys_in
from fer.models.calling import has_own_loss, trains_itself
from fer.training.losses import default_loss, is_built_in, named_loss
from fer.training.optimisers import counts_steps, optimizer_class
from fer.training.settings import (
    BUILT_IN_SCHEDULES,
    OWN_LOSS,
    Augmentation,
    Budget,
    Execution,
    Objective,
    Optimisation,
    Stopping,
    TrainingConfig,
)
from fer.training.step import uses_bfloat16

TRAINING_KEYS = keys_in(Budget, Optimisation, Objective, Augmentation, Stopping, Execution)
OWN_STEP_KEYS = keys_in(Budget, Augmentation, Stopping, Execution, without=("stack", "cuda_graph"))
_HOLDOUT = 0.2


def resolve_training(
    document: Document, task: Task, config: NetworkConfig, kind: type
) -> TrainingConfig:
    """Return the training of a network of this class, whose other settings are in `config`."""
    target, own_steps = task.target, trains_itself(kind)
    common: Document = {
        "budget": _budget(document, target, own_steps),
        "augmentation": Augmentation.pick(document),
        "stopping": _stopping(document, target),
    }
    if own_steps:
        ignored = (
            TRAINING_KEYS.keys()
            - OWN_STEP_KEYS.keys()
            - getattr(config.model, "arguments", {}).keys()
        )
        for key in sorted(ignored & document.keys()):
            raise UserError(
                f"{kind.__name__} trains itself, so '{key}' would have no effect", "Leave it out."
            )
        execution = _execution(document | {"stack": 1, "cuda_graph": False}, task)
        return TrainingConfig(**common, execution=execution, own_steps=True)
    objective = _objective(document, task, kind)
    model = config.model
    linear = (
        isinstance(model, BranchedConfig) and config.has_fixed_branches and model.layers.is_linear
    )
    linear = linear and not config.start.keeps_head
    optimisation = _optimisation(document, task, objective, linear)
    is_ours = model.network in BUILT_IN and (
        is_built_in(objective.loss, target) or objective.loss == OWN_LOSS
    )
    defaults: Document = {"cuda_graph": is_ours}
    trains_on_features = linear and not common["augmentation"].changes_pixels
    if trains_on_features and document.get("precision", "auto") == "auto":
        # Rounding would cost accuracy and save no time.
        document = document | {"precision": "float32"}
    execution = _execution(defaults | document, task)
    return TrainingConfig(
        **common, objective=objective, optimisation=optimisation, execution=execution
    )


def _budget(document: Document, target: Target, own_steps: bool) -> Budget:
    allowed = {"softmax": ["sampling", "weights"], "sigmoid": ["weights"], "identity": []}[
        target.link
    ]
    allowed = [*(one for one in allowed if one != "weights" or not own_steps), "none"]
    budget = Budget.pick({"balance": allowed[0]}, document)
    if budget.balance not in allowed:
        what = "a Lightning module" if own_steps and budget.balance == "weights" else "this target"
        raise UserError(
            f"balance={budget.balance} doesn't suit {what}", f"Choose {' or '.join(allowed)}."
        )
    return budget


def _stopping(document: Document, target: Target) -> Stopping:
    judges = document.get("keep") == "best" or document.get("patience") is not None
    stopping = Stopping.pick(
        {"monitor": target.main_metric, "holdout": _HOLDOUT * judges}, document
    )
    if stopping.monitor not in (valid := ["loss", *target.headings]):
        raise unknown("monitor", stopping.monitor, valid)
    return stopping


def _objective(document: Document, task: Task, kind: type) -> Objective:
    target = task.target
    loss = OWN_LOSS if has_own_loss(kind) else default_loss(target, str(document.get("head")))
    thresholds = "inner" if target.link == "sigmoid" else "fixed"
    objective = Objective.pick({"loss": loss, "thresholds": thresholds}, document)
    if objective.thresholds == "inner" and target.link != "sigmoid":
        raise UserError("only action units have thresholds", "Leave out thresholds.")
    if not task.restoring:
        if objective.loss == OWN_LOSS and not has_own_loss(kind):
            raise UserError(f"loss={OWN_LOSS} needs a network with a method loss(outputs, batch)")
        named_loss(objective, target)
    return objective


def _optimisation(
    document: Document, task: Task, objective: Objective, linear: bool
) -> Optimisation:
    if task.restoring:  # it won't train, and what it names must not be imported
        optimizer, by_step = document.get("optimizer", "sgd"), True
    else:
        optimizer = document.get("optimizer", "sgd" if linear else "adamw")
        optimizer = "sgd" if optimizer_class(optimizer) is torch.optim.SGD else optimizer
        by_step = counts_steps(document.get("schedule", "cosine"))
    defaults: Document = {"schedule_interval": "step" if by_step else "epoch"}
    if document.get("schedule", "cosine") not in BUILT_IN_SCHEDULES:
        defaults["warmup"] = 0
    if linear and optimizer == "sgd":
        # On balanced features the problem is convex, and plain descent ends near an SVM's solution.
        # Softmax needs larger outputs than a margin of 1, so it gets less decay.
        defaults["optimizer"] = "sgd"
        defaults["learning_rate"] = 0.25 if task.target.link == "identity" else 4.0
        defaults["weight_decay"] = 1e-3 if objective.head == "hinge" else 1e-4
    return Optimisation.pick(defaults, document)


def _execution(document: Document, task: Task) -> Execution:
    execution = Execution.pick(document)
    precision = "bfloat16" if uses_bfloat16(execution, torch.device(task.device)) else "float32"
    return execution.model_copy(update={"precision": precision})
