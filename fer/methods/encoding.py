"""Running a fixed module over every prepared row, once."""

import hashlib
import math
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
from fer.training.kernels import exact_kernels
from fer.training.sources import Source, batch_rows


def weights_digest(module: nn.Module) -> str:
    content = hashlib.sha256()
    for tensor in module.state_dict().values():
        content.update(tensor.cpu().numpy().tobytes())
    return content.hexdigest()


def encode_rows(
    module: nn.Module, key: str, arrays: Arrays, device: str, mirrored: bool = False
) -> RowArray:
    """Return the module's float32 output for each row, from the cache where the arrays have keys.

    Args:
        key: Stands for all that decides its output, besides its weights.
    """
    module.to(device).eval()
    source = Source(arrays.data, arrays.recipe.view)
    size = batch_rows(math.prod(arrays.data.shape[1:]), device)

    @torch.no_grad()
    def run(rows: np.ndarray) -> np.ndarray:
        inputs = source.inputs(rows, device)
        with exact_kernels(device):
            outputs = module(source.view.mirror(inputs) if mirrored else inputs)
        return outputs.float().cpu().numpy()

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
    key = digest(
        key, weights_digest(module), mirrored, torch.device(device).type, torch.__version__
    )
    shape = run(np.arange(1)).shape[1:]
    return cached_rows("features", key, arrays.keys, shape, np.float32, compute)
