"""The MEGC rule for spotting, and choosing a threshold by it."""

from collections.abc import Sequence

import numpy as np

from fer.core.intervals import Interval
from fer.spotting.events import Event


def overlap(first: Event | Interval, second: Event | Interval) -> float:
    """Return the intersection over union of two inclusive ranges of frames."""
    shared = min(first.offset, second.offset) - max(first.onset, second.onset) + 1
    return max(shared, 0) / (max(first.offset, second.offset) - min(first.onset, second.onset) + 1)


def hits(events: Sequence[Event], truth: Sequence[Interval], same_kind: bool = True) -> list[bool]:
    """Tell for each event whether it overlaps a true one by half, which then counts as used.

    The best scores choose first, so raising a threshold never changes the events that remain.
    """
    unused, result = list(truth), [False] * len(events)
    for index in sorted(range(len(events)), key=lambda index: -events[index].score):
        event = events[index]
        near = [
            true for true in unused if true.onset <= event.offset and event.onset <= true.offset
        ]
        allowed = [(overlap(event, t), t) for t in near if not same_kind or t.kind == event.kind]
        share, true = max(allowed, key=lambda pair: pair[0], default=(0, None))
        if true and share >= 0.5:
            unused.remove(true)
            result[index] = True
    return result


def pooled(hits: int, true: int, predicted: int) -> dict[str, float]:
    """Return the scores of counts that were summed over all videos."""
    return {
        "f1": 2 * hits / max(true + predicted, 1),
        "precision": hits / max(predicted, 1),
        "recall": hits / max(true, 1),
        "hits": hits,
        "true": true,
        "predicted": predicted,
    }


def best_threshold(scores: np.ndarray, is_hit: np.ndarray, true: int) -> float:
    """Return the threshold with the best F1: midway between the last kept score and the next."""
    if not is_hit.any():
        return float(np.nextafter(scores.max(initial=0), np.inf))
    order = np.argsort(-scores)
    ranked = np.append(scores[order], 0)
    f1 = np.cumsum(is_hit[order]) / (true + np.arange(1, len(order) + 1))
    best = np.where(ranked[:-1] > ranked[1:], f1, -1).argmax()  # equal scores stay together
    return float(ranked[best : best + 2].mean())
