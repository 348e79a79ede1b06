"""Long videos with annotated events, for spotting."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from fer.core.samples import Problem

MICRO_SECONDS = 0.5  # the longest that a micro-expression lasts


@dataclass(frozen=True, slots=True)
class Interval:
    """An event. Frames are inclusive, and numbered as in `Sample`.

    Attributes:
        label: Its emotion, for spot-then-recognise; empty if unknown.
    """

    onset: int
    offset: int
    kind: Literal["micro", "macro"]
    apex: int | None = None
    label: str = ""


@dataclass(frozen=True, slots=True)
class LongVideo:
    """A video file or frame folder. One without events still counts."""

    id: str
    path: Path
    subject: str
    fps: float | None
    events: tuple[Interval, ...]


@dataclass(frozen=True)
class LongVideos:
    name: str
    videos: tuple[LongVideo, ...]
    problems: tuple[Problem, ...] = ()
    synthetic: bool = False
