"""Choosing between candidates on inner subject folds."""

import numpy as np
from sklearn.model_selection import GroupKFold

INNER_FOLDS = 5


def inner_folds(groups: np.ndarray, count: int = INNER_FOLDS) -> list[tuple[np.ndarray, ...]]:
    """Return (training, held-out) positions that share no group; none if there is one group."""
    count = min(count, len(np.unique(groups)))
    return list(GroupKFold(count).split(groups, groups=groups)) if count > 1 else []


def balancing_weights(labels: np.ndarray) -> np.ndarray:
    """Return a weight per row, with mean 1 and the same total for each class."""
    counts = np.bincount(labels)
    return len(labels) / (np.count_nonzero(counts) * counts[labels])


def mean_recall(labels: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Return the UAR of each row of `predicted`, rounded so that equal ones tie."""
    return ((predicted == labels) @ balancing_weights(labels) / len(labels)).round(12)
