"""Stored fold results to the tables of a run."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from fer.core.run import FoldInfo, MethodInfo
from fer.core.samples import Samples
from fer.core.settings import Document
from fer.evaluation.jobs import Job
from fer.evaluation.loop import Outcome


def predictions_table(
    samples: Samples, classes: Sequence[str], jobs: Sequence[Job], outcomes: Mapping[str, Outcome]
) -> pd.DataFrame:
    """Return a row for each test sample. One without a face has no prediction and no scores.

    Args:
        outcomes: With a result for each job that has `test` rows.
    """
    tested = [(job, samples.rows[row]) for job in jobs for row in job.tested]
    answered = np.concatenate([np.arange(len(job.tested)) < len(job.test) for job in jobs])
    rows = pd.DataFrame(
        [(job.seed, job.name, s.id, s.dataset, s.subject, s.label) for job, s in tested],
        columns=["seed", "fold", "sample", "dataset", "subject", "label"],
    )
    tables = []
    for name, outcome in outcomes.items():
        scores = np.full((len(rows), len(classes)), np.nan)
        scores[answered] = np.concatenate([result["scores"] for result in outcome.results])
        predicted = np.where(answered, np.array(classes, object)[scores.argmax(1)], "")
        table = rows.assign(predicted=predicted)
        table.insert(0, "method", name)
        columns = pd.DataFrame(scores.round(7), columns=[f"score_{c}" for c in classes])
        tables.append(pd.concat([table, columns], axis=1))
    return pd.concat(tables, ignore_index=True)


def fold_infos(samples: Samples, jobs: Sequence[Job]) -> list[FoldInfo]:
    def people(rows: np.ndarray) -> list[str]:
        return sorted(set(samples.people[rows].tolist()) - {""})

    return [
        FoldInfo(
            seed=job.seed,
            name=job.name,
            train_samples=len(job.train),
            test_samples=len(job.tested),
            train_subjects=len(people(job.train)),
            test_subjects=people(job.tested),
        )
        for job in jobs
    ]


def method_info(
    settings: Document, jobs: Sequence[Job], outcome: Outcome, random: bool
) -> MethodInfo:
    losses = defaultdict(list)
    chosen: dict[str, Counter[str]] = defaultdict(Counter)
    for job, result in zip(jobs, outcome.results, strict=True):
        if result["loss"]:
            losses[job.seed].append(result["loss"])
        for key, value in result["chosen"].items():
            chosen[key][value] += 1
    scoring = sum(r["scoring"] for r in outcome.results) / sum(len(job.test) for job in jobs)
    return MethodInfo(
        settings=settings,
        random=random,
        seconds=outcome.seconds,
        ms_per_sample=1000 * (outcome.encoding_per_sample + scoring),
        loss=[np.mean(curves, axis=0).round(5).tolist() for curves in losses.values()],
        chosen={key: dict(counts) for key, counts in chosen.items()},
    )
