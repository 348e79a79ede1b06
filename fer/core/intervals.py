"""Long videos with annotated events, for spotting."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from fer.core.samples import Input, Problem, Sample, Samples
from fer.core.targets import Intervals

MICRO_SECONDS = 0.5  # the longest that a micro-expression lasts
EventKind = Literal["micro", "macro"]


def kind_by_duration(seconds: float) -> EventKind:
    return "micro" if round(seconds, 3) <= MICRO_SECONDS else "macro"


@dataclass(frozen=True, slots=True)
class Interval:
    """An event. Frames are inclusive, and numbered as in `Sample`.

    Attributes:
        label: Its emotion, for spot-then-recognise; empty if unknown.
    """

    onset: int
    offset: int
    kind: EventKind
    apex: int | None = None
    label: str = ""


class Candidate(NamedTuple):
    """An event that a spotter reports. Its frames are numbered as in the annotations.

    Attributes:
        onset: The first frame.
        offset: The last frame, inclusive.
        score: Higher for a likelier event. Only outside predictions may lack it.
        kind: `micro` or `macro`. By default, its duration decides.
        label: Its predicted emotion, for spot-then-recognise.
        apex: The frame in which the movement is strongest.
        region: Where the movement is clearest.
        onset_time: Seconds since the first frame. fer fills it in, like the other two times.
    """

    onset: int
    offset: int
    score: float | None
    kind: EventKind | None = None
    label: str = ""
    apex: int | None = None
    region: str = ""
    onset_time: float | None = None
    apex_time: float | None = None
    offset_time: float | None = None


@dataclass(frozen=True, slots=True)
class Footage:
    """A long video as a spotter gets it: without annotations. `source` is its contents' digest."""

    path: Path
    fps: float | None
    source: str


@dataclass(frozen=True, slots=True)
class LongVideo:
    """A video file or frame folder. One without events still counts.

    Attributes:
        dataset: Its source corpus, if a table has several. `subject` then starts with that name.
    """

    id: str
    path: Path
    subject: str
    fps: float | None
    events: tuple[Interval, ...]
    dataset: str = ""


@dataclass(frozen=True)
class LongVideos:
    name: str
    videos: tuple[LongVideo, ...]
    problems: tuple[Problem, ...] = ()
    synthetic: bool = False

    def as_samples(self, protocol: str, input: Input) -> Samples:
        rows = tuple(
            Sample(
                video.id,
                video.path,
                subject=video.subject.removeprefix(f"{video.dataset}/"),
                dataset=video.dataset or self.name,
                is_clip=True,
                fps=video.fps,
                events=video.events,
            )
            for video in self.videos
        )
        emotions = sorted({event.label for video in self.videos for event in video.events} - {""})
        target = Intervals(emotions=tuple(emotions))
        return Samples(
            self.name, protocol, input, target, rows, self.problems, synthetic=self.synthetic
        )
