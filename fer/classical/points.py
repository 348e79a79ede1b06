"""Rows of features, and the distances between them, computed once for all folds."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from sklearn.metrics.pairwise import additive_chi2_kernel

from fer.core.arrays import checksums

Metric = Literal["euclidean", "chi2"]

MAX_TABLE_ROWS = 8000  # a table of 512 MB
_BLOCK = 1024
_VALUES_IN_CACHE = 40_000
_FEWEST_ROWS_TO_REMEMBER = 1000  # from here a table takes ten times as long as the checksums
_recent_tables: dict[tuple[object, ...], np.ndarray] = {}


@dataclass(frozen=True)
class Points:
    """Some rows of a feature array. Selecting rows copies nothing.

    Attributes:
        features: All rows, shaped (rows, steps, width).
        index: Those of them that are meant.
        table: The distances between all rows under `metric`. An entry depends on its two rows
            alone, so a fold that reads its own block learns nothing about the others.
    """

    features: np.ndarray
    index: np.ndarray
    table: np.ndarray | None = None
    metric: Metric | None = None

    @classmethod
    def of(cls, features: np.ndarray) -> "Points":
        """Wrap (rows, steps, width) or, as a single step, (rows, width)."""
        return cls(features[:, None] if features.ndim == 2 else features, np.arange(len(features)))

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, positions: np.ndarray | slice) -> "Points":
        return replace(self, index=self.index[positions])

    @property
    def dimensions(self) -> int:
        return self.features.shape[1] * self.features.shape[2]

    def sequences(self) -> np.ndarray:
        """Return a copy shaped (rows, steps, width)."""
        return np.asarray(self.features[self.index])

    def vectors(self, columns: slice = slice(None)) -> np.ndarray:
        """Return a copy shaped (rows, dimensions)."""
        return np.asarray(self.features.reshape(-1, self.dimensions)[self.index, columns])

    def tabulated(self, metric: Metric | None) -> "Points":
        """Return the same rows with a table, unless they have one or it would be too large."""
        if metric is None or metric == self.metric or len(self) > MAX_TABLE_ROWS:
            return self
        whole = np.array_equal(self.index, np.arange(len(self.features)))
        own = self if whole else Points.of(self.sequences())
        table = _remembered_table(own, metric) if whole else own.distances(own, metric)
        return replace(own, table=table, metric=metric)

    def distances(self, other: "Points", metric: Metric = "euclidean") -> np.ndarray:
        """Return squared Euclidean or chi-square distances, shaped (own rows, other's rows)."""
        if self.table is not None and self.table is other.table and self.metric == metric:
            return _block_of(np.asarray(self.table), self.index, other.index)
        return _chi_square(self, other) if metric == "chi2" else _squared_euclidean(self, other)


def cache_sized_strips(matrix: np.ndarray) -> Iterator[slice]:
    """Yield runs of rows that are small enough to stay in the processor's cache."""
    rows = _VALUES_IN_CACHE // max(matrix.shape[1], 1) + 1
    return (slice(start, start + rows) for start in range(0, len(matrix), rows))


def _block_of(table: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    block = np.empty((len(rows), len(columns)))
    for strip in cache_sized_strips(block):
        table.take(rows[strip], 0).take(columns, 1, block[strip], mode="wrap")  # unbuffered
    return block


def _remembered_table(points: Points, metric: Metric) -> np.ndarray:
    """Compute a table once for all methods that read the same features, as in a grid of kernels.

    The recent tables together are no larger than the largest single one.
    """
    features = points.features
    if min(len(points), points.dimensions) < _FEWEST_ROWS_TO_REMEMBER:
        return points.distances(points, metric)
    content = checksums(np.ascontiguousarray(features)).tobytes()
    key = (content, features.shape, features.dtype, metric)
    if key not in _recent_tables:
        room = MAX_TABLE_ROWS**2 - len(points) ** 2
        while sum(table.size for table in _recent_tables.values()) > room:
            del _recent_tables[next(iter(_recent_tables))]
        _recent_tables[key] = points.distances(points, metric)
    return _recent_tables[key]


def _squared_euclidean(first: Points, second: Points) -> np.ndarray:
    # In float64, because the terms nearly cancel; in blocks, so that no float64 copy is whole.
    total = np.zeros((len(first), len(second)))
    first_norms, second_norms = np.zeros((len(first), 1)), np.zeros(len(second))
    for start in range(0, first.dimensions, _BLOCK):
        columns = slice(start, start + _BLOCK)
        left = first.vectors(columns).astype(np.float64)
        if second is first and not left.any():  # the padding of a narrow face segment
            continue
        right = left if second is first else second.vectors(columns).astype(np.float64)
        total += left @ right.T
        first_norms[:, 0] += np.einsum("ij,ij->i", left, left)
        second_norms += np.einsum("ij,ij->i", right, right)
    total *= -2
    total += first_norms
    total += second_norms
    if second is first:
        np.fill_diagonal(total, 0)
    return np.maximum(total, 0, out=total)


def _chi_square(first: Points, second: Points, tile: int = 64) -> np.ndarray:
    # Tiles stay in the processor's cache, and let a table skip its lower half.
    total = np.zeros((len(first), len(second)))
    left = first.vectors()
    for start in range(0, len(second), tile):
        columns = slice(start, start + tile)
        rows = slice(start + tile if second is first else None)
        total[rows, columns] = -additive_chi2_kernel(left[rows], second[columns].vectors())
    return np.maximum(total, total.T) if second is first else total
