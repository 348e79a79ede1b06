"""Finding the pairs of perceptual hashes that differ in few bits, without comparing all pairs.

This is multi-index hashing (Norouzi et al., 2012). Cut the hashes into more than `radius / 2`
parts, and two that differ in at most `radius` bits differ in at most one bit of some part. So a
few table look-ups for each part find every such pair.
"""

from collections.abc import Iterator
from functools import reduce

import numpy as np

Pairs = Iterator[tuple[np.ndarray, np.ndarray]]

_QUERIES_AT_ONCE = 1 << 14
_CANDIDATES_AT_ONCE = 1 << 18


def distance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Count the bits in which (..., words) hashes differ."""
    # Word by word, which is several times as fast as a sum along so short an axis.
    words = np.moveaxis(np.bitwise_count(first ^ second), -1, 0)
    return reduce(np.add, words[1:], words[0].astype(np.int16))


def close_pairs(
    queries: np.ndarray, known: np.ndarray, radius: int, ranks: np.ndarray | None = None
) -> Pairs:
    """Yield positions in `queries` and in `known`, in blocks. A pair may come more than once.

    Args:
        ranks: Where `queries` is `known`, a whole number from 0 for each hash. A hash is then
            compared only with those of a lower rank. So the thousands of frames of one person,
            which are all close, cost nothing if they share a rank.
    """
    if not len(queries) or not len(known):
        return
    parts = radius // 2 + 1
    # Fewer bits of a part find the same pairs, and keep the table in proportion to the hashes.
    width = min(64 * known.shape[1] // parts, len(known).bit_length() + 3)
    flips = np.array([0, *(1 << bit for bit in range(width))], np.int32)
    for part in range(parts):
        # Every part takes low and high frequencies alike, since faces agree in the low ones.
        bits = range(part, parts * width, parts)
        asked, stored = _numbers(queries, bits), _numbers(known, bits)
        keys = stored.astype(np.int64) << 32 | (0 if ranks is None else ranks)
        # The queries are sorted too, so that their look-ups fall near each other in memory.
        order, by_number = keys.argsort(), asked.argsort()
        keys = keys[order]
        sizes = np.bincount(stored, minlength=1 << width).astype(np.int32)
        starts, occupied = sizes.cumsum(dtype=np.int32) - sizes, sizes > 0
        for at in range(0, len(queries), _QUERIES_AT_ONCE):
            block = by_number[at : at + _QUERIES_AT_ONCE]
            probes = (asked[block] ^ flips[:, None]).ravel()
            hits = np.flatnonzero(occupied[probes])
            asking, buckets = block[hits % len(block)], probes[hits]
            start, size = starts[buckets], sizes[buckets]
            if ranks is not None:
                size = keys.searchsorted(buckets.astype(np.int64) << 32 | ranks[asking]) - start
            for query, place in _expanded(asking, start, size):
                other = order[place]
                close = distance(queries.take(query, 0), known.take(other, 0)) <= radius
                yield query[close], other[close]


def _numbers(hashes: np.ndarray, bits: range) -> np.ndarray:
    """Return the number that these bits of each hash spell."""
    numbers = np.zeros(len(hashes), np.int32)
    for place, bit in enumerate(bits):
        numbers |= (hashes[:, bit // 64] >> (bit % 64) & 1).astype(np.int32) << place
    return numbers


def _expanded(queries: np.ndarray, starts: np.ndarray, sizes: np.ndarray) -> Pairs:
    """Pair each query with every place in its bucket, in blocks of bounded size."""
    cuts = np.flatnonzero(np.diff(sizes.cumsum() // _CANDIDATES_AT_ONCE)) + 1
    blocks = (np.split(values, cuts) for values in (queries, starts, sizes))
    for query, start, size in zip(*blocks, strict=True):
        before = size.cumsum() - size
        yield query.repeat(size), (start - before).repeat(size) + np.arange(size.sum())
