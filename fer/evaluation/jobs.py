"""The plan of a run: a job for each fold and seed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fer.core.cache import digest
from fer.core.method import Fold
from fer.core.samples import Samples
from fer.evaluation.splits import Scheme

_DRAWS = 20


@dataclass(frozen=True)
class Job:
    """Fit on `train`, then score `test`.

    Attributes:
        withheld: Rows kept out of training because they are copies of a test image.
    """

    seed: int
    name: str
    train: np.ndarray
    test: np.ndarray
    epoch_size: int
    withheld: int = 0

    def key(self, random: bool) -> str:
        """Equal for jobs that give the same result, so that those are fitted once."""
        return digest(self.name, self.seed if random else None, self.test.tolist())


@dataclass(frozen=True)
class Annotations:
    """The labels and subjects of all rows. A method gets only a `Fold` cut from them."""

    labels: np.ndarray
    subjects: np.ndarray
    votes: np.ndarray | None

    @classmethod
    def of(cls, samples: Samples) -> "Annotations":
        votes = None
        if any(sample.votes for sample in samples):
            hard = np.eye(len(samples.classes))[samples.labels]
            votes = np.array([s.votes or row for s, row in zip(samples, hard, strict=True)])
        subjects = samples.people if samples.has_subjects else np.arange(len(samples)).astype(str)
        return cls(samples.labels, subjects, votes)

    def fold(self, job: Job) -> Fold:
        rows = job.train
        seed = int(digest(job.seed, job.name)[:7], 16)
        votes = None if self.votes is None else self.votes[rows]
        return Fold(rows, self.labels[rows], self.subjects[rows], seed, job.epoch_size, votes)


def plan_jobs(
    scheme: Scheme, samples: Samples, rows: np.ndarray, seeds: Sequence[int], groups: np.ndarray
) -> list[Job]:
    """Return the jobs of a split over `rows`.

    Args:
        groups: Equal for copies of one image. A fold doesn't train on a copy of its test images,
            except in an official split, which stays as published so that scores compare.
    """
    jobs = []
    has_copies = len(np.unique(groups[rows])) < len(rows) and scheme.kind != "official"
    for seed in seeds:
        splits = scheme.splits(samples, rows, seed)
        epoch_size = max(len(split.train) for split in splits)
        for split in splits:
            train = split.train
            if has_copies and len(rest := train[~np.isin(groups[train], groups[split.test])]):
                train = rest
            withheld = len(split.train) - len(train)
            jobs.append(Job(seed, split.name, train, split.test, epoch_size, withheld))
    return jobs


def validation_job(
    samples: Samples, rows: np.ndarray, share: float, seed: int, groups: np.ndarray
) -> Job:
    """Divide training rows: by subject, or stratified where subjects are unknown.

    Nothing is held out if `share` is 0, or if no draw leaves every class to train on.
    """
    several = not samples.has_subjects or len(set(samples.people[rows].tolist())) > 1
    for draw in range(seed, seed + _DRAWS) if share and several else ():
        (job,) = plan_jobs(Scheme("holdout", share), samples, rows, [draw], groups)
        if np.isin(samples.labels[job.test], samples.labels[job.train]).all():
            return replace(job, seed=seed)
    return Job(seed, "all", rows, rows[:0], len(rows))
