"""Runs sorted into groups whose methods were tested alike, and so may be ranked and compared."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from fer.core.errors import UserError
from fer.core.run import MethodInfo, Run, RunInfo
from fer.evaluation.metrics import scores
from fer.evaluation.statistics import Answers, Bootstrap, Difference

METRIC_NAMES = {"accuracy": "Accuracy", "uf1": "UF1", "uar": "UAR"}
RANKED_BY = "uf1"
LEFT_OUT = ("unusable", "no-face")


@dataclass(frozen=True, eq=False)
class Entry:
    """One method of one run.

    Attributes:
        name: The method's name, with its run's if another run of the group has that method too.
        units: The `dataset` and `subject` of each unit that `answers` refers to.
    """

    name: str
    method: str
    run: Run
    answers: Answers
    units: pd.DataFrame

    @property
    def info(self) -> MethodInfo:
        return self.run.info.methods[self.method]

    @cached_property
    def counts(self) -> np.ndarray:
        """A confusion matrix for each seed."""
        return self.answers.counts(len(self.run.info.classes))

    @cached_property
    def per_seed(self) -> dict[str, np.ndarray]:
        return scores(self.counts)

    def mean(self, metric: str) -> float:
        return float(self.per_seed[metric].mean())

    @cached_property
    def corpus_counts(self) -> dict[str, np.ndarray]:
        """`counts` within each source corpus."""
        codes, names = pd.factorize(self.units["dataset"], sort=True)
        corpus, classes = codes[self.answers.unit], len(self.run.info.classes)
        return {name: self.answers.counts(classes, corpus == at) for at, name in enumerate(names)}


@dataclass(frozen=True, eq=False)
class Group:
    """Methods tested on the same samples in the same folds, best first.

    Attributes:
        number: Its place in a report of several groups; 0 if it is the only one.
        difference: What sets it apart from the other groups, in words.
    """

    entries: list[Entry]
    runs: list[Run]
    number: int = 0
    difference: str = ""

    @property
    def info(self) -> RunInfo:
        return self.runs[0].info

    @property
    def units(self) -> pd.DataFrame:
        return self.entries[0].units

    @property
    def corpora(self) -> list[str]:
        return list(self.entries[0].corpus_counts)

    @property
    def has_subjects(self) -> bool:
        return bool((self.units["subject"] != "").any())

    @property
    def unit_name(self) -> str:
        return "subject" if self.has_subjects else "sample"

    @property
    def title(self) -> str:
        info, prefix = self.info, f"Group {self.number}: " if self.number else ""
        protocol = f" ({info.protocol})" if info.protocol else ""
        return f"{prefix}{info.dataset}{protocol}, split {info.split}"

    @property
    def size(self) -> str:
        info, tested = self.info, round(self.entries[0].counts.sum((1, 2)).mean())
        parts = [
            counted(info.samples, "sample") + (f" ({tested:,} tested)" * (tested != info.samples)),
            counted(info.subjects, "subject") if self.has_subjects else "no subject ids",
            counted(len(info.classes), "class", "classes"),
        ]
        return ", ".join(parts)

    def affected(self, *kinds: str) -> int:
        """Return how many samples have a problem of these kinds, in the run that has most."""
        return max(
            len({p.sample or p.message for p in run.info.problems if p.kind in kinds})
            for run in self.runs
        )

    @property
    def data_caveats(self) -> list[str]:
        left_out, duplicates = self.affected(*LEFT_OUT), self.affected("duplicate")
        caveats = {
            "Synthetic data: these scores say nothing about real faces.": self.info.synthetic,
            f"{counted(left_out, 'sample')} left out (missing, unreadable or no face).": left_out,
            f"{counted(duplicates, 'duplicate image')}: see the report's audit.": duplicates,
        }
        return [text for text, applies in caveats.items() if applies]

    @property
    def caveats(self) -> list[str]:
        """What every table and figure of these scores must say."""
        caveats = self.data_caveats
        if self.info.shares_subjects:
            puts = "puts" if self.has_subjects else "may put"
            caveats.append(
                f"This split {puts} the same person in training and test, so its scores overstate "
                "those on new people."
            )
        if self.number:
            caveats.append(f"Not comparable with the other groups: {self.difference}.")
        return caveats

    @cached_property
    def subject_accuracy(self) -> pd.DataFrame:
        """A row for each known subject and a column for each method, over all seeds."""
        names = self.units["subject"]
        if len(self.corpora) > 1:
            names = self.units["dataset"] + "/" + names
        columns = [
            np.bincount(a.unit, a.label == a.predicted) / np.bincount(a.unit)
            for a in (entry.answers for entry in self.entries)
        ]
        table = pd.DataFrame(np.stack(columns, 1), names, [entry.name for entry in self.entries])
        return table[(self.units["subject"] != "").to_numpy()]

    @cached_property
    def bootstrap(self) -> Bootstrap | None:
        """None if there is only one unit to resample."""
        answers = [entry.answers for entry in self.entries]
        return Bootstrap(answers, len(self.info.classes)) if len(self.units) > 1 else None

    @cached_property
    def differences(self) -> list[Difference]:
        return self.bootstrap.differences(RANKED_BY) if self.bootstrap else []

    def interval(self, metric: str, entry: Entry) -> tuple[float, float] | None:
        position = self.entries.index(entry)
        return self.bootstrap.interval(metric, position) if self.bootstrap else None

    @cached_property
    def leaders(self) -> list[Entry]:
        """The best method and those within noise of it; empty without tests."""
        tied = [test.second for test in self.differences if not (test.first or test.significant)]
        return [self.entries[at] for at in (0, *tied)] if self.differences else []


def counted(number: int, singular: str, plural: str = "") -> str:
    return f"{number:,} {singular if number == 1 else plural or singular + 's'}"


def majority_floor(counts: np.ndarray) -> dict[str, float]:
    """Return the scores of always naming the commonest test class, given each seed's confusion."""
    support = counts.sum(-1)
    constant = np.zeros_like(counts)
    constant[..., support.sum(0).argmax()] = support
    return {name: float(values.mean()) for name, values in scores(constant).items()}


