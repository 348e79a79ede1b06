"""The paired tests of a group, as a table and in words."""

from collections.abc import Iterable

import numpy as np

from fer.evaluation.statistics import ALPHA, Difference, least_p
from fer.reporting.groups import Group
from fer.reporting.table import METHOD, Cell, Column, Row, Table, cells, listed

_NOISE, _NO_VERDICT = "within noise", "no verdict"


def finding(group: Group) -> str:
    """Say in plain words what the tests show; empty if there are none."""
    if not group.tests:
        return ""

    def rivals(wanted: str) -> str:
        return listed([group.entries[t.second].label for t in group.tests if verdict(t) == wanted])

    first = group.entries[group.tests[0].first].label
    if group.against:
        phrases = {"better": "better than", "worse": "worse than", _NOISE: "within noise of"}
        parts = [f"{phrase} {names}" for key, phrase in phrases.items() if (names := rivals(key))]
        text = f"In {group.main_heading}, {first} is {'; '.join(parts)}." if parts else ""
    elif rivals(_NOISE):
        text = (
            f"{first} has the highest {group.main_heading}, but its lead over {rivals(_NOISE)} is "
            "within noise."
        )
    elif rivals(_NO_VERDICT):
        text = "No winner is declared."
    else:
        text = (
            f"{first} has the highest {group.main_heading}, and its lead over every other method "
            "is beyond noise."
        )
    if unmeasured := [e.label for e in group.entries if not e.answers.luck_is_measured]:
        text += (
            f" One seed can't measure luck in training, so there is no verdict on "
            f"{listed(unmeasured)}: use three seeds or more."
        )
    return text.strip()


def note(group: Group) -> str:
    """Say how the tests were made and corrected; empty if no pair could be tested."""
    family = group.tests if group.against else group.all_pairs
    pairs = sum(not np.isnan(test.p) for test in family)
    if not pairs:
        return ""
    which = f"the {pairs:,} planned comparisons" if group.against else f"all {pairs:,} pairs"
    which += " that could be tested" * (pairs < len(family))
    correction = f", Holm-corrected for {which}" if pairs > 1 else ""
    text = f"Paired tests by {group.unit_name} at p < {ALPHA}{correction}."
    if pairs * least_p(len(group.units)) >= ALPHA:
        text += f" With {len(group.units)} {group.unit_name}s, no difference could pass."
    return text


def table(title: str, group: Group, tests: Iterable[Difference]) -> Table:
    def row(test: Difference) -> Row:
        interval = "" if np.isnan(test.p) else "[{:+.3f}, {:+.3f}]".format(*test.interval)
        return [
            *cells(group.entries[test.first].label, group.entries[test.second].label),
            *cells(f"{test.difference:+.3f}", interval, _p(test.uncorrected_p), _p(test.p)),
            Cell(verdict(test), strong=test.significant),
        ]

    numbers = (f"{group.main_heading} difference", "95% interval", "Raw p", "Corrected p")
    columns = [METHOD, Column("Against"), *(Column(name, align="right") for name in numbers)]
    meaning = (
        f"Each interval is for its own pair, uncorrected. Within noise means that these "
        f"{group.unit_name}s can't tell two methods apart, not that they are equal."
    )
    notes = [note(group), meaning]
    if not all(entry.answers.luck_is_measured for entry in group.entries):
        notes.append("No verdict: one seed leaves luck in training out of the test.")
    return Table(
        title, [*columns, Column("Finding")], [list(map(row, tests))], notes, group.caveats
    )


def verdict(test: Difference) -> str:
    """Say how the test's first method does against its second."""
    if test.significant:
        return "better" if test.difference > 0 else "worse"
    return _NOISE if test.conclusive else _NO_VERDICT


def _p(value: float) -> str:
    return "" if np.isnan(value) else f"{value:.3f}" if value >= 0.001 else "< 0.001"
