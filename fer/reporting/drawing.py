"""A figure as plain shapes, so that one layout serves the page's SVG and the PDF and PNG files.

Lengths are in CSS pixels from the top left corner.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from fer.reporting.table import display_width, printable

INK, MUTED, GRID, ACCENT, WARM, WHITE = (
    "#1c2430", "#5b6675", "#e1e5ea", "#1f5c99", "#b4501e", "#ffffff"
)  # fmt: skip
FONT_SIZE = 11.0
_LONGEST_LABEL = 64
_SHADES = np.array([[244, 247, 251], [187, 212, 235], [90, 151, 203], [31, 92, 153], [12, 44, 86]])


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    colour: str
    tip: str = ""


class Line(NamedTuple):
    points: Sequence[tuple[float, float]]
    colour: str
    width: float = 1.0
    dashed: bool = False


class Dot(NamedTuple):
    x: float
    y: float
    radius: float
    colour: str


class Label(NamedTuple):
    """Text centred vertically on `y`, and turned anticlockwise about (`x`, `y`) by `angle`."""

    x: float
    y: float
    text: str
    anchor: Literal["start", "middle", "end"] = "middle"
    colour: str = INK
    size: float = FONT_SIZE
    angle: float = 0


@dataclass
class Drawing:
    """Shapes are painted in the order of these fields. The title is set apart from them."""

    title: str
    width: float
    height: float
    boxes: list[Box] = field(default_factory=list)
    lines: list[Line] = field(default_factory=list)
    dots: list[Dot] = field(default_factory=list)
    labels: list[Label] = field(default_factory=list)


def shorten(text: str) -> str:
    """Return a user's text fit for a label. Names in a grid differ at the end, so that stays."""
    text, half = printable(text), _LONGEST_LABEL // 2
    return text if len(text) <= _LONGEST_LABEL else f"{text[: half - 1]}…{text[-half:]}"


def room_for(texts: Iterable[str], size: float = FONT_SIZE) -> float:
    """Return a width that holds the longest text in any usual font."""
    widths = (
        display_width(text) + 0.3 * sum(c.isupper() or c in "mw+=" for c in text) for text in texts
    )
    return 0.58 * size * max(widths, default=0) + 2


def shades(shares: np.ndarray) -> np.ndarray:
    """Return a colour for each value from 0, the palest, to 1."""
    stops = np.linspace(0, 1, len(_SHADES))
    red, green, blue = (np.interp(shares, stops, c).round().astype(int) for c in _SHADES.T)
    return np.char.mod("#%06x", red << 16 | green << 8 | blue)


def ticks(low: float, high: float) -> np.ndarray:
    """Return three to eight round values that enclose a range."""
    span = high - low or abs(high) or 1
    steps = 10 ** np.floor(np.log10(span / 6)) * np.array([1, 2, 5, 10])
    step = steps[span / steps <= 6 + 1e-9][0]
    first = np.floor(low / step + 1e-9)
    return np.arange(first, max(np.ceil(high / step - 1e-9), first + 1) + 1) * step
