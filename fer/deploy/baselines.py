"""A person's baseline: other pictures of them, which an expression is judged against."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np

from fer.core.errors import UserError
from fer.core.modelfile import ModelInfo
from fer.core.recipe import REFERENCE, Recipe
from fer.core.targets import Classes, MultiLabel, Target
from fer.datasets.labels import canonical

Rows = Mapping[Recipe, np.ndarray]  # one sample's, or many stacked
MOST_ROWS = 128  # of a table's subject or a reference; more would hardly move their mean
MOST_FRAMES = 32  # of a track, where the model reads them all again for each frame
_ODDS_AT_REST = 0.1  # of any expression against none, in a resting face
_LEAST_SCORE = 1e-7

T = TypeVar("T")


def stack(samples: Sequence[Rows]) -> Rows:
    return {recipe: np.stack([rows[recipe] for rows in samples]) for recipe in samples[0]}


def evenly_chosen(items: Sequence[T], most: int) -> list[T]:
    places = np.linspace(0, len(items) - 1, min(len(items), most))
    return [items[round(place)] for place in places]


@dataclass(frozen=True, eq=False)
class Baseline:
    """Prepared samples of one person. The first serves as the neutral `reference` input."""

    samples: Sequence[Rows]

    @cached_property
    def rows(self) -> Rows:
        return stack(self.samples)


class TrackBaseline:
    """Collects frames spread evenly over one face's first `seconds`, in constant memory."""

    def __init__(self, seconds: float) -> None:
        self.baseline = Baseline([])
        self._seconds, self._start = seconds, math.inf
        self._seen, self._step = 0, 1

    def add(self, rows: Rows, time: float) -> Baseline:
        self._start = min(self._start, time)
        if time - self._start < self._seconds and self._seen % self._step == 0:
            samples = [*self.baseline.samples, rows]
            if len(samples) > MOST_FRAMES:
                samples, self._step = samples[::2], 2 * self._step
            self.baseline = Baseline(samples)
        self._seen += 1
        return self.baseline


def reads_reference(info: ModelInfo) -> bool:
    return any(recipe.source == REFERENCE for recipe in info.preparation)


def has_own_baseline(info: ModelInfo) -> bool:
    """Tell whether the model was trained with a baseline, and so can't answer without one."""
    return info.subject_baseline or reads_reference(info)


def relative_to_rest(target: Target, scores: np.ndarray, resting: np.ndarray) -> np.ndarray:
    """Correct a model that was trained without a baseline, given its scores for a resting face.

    The resting face's log-odds are subtracted, which for a linear head is the same as subtracting
    its features. It then shows each class or action unit at the same low odds, whoever it belongs
    to. Numbers become changes from the resting face.
    """
    if not isinstance(target, Classes | MultiLabel):
        return scores - resting.mean(0)
    now, rest = (
        one.astype(np.float64).clip(_LEAST_SCORE, 1 - _LEAST_SCORE) for one in (scores, resting)
    )
    if isinstance(target, MultiLabel):
        odds = _ODDS_AT_REST * now / (1 - now) / _geometric_mean(rest / (1 - rest))
        return (odds / (1 + odds)).astype(scores.dtype)
    ratios = now / _geometric_mean(rest)
    ratios[:, neutral_class(target)] /= _ODDS_AT_REST
    return (ratios / ratios.sum(1, keepdims=True)).astype(scores.dtype)


def _geometric_mean(values: np.ndarray) -> np.ndarray:
    return np.exp(np.log(values).mean(0))


def neutral_class(target: Classes) -> int:
    names = [canonical(name) for name in target.names]
    if "neutral" not in names:
        raise UserError(
            "a resting face can't be the baseline of a model that has no neutral class",
            f"Its classes are {', '.join(target.names)}.",
            "Leave out --baseline and --reference, or train with --set baseline=subject.",
        )
    return names.index("neutral")
