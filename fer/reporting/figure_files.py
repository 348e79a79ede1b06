"""The figures as PDF and PNG files, through matplotlib."""

import re
import textwrap
import warnings
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from matplotlib import style
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Circle
from matplotlib.transforms import Affine2D

from fer.core.files import replacing
from fer.core.progress import log, progress
from fer.reporting.drawing import WARM, Drawing, Label, room_for, shorten
from fer.reporting.figures import figures
from fer.reporting.groups import Group

_PIXELS_PER_INCH, _POINTS_PER_PIXEL, _PNG_DPI = 96, 0.75, 300
_TITLE_SIZE, _CAVEAT_SIZE, _MARGIN = 12.0, 8.0, 4
_ALIGN = {"start": "left", "middle": "center", "end": "right"}
_STYLE = {
    # Both come with matplotlib. STIX matches a paper's Times, and embeds twice as fast as DejaVu.
    "font.family": ["STIXGeneral", "DejaVu Sans"],
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
    "text.parse_math": False,  # a `$` in a label is no formula
}
_FONT_SCALE = 1.12  # STIX is smaller than the page's sans serif


def write_figures(groups: Sequence[Group], folder: Path) -> None:
    """Write each panel as `[groupN-]FIGURE-PANEL.pdf` and `.png`, with its group's caveats."""
    panels = {}
    for group in groups:
        prefix = f"group{group.number}-" if group.number else ""
        for figure in figures(group).values():
            for panel in figure.panels:
                title = re.sub("[^a-z0-9]+", "-", f"{figure.name} {panel.title}".lower())
                name = stem = prefix + title[:100].rstrip("-")
                copies = count(2)
                while name in panels:
                    name = f"{stem}_{next(copies)}"
                panels[name] = panel, group.caveats
    with (
        style.context(["default", _STYLE]),
        warnings.catch_warnings(record=True) as caught,
        progress("figures", len(panels), "figure") as bar,
    ):
        warnings.simplefilter("always")
        for name, (panel, caveats) in panels.items():
            picture = _picture(panel, caveats)
            for suffix in (".pdf", ".png"):
                with replacing(folder / (name + suffix)) as temporary:
                    picture.savefig(temporary, dpi=_PNG_DPI)
            bar.update()
    if any("missing from" in str(warning.message) for warning in caught):
        log.warning(f"{folder}: the fonts lack some labels' letters; the page shows them")


def _picture(drawing: Drawing, caveats: list[str]) -> Figure:
    title = shorten(drawing.title)
    width = max(drawing.width, room_for([title], _TITLE_SIZE), 200 * bool(caveats))
    notes = textwrap.wrap(" ".join(caveats), int(width / (0.55 * _CAVEAT_SIZE)))
    labels = [Label(0, -10, title, "start", size=_TITLE_SIZE), *drawing.labels]
    for at, note in enumerate(notes):
        labels.append(Label(0, drawing.height + 8 + 10 * at, note, "start", WARM, _CAVEAT_SIZE))
    top, bottom = -18 - _MARGIN, drawing.height + 10 * len(notes) + 2 * _MARGIN
    size = (width + 2 * _MARGIN) / _PIXELS_PER_INCH, (bottom - top) / _PIXELS_PER_INCH
    picture = Figure(size)
    to_inches = Affine2D().translate(_MARGIN, -bottom).scale(1, -1).scale(1 / _PIXELS_PER_INCH)
    place = to_inches + picture.dpi_scale_trans

    corners = [[(x, y), (x + w, y), (x + w, y + h), (x, y + h)] for x, y, w, h, *_ in drawing.boxes]
    colours = [box.colour for box in drawing.boxes]
    picture.add_artist(
        PolyCollection(
            corners, facecolors=colours, linewidths=0, antialiaseds=False, transform=place
        )
    )
    for line in drawing.lines:
        xs, ys = zip(*line.points, strict=True)
        thickness, dashes = line.width * _POINTS_PER_PIXEL, "--" if line.dashed else "-"
        picture.add_artist(
            Line2D(
                xs,
                ys,
                lw=thickness,
                ls=dashes,
                c=line.colour,
                solid_capstyle="butt",
                transform=place,
            )
        )
    for x, y, radius, colour in drawing.dots:
        picture.add_artist(Circle((x, y), radius, fc=colour, zorder=2.5, transform=place))
    for label in labels:
        picture.text(
            *label[:3],
            ha=_ALIGN[label.anchor],
            va="center_baseline",
            color=label.colour,
            size=label.size * _FONT_SCALE * _POINTS_PER_PIXEL,
            rotation=label.angle,
            rotation_mode="anchor",
            transform=place,
        )
    return picture
