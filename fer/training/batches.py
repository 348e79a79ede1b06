"""Which rows a fold trains on at each step, and fetching them."""

import math

import numpy as np
import torch
from torch import Tensor

from fer.core.balance import balancing_weights
from fer.core.method import Fold
from fer.training.albumentations import Albumentations
from fer.training.augment import NOISE_WIDTH
from fer.training.settings import TrainSettings


def batch_shape(fold: Fold, settings: TrainSettings) -> tuple[int, int]:
    """Return an epoch's steps and the batch size. Every batch is full, so none holds one sample."""
    size = max(min(settings.batch_size, fold.epoch_size), 2)
    return math.ceil(fold.epoch_size / size), size


def epoch_plan(fold: Fold, epoch: int, settings: TrainSettings) -> tuple[np.ndarray, np.ndarray]:
    """Return (steps, batch) positions in the fold, and the augmentation noise of each.

    They depend on the fold and the epoch alone, so stacking or resuming changes nothing.
    """
    shape = batch_shape(fold, settings)
    random = np.random.default_rng([fold.seed, epoch])
    order = random.permutation(len(fold.rows))
    weights = balancing_weights(fold.labels) if settings.balance == "sampling" else None
    reach = np.cumsum(weights[order]) if weights is not None else np.arange(1.0, len(order) + 1)
    # Evenly spaced draws give each sample its due share, where independent ones would skip a third.
    marks = (np.arange(math.prod(shape)) + random.random()) * (reach[-1] / math.prod(shape))
    positions = order[np.minimum(np.searchsorted(reach, marks), len(order) - 1)]
    noise = random.random((*shape, NOISE_WIDTH), dtype=np.float32) * 2 - 1
    return random.permutation(positions).reshape(shape), noise


class RowSource:
    """Rows of an array: kept on a GPU where they fit, and otherwise streamed from the cache.

    Frozen features are shaped (rows, variants, width), and the noise picks the mirrored variant.
    """

    def __init__(self, data: np.ndarray, settings: TrainSettings, device: torch.device) -> None:
        self.variants = data.shape[1] if data.ndim == 3 else 1
        data = data.reshape(-1, data.shape[2]) if data.ndim == 3 else data
        self.data, self.device = data, device
        self.camera = Albumentations(settings.albumentations) if settings.albumentations else None
        self.resident: Tensor | None = None
        if device.type == "cuda" and not self.camera and data.nbytes < device_memory(device) / 4:
            self.resident = torch.from_numpy(np.array(data)).to(device)

    def fetch(self, rows: Tensor, noise: Tensor) -> Tensor:
        """Return (..., batch) rows as one batch on the device."""
        if self.variants == 2:
            rows = 2 * rows + (noise[..., 0] < 0)
        if self.resident is not None:
            return self.resident[rows.flatten()]
        batch = np.asarray(self.data)[rows.cpu().numpy().reshape(-1, rows.shape[-1])]
        if self.camera:
            seeds = noise.reshape(len(batch), -1)[:, -1].abs().mul(2**24).long().tolist()
            batch = np.stack([self.camera(*pair) for pair in zip(batch, seeds, strict=True)])
        return torch.from_numpy(batch).flatten(0, 1).to(self.device)


def device_memory(device: torch.device) -> int:
    """Return a GPU's whole memory. What is free would make the plan differ from run to run."""
    return torch.cuda.get_device_properties(device).total_memory
