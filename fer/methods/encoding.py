"""Running a fixed module over every prepared row, once."""

import hashlib
from collections.abc import Iterator
from itertools import islice

import numpy as np
import torch
from torch import nn

from fer.core.arrays import Arrays, RowArray
from fer.core.cache import digest
from fer.core.progress import progress
from fer.core.row_cache import batches, cached_rows
from fer.core.threads import map_ahead
from fer.evaluation.worker import single_threaded
from fer.features.base import as_tensor, to_channels_first
from fer.training.augment import mirror

_VALUES_PER_BATCH = {"cpu": 24 * 128 * 128 * 3, "cuda": 256 * 128 * 128 * 3}


def batch_rows(data: RowArray, device: str) -> int:
    """Return how many rows to process at once: on a CPU, few enough to stay in its cache."""
    values = _VALUES_PER_BATCH.get(torch.device(device).type, _VALUES_PER_BATCH["cpu"])
    return int(np.clip(values // np.prod(data.shape[1:]), 1, 256 if device != "cpu" else 64))


def weights_digest(module: nn.Module) -> str:
    content = hashlib.sha256()
    for tensor in module.state_dict().values():
        content.update(tensor.cpu().numpy().tobytes())
    return content.hexdigest()


def encode_rows(
    module: nn.Module, settings: object, arrays: Arrays, device: str, mirrored: bool = False
) -> np.ndarray:
    """Return the module's float32 output for each row, from the cache where the arrays have keys.

    Args:
        settings: Plain values that, with the module's weights, decide its output.
    """
    module.to(device).eval()
    size = batch_rows(arrays.data, device)

    @torch.no_grad()
    def run(rows: np.ndarray) -> np.ndarray:
        inputs = to_channels_first(as_tensor(arrays.data[rows], device))
        if mirrored:
            inputs = mirror(inputs, arrays.recipe.clip == "flow")
        return module(inputs).float().cpu().numpy()

    def compute(positions: np.ndarray) -> Iterator[np.ndarray]:
        parts = batches(positions, size)
        # On a CPU, a batch per core beats splitting each small operation between the cores.
        threads = torch.get_num_threads() if device == "cpu" and len(parts) > 1 else 1
        with progress("features", len(positions), "sample") as bar, single_threaded(threads > 1):
            results = map_ahead(run, parts, threads) if threads > 1 else map(run, parts)
            while stored_together := list(islice(results, 8)):
                bar.update(sum(map(len, stored_together)))
                yield np.concatenate(stored_together)

    if arrays.keys is None:
        return np.concatenate(list(compute(np.arange(len(arrays.data)))))
    key = digest(settings, weights_digest(module), mirrored, device, torch.__version__)
    shape = run(np.arange(1)).shape[1:]
    return np.asarray(cached_rows("features", key, arrays.keys, shape, np.float32, compute))
