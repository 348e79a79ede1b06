"""Spotted events beside the true ones, as the tables and metrics of a run."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fer.core.intervals import Candidate
from fer.core.samples import Samples
from fer.core.targets import Intervals
from fer.evaluation.jobs import Job
from fer.evaluation.metrics import summarise
from fer.evaluation.results import truth_table
from fer.spotting.events import COLUMNS
from fer.spotting.scoring import matches

# The events in each test video, in the order of the jobs and of their rows.
Spotted = tuple[Sequence[Job], Sequence[Sequence[Candidate]]]

_EVENT_COLUMNS = ("method", "subject", "file", *COLUMNS, "hit", "hit_any_kind", "seed", "fold")
_ROUNDED = dict.fromkeys(("onset_time", "apex_time", "offset_time", "score"), 3)


def spotting_tables(
    samples: Samples, target: Intervals, methods: Mapping[str, Spotted]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return a table with a row for each spotted event, and one with each video's counts."""
    rows, tables = [], []
    several_corpora = len({sample.dataset for sample in samples}) > 1
    for name, (jobs, spotted) in methods.items():
        counts = []
        tested = [(job, samples.rows[row]) for job in jobs for row in job.tested]
        for (job, video), events in zip(tested, spotted, strict=True):
            strict, loose = (matches(events, video.events, same) for same in (True, False))
            counts.append(target.count(events, strict, loose))
            ids = name, video.person if several_corpora else video.subject, video.id
            for event, true, other in zip(events, strict, loose, strict=True):
                values = (getattr(event, column) for column in COLUMNS)
                verdicts = bool(true), bool(other)
                emotions = true[0].label if true else "", event.label
                rows.append((*ids, *values, *verdicts, job.seed, job.name, *emotions))
        predicted = pd.DataFrame(target.prediction_columns(np.array(counts)))
        tables.append(pd.concat([truth_table(samples, target, jobs), predicted], axis=1))
        tables[-1].insert(0, "method", name)
    table = pd.DataFrame(rows, columns=[*_EVENT_COLUMNS, "label", "predicted"])
    table = table.astype(dict.fromkeys(_ROUNDED, float)).round(_ROUNDED)
    if table["apex"].isna().any():
        table["apex"] = table["apex"].astype("Int64")
    return table, pd.concat(tables, ignore_index=True)


def spotting_metrics(videos: pd.DataFrame, target: Intervals) -> dict[str, dict[str, Any]]:
    """Return every target's metrics, and the same under `micro`, `macro` and `any_kind`."""
    metrics = summarise(videos, target)
    for name, rows in videos.groupby("method"):
        own = metrics[str(name)]
        _add_kinds(own, rows, target)
        for corpus, scores in own.get("per_dataset", {}).items():
            _add_kinds(scores, rows[rows["dataset"] == corpus], target)
    return metrics


def _add_kinds(scores: dict[str, Any], rows: pd.DataFrame, target: Intervals) -> None:
    seed, seeds = pd.factorize(rows["seed"])
    loose = target.any_kind(target.tally_by(*target.read_columns(rows), seed, len(seeds)))
    scores |= {**scores["per_output"], "any_kind": {k: float(v.mean()) for k, v in loose.items()}}
    for part in (scores, *(scores[kind] for kind in (*target.names, "any_kind"))):
        part.update({key: int(part[key]) for key in target.counts if part[key].is_integer()})
