"""The figures of one group of methods."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fer.evaluation.metrics import class_scores
from fer.reporting import charts
from fer.reporting.drawing import Drawing
from fer.reporting.groups import METRIC_NAMES, Entry, Group, majority_floor

MOST_SUBJECTS = 80
_MOST_NUMBERED_CLASSES = 16


@dataclass(frozen=True)
class Figure:
    """Panels under one caption. `name` is what their files' names start with."""

    name: str
    caption: str
    panels: list[Drawing]


def figures(group: Group) -> dict[str, Figure]:
    """Return the figures by name. One that the runs have no data for has no panels."""
    makers = (_scores, _confusion, _classes, _subjects, _loss, _occlusion, _attention)
    return {figure.name: figure for figure in (make(group) for make in makers)}


def _scores(group: Group) -> Figure:
    floor = majority_floor(group.entries[0].counts)

    def panel(metric: str) -> Drawing:
        estimates = [
            charts.Estimate(entry.name, entry.per_seed[metric], group.interval(metric, entry))
            for entry in group.entries
        ]
        return charts.forest(METRIC_NAMES[metric], estimates, floor[metric])

    caption = "Means with 95% intervals. Small dots are single seeds, where they differ."
    return Figure("scores", caption, [panel(metric) for metric in METRIC_NAMES])


def _percent(shares: np.ndarray) -> np.ndarray:
    return np.char.mod("%.0f", 100 * shares)


def _class_map(title: str, rows: list[str], classes: list[str], shares: np.ndarray) -> Drawing:
    if len(classes) <= _MOST_NUMBERED_CLASSES:
        cell = 56 if len(classes) <= 3 else 36 if len(classes) <= 5 else 28
        return charts.heatmap(title, rows, classes, shares, _percent(shares), cell)
    panel = charts.heatmap(title, rows, classes, shares, _percent(shares), 14, numbered=False)
    return charts.add_scale(panel, "0", "100%")


def _confusion(group: Group) -> Figure:
    def panel(entry: Entry) -> Drawing:
        counts = entry.counts.sum(0)
        support = counts.sum(1, keepdims=True)
        shares = counts / np.where(support, support, np.nan)
        sizes = support[:, 0] / entry.answers.seeds
        rows = [f"{name} ({n:,.0f})" for name, n in zip(group.info.classes, sizes, strict=True)]
        matrix = _class_map(entry.name, rows, group.info.classes, shares)
        return charts.add_axis_names(matrix, "true", "predicted, %")

    caption = (
        "Rows are true classes, with their number of test samples; columns are predictions. "
        "Cells are percentages of the row, over all seeds."
    )
    return Figure("confusion", caption, [panel(entry) for entry in group.entries])


def _classes(group: Group) -> Figure:
    f1 = np.stack([class_scores(entry.counts)["f1"].mean(0) for entry in group.entries])
    f1[:, group.entries[0].counts.sum((0, 2)) == 0] = np.nan
    panel = _class_map("F1, %", [entry.name for entry in group.entries], group.info.classes, f1)
    return Figure("classes", "F1 of each class, as a mean over seeds.", [panel])


def _subjects(group: Group) -> Figure:
    accuracy = group.subject_accuracy
    if accuracy.empty:
        return Figure("subjects", "", [])
    hardest = accuracy.iloc[np.argsort(accuracy.mean(axis=1), kind="stable")[:MOST_SUBJECTS]]
    shares, cell = hardest.to_numpy().T, float(np.clip(860 / len(hardest), 11, 24))
    panel = charts.heatmap(
        "Accuracy", list(hardest), list(hardest.index), shares, _percent(shares), cell, False
    )
    which = "each subject" if len(hardest) == len(accuracy) else f"{len(hardest)} subjects"
    caption = f"Accuracy on {which}, the hardest first."
    return Figure("subjects", caption, [charts.add_scale(panel, "0", "100%")])


def _loss(group: Group) -> Figure:
    panels = [charts.curves(e.name, e.info.loss) for e in group.entries if any(e.info.loss)]
    return Figure("loss", "Training loss as a mean over folds, with a line for each seed.", panels)


def _occlusion(group: Group) -> Figure:
    caption = "Change in accuracy, in points, when a segment is hidden. Darker is a greater loss."
    changes = dict(_accuracy_changes(group))
    if not changes:
        return Figure("occlusion", caption, [])
    segments = list(dict.fromkeys(segment for row in changes.values() for segment in row))
    points = np.array(
        [[row.get(segment, np.nan) for segment in segments] for row in changes.values()]
    )
    shares = (-points / max(-np.nanmin(points), 10)).clip(0, 1)
    texts = np.char.mod("%+.1f", points.round(1) + 0.0)
    panel = charts.heatmap("Accuracy change, points", list(changes), segments, shares, texts, 40)
    return Figure("occlusion", caption, [panel])


def _accuracy_changes(group: Group) -> Iterator[tuple[str, dict[str, float]]]:
    for entry in group.entries:
        table = entry.run.occlusion
        if table is not None and len(rows := table[table["method"] == entry.method]):
            accuracy = rows.groupby("segment", sort=False)["accuracy"].mean()
            yield entry.name, (100 * (accuracy.drop("none") - accuracy["none"])).to_dict()


def _attention(group: Group) -> Figure:
    panels = [
        charts.face_maps(entry.name, group.info.classes, entry.run.attention[entry.method])
        for entry in group.entries
        if entry.run.attention and entry.method in entry.run.attention
    ]
    caption = (
        "Mean Grad-CAM map of each true class over the face crop, each scaled to its own peak. "
        "Darker matters more; the marks show where the eyes, nose and mouth usually lie."
    )
    return Figure("attention", caption, panels)
