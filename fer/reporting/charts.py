"""The kinds of chart in a report. They know numbers and names, and nothing of runs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fer.core.recipe import FACE_TEMPLATE
from fer.reporting.drawing import (
    ACCENT,
    GRID,
    INK,
    MUTED,
    WARM,
    WHITE,
    Box,
    Dot,
    Drawing,
    Label,
    Line,
    room_for,
    shades,
    shorten,
    ticks,
)

_ROW = 22
_SMALL = 10.0
_MAP_SIDE, _MAP_CELLS, _MAPS_PER_ROW = 84, 14, 4


@dataclass(frozen=True)
class Estimate:
    name: str
    per_seed: np.ndarray
    interval: tuple[float, float] | None


def forest(title: str, estimates: Sequence[Estimate], floor: float) -> Drawing:
    """Draw each mean with its interval and its seeds, and the floor as a dashed line."""
    names = [shorten(estimate.name) for estimate in estimates]
    left, top, plot = room_for(names) + 10, 18, 210
    bottom = top + _ROW * len(names)
    values = [floor, *(v for e in estimates for v in (*e.per_seed, *(e.interval or ())))]
    marks = ticks(min(values), max(values))

    def x(value: float) -> float:
        return left + plot * (value - marks[0]) / (marks[-1] - marks[0])

    figure = Drawing(title, left + plot + 16, bottom + 20)
    for mark in marks:
        figure.lines.append(Line([(x(mark), top), (x(mark), bottom)], GRID))
        figure.labels.append(Label(x(mark), bottom + 11, f"{mark:g}", colour=MUTED, size=_SMALL))
    figure.lines.append(Line([(x(floor), top - 3), (x(floor), bottom)], WARM, dashed=True))
    caption = Label(x(floor), 7, "majority class", "start", WARM, _SMALL)
    on_the_right = x(floor) > left + plot / 2
    figure.labels.append(caption._replace(anchor="end") if on_the_right else caption)
    for row, (name, estimate) in enumerate(zip(names, estimates, strict=True)):
        y = top + _ROW * (row + 0.5)
        figure.labels.append(Label(left - 8, y, name, "end"))
        if estimate.interval:
            figure.lines.append(Line([(x(end), y) for end in estimate.interval], ACCENT, 1.8))
        if np.ptp(estimate.per_seed):
            figure.dots += [Dot(x(value), y + 6.5, 1.3, MUTED) for value in estimate.per_seed]
        figure.dots.append(Dot(x(estimate.per_seed.mean()), y, 3.6, ACCENT))
    return figure


def heatmap(
    title: str,
    rows: Sequence[str],
    columns: Sequence[str],
    shares: np.ndarray,
    texts: np.ndarray,
    cell: float = 36,
    numbered: bool = True,
) -> Drawing:
    """Draw `shares` from 0 to 1, with `texts` in the cells or, if not `numbered`, as tooltips."""
    rows, columns = [shorten(name) for name in rows], [shorten(name) for name in columns]
    height, longest = min(cell, 28) if numbered else 18, room_for(columns, _SMALL)
    angle = 0 if longest <= cell else 45 if numbered else 90
    left = room_for(rows) + 8
    top = 12 + longest * np.sin(np.radians(angle)) if angle else 18
    overhang = max(longest * 0.71 - cell / 2 + 4, 2) if angle == 45 else 2
    figure = Drawing(title, left + cell * len(columns) + overhang, top + height * len(rows) + 2)
    for column, name in enumerate(columns):
        x = left + cell * (column + 0.5)
        label = Label(x, top - 9, name, colour=MUTED, size=_SMALL)
        figure.labels.append(
            label._replace(y=top - 6, anchor="start", angle=angle) if angle else label
        )
    colours = shades(np.nan_to_num(shares))
    for row, name in enumerate(rows):
        y = top + height * row
        figure.labels.append(Label(left - 7, y + height / 2, name, "end"))
        for column in np.flatnonzero(~np.isnan(shares[row])).tolist():
            x, text = left + cell * column, str(texts[row, column])
            tip = "" if numbered else f"{columns[column]}: {text}"
            figure.boxes.append(Box(x, y, cell - 1, height - 1, str(colours[row, column]), tip))
            if numbered:
                ink = WHITE if shares[row, column] > 0.55 else INK
                figure.labels.append(Label(x + cell / 2 - 0.5, y + height / 2, text, colour=ink))
    return figure


def add_scale(figure: Drawing, low: str, high: str) -> Drawing:
    """Put the colours' key under a heatmap."""
    left, y = min(box.x for box in figure.boxes) + room_for([low], _SMALL), figure.height + 8
    colours = shades(np.linspace(0, 1, 11))
    figure.boxes += [Box(left + 9 * at, y, 9, 8, str(c)) for at, c in enumerate(colours)]
    figure.labels.append(Label(left - 4, y + 4, low, "end", MUTED, _SMALL))
    figure.labels.append(Label(left + 103, y + 4, high, "start", MUTED, _SMALL))
    figure.width = max(figure.width, left + 105 + room_for([high], _SMALL))
    figure.height += 22
    return figure


