"""The rows of a network's inputs, fetched from a GPU's memory or from the cache."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fer.core.lazy_rows import Rows, in_parts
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


def values_per_row(sources: Sources) -> int:
    return sum(math.prod(one.data.shape[1:]) for one in sources.values())


def batch_rows(row_values: int, device: torch.device | str) -> int:
    """Return how many rows to score at once: on a CPU, few enough to stay in its cache."""
    kind = "cuda" if torch.device(device).type == "cuda" else "cpu"
    return int(np.clip(_VALUES_PER_BATCH[kind] // row_values, 1, 256 if kind == "cuda" else 64))


def scoring_batches(
    sources: Sources, rows: np.ndarray, device: torch.device | str
) -> Iterator[dict[str, Tensor]]:
    """Yield the inputs of these rows, in order and without augmentation."""
    size = batch_rows(values_per_row(sources), device)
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
        self._resident: dict[str, Tensor] = {}
        self._streamed: dict[str, Rows] = {}
        for name, source in sources.items():
            if may_stay and size < device_memory(device) / 4:
                self._resident[name] = _uploaded(source.data, device)
            else:
                small = size < _SMALL_BYTES
                self._streamed[name] = np.asarray(source.data) if small else source.data

    def stream(self, rows: np.ndarray, noise: np.ndarray) -> list[Tensor]:
        """Return the prepared (..., batch) rows on the device, unless all rows are there already.

        Nothing is read back from a GPU, so it works on the last step while these are gathered.
        """
        found = []
        for name, data in self._streamed.items():
            values = data[self._index(name, rows, noise)]
            if self.pipeline:
                seeds = np.abs(noise[..., ERASE.stop - 1].flatten()) * 2**24
                values = self.pipeline(values, seeds.astype(int).tolist())
            found.append(torch.from_numpy(values).to(self.device))
        return found

    def inputs(self, rows: Tensor, noise: Tensor, streamed: Sequence[Tensor]) -> dict[str, Tensor]:
        """Return the inputs of these rows, given what `stream` returned for them."""
        found = dict(zip(self._streamed, streamed, strict=True))
        found |= {k: data[self._index(k, rows, noise)] for k, data in self._resident.items()}
        return {
            name: source.view.to_input(found[name]).unflatten(0, rows.shape)
            for name, source in self.sources.items()
        }

    def _index(self, name: str, rows: Any, noise: Any) -> tuple[Any, ...]:
        view = self.sources[name].view
        if view.is_spatial:
            return (rows.flatten(),)
        # The mirror image of frozen features is a stored variant.
        return rows.flatten(), (noise[..., MIRROR].flatten() < 0) * (view.variants - 1)


def _uploaded(data: Rows, device: torch.device) -> Tensor:
    """Copy in parts, because a GPU may have more memory to spare than its host."""
    dtype = torch.from_numpy(np.empty(0, data.dtype)).dtype
    whole = torch.empty(data.shape, dtype=dtype, device=device)
    for rows in in_parts(data, np.arange(len(data))):
        whole[rows[0] : rows[-1] + 1].copy_(torch.from_numpy(data[rows]))
    return whole
