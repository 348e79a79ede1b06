"""Rows that are computed when they are read, so that a corpus needn't fit in memory."""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from fer.core.arrays import RowArray
from fer.core.row_cache import batches

_BYTES_AT_ONCE = 32 << 20


class LazyRows(ABC):
    """Indexes like an array: by an array of rows, and perhaps one index within each row."""

    shape: tuple[int, ...]
    dtype: np.dtype

    @abstractmethod
    def _compute(self, rows: np.ndarray) -> np.ndarray: ...

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def __getitem__(self, index: Any) -> np.ndarray:
        rows, *within = index if isinstance(index, tuple) else (index,)
        found = self._compute(np.asarray(rows))
        return found[np.arange(len(found)), *within] if within else found

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        whole = np.empty(self.shape, dtype or self.dtype)
        for rows in in_parts(self, np.arange(len(self))):
            whole[rows] = self._compute(rows)
        return whole


Rows = RowArray | LazyRows


def in_parts(data: Rows, rows: np.ndarray) -> list[np.ndarray]:
    """Divide these rows into parts that are small enough to read at once."""
    size = max(_BYTES_AT_ONCE * len(data) // max(data.nbytes, 1), 1)
    return batches(rows, size)
