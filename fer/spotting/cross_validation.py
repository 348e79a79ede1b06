"""Leave-one-subject-out scores of a spotter, whose only fitted value is its threshold."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from fer.core.intervals import LongVideo
from fer.spotting.events import COLUMNS, Event
from fer.spotting.scoring import best_threshold, hits, pooled


def cross_validate(
    videos: Sequence[LongVideo], candidates: Sequence[Sequence[Event]], fixed: float | None = None
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Return the events that pass their subject's threshold, and the pooled scores.

    Args:
        candidates: For each video, its events at the lowest threshold.
        fixed: Replaces the thresholds that the other subjects would choose.
    """
    rows = []
    for video, events in zip(videos, candidates, strict=True):
        verdicts = (hits(events, video.events, same_kind) for same_kind in (True, False))
        for event, *verdict in zip(events, *verdicts, strict=True):
            rows.append([video.subject, video.id, *event.row(), *verdict])
    table = pd.DataFrame(rows, columns=["subject", "file", *COLUMNS, "hit", "hit_any_kind"])
    scores = np.array([event.score for events in candidates for event in events])
    is_hit = table["hit"].to_numpy(bool)

    thresholds, passed = {}, np.zeros(len(table), dtype=bool)
    for subject in sorted({video.subject for video in videos}):
        own = (table["subject"] == subject).to_numpy(bool)
        true = sum(len(video.events) for video in videos if video.subject != subject)
        chosen = best_threshold(scores[~own], is_hit[~own], true) if fixed is None else fixed
        thresholds[subject] = chosen
        passed |= own & (scores >= chosen)
    table = table[passed]

    kinds = [event.kind for video in videos for event in video.events]
    metrics: dict[str, Any] = pooled(int(table["hit"].sum()), len(kinds), len(table))
    for kind in ("micro", "macro"):
        of_kind = table.loc[table["kind"] == kind, "hit"]
        metrics[kind] = pooled(int(of_kind.sum()), kinds.count(kind), len(of_kind))
    metrics["any_kind"] = pooled(int(table["hit_any_kind"].sum()), len(kinds), len(table))
    return table, {**metrics, "thresholds": thresholds, "threshold_fixed": fixed is not None}
