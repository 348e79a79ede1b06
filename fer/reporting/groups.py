"""Runs sorted into groups whose methods were tested alike, and so may be ranked and compared."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd

from fer.core.errors import UserError
from fer.core.run import Run, RunInfo
from fer.core.targets import Intervals, Target
from fer.core.wording import counted
from fer.evaluation.statistics import Answers, Difference, Jackknife
from fer.reporting.entries import Entry, read_entries
from fer.reporting.table import listed


@dataclass(frozen=True, eq=False)
class Group:
    """Methods tested on the same samples in the same folds, best first.

    Attributes:
        against: The method that was planned to be tested against each of the others.
        number: Its place in a report of several groups; 0 if it is the only one.
        difference: What sets it apart from the other groups, in words.
    """

    entries: list[Entry]
    runs: list[Run]
    against: Entry | None = None
    number: int = 0
    difference: str = ""

    @property
    def info(self) -> RunInfo:
        return self.runs[0].info

    @property
    def target(self) -> Target:
        return self.info.target

    @property
    def main_heading(self) -> str:
        return self.target.headings[self.target.main_metric]

    @property
    def units(self) -> pd.DataFrame:
        return self.entries[0].units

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
    def left_out(self) -> int:
        return max(entry.left_out for entry in self.entries)

    @property
    def grids(self) -> list[str]:
        return sorted({entry.info.grid for entry in self.entries if entry.info.grid})

    @cached_property
    def data_caveats(self) -> list[str]:
        recorded = list(dict.fromkeys(text for run in self.runs for text in run.info.caveats))
        duplicates = max(
            len({p.sample or p.message for p in run.info.problems if p.kind == "duplicate"})
            for run in self.runs
        )
        caveats = {
            "Synthetic data: these scores say nothing about real faces.": self.info.synthetic,
            **dict.fromkeys(recorded, True),
            # Format 1 recorded no caveats.
            f"{counted(self.left_out, 'sample')} left out (missing, unreadable or no face).": (
                self.left_out and not recorded
            ),
            f"{counted(duplicates, 'duplicate image')}: see the report's audit.": duplicates,
        }
        return [text for text, applies in caveats.items() if applies]

    @property
    def method_caveats(self) -> list[str]:
        caveats = {
            f"The variants of {listed(self.grids)} come from a grid and are ranked on the test "
            "folds, so the best one's score is too high. `search` chooses inside each fold.": (
                self.grids
            ),
            "A fixed threshold was given, not chosen on other subjects.": any(
                Intervals.fixed_threshold in entry.info.caveats for entry in self.entries
            ),
            "Methods marked outside were trained elsewhere, so fer can't check what they saw.": any(
                entry.info.outside for entry in self.entries
            ),
        }
        return [text for text, applies in caveats.items() if applies]

    @property
    def caveats(self) -> list[str]:
        """What every table and figure of these scores must say."""
        caveats = self.data_caveats + self.method_caveats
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
    def baseline(self) -> Answers:
        return self.entries[0].answers.baseline()

    def by_subject(self, metric: str) -> pd.DataFrame:
        """Return a row for each known subject and a column for each method, over all seeds."""
        known = (self.units["subject"] != "").to_numpy()
        names = self.units["subject"]
        if self.entries[0].by_corpus:
            names = self.units["dataset"] + "/" + names
        part = known.cumsum() * known  # part 0 collects the samples without a subject
        tallies = (entry.answers.tallies(part)[1:].sum(1) for entry in self.entries)
        columns = np.stack([self.target.metrics(sums)[metric] for sums in tallies], 1)
        return pd.DataFrame(columns, names[known], [entry.label for entry in self.entries])

    @cached_property
    def jackknife(self) -> Jackknife | None:
        """None if there is only one unit."""
        return Jackknife([entry.answers for entry in self.entries]) if len(self.units) > 1 else None

    def interval(self, metric: str, entry: Entry) -> tuple[float, float] | None:
        position = self.entries.index(entry)
        return self.jackknife.interval(metric, position) if self.jackknife else None

    @cached_property
    def all_pairs(self) -> list[Difference]:
        return self._tests(combinations(range(len(self.entries)), 2))

    @cached_property
    def tests(self) -> list[Difference]:
        """The planned method against each of the others or, without a plan, the best one."""
        if self.against is None:
            return self.all_pairs[: len(self.entries) - 1]
        planned = self.entries.index(self.against)
        return self._tests((planned, at) for at in range(len(self.entries)) if at != planned)

    @cached_property
    def leaders(self) -> list[Entry]:
        """The best method and those not shown to be worse; empty unless each has a verdict."""
        if self.against or not self.tests or not all(test.conclusive for test in self.tests):
            return []
        level = [test.second for test in self.tests if not test.significant]
        return [self.entries[at] for at in (0, *level)]

    def _tests(self, pairs: Iterable[tuple[int, int]]) -> list[Difference]:
        return self.jackknife.differences(self.target.main_metric, pairs) if self.jackknife else []


def group_runs(runs: Sequence[Run], against: str | None = None) -> list[Group]:
    """Return the groups in order of appearance. Nothing is ever compared across two of them.

    Args:
        against: The planned method. By default it is the one that a group's runs recorded.
    """
    by_key: dict[tuple[Hashable, ...], list[Entry]] = defaultdict(list)
    for run in runs:
        info = run.info
        for entry in read_entries(run):
            outputs = info.target.kind, info.target.names
            by_key[info.samples_key, outputs, info.split, entry.folds].append(entry)
    groups = []
    for number, (key, entries) in enumerate(by_key.items(), 1):
        main = entries[0].answers.target.main_metric
        ranked = sorted(_with_distinct_names(entries), key=lambda entry: -entry.mean(main))
        own_runs = list({id(entry.run): entry.run for entry in entries}.values())
        group = Group(ranked, own_runs, _planned(ranked, against))
        if reasons := sorted({_what_differs(key, other) for other in by_key if other != key}):
            group = replace(group, number=number, difference=" or ".join(reasons))
        groups.append(group)
    if against is not None and not any(group.against for group in groups):
        names = dict.fromkeys(entry.name for group in groups for entry in group.entries)
        raise UserError(
            f"--against names '{against}', which is not one of the report's methods",
            f"They are: {', '.join(names)}.",
        )
    return groups


def _planned(entries: list[Entry], against: str | None) -> Entry | None:
    """Runs that planned different methods have no common plan, so all their pairs are tested."""
    if against is None:
        found = [entry for entry in entries if entry.method == entry.run.info.against]
    else:
        found = [entry for entry in entries if entry.name == against]
    return found[0] if len(found) == 1 else None


def _what_differs(key: tuple[Hashable, ...], other: tuple[Hashable, ...]) -> str:
    reasons = (
        "different samples",
        "different classes or outputs",
        "a different split",
        "different folds",
    )
    return next(reason for reason, a, b in zip(reasons, key, other, strict=True) if a != b)


def _with_distinct_names(entries: list[Entry]) -> list[Entry]:
    methods = Counter(entry.method for entry in entries)
    folders = Counter((entry.method, entry.run.folder.name) for entry in entries)

    def name(entry: Entry) -> str:
        folder = entry.run.folder
        where = folder.name if folder.name and folders[entry.method, folder.name] == 1 else folder
        return entry.method if methods[entry.method] == 1 else f"{entry.method} ({where})"

    return [replace(entry, name=name(entry)) for entry in entries]
