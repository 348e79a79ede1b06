"""A run's predictions, sample by sample, from the worst to the best."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from fer.core.errors import UserError
from fer.core.run import Run
from fer.reporting.entries import Entry
from fer.reporting.groups import group_runs
from fer.reporting.targets import presentation
from fer.reporting.targets.reviewing import Cases, Reviewing, Wording


class Tested(NamedTuple):
    """A test sample. `notes` are the run's findings on it, such as an estimated apex."""

    id: str
    subject: str
    truth: Wording
    notes: Sequence[str]


class Answer(NamedTuple):
    """What one method made of one sample.

    Attributes:
        sample: A position in `Ranking.samples`.
        error: The mean over seeds.
        wrong, seeds: How many seeds were wrong, and how many tested the sample.
        wording: The prediction of the worst seed.
    """

    sample: int
    error: float
    wrong: int
    seeds: int
    wording: Wording


@dataclass(frozen=True)
class Ranking:
    """Every method's answers, the worst first. The methods are in the report's order."""

    run: Run
    reviewing: Reviewing
    caveats: list[str]
    samples: list[Tested]
    answers: dict[Entry, list[Answer]]

    def worst(self, count: int) -> list[str]:
        """Return the ids of this many samples, taken from the top of every method's list alike."""
        place = np.full(len(self.samples), np.inf)
        for answers in self.answers.values():
            np.minimum.at(place, [answer.sample for answer in answers], np.arange(len(answers)))
        return [self.samples[at].id for at in np.argsort(place, kind="stable")[:count]]


def rank(run: Run) -> Ranking:
    groups, table, target = group_runs([run]), run.predictions, run.info.target
    reviewing = presentation(groups[0]).reviewing
    if reviewing is None:
        raise UserError(
            f"{run.folder} is a spotting run, which has no single samples to show",
            "Its predictions.csv marks each hit, and `fer spot --timeline` draws a video's events.",
        )
    scores = table.reindex(columns=[f"score_{name}" for name in target.names]).to_numpy(float)
    cases = Cases(target.names, *target.read_columns(table), scores)
    sample = pd.factorize(table["sample"])[0]
    wrong = (cases.labels != cases.predicted).reshape(len(table), -1).any(1)
    rows = pd.DataFrame({"sample": sample, "error": reviewing.errors(cases), "wrong": wrong})
    rows_of = table.groupby("method").indices

    def answers(entry: Entry) -> list[Answer]:
        by_sample = rows.iloc[rows_of[entry.method]].groupby("sample", as_index=False)
        found = by_sample.agg(
            error=("error", "mean"),
            wrong=("wrong", "sum"),
            seeds=("error", "size"),
            row=("error", "idxmax"),
        ).sort_values("error", ascending=False, kind="stable")
        wordings = reviewing.answers(cases.take(found.pop("row").to_numpy()))
        numbers = found.round(9).itertuples(index=False)
        return [Answer._make((*one, words)) for one, words in zip(numbers, wordings, strict=True)]

    first = np.unique(sample, return_index=True)[1]
    return Ranking(
        run,
        reviewing,
        list(dict.fromkeys(caveat for group in groups for caveat in group.caveats)),
        _tested(run, table.iloc[first], list(reviewing.truths(cases.take(first)))),
        {entry: answers(entry) for group in groups for entry in group.entries},
    )


def _tested(run: Run, rows: pd.DataFrame, truths: list[Wording]) -> list[Tested]:
    notes: dict[str, list[str]] = {}
    for problem in run.info.problems:
        notes.setdefault(problem.sample, []).append(problem.message)
    subjects = rows["subject"]
    if rows["dataset"].nunique() > 1:
        subjects = (rows["dataset"] + "/" + subjects).where(subjects != "", "")
    return [
        Tested(id_, subject, truth, notes.get(id_, ()))
        for id_, subject, truth in zip(rows["sample"], subjects, truths, strict=True)
    ]
