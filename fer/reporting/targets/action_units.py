"""Action units: each unit's F1, beside that of always saying yes."""

from collections.abc import Iterator

from fer.reporting.groups import Group
from fer.reporting.panels import Figure
from fer.reporting.published import cd6me
from fer.reporting.table import Column, Table
from fer.reporting.targets.base import DETECTION_HEADINGS, Presentation, f1_map, output_table


def _tables(group: Group) -> Iterator[Table]:
    notes = []
    if not group.baseline.per_output["support"].all():
        notes.append("A unit that no test sample has is left blank, and out of the mean.")
    yield output_table(group, "F1 of each action unit", [*map(Column, group.target.names)], notes)
    yield from cd6me.tables(group)


def _figures(group: Group) -> Iterator[Figure]:
    caption = "F1 of each unit. A method has learnt a unit only where it beats the last row."
    yield Figure("units", caption, [f1_map(group)])


PRESENTATION = Presentation(
    output="action unit",
    outputs="action units",
    output_headings=DETECTION_HEADINGS,
    corpus_metrics=("f1",),
    subject_metric="f1",
    tables=_tables,
    figures=_figures,
)
