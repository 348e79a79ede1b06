"""The parts of a figure, before they are drawn. Nothing here imports matplotlib."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from fer.reporting.table import display_width, printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas

INK, MUTED, GRID, ACCENT, WARM = "#1c2430", "#5b6675", "#e1e5ea", "#1f5c99", "#b4501e"
_SHADES = np.array([[244, 247, 251], [187, 212, 235], [90, 151, 203], [31, 92, 153], [12, 44, 86]])
_LONGEST_LABEL = 64
_MOST_NUMBERED_COLUMNS = 24


@dataclass(frozen=True)
class Plot:
    """A chart that `draw` puts on an empty matplotlib figure.

    Attributes:
        size: The width and height of its axes together, in inches. Labels lie outside that.
    """

    title: str
    size: tuple[float, float]
    draw: Callable[["Canvas"], None]


@dataclass(frozen=True)
class Heatmap:
    """A table with coloured cells. The page shows it as HTML, and a file through matplotlib.

    Attributes:
        shares: How dark each cell is, from 0 to 1. NaN leaves it empty.
        values, format: The number in each cell, and how `%` prints it.
        corner: Says what the rows and columns are.
    """

    title: str
    rows: Sequence[str]
    columns: Sequence[str]
    shares: np.ndarray
    values: np.ndarray
    format: str
    corner: str = ""

    @property
    def dense(self) -> bool:
        """Whether the cells are too small to hold their numbers."""
        return len(self.columns) > _MOST_NUMBERED_COLUMNS

    @property
    def turned(self) -> bool:
        """Whether the columns' names are too long to stand level."""
        widest = max(map(display_width, self.columns))
        return self.dense or (widest > 4 and widest * len(self.columns) > 36)

    def lines(self) -> Iterator[tuple[str, list[tuple[str, str, bool]]]]:
        """Yield each row's name, and for each cell its text, its colour and whether it is dark."""
        red, green, blue = np.moveaxis(shades(self.shares), -1, 0)
        colours = np.char.mod("#%06x", red << 16 | green << 8 | blue).tolist()
        texts = np.where(np.isnan(self.shares), "", np.char.mod(self.format, self.values)).tolist()
        for name, *cells in zip(self.rows, texts, colours, self.shares > 0.55, strict=True):
            yield name, list(zip(*cells, strict=True))


@dataclass(frozen=True)
class Figure:
    """Panels under one caption. `name` is what their files' names start with."""

    name: str
    caption: str
    panels: Sequence[Plot | Heatmap]


def shades(shares: np.ndarray) -> np.ndarray:
    """Return 8-bit RGB for values from 0, the palest, to 1. NaN is white."""
    stops = np.linspace(0, 1, len(_SHADES))
    colours = np.stack([np.interp(shares, stops, channel) for channel in _SHADES.T], -1)
    return np.nan_to_num(colours, nan=255).round().astype(int)


def shorten(text: str) -> str:
    """Return a user's text fit for a label. Names in a grid differ at the end, so that stays."""
    text, half = printable(text), _LONGEST_LABEL // 2
    return text if len(text) <= _LONGEST_LABEL else f"{text[: half - 1]}…{text[-half:]}"
