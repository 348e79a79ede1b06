"""What a target's module provides so that single predictions can be ranked and put into words."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

NO_ANSWER_TEXT = "no answer"
# The weight of the scores in a sample's error. It is small enough that they only break ties, even
# in a mean over a thousand seeds.
TIE_BREAK = 1e-4


@dataclass(frozen=True)
class Cases:
    """Rows of a predictions table, laid out as `Target` describes. Unknown scores are NaN."""

    names: tuple[str, ...]
    labels: np.ndarray
    predicted: np.ndarray
    scores: np.ndarray

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(self.names, self.labels[rows], self.predicted[rows], self.scores[rows])


class Wording(NamedTuple):
    """A label or a prediction as the page prints it, and the filter options that find it."""

    text: str
    tags: Sequence[str]


@dataclass(frozen=True)
class Reviewing:
    """How a review treats one kind of target.

    Attributes:
        order: Says what `errors` measures.
        truth_filter, answer_filter: The names of the filters on the tags of `truths` and `answers`.
        exact: Whether a prediction is either right or wrong.
        errors: A number for each row; higher is worse.
    """

    order: str
    truth_filter: str
    answer_filter: str
    exact: bool
    errors: Callable[[Cases], np.ndarray]
    truths: Callable[[Cases], Iterable[Wording]]
    answers: Callable[[Cases], Iterable[Wording]]