def add_axis_names(figure: Drawing, rows: str, columns: str) -> Drawing:
    """Say what a heatmap's rows and columns are."""
    first = min(figure.boxes)
    right = max(box.x + box.width for box in figure.boxes)
    top = min(label.y for label in figure.labels if label.anchor == "end") - first.height / 2
    figure.labels.append(Label(first.x - 7, top - 9, rows, "end", MUTED, _SMALL))
    figure.labels.append(
        Label((first.x + right) / 2, figure.height + 7, columns, "middle", MUTED, _SMALL)
    )
    figure.height += 14
    return figure


def curves(title: str, series: Sequence[Sequence[float]]) -> Drawing:
    """Draw a line for each seed's loss over the epochs."""
    points = [[(e, v) for e, v in enumerate(line, 1) if np.isfinite(v)] for line in series]
    values = [value for line in points for _, value in line] or [0]
    levels, epochs = ticks(min(0, *values), max(values)), max(map(len, series))
    left, top, width, height = 50, 8, 230, 130

    def place(epoch: float, value: float) -> tuple[float, float]:
        share = (value - levels[0]) / (levels[-1] - levels[0])
        return left + width * (epoch - 1) / max(epochs - 1, 1), top + height * (1 - share)

    figure = Drawing(title, left + width + 16, top + height + 34)
    for level in levels:
        y = place(1, level)[1]
        figure.lines.append(Line([(left, y), (left + width, y)], GRID))
        figure.labels.append(Label(left - 6, y, f"{level:g}", "end", MUTED, _SMALL))
    for epoch in sorted({1, *(e for e in ticks(0, epochs) if 1 < e <= epochs and e % 1 == 0)}):
        x = place(epoch, 0)[0]
        figure.labels.append(Label(x, top + height + 11, f"{epoch:g}", colour=MUTED, size=_SMALL))
    figure.labels.append(Label(left + width / 2, top + height + 26, "epoch", colour=MUTED))
    figure.labels.append(Label(7, top + height / 2, "training loss", colour=MUTED, angle=90))
    for line in filter(None, points):
        figure.lines.append(Line([place(*point) for point in line], ACCENT, 1.2))
        figure.dots.append(Dot(*place(*line[-1]), 2, ACCENT))
    return figure


def face_maps(title: str, names: Sequence[str], maps: np.ndarray) -> Drawing:
    """Draw coarse maps over marks for the eyes, nose and mouth, never over a face."""
    names = [shorten(name) for name in names]
    step_x, step_y = max(_MAP_SIDE + 6, room_for(names)), _MAP_SIDE + 24
    rows = -(-len(names) // _MAPS_PER_ROW)
    figure = Drawing(title, step_x * min(len(names), _MAPS_PER_ROW), step_y * rows)
    for at, (name, values) in enumerate(zip(names, np.nan_to_num(maps), strict=True)):
        row, column = divmod(at, _MAPS_PER_ROW)
        left, top = step_x * column + (step_x - _MAP_SIDE) / 2, step_y * row + 18
        figure.labels.append(Label(left + _MAP_SIDE / 2, top - 9, name))
        coarse = _coarse(_coarse(values).T).T
        height, width = _MAP_SIDE / np.array(coarse.shape)
        for (y, x), colour in np.ndenumerate(shades(coarse / (coarse.max() or 1))):
            figure.boxes.append(Box(left + x * width, top + y * height, width, height, str(colour)))
        *eyes_and_nose, right, other = (FACE_TEMPLATE * _MAP_SIDE + (left, top)).tolist()
        for colour, size in ((WHITE, 3.4), (WARM, 2)):
            figure.dots += [Dot(x, y, size, colour) for x, y in eyes_and_nose]
            figure.lines.append(Line([right, other], colour, 2 * size - 2))
    return figure


def _coarse(values: np.ndarray) -> np.ndarray:
    bands = np.array_split(values, min(len(values), _MAP_CELLS))
    return np.stack([band.mean(0) for band in bands])
