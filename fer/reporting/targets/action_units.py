"""Action units: each unit's F1, beside that of always saying yes."""

from collections.abc import Iterator
from itertools import compress

import numpy as np

from fer.reporting.groups import Group
from fer.reporting.panels import Figure
from fer.reporting.published import cd6me
from fer.reporting.table import Column, Table
from fer.reporting.targets.base import DETECTION_HEADINGS, Presentation, f1_map, output_table
from fer.reporting.targets.reviewing import TIE_BREAK, Cases, Reviewing, Wording


def _tables(group: Group) -> Iterator[Table]:
    notes = []
    if not group.baseline.per_output["support"].all():
        notes.append("A unit that no test sample has is left blank, and out of the mean.")
    yield output_table(group, "F1 of each action unit", [*map(Column, group.target.names)], notes)
    yield from cd6me.tables(group)


def _figures(group: Group) -> Iterator[Figure]:
    caption = "F1 of each unit. A method has learnt a unit only where it beats the last row."
    yield Figure("units", caption, [f1_map(group)])


def _errors(cases: Cases) -> np.ndarray:
    doubt = np.nan_to_num(abs(cases.labels - cases.scores)).mean(1)
    return (cases.labels != cases.predicted).sum(1) + TIE_BREAK * np.arctan(doubt)


def _truths(cases: Cases) -> Iterator[Wording]:
    for flags in cases.labels.tolist():
        units = list(compress(cases.names, flags)) or ["none"]
        yield Wording(" ".join(units), units)


def _answers(cases: Cases) -> Iterator[Wording]:
    excess = (cases.predicted - cases.labels).tolist()
    for flags, signs in zip(cases.predicted.tolist(), excess, strict=True):
        missed = [name for name, sign in zip(cases.names, signs, strict=True) if sign < 0]
        false = [name for name, sign in zip(cases.names, signs, strict=True) if sign > 0]
        text = " ".join(compress(cases.names, flags)) or "none"
        tags = [f"{name} missed" for name in missed] + [f"{name} false alarm" for name in false]
        yield Wording(f"{text} (missed {' '.join(missed)})" if missed else text, tags)


PRESENTATION = Presentation(
    output="action unit",
    outputs="action units",
    output_headings=DETECTION_HEADINGS,
    corpus_metrics=("f1",),
    subject_metric="f1",
    tables=_tables,
    figures=_figures,
    reviewing=Reviewing(
        order="Those are the samples with the most missed or falsely predicted units.",
        truth_filter="True unit",
        answer_filter="Error",
        exact=True,
        errors=_errors,
        truths=_truths,
        answers=_answers,
    ),
)
