"""Making classes count equally, for classifiers and networks alike."""

import numpy as np


def balancing_weights(labels: np.ndarray, strength: float = 1.0) -> np.ndarray:
    """Return a weight per row, with mean 1. At full strength each class has the same total."""
    weights = np.bincount(labels)[labels] ** -float(strength)
    return weights / weights.mean()
