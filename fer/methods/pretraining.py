"""Pretraining inside a fold, on a second corpus without the people whom that fold holds out."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from fer.core.cache import digest
from fer.core.errors import UserError
from fer.core.method import Fold, Method, SecondCorpus, Task
from fer.methods.configs import NetworkConfig
from fer.methods.inputs import adapted
from fer.methods.transfer import Trained
from fer.training.losses import default_loss
from fer.training.settings import OWN_LOSS, Stopping


def pretraining_config(config: NetworkConfig, main: Task, second: Task) -> NetworkConfig:
    """Return the same network and recipe, for the second corpus's samples and target."""
    training = config.training
    budget = {"epochs": config.start.pretrain_epochs}
    objective: dict[str, Any] = {"thresholds": "fixed"}
    if second.target.kind != main.target.kind:
        if training.own_steps or training.objective.loss == OWN_LOSS:
            raise UserError(
                "a network with its own loss needs the same kind of target to pretrain on"
            )
        objective["loss"] = default_loss(second.target, training.objective.head)
        budget["balance"] = "none" if second.target.link == "identity" else "weights"  # type: ignore[assignment]
    changes = {
        "budget": training.budget.model_copy(update=budget),
        "objective": training.objective.model_copy(update=objective),
        "stopping": Stopping(),
    }
    start = config.start.model_copy(update={"pretrain": None, "pretrain_epochs": None})
    config = config.model_copy(
        update={"training": training.model_copy(update=changes), "start": start}
    )
    return config.with_recipes(lambda one: adapted(one, second.kind, second.input, "pretraining"))


class Pretraining:
    """Trains on the second corpus. Folds that may use the same rows of it share one result."""

    def __init__(self, method: Method) -> None:
        self.method = method
        self._known: dict[str, Trained] = {}

    def weights_for(
        self, folds: Sequence[Fold], corpus: SecondCorpus, inputs: Any
    ) -> list[Trained]:
        parts = {}
        keys = []
        for fold in folds:
            allowed = corpus.allowed_for(fold.rows)
            if not len(allowed) or corpus.task.target.why_unlearnable(corpus.whole.labels[allowed]):
                raise UserError(
                    "too little is left to pretrain on, once a fold's test subjects are left out",
                    "Pretrain on a corpus of other people.",
                )
            keys.append(digest(fold.run_seed, allowed.tolist()))
            seed = int(digest(fold.run_seed, "pretraining")[:7], 16)
            parts[keys[-1]] = replace(corpus.whole.subset(allowed), seed=seed)
        # The result on all rows is kept, because every fold that shares nobody with them needs it.
        whole = {key for key, part in parts.items() if len(part.rows) == len(corpus.whole.rows)}
        lacking = [key for key in parts if key not in self._known]
        models = self.method.fit_each(inputs, [parts[key] for key in lacking])
        found = dict(self._known)
        for key, model in zip(lacking, models, strict=True):
            found[key] = Trained("pretraining", model.state(), corpus.task.target.names)
        self._known |= {key: found[key] for key in whole}
        return [found[key] for key in keys]
