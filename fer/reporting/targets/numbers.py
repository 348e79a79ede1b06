"""Numbers: each column's CCC and RMSE, and predictions plotted against labels."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from fer.core.targets import Continuous
from fer.evaluation.statistics import Answers
from fer.reporting.groups import Group
from fer.reporting.panels import ACCENT, WARM, Figure, Plot, shorten
from fer.reporting.table import Column, Table
from fer.reporting.targets.base import Presentation, output_table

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


PRESENTATION = Presentation(
    output="column",
    outputs="columns",
    output_headings=Continuous.headings,
    corpus_metrics=("ccc", "rmse"),
    subject_metric="rmse",
    tables=_tables,
    figures=_figures,
)
