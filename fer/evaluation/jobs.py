"""The plan of a run: a job for each fold and seed."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from fer.core.cache import digest
from fer.core.errors import UserError
from fer.core.intervals import Interval
from fer.core.method import Fold
from fer.core.samples import Samples
from fer.core.targets import Classes, Intervals, MultiLabel
from fer.evaluation.splits import Scheme

NO_ROWS = np.empty(0, int)


@dataclass(frozen=True)
class Job:
    """Fit on `train`, then score `test`.

    Attributes:
        withheld: Rows kept out of training because they are copies of a test image.
        unanswered: The fold's other test rows, which have no face and count as errors. If it has
            only those, `test` is empty and nothing is fitted.
    """

    seed: int
    name: str
    train: np.ndarray
    test: np.ndarray
    epoch_size: int
    withheld: int = 0
    unanswered: np.ndarray = field(default_factory=NO_ROWS.copy)

    @property
    def tested(self) -> np.ndarray:
        return np.concatenate([self.test, self.unanswered])

    def without_faces(self, faceless: np.ndarray) -> "Job":
        """Return this job when no face was found in these rows."""
        return replace(
            self,
            train=self.train[~np.isin(self.train, faceless)],
            test=self.test[~np.isin(self.test, faceless)],
            unanswered=np.intersect1d(self.test, faceless),
        )

    def key(self, random: bool) -> str:
        """Equal for jobs that give the same result, so that those are fitted once."""
        return digest(self.name, self.seed if random else None, self.test.tolist())


@dataclass(frozen=True)
class Annotations:
    """The labels and subjects of all rows. A method gets only a `Fold` cut from them."""

    labels: np.ndarray
    subjects: np.ndarray
    votes: np.ndarray | None = None
    action_units: np.ndarray | None = None
    events: Sequence[Sequence[Interval]] = ()

    @classmethod
    def of(cls, samples: Samples) -> "Annotations":
        votes = None
        if isinstance(samples.target, Classes) and any(sample.votes for sample in samples):
            hard = np.eye(len(samples.classes))[samples.labels]
            votes = np.array([s.votes or row for s, row in zip(samples, hard, strict=True)])
        subjects = samples.people if samples.has_subjects else np.arange(len(samples)).astype(str)
        units = None
        if any(sample.units is not None for sample in samples):
            coded = (
                samples.target if isinstance(samples.target, MultiLabel) else MultiLabel.of_units()
            )
            units = coded.labels(samples.rows)
            units[[sample.units is None for sample in samples]] = -1
        events = [s.events for s in samples] if isinstance(samples.target, Intervals) else []
        return cls(samples.labels, subjects, votes, units, events)

    def fold(self, job: Job) -> Fold:
        rows = job.train
        seed = int(digest(job.seed, job.name)[:7], 16)
        votes, units = (None if a is None else a[rows] for a in (self.votes, self.action_units))
        return Fold(
            rows,
            self.labels[rows],
            self.subjects[rows],
            seed,
            job.epoch_size,
            votes,
            units,
            job.seed,
            events=[self.events[row] for row in rows] if self.events else (),
        )


def plan_jobs(
    scheme: Scheme,
    samples: Samples,
    rows: np.ndarray,
    seeds: Sequence[int],
    groups: np.ndarray,
    faceless: np.ndarray = NO_ROWS,
) -> list[Job]:
    """Return the jobs of a split over `rows`.

    Args:
        groups: Equal for copies of one image. A fold doesn't train on a copy of its test images,
            except in an official split, which stays as published so that scores compare.
        faceless: Rows without a face. Those among `rows` are divided like any other.
    """
    jobs = []
    has_copies = len(np.unique(groups[rows])) < len(rows) and scheme.kind != "official"
    for seed in seeds:
        whole = [
            Job(seed, split.name, split.train, split.test, 0).without_faces(faceless)
            for split in scheme.splits(samples, rows, seed)
        ]
        epoch_size = max(len(job.train) for job in whole)
        for job in whole:
            train = job.train
            if has_copies:
                train = train[~np.isin(groups[train], groups[job.test])]
            if not len(train):
                raise UserError(
                    f"fold '{job.name}' has nothing to train on: each of its training samples "
                    "has no face or is a copy of a test image",
                    "`fer check` lists them.",
                )
            withheld = len(job.train) - len(train)
            jobs.append(replace(job, train=train, epoch_size=epoch_size, withheld=withheld))
    return jobs
