"""Stored fold results to the tables of a run."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from fer.core.method import Method
from fer.core.run import FoldInfo, MethodInfo
from fer.core.samples import Samples
from fer.core.settings import Document
from fer.core.targets import Target
from fer.evaluation.jobs import Job
from fer.evaluation.loop import Outcome


def truth_table(samples: Samples, target: Target, jobs: Sequence[Job]) -> pd.DataFrame:
    """Return the ids and labels of each job's test samples."""
    tested = [(job, samples.rows[row]) for job in jobs for row in job.tested]
    ids = pd.DataFrame(
        [(job.seed, job.name, s.id, s.dataset, s.subject) for job, s in tested],
        columns=["seed", "fold", "sample", "dataset", "subject"],
    )
    labels = samples.labels[np.concatenate([job.tested for job in jobs])]
    return pd.concat([ids, pd.DataFrame(target.label_columns(labels))], axis=1)


def prediction_tables(
    samples: Samples, target: Target, jobs: Sequence[Job], outcomes: Mapping[str, Outcome]
) -> list[pd.DataFrame]:
    """Return a table for each method, with a row for each test sample.

    A sample without a face has no scores.

    Args:
        target: What the scores stand for. It may have further classes after the samples' own.
        outcomes: With a result for each job that has `test` rows.
    """
    truth = truth_table(samples, target, jobs)
    answered = np.concatenate([np.arange(len(job.tested)) < len(job.test) for job in jobs])
    tables = []
    for name, outcome in outcomes.items():
        scores = np.full((len(truth), len(target.names)), np.nan)
        scores[answered] = np.concatenate([result.scores for result in outcome.results])
        columns = pd.DataFrame(target.prediction_columns(scores))
        scored = [column for column in columns if column.startswith("score_")]
        columns[scored] = columns[scored].round(7)
        tables.append(pd.concat([truth, columns], axis=1))
        tables[-1].insert(0, "method", name)
    return tables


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
    method: Method, settings: Document, jobs: Sequence[Job], outcome: Outcome
) -> MethodInfo:
    losses = defaultdict(list)
    chosen: dict[str, Counter[str]] = defaultdict(Counter)
    for job, result in zip(jobs, outcome.results, strict=True):
        if curve := [epoch["train_loss"] for epoch in result.epochs if "train_loss" in epoch]:
            losses[job.seed].append(curve)
        for key, value in result.chosen.items():
            chosen[key][value] += 1
    scoring = sum(r.scoring for r in outcome.results) / sum(len(job.test) for job in jobs)
    size = method.size()
    return MethodInfo(
        settings=settings,
        random=method.random,
        seconds=outcome.seconds,
        ms_per_sample=1000 * (outcome.encoding_per_sample + scoring),
        # Folds that stop early leave curves of different lengths.
        loss=[pd.DataFrame(curves).mean().round(5).tolist() for curves in losses.values()],
        chosen={key: dict(counts) for key, counts in chosen.items()},
        parameters=size.parameters if size else None,
        multiply_adds=size.multiply_adds if size else None,
        caveats=[f"{kind} baseline" for kind in sorted(method.config.baselines)],
        grid=method.config.grid,
        recipes=list(method.recipes),
    )
