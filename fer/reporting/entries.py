"""A run's methods, read from its predictions table. No other part of a report reads that table."""

import json
import re
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from fer.core.errors import UserError
from fer.core.run import MethodInfo, Run
from fer.evaluation.statistics import Answers


@dataclass(frozen=True, eq=False)
class Entry:
    """One method of one run.

    Attributes:
        name: The method's name, with its run's if another run of the group has that method too.
        units: The `dataset` and `subject` of each resampling unit of `answers`. A unit is a
            subject, or a sample where subjects are unknown.
        folds: Equal for two entries if every sample falls into the same fold in both.
        tested: The number of test samples, as a mean over seeds.
        left_out: The number of samples that have a problem and no prediction.
    """

    name: str
    method: str
    run: Run
    answers: Answers
    units: pd.DataFrame
    folds: Hashable
    tested: int
    left_out: int

    @property
    def info(self) -> MethodInfo:
        return self.run.info.methods[self.method]

    @property
    def marks(self) -> str:
        """What must stand beside the name wherever this method has a score."""
        return ", ".join(dict.fromkeys(["outside"] * self.info.outside + self.info.caveats))

    @property
    def label(self) -> str:
        return f"{self.name} ({self.marks})" if self.marks else self.name

    @property
    def per_seed(self) -> dict[str, np.ndarray]:
        return self.answers.scores

    def mean(self, metric: str) -> float:
        return float(self.per_seed[metric].mean())

    @cached_property
    def by_corpus(self) -> dict[str, Answers]:
        """The answers within each source corpus; empty if there is only one."""
        corpus, names = pd.factorize(self.units["dataset"], sort=True)
        if len(names) == 1:
            return {}
        return {name: self.answers.within(corpus == at) for at, name in enumerate(names)}


def read_entries(run: Run) -> Iterator[Entry]:
    table, target = run.by_sample, run.info.target
    methods = table.groupby("method", sort=False).indices
    if set(methods) != set(run.info.methods):
        raise _edited(run)
    try:
        labels, predicted = target.read_columns(table)
    except (KeyError, ValueError):
        raise _edited(run) from None
    sample, ids = pd.factorize(table["sample"], sort=True)
    fold, seeds = pd.factorize(table["fold"])[0], table["seed"].to_numpy()

    samples = table[["dataset", "subject"]].iloc[np.unique(sample, return_index=True)[1]]
    samples["alone"] = np.where(samples["subject"] == "", np.arange(len(ids)), -1)
    unit = samples.groupby(list(samples.columns)).ngroup().to_numpy()
    units = samples.iloc[np.unique(unit, return_index=True)[1], :2].reset_index(drop=True)
    names = tuple(ids.tolist())
    lost = {p.sample or p.message for p in run.info.problems if p.kind in ("unusable", "no-face")}
    left_out = len(lost.difference(names))

    for method, info in run.info.methods.items():
        rows = methods[method]
        used, seed = np.unique(seeds[rows], return_inverse=True)
        random = info.random
        if random is None and run.info.format == 1:
            random = _random_in_format_1(info)
        answers = Answers(
            target, seed, unit[sample[rows]], labels[rows], predicted[rows], len(used), random
        )
        stored = [run.metrics.get(method, {}).get(name, np.nan) for name in target.headings]
        if not np.allclose([answers.scores[n].mean() for n in target.headings], stored, 1e-6):
            raise _edited(run)
        assigned = np.full((len(used), len(ids)), -1)
        assigned[seed, sample[rows]] = fold[rows]
        # Numbering folds by first appearance makes their names irrelevant.
        partitions = {np.where(row < 0, -1, pd.factorize(row)[0]).tobytes() for row in assigned}
        folds = names, unit.tobytes(), frozenset(partitions)
        tested = run.info.samples if run.has_only_totals else round((assigned >= 0).sum(1).mean())
        yield Entry(method, method, run, answers, units, folds, tested, left_out)


def _random_in_format_1(info: MethodInfo) -> bool | None:
    """Format 1 didn't record whether the seed matters, but its settings often tell."""
    if info.loss:
        return True
    classifiers = set(re.findall(r'"classifier": "([^"]*)"', json.dumps(info.settings)))
    return False if classifiers and classifiers <= {"svm", "knn", "id3"} else None


def _edited(run: Run) -> UserError:
    table = "predictions.csv" if run.videos is None else "videos.csv"
    return UserError(
        f"{run.folder / table} doesn't agree with the other files of its run",
        "It has been edited or cut short. Repeat the run's `fer evaluate` command to mend it.",
    )
