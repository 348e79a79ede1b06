"""Panels drawn with matplotlib: as SVG for the page, and as PDF and PNG files."""

import html
import io
import re
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import count
from pathlib import Path

from matplotlib import style
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure as Canvas

from fer.core.files import replacing
from fer.core.progress import log, progress
from fer.reporting.figures import every_figure
from fer.reporting.groups import Group
from fer.reporting.panels import GRID, INK, MUTED, WARM, Heatmap, Plot, shades, shorten
from fer.reporting.table import display_width, printable

_PNG_DPI = 300
_STYLE = {
    "text.parse_math": False,  # a `$` in a label is no formula
    "text.color": INK,
    "axes.formatter.useoffset": False,
    "axes.axisbelow": True,
    "axes.edgecolor": MUTED,
    "grid.color": GRID,
    **{f"axes.spines.{side}": False for side in ("left", "top", "right")},
    **{f"{axis}tick.color": MUTED for axis in "xy"},
    **{f"figure.subplot.{side}": 0 for side in ("left", "bottom")},
    **{f"figure.subplot.{side}": 1 for side in ("right", "top")},
}
_PAGE_STYLE = {"font.size": 8, "svg.fonttype": "none", "svg.hashsalt": "fer"}
_FILE_STYLE = {
    "font.size": 9,
    # Both come with matplotlib. STIX matches a paper's Times, and embeds twice as fast as DejaVu.
    "font.family": ["STIXGeneral", "DejaVu Sans"],
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
}


def svg(plot: Plot) -> str:
    """Return an element for the page. Its labels are text, which the browser sets in its fonts."""
    file = io.StringIO()
    with _drawing(_PAGE_STYLE):
        canvas = _canvas(plot)
        no_metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        canvas.savefig(
            file, format="svg", bbox_inches="tight", pad_inches=0.03, metadata=no_metadata
        )
    attributes, body = file.getvalue().partition("<svg")[2].split(">", 1)
    size = " ".join(re.findall(r'\b(?:width|height|viewBox)="[^"]*"', attributes))
    body = re.sub(r'<g id="\w+">', "<g>", body)  # every plot has the same ids
    return f'<svg role="img" aria-label="{html.escape(plot.title)}" {size}>{body}'


def write_figures(groups: Sequence[Group], folder: Path) -> None:
    """Write each panel as `[groupN-]FIGURE-PANEL.pdf` and `.png`, with its group's caveats."""
    panels = {}
    for group in groups:
        prefix = f"group{group.number}-" if group.number else ""
        for figure in every_figure(group):
            for panel in figure.panels:
                title = re.sub("[^a-z0-9]+", "-", f"{figure.name} {panel.title}".lower())
                name = stem = prefix + title[:100].rstrip("-")
                copies = count(2)
                while name in panels:
                    name = f"{stem}_{next(copies)}"
                panels[name] = panel, group.caveats
    with _drawing(_FILE_STYLE) as caught, progress("figures", len(panels), "figure") as bar:
        for name, (panel, caveats) in panels.items():
            _write(_as_plot(panel) if isinstance(panel, Heatmap) else panel, caveats, folder / name)
            bar.update()
    if any("missing from" in str(warning.message) for warning in caught):
        log.warning(f"{folder}: the fonts lack some labels' letters; the page shows them")


@contextmanager
def _drawing(settings: dict[str, object]) -> Iterator[list[warnings.WarningMessage]]:
    with style.context(["default", _STYLE, settings]), warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        yield seen


def _canvas(plot: Plot) -> Canvas:
    canvas = Canvas(plot.size, _PNG_DPI)
    plot.draw(canvas)
    return canvas


def _write(plot: Plot, caveats: list[str], stem: Path) -> None:
    """Write a plot with its title above and the caveats below, cut to what is drawn."""
    canvas = _canvas(plot)
    renderer, inches = FigureCanvasAgg(canvas).get_renderer(), canvas.dpi_scale_trans
    box = canvas.get_tightbbox(renderer)
    notes = textwrap.fill(printable(" ".join(caveats)), max(int(box.width * 24), 50))
    # Positions are shares of the canvas, because text placed in inches stays put when it is
    # cropped.
    width, height = plot.size
    left, above, below = box.x0 / width, (box.y1 + 0.08) / height, (box.y0 - 0.06) / height
    texts = [
        canvas.text(left, above, shorten(plot.title), size=10),
        canvas.text(left, below, notes, size=7, c=WARM, va="top"),
    ]
    added = [text.get_window_extent(renderer).transformed(inches.inverted()) for text in texts]
    whole = box.union([box, *added]).padded(0.04).frozen()
    for suffix in (".pdf", ".png"):
        with replacing(stem.with_name(stem.name + suffix)) as temporary:
            canvas.savefig(temporary, bbox_inches=whole)


def _as_plot(heatmap: Heatmap) -> Plot:
    if heatmap.dense:
        width, height = 0.13, 0.18
    else:
        level_names = 0.062 * max(map(display_width, heatmap.columns)) * (not heatmap.turned)
        width, height = max(0.34, level_names + 0.06), 0.28
    size = width * len(heatmap.columns), height * len(heatmap.rows)
    return Plot(heatmap.title, size, partial(_draw_heatmap, heatmap))


def _draw_heatmap(heatmap: Heatmap, canvas: Canvas) -> None:
    axes = canvas.subplots()
    axes.set_axis_off()  # names as plain text are far quicker than ticks
    axes.set(xlim=(0, len(heatmap.columns)), ylim=(len(heatmap.rows), 0))
    axes.pcolormesh(shades(heatmap.shares) / 255, edgecolor="white", linewidth=0.5)
    axes.text(-0.15, -0.15, heatmap.corner, color=MUTED, ha="right", size=8)
    for x, name in enumerate(heatmap.columns):
        angle = 90 * heatmap.turned
        axes.text(x + 0.5, -0.15, shorten(name), c=MUTED, ha="center", size=8, rotation=angle)
    for y, (name, cells) in enumerate(heatmap.lines()):
        axes.text(-0.15, y + 0.5, shorten(name), ha="right", va="center_baseline")
        for x, (text, _, dark) in enumerate([] if heatmap.dense else cells):
            colour = "white" if dark else INK
            axes.text(
                x + 0.5, y + 0.5, text, c=colour, ha="center", va="center_baseline", in_layout=False
            )
