"""Decision-level fusion of any methods, with members and weights chosen inside the fold."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from pydantic import Field

from fer.classical.search import INNER_FOLDS, inner_folds, mean_f1
from fer.classical.sections import nested, section
from fer.core.balance import balancing_weights
from fer.core.errors import UserError
from fer.core.method import Details, Fold, Method, Model, Prepared, State, Task
from fer.core.settings import Document, Settings

if TYPE_CHECKING:
    from torch import nn

Rule = Literal["score", "vote"]

TIE_BREAK = 0.01  # the part of a vote that follows the scores
_ROUNDS = 10


class EnsembleSettings(Settings):
    """How decisions are mixed.

    Attributes:
        rule: Average the members' scores, or count their predictions.
        weighting: Choose members and weights on inner subject folds, or weigh all the same.
    """

    rule: Rule = "score"
    weighting: Literal["search", "equal"] = "search"
    inner_folds: int = Field(INNER_FOLDS, ge=2)


def ballots(scores: np.ndarray, rule: Rule) -> np.ndarray:
    """Return what a member adds to the mixture."""
    if rule == "score":
        return scores
    return (1 - TIE_BREAK) * np.eye(scores.shape[-1])[scores.argmax(-1)] + TIE_BREAK * scores


def select_weights(held_out: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Weigh members by forward selection with replacement (Caruana et al., 2004).

    Each round adds the member that gives the best UF1, or among equals the least squared error.
    The best mixture wins, and among equals the latest, which rests on more members.

    Args:
        held_out: Ballots on rows that the member hadn't seen, shaped (members, rows, classes).
    """
    truth, balance = np.eye(held_out.shape[2])[labels], balancing_weights(labels)
    counts = best = np.zeros(len(held_out))
    total, best_f1 = np.zeros(truth.shape), -1.0
    for size in range(1, _ROUNDS + 1):
        mixtures = (total + held_out) / size
        f1 = mean_f1(labels, mixtures.argmax(2))
        member = np.lexsort((np.square(mixtures - truth).sum(2) @ balance, -f1))[0]
        total, counts = total + held_out[member], counts + np.eye(len(counts))[member]
        if f1[member] >= best_f1:
            best, best_f1 = counts, f1[member]
    return best / best.sum()


def _fitted(member: Method, inputs: Any, folds: Sequence[Fold]) -> Iterator[Model]:
    """Fit as many folds at once as the member likes, which lets a network stack them."""
    at_once = member.folds_at_once(inputs)
    for start in range(0, len(folds), at_once):
        yield from member.fit(inputs, folds[start : start + at_once])


class Ensemble(Method):
    """Mixes the decisions of other methods."""

    def __init__(self, members: dict[str, Method], document: Document, task: Task) -> None:
        if not members:
            raise UserError("a fusion has no members", "List some under 'members'.")
        self.members, self.task = members, task
        self.settings = EnsembleSettings.pick(document)
        self.recipes = tuple(dict.fromkeys(r for m in members.values() for r in m.recipes))
        self.random = any(member.random for member in members.values())
        self.fits_on_gpu = any(member.fits_on_gpu for member in members.values())

    @staticmethod
    def keys(document: Document) -> set[str]:
        return set(EnsembleSettings.model_fields)

    def encode(self, prepared: Prepared) -> list[Any]:
        return [member.encode(prepared) for member in self.members.values()]

    def folds_at_once(self, inputs: list[Any]) -> int:
        members = self.members.values()
        return max(m.folds_at_once(own) for m, own in zip(members, inputs, strict=True))

    def fit(self, inputs: list[Any], folds: Sequence[Fold]) -> list[Model]:
        weights = self._weights(inputs, folds)
        models: list[dict[int, Model]] = [{} for _ in folds]
        for index, member in enumerate(self.members.values()):
            used = np.flatnonzero(weights[:, index]).tolist()
            fitted = _fitted(member, inputs[index], [folds[at] for at in used])
            for at, model in zip(used, fitted, strict=True):
                models[at][index] = model
        return [EnsembleModel(self, *parts) for parts in zip(models, weights, strict=True)]

    def _weights(self, inputs: list[Any], folds: Sequence[Fold]) -> np.ndarray:
        """Return (folds, members) weights. They stay equal for a fold with a single subject."""
        weights = np.full((len(folds), len(self.members)), 1 / len(self.members))
        if self.settings.weighting == "equal" or len(self.members) == 1:
            return weights
        splits = [
            (at, train, held)
            for at, fold in enumerate(folds)
            for train, held in inner_folds(fold.subjects, self.settings.inner_folds)
        ]
        inner = [folds[at].subset(train) for at, train, _ in splits]
        held_out = {
            at: np.zeros((len(self.members), len(folds[at].rows), len(self.task.classes)))
            for at, _, _ in splits
        }
        for index, (member, own) in enumerate(zip(self.members.values(), inputs, strict=True)):
            for (at, _, held), model in zip(splits, _fitted(member, own, inner), strict=True):
                held_out[at][index, held] = model.scores(own, folds[at].rows[held])
        for at, scores in held_out.items():
            weights[at] = select_weights(ballots(scores, self.settings.rule), folds[at].labels)
        return weights

    def restore(self, state: State) -> Model:
        weights = state.get("weights", np.empty(0))
        if weights.shape != (len(self.members),):
            raise UserError("the model file's fusion weights don't match its members")
        models = {
            index: member.restore(section(f"member{index}", state))
            for index, member in enumerate(self.members.values())
            if weights[index]
        }
        return EnsembleModel(self, models, weights)


class EnsembleModel(Model):
    """The fitted members that have a weight, by their position among all members."""

    def __init__(self, method: Ensemble, models: dict[int, Model], weights: np.ndarray) -> None:
        self.method, self.models, self.weights = method, models, weights
        chosen = {
            f"{name} {key}": value
            for index, name in enumerate(method.members)
            if index in models
            for key, value in models[index].details.chosen.items()
        }
        if method.settings.weighting == "search":
            shares = zip(method.members, weights.round(1).tolist(), strict=True)
            chosen |= {f"{name} weight": share for name, share in shares}
        self.details = Details(chosen=chosen)

    @property
    def holds_training_data(self) -> bool:
        return any(model.holds_training_data for model in self.models.values())

    def scores(self, inputs: list[Any], rows: np.ndarray) -> np.ndarray:
        scores = np.stack([model.scores(inputs[at], rows) for at, model in self.models.items()])
        cast = ballots(scores, self.method.settings.rule)
        return np.einsum("m,mrc->rc", self.weights[list(self.models)], cast)

    def state(self) -> State:
        state = {"weights": self.weights}
        for index, model in self.models.items():
            state |= nested(f"member{index}", model.state())
        return state

    def module(self) -> "nn.Module":
        from fer.methods.ensemble_module import EnsembleModule

        if len(self.method.recipes) > 1:
            raise UserError(
                "this fusion has no ONNX form: its members read differently prepared inputs",
                "Give them the same size, detector and clip settings, or use the model file.",
            )
        tie_break = TIE_BREAK if self.method.settings.rule == "vote" else None
        members = [model.module() for model in self.models.values()]
        return EnsembleModule(members, self.weights[list(self.models)].tolist(), tie_break).eval()
