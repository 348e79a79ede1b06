"""Which training rows to validate on: only people and images that the model has never seen."""

from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from fer.core.errors import UserError
from fer.core.samples import Samples
from fer.evaluation.jobs import NO_ROWS, Job, plan_jobs
from fer.evaluation.splits import Scheme

_DRAWS = 20


@dataclass(frozen=True)
class Validation:
    """Plans jobs whose `test` rows are for validation. Those may be none.

    Attributes:
        groups: Equal for copies of one image.
        faceless: The rows without a face.
        seen: The rows whose image or person a base model was trained on.
    """

    samples: Samples
    groups: np.ndarray
    faceless: np.ndarray
    seen: np.ndarray = field(default_factory=NO_ROWS.copy)

    def drawn(self, rows: np.ndarray, share: float, seed: int) -> Job:
        """Hold out a share of the unseen subjects, or a stratified share where those are unknown.

        Nothing is held out if `share` is 0, or if no draw leaves every class to train on.
        """
        samples, scheme = self.samples, Scheme("holdout", share)
        unseen = self._unlike(rows, self.seen)
        whole = Job(seed, "all", rows, NO_ROWS, 0).without_faces(self.faceless)
        seen = np.setdiff1d(whole.train, unseen)
        for draw in range(seed, seed + _DRAWS) if share and len(unseen) else ():
            with suppress(UserError):  # too few subjects or samples to divide
                (job,) = plan_jobs(scheme, samples, unseen, [draw], self.groups, self.faceless)
                train = np.union1d(job.train, seen)
                if len(job.test) and np.isin(samples.strata[job.test], samples.strata[train]).all():
                    return replace(
                        job, seed=seed, train=train, epoch_size=job.epoch_size + len(seen)
                    )
        return replace(whole, epoch_size=len(whole.train))

    def official(self, train: np.ndarray, held: np.ndarray, seed: int) -> Job:
        """Validate on a corpus's own part, less the images and people that training shows."""
        held = self._unlike(held, np.union1d(train, self.seen))
        job = Job(seed, "official", train, held, 0).without_faces(self.faceless)
        return replace(job, epoch_size=len(job.train))

    def first_fold(self, scheme: Scheme, rows: np.ndarray, seed: int) -> Job:
        """Validate on the first fold of a split, less what a base model has seen."""
        job = plan_jobs(scheme, self.samples, rows, [seed], self.groups, self.faceless)[0]
        return replace(
            job,
            test=self._unlike(job.test, self.seen),
            unanswered=self._unlike(job.unanswered, self.seen),
        )

    def _unlike(self, rows: np.ndarray, known: np.ndarray) -> np.ndarray:
        """Return those of `rows` that share neither image nor person with the `known` rows."""
        alike = np.isin(self.groups[rows], self.groups[known])
        if self.samples.has_subjects:
            alike |= np.isin(self.samples.people[rows], self.samples.people[known])
        return rows[~alike]
