"""Which rows a fold trains on at each step."""

import math

import numpy as np

from fer.core.balance import balancing_weights
from fer.core.method import Fold
from fer.training.augment import draw_noise
from fer.training.settings import TrainingConfig


def batch_shape(fold: Fold, config: TrainingConfig) -> tuple[int, int]:
    """Return an epoch's steps and the batch size. Every batch is full, so none holds one sample."""
    size = max(min(config.budget.batch_size, fold.epoch_size), 2)
    return math.ceil(fold.epoch_size / size), size


def epoch_plan(fold: Fold, epoch: int, config: TrainingConfig) -> tuple[np.ndarray, np.ndarray]:
    """Return (steps, batch) positions in the fold, and the augmentation noise of each.

    They depend on the fold and the epoch alone, so stacking or resuming changes nothing.
    """
    shape = batch_shape(fold, config)
    random = np.random.default_rng([fold.seed, epoch])
    order = random.permutation(len(fold.rows))
    weights = balancing_weights(fold.labels) if config.budget.balance == "sampling" else None
    reach = np.cumsum(weights[order]) if weights is not None else np.arange(1.0, len(order) + 1)
    # Evenly spaced draws give each sample its due share, where independent ones would skip a third.
    marks = (np.arange(math.prod(shape)) + random.random()) * (reach[-1] / math.prod(shape))
    positions = order[np.minimum(np.searchsorted(reach, marks), len(order) - 1)]
    noise = draw_noise(random, shape, config.objective.mixup)
    return random.permutation(positions).reshape(shape), noise
