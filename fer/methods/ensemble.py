"""An ensemble of any methods, with members and weights chosen inside the fold."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from fer.classical.sections import nested, section
from fer.core.balance import balancing_weights
from fer.core.errors import UserError
from fer.core.method import Details, Fold, Method, Model, Prepared, Size, State, Task
from fer.core.targets import Target
from fer.core.targets.base import Link
from fer.methods.baseline import Tensors
from fer.methods.configs import EnsembleConfig, Mixing, SearchConfig
from fer.methods.inner import held_out_scores

TIE_BREAK = 0.01  # the part of a vote that follows the scores
_ROUNDS = 10


def ballots(scores: Tensor, rule: str, link: Link) -> Tensor:
    """Return what a member adds to the mixture."""
    if rule == "score":
        return scores
    if link == "sigmoid":
        votes = scores >= 0.5
    else:
        votes = scores.argmax(-1, keepdim=True) == torch.arange(
            scores.shape[-1], device=scores.device
        )
    return (1 - TIE_BREAK) * votes.to(scores.dtype) + TIE_BREAK * scores


def select_weights(
    held_out: np.ndarray, labels: np.ndarray, target: Target, rounds: int = _ROUNDS
) -> np.ndarray:
    """Weigh members by forward selection with replacement (Caruana et al., 2004).

    Each round adds the member that gives the best main metric, or among equals the least squared
    error. The best mixture wins, and among equals the latest, which rests on more members.

    Args:
        held_out: Ballots on rows that the member hadn't seen, shaped (members, rows, outputs).
    """
    truth = labels if labels.ndim > 1 else np.eye(held_out.shape[2])[labels]
    balance = balancing_weights(target.strata(labels))
    counts = best = np.zeros(len(held_out))
    total, best_quality = np.zeros(truth.shape), -np.inf
    for size in range(1, rounds + 1):
        mixtures = (total + held_out) / size
        quality = np.array([target.quality(labels, mixture) for mixture in mixtures])
        member = np.lexsort((np.square(mixtures - truth).sum(2) @ balance, -quality))[0]
        total, counts = total + held_out[member], counts + np.eye(len(counts))[member]
        if quality[member] >= best_quality:
            best, best_quality = counts, quality[member]
    return best / best.sum()


class Composite(Method):
    """A method that is made of others, and in each fold fits those to which it gives a weight."""

    config: EnsembleConfig | SearchConfig

    def __init__(
        self, config: EnsembleConfig | SearchConfig, task: Task, members: dict[str, Method]
    ) -> None:
        self.config, self.task, self.members = config, task, members
        self.random = any(member.random for member in members.values())
        self.fits_on_gpu = any(member.fits_on_gpu for member in members.values())
        self.trains_in_epochs = any(member.trains_in_epochs for member in members.values())

    def encode(self, prepared: Prepared) -> dict[str, Any]:
        inputs: dict[str, Any] = {}
        for name, member in self.members.items():
            alike = [other for other in inputs if member.encodes_like(self.members[other])]
            inputs[name] = inputs[alike[0]] if alike else member.encode(prepared)
        return inputs

    def folds_at_once(self, inputs: dict[str, Any], example: Fold) -> int:
        # A pair's count only saves on handing out small folds, and would pile up slow networks.
        members = {n: m for n, m in self.members.items() if m.trains_in_epochs} or self.members
        return max(member.folds_at_once(inputs[name], example) for name, member in members.items())

    def fit_shared(self, inputs: dict[str, Any], fold: Fold) -> None:
        for name, member in self.members.items():
            member.fit_shared(inputs[name], fold)

    def _weights(self, inputs: dict[str, Any], folds: Sequence[Fold], mixing: Mixing) -> np.ndarray:
        """Return (folds, members) weights. They stay equal for a fold with a single subject."""
        weights, target = (
            np.full((len(folds), len(self.members)), 1 / len(self.members)),
            self.task.target,
        )
        if mixing.weighting == "equal" or len(self.members) == 1:
            return weights
        held_out = [
            held_out_scores(m, inputs[n], folds, mixing.inner_folds)
            for n, m in self.members.items()
        ]
        for at, scores in enumerate(zip(*held_out, strict=True)):
            if scores[0] is not None:
                cast = ballots(torch.from_numpy(np.stack(scores)), mixing.rule, target.link).numpy()
                rounds = 1 if mixing.weighting == "best" else _ROUNDS
                weights[at] = select_weights(cast, folds[at].labels, target, rounds)
        return weights

    def _fit_members(
        self, inputs: dict[str, Any], folds: Sequence[Fold], weights: np.ndarray
    ) -> list[dict[str, Model]]:
        models: list[dict[str, Model]] = [{} for _ in folds]
        for index, (name, member) in enumerate(self.members.items()):
            # A stack trains whole, or a fold's dropout would depend on what its neighbours chose.
            stacks = member.trains_in_epochs and len(folds) > 1
            size = member.folds_at_once(inputs[name], folds[0]) if stacks else 1
            stack_of = np.arange(len(folds)) // size
            used = np.flatnonzero(np.isin(stack_of, stack_of[weights[:, index] > 0])).tolist()
            fitted = member.fit_each(inputs[name], [_for_member(folds[at], index) for at in used])
            for at, model in zip(used, fitted, strict=True):
                if weights[at, index]:
                    models[at][name] = model
        return models


def _for_member(fold: Fold, index: int) -> Fold:
    """Give each member its own folder for logs and checkpoints."""
    if fold.session is None:
        return fold
    return replace(
        fold, session=replace(fold.session, folder=fold.session.folder / f"member{index}")
    )


class Ensemble(Composite):
    """Mixes the decisions of other methods."""

    config: EnsembleConfig

    def __init__(self, config: EnsembleConfig, task: Task, members: dict[str, Method]) -> None:
        super().__init__(config, task, members)
        if config.mixing.rule == "vote" and task.target.link == "identity":
            raise UserError("members can't vote on numbers", "Leave out rule=vote.")

    def fit(self, inputs: dict[str, Any], folds: Sequence[Fold]) -> list[Model]:
        weights = self._weights(inputs, folds, self.config.mixing)
        models = self._fit_members(inputs, folds, weights)
        return [EnsembleModel(self, *parts) for parts in zip(models, weights, strict=True)]

    def restore(self, state: State) -> Model:
        weights = state.get("weights", np.empty(0))
        if weights.shape != (len(self.members),):
            raise UserError("the model file's ensemble weights don't match its members")
        models = {
            name: member.restore(section(f"member{index}", state))
            for index, (name, member) in enumerate(self.members.items())
            if weights[index]
        }
        return EnsembleModel(self, models, weights)

    def size(self) -> Size | None:
        sizes = [size for member in self.members.values() if (size := member.size())]
        if len(sizes) < len(self.members):
            return None
        return Size(sum(one.parameters for one in sizes), sum(one.multiply_adds for one in sizes))


class EnsembleModel(Model):
    """The fitted members that have a weight. Its config lacks the others."""

    def __init__(self, method: Ensemble, models: dict[str, Model], weights: np.ndarray) -> None:
        self.models, self.weights = models, weights[weights > 0]
        self.rule, self.link = method.config.mixing.rule, method.task.target.link
        self.config = method.config.model_copy(
            update={"members": {n: m.config for n, m in models.items()}}
        )
        chosen = {
            f"{name} {key}": value
            for name, model in models.items()
            for key, value in model.details.chosen.items()
        }
        if method.config.mixing.weighting != "equal":
            shares = zip(method.members, weights.round(1).tolist(), strict=True)
            chosen |= {f"{name} weight": share for name, share in shares}
        self.details = Details(chosen=chosen)

    @property
    def holds_training_data(self) -> bool:
        return any(model.holds_training_data for model in self.models.values())

    def mixed(self, scores: Tensor) -> Tensor:
        """Mix (members, rows, outputs) scores."""
        weights = torch.tensor(self.weights.tolist(), dtype=scores.dtype, device=scores.device)
        return (weights[:, None, None] * ballots(scores, self.rule, self.link)).sum(0)

    def scores(self, inputs: dict[str, Any], rows: np.ndarray) -> np.ndarray:
        scores = [model.scores(inputs[name], rows) for name, model in self.models.items()]
        return self.mixed(torch.from_numpy(np.stack(scores, dtype=float))).numpy()

    def state(self) -> State:
        state = {"weights": self.weights}
        for index, model in enumerate(self.models.values()):
            state |= nested(f"member{index}", model.state())
        return state

    def module(self) -> nn.Module:
        return _EnsembleModule(self).eval()


class _EnsembleModule(nn.Module):
    def __init__(self, model: EnsembleModel) -> None:
        super().__init__()
        self.members, self.mixed = (
            nn.ModuleList(m.module() for m in model.models.values()),
            model.mixed,
        )

    def forward(self, rows: Tensors, baseline: Tensors | None = None) -> tuple[Tensor, Tensor]:
        scores, embeddings = zip(*(member(rows, baseline) for member in self.members), strict=True)
        return self.mixed(torch.stack(scores)), torch.cat(embeddings, 1)
