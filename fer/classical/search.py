"""Choosing between candidates on inner subject folds."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from sklearn.model_selection import GroupKFold

Setting = dict[str, Any]
Trials = Callable[[np.ndarray, np.ndarray], Sequence[np.ndarray]]

INNER_FOLDS = 5


def inner_folds(groups: np.ndarray, count: int = INNER_FOLDS) -> list[tuple[np.ndarray, ...]]:
    """Return (training, held-out) positions that share no group; none if there is one group."""
    count = min(count, len(np.unique(groups)))
    return list(GroupKFold(count).split(groups, groups=groups)) if count > 1 else []


def held_out(trials: Trials, groups: np.ndarray) -> np.ndarray | None:
    """Return what each candidate says about each row while that row's group is held out.

    Args:
        trials: Given training and held-out positions, returns an array for each candidate.

    Returns:
        An array shaped (candidates, rows, ...), or None if there is only one group.
    """
    if not (folds := inner_folds(groups)):
        return None
    answers = np.concatenate([np.stack(trials(train, held)) for train, held in folds], axis=1)
    return answers[:, np.concatenate([held for _, held in folds]).argsort()]


def mean_f1(labels: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Return the UF1 of each row of `predicted`, rounded so that equal ones tie."""
    classes = np.unique(labels)
    truth, claimed = labels[:, None] == classes, predicted[..., None] == classes
    return (2 * (truth & claimed).sum(1) / (truth.sum(0) + claimed.sum(1))).mean(1).round(12)
