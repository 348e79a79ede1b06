"""The figures that every target has."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from fer.reporting.entries import Entry
from fer.reporting.groups import Group
from fer.reporting.panels import ACCENT, MUTED, WARM, Figure, Heatmap, Plot, shorten
from fer.reporting.targets import presentation

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas

_MOST_SUBJECTS = 80
_CURVES_PER_PLOT = 10  # matplotlib has ten colours


def every_figure(group: Group) -> list[Figure]:
    explain = presentation(group).explanations
    return [scores(group), *errors(group), *training(group), *(explain(group) if explain else ())]


def scores(group: Group) -> Figure:
    size = 2.0, 0.21 * len(group.entries) + 0.1
    panels = [
        Plot(heading, size, partial(_draw_scores, group, metric))
        for metric, heading in group.target.headings.items()
    ]
    caption = (
        "Means with 95% intervals. Small dots are single seeds, where they differ. "
        f"Dashed line: {group.target.baseline_name.lower()}."
    )
    return Figure("scores", caption, panels)


def _draw_scores(group: Group, metric: str, canvas: "Canvas") -> None:
    axes, entries = canvas.subplots(), group.entries
    rows = range(len(entries))
    axes.axvline(group.baseline.scores[metric].mean(), color=WARM, linestyle="--", linewidth=1)
    if group.jackknife:
        low, high = np.array([group.interval(metric, entry) for entry in entries]).T
        axes.hlines(rows, low, high, color=ACCENT)
    seeds = [
        (value, row + 0.3)
        for row, entry in enumerate(entries)
        if np.ptp(entry.per_seed[metric])
        for value in entry.per_seed[metric]
    ]
    axes.plot(*np.reshape(seeds, (-1, 2)).T, ".", color=MUTED, markersize=2)
    axes.plot([entry.mean(metric) for entry in entries], rows, "o", color=ACCENT, markersize=4.5)
    axes.set(ylim=(len(entries) - 0.4, -0.6), yticks=[])
    axes.grid(axis="x")
    place = axes.get_yaxis_transform()
    for row, entry in enumerate(entries):  # as plain text, which is far quicker than ticks
        axes.text(-0.03, row, shorten(entry.label), ha="right", va="center", transform=place)


def errors(group: Group) -> Iterator[Figure]:
    """Yield the target's own figures, then the scores by subject."""
    shown = presentation(group)
    yield from shown.figures(group)
    if not group.has_subjects:
        return
    metric = shown.subject_metric
    heading, table = group.target.headings[metric], group.by_subject(metric)
    sign = -1 if metric in group.target.lower_is_better else 1
    hardest = table.iloc[np.argsort(sign * table.mean(axis=1), kind="stable")[:_MOST_SUBJECTS]]
    values = hardest.to_numpy().T
    darkest = (values.max() or 1) if metric in group.target.bounds else 1
    panel = Heatmap(heading, list(hardest), list(hardest.index), values / darkest, values, "%.2f")
    which = "each subject" if len(hardest) == len(table) else f"{len(hardest)} subjects"
    caption = f"{heading} on {which}, the hardest first, from 0 (pale) to {darkest:.3g} (dark)."
    yield Figure("subjects", caption, [panel])


def training(group: Group) -> Iterator[Figure]:
    networks = [entry for entry in group.entries if any(entry.info.loss)]
    panels = [
        Plot("Training loss", (3.2, 1.8), partial(_draw_loss, networks[at : at + _CURVES_PER_PLOT]))
        for at in range(0, len(networks), _CURVES_PER_PLOT)
    ]
    if panels:
        yield Figure("loss", "Training loss as a mean over folds, with a line per seed.", panels)


def _draw_loss(entries: Sequence[Entry], canvas: "Canvas") -> None:
    axes, handles = canvas.subplots(), []
    for at, entry in enumerate(entries):
        for loss in entry.info.loss:
            epochs = range(1, len(loss) + 1)
            (line,) = axes.plot(
                epochs, loss, f".-C{at}", linewidth=1, markevery=[-1] if loss else []
            )
        handles.append(line)
    axes.set(xlabel="epoch", ylim=(min(0, axes.dataLim.y0), None))
    axes.locator_params("x", integer=True)
    axes.grid(axis="y")
    names = [shorten(entry.label) for entry in entries]
    axes.legend(handles, names, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
