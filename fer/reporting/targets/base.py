"""What a target's module provides, and the tables and charts that several of them use."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from fer.evaluation.statistics import Answers
from fer.reporting.groups import Group
from fer.reporting.panels import Figure, Heatmap
from fer.reporting.table import METHOD, Column, Row, Table, cells
from fer.reporting.targets.reviewing import Reviewing

DETECTION_HEADINGS = {
    "support": "Samples",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
}


@dataclass(frozen=True)
class Presentation:
    """The parts of a report that depend on the kind of target.

    Attributes:
        output, outputs: What one of the target's outputs is called, and several.
        output_headings: The columns of `Target.per_output` that the page lists.
        corpus_metrics: The metrics shown for each source corpus.
        subject_metric: The one shown for each subject, who may have only a few samples.
        tables: Further tables for every format, such as published figures.
        figures: Pictures of the errors.
        reviewing: How `fer review` ranks and words single predictions, if it can.
        explanations: The figures of `--explain`, if the target has any.
        sample: What a sample is called.
    """

    output: str
    outputs: str
    output_headings: Mapping[str, str]
    corpus_metrics: tuple[str, ...]
    subject_metric: str
    tables: Callable[[Group], Iterable[Table]]
    figures: Callable[[Group], Iterable[Figure]]
    reviewing: Reviewing | None
    explanations: Callable[[Group], Iterable[Figure]] | None = None
    sample: str = "sample"


def with_baseline(group: Group) -> list[tuple[str, Answers]]:
    named = [(entry.label, entry.answers) for entry in group.entries]
    return [*named, (group.target.baseline_name, group.baseline)]


def output_scores(answers: Answers, metric: str) -> np.ndarray:
    """Return a metric for each output, or NaN for an output that no test sample has."""
    scores = answers.per_output
    return np.where(scores.get("support", 1) > 0, scores[metric], np.nan)


def output_table(group: Group, title: str, columns: list[Column], notes: list[str]) -> Table:
    """Return a row for each method and for the baseline, with each output's headline metrics."""

    def row(name: str, answers: Answers) -> Row:
        values = np.stack([output_scores(answers, m) for m in group.target.headings], 1).ravel()
        return cells(name, *("" if np.isnan(value) else f"{value:z.3f}" for value in values))

    *rows, floor = (row(*named) for named in with_baseline(group))
    title = f"{group.title}; {title}"
    return Table(title, [METHOD, *columns], [rows, [floor]], notes, group.caveats)


def f1_map(group: Group) -> Heatmap:
    names, answers = zip(*with_baseline(group), strict=True)
    f1 = np.stack([output_scores(each, "f1") for each in answers])
    return Heatmap("F1, %", names, group.target.names, f1, 100 * f1, "%.0f")
