"""Prepared samples, as methods receive them."""

import math
import mmap
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from fer.core.errors import UserError
from fer.core.leases import Lease
from fer.core.recipe import Recipe

ROWS_FILE, SEAL_FILE = "rows.bin", "seal"
_RESIDENT_BYTES = 32 << 20


def checksums(rows: np.ndarray) -> np.ndarray:
    return np.fromiter((zlib.crc32(rows[at : at + 1].data) for at in range(len(rows))), np.uint64)


class StoredRows:
    """Rows of a cache entry, which index like a read-only array and stay on disk until read.

    Index the rows with an integer, a slice, a mask or an integer array of any shape; further
    indices apply within the rows. A pickle holds only where the rows lie. `np.asarray` gives all
    of them at once, which may copy them into memory.

    Args:
        slots: Each row's position in the entry's file.
        expected: Each row's checksum. A row is compared with it when it is first read.
        checked: The rows that need no such comparison.
    """

    def __init__(
        self,
        folder: Path,
        row_shape: tuple[int, ...],
        dtype: np.dtype,
        slots: np.ndarray,
        expected: np.ndarray,
        checked: np.ndarray,
        lease: Lease | None = None,
    ) -> None:
        self.shape, self.dtype = (len(slots), *row_shape), dtype
        self._folder, self._lease = folder, lease
        self._slots, self._expected, self._checked = slots, expected, np.array(checked)
        self._row_bytes = math.prod(row_shape) * dtype.itemsize
        self._bytes_read = 0

    def __reduce__(self) -> tuple[Any, ...]:
        place = (self._folder, self.shape[1:], self.dtype)
        return StoredRows, (*place, self._slots, self._expected, self._checked)

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self[row] for row in range(len(self)))

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def nbytes(self) -> int:
        return len(self) * self._row_bytes

    def __getitem__(self, index: Any) -> np.ndarray:
        rows, *within = index if isinstance(index, tuple) else (index,)
        if rows is Ellipsis or rows is None:
            return np.asarray(self)[index]
        if not isinstance(rows, slice):
            rows = np.asarray(rows) if np.size(rows) else np.empty(np.shape(rows), int)
        slots = np.asarray(self._slots[rows])
        found = self._file.take(slots.ravel(), axis=0)
        if not self._checked[rows].all():
            unchecked = np.flatnonzero(~self._checked[rows])
            self._check(found[unchecked], np.ravel(self._expected[rows])[unchecked])
            self._checked[rows] = True
        self._let_go(found.nbytes)
        found = found.reshape(slots.shape + self.shape[1:])
        if not within:
            return found
        # Index the rows that were read with an index of the same shape as the caller's, so that it
        # broadcasts with the further indices as it would on a NumPy array.
        if isinstance(rows, slice):
            return found[:, *within]
        return found.reshape(-1, *self.shape[1:])[
            np.arange(slots.size).reshape(slots.shape), *within
        ]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self._whole, dtype, copy=copy)

    @cached_property
    def _whole(self) -> np.ndarray:
        if not len(self) or (np.diff(self._slots) != 1).any():
            whole = self[:]
            whole.flags.writeable = False
            return whole
        step = max(_RESIDENT_BYTES // 4 // self._row_bytes, 1)
        for at in range(0, len(self), step):
            if not self._checked[at : at + step].all():
                self[at : at + step]
        return self._file[self._slots[0] : self._slots[-1] + 1]

    @cached_property
    def _mapping(self) -> Any:
        path = self._folder / ROWS_FILE
        shape = (path.stat().st_size // self._row_bytes, *self.shape[1:])
        mapping = np.memmap(path, self.dtype, "r", shape=shape)
        vars(mapping)["lease"] = self._lease  # for views that outlive this object
        return mapping

    @cached_property
    def _file(self) -> np.ndarray:
        return np.asarray(self._mapping) if len(self) else np.empty(self.shape, self.dtype)

    def _check(self, rows: np.ndarray, expected: np.ndarray) -> None:
        if (checksums(rows) != expected).any():
            (self._folder / SEAL_FILE).unlink(missing_ok=True)
            raise UserError(
                f"the cache entry {self._folder} is damaged",
                "Repeat the command, which computes the damaged rows again.",
            )

    def _let_go(self, bytes_read: int) -> None:
        """Unmap the pages that were read, so that memory use doesn't grow with the corpus."""
        self._bytes_read += bytes_read
        if self._bytes_read > _RESIDENT_BYTES < self.nbytes and hasattr(mmap, "MADV_DONTNEED"):
            self._bytes_read = 0
            self._mapping.base.madvise(mmap.MADV_DONTNEED)


RowArray = np.ndarray | StoredRows


@dataclass(frozen=True)
class Arrays:
    """Prepared samples. A row depends on one sample, and on no label.

    Attributes:
        data: A row per sample. Rows of unusable samples are zeros.
        keys: For each row, what identifies its sample's content and the recipe, so that what is
            derived from it can be cached; None for no caching.
    """

    data: RowArray
    recipe: Recipe
    keys: Sequence[str] | None = None
