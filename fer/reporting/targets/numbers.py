"""Numbers: each column's CCC and RMSE, and predictions plotted against labels."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from fer.core.targets import Continuous
from fer.evaluation.statistics import Answers
from fer.reporting.groups import Group
from fer.reporting.panels import ACCENT, WARM, Figure, Plot, shorten
from fer.reporting.table import Column, Table
from fer.reporting.targets.base import Presentation, output_table
from fer.reporting.targets.reviewing import NO_ANSWER_TEXT, Cases, Reviewing, Wording

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas

_MOST_POINTS = 1000
_SIDE, _GAP = 1.6, 0.5  # inches


def _tables(group: Group) -> Iterator[Table]:
    names, headings = group.target.names, group.target.headings.values()
    if len(names) > 1:
        columns = [Column(heading, name) for name in names for heading in headings]
        yield output_table(group, "each column", columns, [])


def _figures(group: Group) -> Iterator[Figure]:
    size = (_SIDE + _GAP) * len(group.target.names) - _GAP, _SIDE
    panels = [Plot(e.label, size, partial(_draw_scatter, e.answers)) for e in group.entries]
    caption = (
        f"The first seed's predictions against the labels, for at most {_MOST_POINTS:,} samples "
        "drawn at random. Perfect predictions lie on the dashed line."
    )
    yield Figure("scatter", caption, panels)


def _draw_scatter(answers: Answers, canvas: "Canvas") -> None:
    rows = np.random.default_rng(0).permutation(np.flatnonzero(answers.seed == 0))[:_MOST_POINTS]
    names = answers.target.names
    grid = canvas.subplots(1, len(names), squeeze=False, gridspec_kw={"wspace": _GAP / _SIDE})
    for at, (axes, name) in enumerate(zip(grid[0], names, strict=True)):
        true, predicted = answers.labels[rows, at], answers.predicted[rows, at]
        axes.plot(true, predicted, ".", color=ACCENT, alpha=0.45, markersize=4, markeredgewidth=0)
        ends = np.nanmin([true, predicted]), np.nanmax([true, predicted])
        axes.plot(ends, ends, "--", color=WARM, linewidth=1)
        axes.set(xlabel=f"true {shorten(name)}", ylabel="predicted" * (at == 0))
        axes.grid()


def _residuals(cases: Cases) -> np.ndarray:
    """Return errors in standard deviations of the labels, so that no column's unit matters."""
    spread = cases.labels.std(0)
    return (np.nan_to_num(cases.predicted) - cases.labels) / np.where(spread, spread, 1)


def _errors(cases: Cases) -> np.ndarray:
    return np.sqrt(np.square(_residuals(cases)).mean(1))


def _in_words(names: Sequence[str], values: Sequence[float]) -> str:
    digits = (
        np.format_float_positional(v, 3, fractional=bool(abs(v) >= 100), trim="-") for v in values
    )
    return ", ".join(
        f"{name}\N{NO-BREAK SPACE}{text}" for name, text in zip(names, digits, strict=True)
    )


def _truths(cases: Cases) -> Iterator[Wording]:
    low, high = np.quantile(cases.labels, [1 / 3, 2 / 3], axis=0)
    thirds = np.select([cases.labels <= low, cases.labels > high], ["lowest", "highest"], "middle")
    for values, row in zip(cases.labels.tolist(), thirds.tolist(), strict=True):
        tags = [f"{name}: {third} third" for name, third in zip(cases.names, row, strict=True)]
        yield Wording(_in_words(cases.names, values), tags)


def _answers(cases: Cases) -> Iterator[Wording]:
    for values, residuals in zip(cases.predicted, _residuals(cases), strict=True):
        if np.isnan(values).any():
            yield Wording(NO_ANSWER_TEXT, [NO_ANSWER_TEXT])
            continue
        worst = abs(residuals).argmax()
        tag = f"{cases.names[worst]} too {'high' if residuals[worst] > 0 else 'low'}"
        yield Wording(_in_words(cases.names, values), [tag] if residuals.any() else [])


PRESENTATION = Presentation(
    output="column",
    outputs="columns",
    output_headings=Continuous.headings,
    corpus_metrics=("ccc", "rmse"),
    subject_metric="rmse",
    tables=_tables,
    figures=_figures,
    reviewing=Reviewing(
        order="Errors are measured in standard deviations of each column's labels.",
        truth_filter="True value",
        answer_filter="Largest error",
        exact=False,
        errors=_errors,
        truths=_truths,
        answers=_answers,
    ),
)
