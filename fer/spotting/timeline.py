"""A picture of regional motion through time, with the events marked."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from fer.core.files import replacing
from fer.prepare.regions import REGION_OF, REGIONS, head_share
from fer.prepare.temporal_filters import smoothed
from fer.spotting.events import Event
from fer.spotting.signals import Window

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_TIMELINES = 24
SUFFIXES = (".png", ".svg", ".pdf")
_LANES = (*REGIONS, "head")
_SMOOTHING_SECONDS = 0.04
_COLOURS = {"micro": "#d9661f", "macro": "#3d85c6"}


@dataclass
class Timeline:
    """One video's panel.

    Attributes:
        stretches: Times, and each lane's speed in crop pixels a second.
    """

    name: str
    seconds: float = 0.0
    events: Sequence[Event] = ()
    stretches: list[tuple[np.ndarray, np.ndarray]] = field(default_factory=list)

    def add(self, window: Window) -> None:
        patches, head = (
            np.gradient(smoothed(paths, _SMOOTHING_SECONDS / window.step), window.step, axis=0)
            for paths in (window.patches, window.head)
        )
        patches = np.linalg.norm(patches - head_share(patches), axis=2)
        lanes = [patches[:, np.equal(REGION_OF, region)].max(axis=1) for region in REGIONS]
        lanes.append(np.linalg.norm(head, axis=2).sum(axis=1))
        own = (window.own[0] - window.step <= window.times) & (window.times <= window.own[1])
        self.stretches.append((window.times[own], np.array(lanes, np.float32)[:, own]))


def draw_timelines(timelines: Sequence[Timeline], path: Path) -> None:
    """Write a panel for each video."""
    from matplotlib.figure import Figure
    from matplotlib.patches import Patch

    figure = Figure(figsize=(12, 0.4 + 3.6 * len(timelines)), layout="constrained")
    panels = figure.subplots(len(timelines), squeeze=False)[:, 0]
    for axes, timeline in zip(panels, timelines, strict=True):
        _draw(axes, timeline)
    keys = [Patch(color=colour, alpha=0.3, label=kind) for kind, colour in _COLOURS.items()]
    keys.append(Patch(color="0.88", label="no face, or covered"))
    figure.legend(handles=keys, loc="outside lower center", ncols=3, frameon=False)
    with replacing(path) as temporary:
        figure.savefig(temporary, dpi=120)


def _draw(axes: "Axes", timeline: Timeline) -> None:
    peaks = np.max([np.full(len(_LANES), 2), *(s[1].max(axis=1) for s in timeline.stretches)], 0)
    is_skin = ~np.isin(_LANES, ("eyes", "head"))
    peaks[is_skin] = peaks[is_skin].max()  # one scale, so that the regions can be compared
    floors = np.arange(len(_LANES))[::-1]
    axes.set_facecolor("0.88")
    for times, lanes in timeline.stretches:
        axes.axvspan(times[0], times[-1], color="white", zorder=0)
        for floor, lane, peak, skin in zip(floors, lanes, peaks, is_skin, strict=True):
            colour = "#1c2430" if skin else "0.6"
            axes.fill_between(times, floor, floor + 0.92 * lane / peak, color=colour, lw=0.3)
    for event in timeline.events:
        colour = _COLOURS[event.kind]
        axes.axvspan(event.onset_time, event.offset_time, fc=(colour, 0.22), ec="white", zorder=0.5)
        axes.plot(event.apex_time, floors[_LANES.index(event.region)] + 0.9, "v", color=colour)
    axes.set(xlim=(0, max(timeline.seconds, 0.1)), ylim=(0, len(_LANES)), xlabel="seconds")
    axes.set_yticks(floors + 0.4, _LANES)
    scale = axes.secondary_yaxis("right")
    scale.set_yticks(floors + 0.8, [f"{peak:.0f}" for peak in peaks], color="0.4", fontsize=8)
    scale.set_ylabel("top speed, in 128ths of the face a second", color="0.4", fontsize=8)
    for each in (axes, scale):
        each.tick_params(axis="y", length=0)
    axes.set_title(timeline.name, loc="left", parse_math=False)
