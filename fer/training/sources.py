"""The rows of a network's inputs, fetched from a GPU's memory or from the cache."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from fer.core.lazy_rows import Rows
from fer.core.views import View
from fer.evaluation.worker import gpu_share
from fer.training.albumentations import Albumentations
from fer.training.augment import ERASE, MIRROR
from fer.training.settings import Augmentation

_VALUES_PER_BATCH = {"cpu": 24 * 128 * 128 * 3, "cuda": 256 * 128 * 128 * 3}
_SMALL_BYTES = 256 << 20  # up to here, a plain array is worth its copy


@dataclass(frozen=True)
class Source:
    """One input of every sample in the corpus."""

    data: Rows
    view: View

    def inputs(self, rows: np.ndarray, device: torch.device | str) -> Tensor:
        """Return these rows as a network reads them when it is scored."""
        data = self.data[rows] if self.view.is_spatial else self.data[rows, 0]
        return self.view.to_input(torch.from_numpy(data).to(device))


Sources = Mapping[str, Source]


def batch_rows(values_per_row: int, device: torch.device | str) -> int:
    """Return how many rows to score at once: on a CPU, few enough to stay in its cache."""
    kind = "cuda" if torch.device(device).type == "cuda" else "cpu"
    return int(np.clip(_VALUES_PER_BATCH[kind] // values_per_row, 1, 256 if kind == "cuda" else 64))


def scoring_batches(
    sources: Sources, rows: np.ndarray, device: torch.device | str
) -> Iterator[dict[str, Tensor]]:
    """Yield the inputs of these rows, in order and without augmentation."""
    size = batch_rows(sum(math.prod(one.data.shape[1:]) for one in sources.values()), device)
    for at in range(0, len(rows), size):
        yield {name: one.inputs(rows[at : at + size], device) for name, one in sources.items()}


def device_memory(device: torch.device) -> int:
    """Return this process's share of a GPU. What is free would change the plan from run to run."""
    return int(torch.cuda.get_device_properties(device).total_memory * gpu_share())


class Fetcher:
    """Gathers training inputs. It keeps them on a GPU if they fit in a quarter of its memory.

    Args:
        stream: Leave them in the cache in any case.
    """

    def __init__(
        self, sources: Sources, settings: Augmentation, device: torch.device, stream: bool = False
    ) -> None:
        self.sources, self.device = sources, device
        self.pipeline = Albumentations(settings.albumentations) if settings.albumentations else None
        size = sum(source.data.nbytes for source in sources.values())
        may_stay = device.type == "cuda" and not (stream or self.pipeline)
        self.resident = may_stay and size < device_memory(device) / 4
        self._data: dict[str, Rows | Tensor] = {k: one.data for k, one in sources.items()}
        for name, source in sources.items():
            if self.resident:
                self._data[name] = torch.from_numpy(np.array(source.data)).to(device)
            elif size < _SMALL_BYTES:
                self._data[name] = np.asarray(source.data)

    def __call__(self, rows: Tensor, noise: Tensor) -> dict[str, Tensor]:
        """Return the inputs of (..., batch) rows, on the device."""
        return {name: self._fetch(name, rows, noise) for name in self.sources}

    def _fetch(self, name: str, rows: Tensor, noise: Tensor) -> Tensor:
        data, view, index = self._data[name], self.sources[name].view, [rows.flatten()]
        if not view.is_spatial:  # the mirror image of frozen features is a stored variant
            index.append((noise[..., MIRROR].flatten() < 0) * (view.variants - 1))
        if isinstance(data, Tensor):
            found = data[tuple(index)]
        else:
            values = data[tuple(part.cpu().numpy() for part in index)]
            if self.pipeline:
                seeds = noise[..., ERASE.stop - 1].flatten().abs().mul(2**24).long().tolist()
                values = self.pipeline(values, seeds)
            found = torch.from_numpy(values).to(self.device)
        return view.to_input(found).unflatten(0, rows.shape)
