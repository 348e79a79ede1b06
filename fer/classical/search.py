"""Choosing between candidates on inner subject folds."""

import numpy as np
from sklearn.model_selection import GroupKFold

INNER_FOLDS = 5


def inner_folds(groups: np.ndarray, count: int = INNER_FOLDS) -> list[tuple[np.ndarray, ...]]:
    """Return (training, held-out) positions that share no group; none if there is one group."""
    count = min(count, len(np.unique(groups)))
    return list(GroupKFold(count).split(groups, groups=groups)) if count > 1 else []


def mean_f1(labels: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Return the UF1 of each row of `predicted`, rounded so that equal ones tie."""
    classes = np.unique(labels)
    truth, claimed = labels[:, None] == classes, predicted[..., None] == classes
    return (2 * (truth & claimed).sum(1) / (truth.sum(0) + claimed.sum(1))).mean(1).round(12)