def group_runs(runs: Sequence[Run]) -> list[Group]:
    """Return the groups in order of appearance. Nothing is ever compared across two of them."""
    by_key: dict[tuple[Hashable, ...], list[Entry]] = defaultdict(list)
    for run in runs:
        info = run.info
        for entry, folds in _entries(run):
            by_key[info.samples_key, tuple(info.classes), info.split, folds].append(entry)
    groups = []
    for number, (key, entries) in enumerate(by_key.items(), 1):
        ranked = sorted(_with_distinct_names(entries), key=lambda entry: -entry.mean(RANKED_BY))
        group = Group(ranked, list({id(entry.run): entry.run for entry in entries}.values()))
        if reasons := sorted({_what_differs(key, other) for other in by_key if other != key}):
            group = replace(group, number=number, difference=" or ".join(reasons))
        groups.append(group)
    return groups


def _what_differs(key: tuple[Hashable, ...], other: tuple[Hashable, ...]) -> str:
    reasons = ("different samples", "different classes", "a different split", "different folds")
    return next(reason for reason, a, b in zip(reasons, key, other, strict=True) if a != b)


def _with_distinct_names(entries: list[Entry]) -> list[Entry]:
    methods = Counter(entry.method for entry in entries)
    folders = Counter((entry.method, entry.run.folder.name) for entry in entries)

    def name(entry: Entry) -> str:
        folder = entry.run.folder
        where = folder.name if folder.name and folders[entry.method, folder.name] == 1 else folder
        return entry.method if methods[entry.method] == 1 else f"{entry.method} ({where})"

    return [replace(entry, name=name(entry)) for entry in entries]


def _entries(run: Run) -> Iterator[tuple[Entry, Hashable]]:
    """Yield each method with a key that is equal wherever samples fall into the same folds."""
    table, classes = run.predictions, pd.Index(run.info.classes)
    methods = table.groupby("method", sort=False).indices
    label, predicted = (classes.get_indexer(table[name]) for name in ("label", "predicted"))
    if set(methods) != set(run.info.methods) or min(label.min(), predicted.min()) < 0:
        raise _edited(run)
    sample, ids = pd.factorize(table["sample"], sort=True)
    fold, seeds = pd.factorize(table["fold"])[0], table["seed"].to_numpy()

    samples = table[["dataset", "subject"]].iloc[np.unique(sample, return_index=True)[1]]
    samples["alone"] = np.where(samples["subject"] == "", np.arange(len(ids)), -1)
    unit = samples.groupby(list(samples.columns)).ngroup().to_numpy()
    units = samples.iloc[np.unique(unit, return_index=True)[1], :2].reset_index(drop=True)

    for method in run.info.methods:
        rows = methods[method]
        seed = np.unique(seeds[rows], return_inverse=True)[1]
        answers = Answers(seed, unit[sample[rows]], label[rows], predicted[rows])
        entry = Entry(method, method, run, answers, units)
        if abs(entry.mean("accuracy") - run.metrics.get(method, {}).get("accuracy", -1)) > 1e-9:
            raise _edited(run)
        assigned = np.full((answers.seeds, len(ids)), -1)
        assigned[seed, sample[rows]] = fold[rows]
        # Numbering folds by first appearance makes their names irrelevant.
        partitions = {np.where(row < 0, -1, pd.factorize(row)[0]).tobytes() for row in assigned}
        yield entry, (tuple(ids.tolist()), unit.tobytes(), frozenset(partitions))


def _edited(run: Run) -> UserError:
    return UserError(
        f"{run.folder / 'predictions.csv'} doesn't agree with the other files of its run",
        "It has been edited or cut short. Repeat the run's `fer evaluate` command to mend it.",
    )
