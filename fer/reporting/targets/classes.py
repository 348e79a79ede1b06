"""Classes: confusion matrices, each class's F1, and what the models look at."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, cast

import numpy as np
import pandas as pd

from fer.core.recipe import FACE_TEMPLATE
from fer.core.targets import NO_ANSWER, Classes
from fer.reporting.entries import Entry
from fer.reporting.groups import Group
from fer.reporting.panels import WARM, Figure, Heatmap, Plot, shades, shorten
from fer.reporting.published import megc2019
from fer.reporting.targets.base import DETECTION_HEADINGS, Presentation, f1_map
from fer.reporting.targets.reviewing import NO_ANSWER_TEXT, TIE_BREAK, Cases, Reviewing, Wording

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas

_MAP_CELLS, _MAPS_PER_ROW = 14, 4


def _figures(group: Group) -> Iterator[Figure]:
    caption = (
        "Confusion matrices. Rows are true classes, with their number of test samples; columns are "
        "predictions. Cells are percentages of the row, over all seeds."
    )
    yield Figure("confusion", caption, [_confusion(entry) for entry in group.entries])
    yield Figure("classes", "F1 of each class, as a mean over seeds.", [f1_map(group)])


def _confusion(entry: Entry) -> Heatmap:
    target = cast(Classes, entry.answers.target)
    counts = target.confusion(entry.answers.total).mean(0)
    sizes = counts.sum(1)
    columns = [*target.names, NO_ANSWER_TEXT] if counts[:, -1].any() else target.names
    shares = counts[:, : len(columns)] / np.where(sizes, sizes, np.nan)[:, None]
    rows = [f"{name} ({size:,.0f})" for name, size in zip(target.names, sizes, strict=True)]
    return Heatmap(entry.label, rows, columns, shares, 100 * shares, "%.0f", "true \\ predicted, %")


def _explanations(group: Group) -> Iterator[Figure]:
    if changes := dict(_accuracy_changes(group)):
        table = pd.DataFrame(list(changes.values()))
        points = table.to_numpy().round(1) + 0.0  # adding zero turns -0.0 into 0.0
        shares = (-points / max(-np.nanmin(points), 10)).clip(0, 1)
        title = "Accuracy change, points"
        yield Figure(
            "occlusion",
            "Change in accuracy, in points, when a segment is hidden. Darker is a greater loss.",
            [Heatmap(title, list(changes), list(table), shares, points, "%+.1f")],
        )
    names = group.target.names
    size = 0.95 * min(len(names), _MAPS_PER_ROW), 1.1 * -(-len(names) // _MAPS_PER_ROW)
    panels = [
        Plot(entry.label, size, partial(_draw_face_maps, names, entry.run.attention[entry.method]))
        for entry in group.entries
        if entry.run.attention and entry.method in entry.run.attention
    ]
    if panels:
        caption = (
            "Mean Grad-CAM map of each true class over the face crop, each scaled to its own peak. "
            "Darker matters more; the marks show where the eyes, nose and mouth usually lie."
        )
        yield Figure("attention", caption, panels)


def _accuracy_changes(group: Group) -> Iterator[tuple[str, dict[str, float]]]:
    for entry in group.entries:
        table = entry.run.occlusion
        if table is not None and len(rows := table[table["method"] == entry.method]):
            accuracy = rows.groupby("segment", sort=False)["accuracy"].mean()
            yield entry.label, (100 * (accuracy.drop("none") - accuracy["none"])).to_dict()


def _draw_face_maps(names: Sequence[str], maps: np.ndarray, canvas: "Canvas") -> None:
    """Draw coarse maps over marks for the eyes, nose and mouth, never over a face."""
    axes = canvas.subplots()
    axes.set(aspect="equal")
    axes.set_axis_off()
    axes.invert_yaxis()
    for at, (name, values) in enumerate(zip(names, np.nan_to_num(maps), strict=True)):
        left, top = 1.1 * (at % _MAPS_PER_ROW), 1.3 * (at // _MAPS_PER_ROW)
        coarse = _coarse(_coarse(values).T).T
        ys, xs = (np.linspace(0, 1, cells + 1) for cells in coarse.shape)
        colours = shades(coarse / (coarse.max() or 1)) / 255
        axes.pcolormesh(left + xs, top + ys, colours, edgecolor="face", linewidth=0.3)
        axes.text(left + 0.5, top - 0.06, shorten(name), ha="center")
        marks = FACE_TEMPLATE + np.array([left, top])
        axes.plot(*marks.T, "o", color=WARM, markeredgecolor="white", markersize=4.5)
        axes.plot(*marks[-2:].T, color=WARM)


def _coarse(values: np.ndarray) -> np.ndarray:
    bands = np.array_split(values, min(len(values), _MAP_CELLS))
    return np.stack([band.mean(0) for band in bands])


def _errors(cases: Cases) -> np.ndarray:
    is_true = cases.labels[:, None] == np.arange(len(cases.names))
    lead = np.where(is_true, -np.inf, cases.scores).max(1) - cases.scores[is_true]
    # An outside method's scores may be of any size, so the arctangent bounds them.
    doubt = np.nan_to_num(np.arctan(lead))
    return (cases.labels != cases.predicted) + TIE_BREAK * doubt


def _truths(cases: Cases) -> Iterator[Wording]:
    return (Wording(cases.names[label], [cases.names[label]]) for label in cases.labels)


def _answers(cases: Cases) -> Iterator[Wording]:
    scores = np.take_along_axis(cases.scores, cases.predicted[:, None], 1)[:, 0]
    for predicted, score, unknown in zip(cases.predicted, scores, np.isnan(scores), strict=True):
        name = NO_ANSWER_TEXT if predicted == NO_ANSWER else cases.names[predicted]
        yield Wording(name if unknown else f"{name} {score:.2f}", [name])


PRESENTATION = Presentation(
    output="class",
    outputs="classes",
    output_headings=DETECTION_HEADINGS,
    corpus_metrics=("uf1", "uar"),
    subject_metric="accuracy",
    tables=megc2019.tables,
    figures=_figures,
    reviewing=Reviewing(
        order="Those are the wrong answers that scored furthest above the true class.",
        truth_filter="True class",
        answer_filter="Predicted class",
        exact=True,
        errors=_errors,
        truths=_truths,
        answers=_answers,
    ),
    explanations=_explanations,
)
