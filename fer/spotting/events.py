"""A spotted event."""

from dataclasses import asdict, dataclass

from fer.core.intervals import Candidate, EventKind, kind_by_duration

_MARKS = ("onset", "apex", "offset")
COLUMNS = (*_MARKS, *(f"{mark}_time" for mark in _MARKS), "kind", "score", "region")


@dataclass(frozen=True, slots=True)
class Event:
    """A movement that comes and goes.

    Attributes:
        onset, apex, offset: Inclusive, and numbered as the video's `Frame`s are.
        onset_time, apex_time, offset_time: Seconds since the first frame.
        region: Where the movement is clearest; empty if the method can't tell.
    """

    onset: int
    apex: int
    offset: int
    onset_time: float
    apex_time: float
    offset_time: float
    score: float
    region: str = ""

    @property
    def kind(self) -> EventKind:
        return kind_by_duration(self.offset_time - self.onset_time)

    def as_candidate(self) -> Candidate:
        return Candidate(**asdict(self), kind=self.kind)

    def row(self, first_frame: int = 0) -> list[object]:
        """Return the values of `COLUMNS`, with frames counted from `first_frame`."""
        frames = [frame - first_frame for frame in (self.onset, self.apex, self.offset)]
        times = [round(time, 3) for time in (self.onset_time, self.apex_time, self.offset_time)]
        return [*frames, *times, self.kind, round(self.score, 3), self.region]
