"""Finding the pairs of perceptual hashes that differ in few bits, without comparing all pairs.

This is multi-index hashing (Norouzi et al., 2012). Cut the hashes into more than `radius / 2`
parts, and two that differ in at most `radius` bits differ in at most one bit of some part. So a
few table look-ups for each part find every such pair.
"""

from collections.abc import Iterator

import numpy as np

Pairs = Iterator[tuple[np.ndarray, np.ndarray]]

_QUERIES_AT_ONCE = 1 << 14
_CANDIDATES_AT_ONCE = 1 << 18


def distance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Count the bits in which (..., words) hashes differ."""
    counts = np.bitwise_count(first ^ second)
    return sum(np.moveaxis(counts, -1, 0), np.uint16(0))


def close_pairs(queries: np.ndarray, known: np.ndarray, radius: int) -> Pairs:
    """Yield positions in `queries` and in `known`, in blocks. A pair may come more than once."""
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
        order = stored.argsort()
        sizes = np.bincount(stored, minlength=1 << width).astype(np.int32)
        starts, occupied = sizes.cumsum(dtype=np.int32) - sizes, sizes > 0
        for at in range(0, len(queries), _QUERIES_AT_ONCE):
            probes = (asked[at : at + _QUERIES_AT_ONCE, None] ^ flips).ravel()
            hits = np.flatnonzero(occupied[probes])
            buckets = probes[hits]
            for query, place in _expanded(at + hits // len(flips), starts[buckets], sizes[buckets]):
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
