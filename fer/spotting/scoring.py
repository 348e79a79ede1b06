"""The MEGC rule for spotting, and choosing a threshold by it."""

from collections.abc import Sequence

import numpy as np

from fer.core.intervals import Candidate, Interval


def overlap(first: Candidate | Interval, second: Candidate | Interval) -> float:
    """Return the intersection over union of two inclusive ranges of frames."""
    shared = min(first.offset, second.offset) - max(first.onset, second.onset) + 1
    return max(shared, 0) / (max(first.offset, second.offset) - min(first.onset, second.onset) + 1)


def matches(
    events: Sequence[Candidate], truth: Sequence[Interval], same_kind: bool = True
) -> list[list[Interval]]:
    """Return for each event the true ones that it overlaps by half, which then count as used.

    Where true events overlap each other, one event may hit several, as in the MEGC2020 baseline.
    The best scores choose first, so raising a threshold never changes the events that remain.
    Among equal scores the earliest does, so the order of the list doesn't matter.
    """

    def turn(index: int) -> tuple[float, int, int]:
        event = events[index]
        return -(event.score or 0), event.onset, event.offset

    unused, result = list(truth), [list[Interval]() for _ in events]
    for index in sorted(range(len(events)), key=turn):
        event = events[index]
        for true in [t for t in unused if t.onset <= event.offset and event.onset <= t.offset]:
            if overlap(event, true) >= 0.5 and (true.kind == event.kind or not same_kind):
                unused.remove(true)
                result[index].append(true)
    return result


def best_threshold(scores: np.ndarray, hits: np.ndarray, true: int) -> float:
    """Return the threshold with the best F1: midway between the last kept score and the next.

    Args:
        hits: How many true events each candidate hit.
    """
    if not hits.any():
        return float(np.nextafter(scores.max(initial=0), np.inf))
    order, lowest = np.argsort(-scores), scores.min()
    ranked = np.append(scores[order], 0 if lowest > 0 else lowest - 1)
    f1 = np.cumsum(hits[order]) / (true + np.arange(1, len(order) + 1))
    best = np.where(ranked[:-1] > ranked[1:], f1, -1).argmax()  # equal scores stay together
    return float(ranked[best : best + 2].mean())
