"""A user's own spotter."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, Protocol

from fer.core.errors import UserError
from fer.core.intervals import Candidate, kind_by_duration
from fer.prepare.video import Video


class Spotter(Protocol):
    """What `fer evaluate` needs of a spotter. It never sees an annotation."""

    def spot(self, video: Video) -> Iterable[Candidate | Sequence[Any]]:
        """Return every candidate as a `Candidate`, or as `(onset, offset, score)`.

        Args:
            video: It has `path`, `fps` and `count`. Iterating yields frames, each with `number`,
                `time`, `rgb()` and `grey()`. Onsets and offsets are such numbers.
        """


def own_candidates(spotter: Spotter, video: Video) -> list[Candidate]:
    """Return what a user's spotter finds, in time order and with kinds and times filled in."""
    first = video.numbers[0] if video.path.is_dir() else 0
    found = spotter.spot(video)
    source = f"{type(spotter).__name__}.spot"
    form = "Return (onset, offset, score) or a fer.Candidate for each event, in whole frames."
    if not isinstance(found, Iterable):
        raise UserError(f"{source} returned {found!r} for {video.path}, not a list", form)
    events = []
    for item in found:
        try:
            events.append(_completed(Candidate(*item), first, float(video.fps or math.nan)))
        except (TypeError, ValueError) as error:
            raise UserError(f"{source} returned {item!r} for {video.path}: {error}", form) from None
    return sorted(events, key=lambda event: event[:2])


def _completed(event: Candidate, first: int, fps: float) -> Candidate:
    onset, offset = _frame(event.onset), _frame(event.offset)
    apex = None if event.apex is None else _frame(event.apex)
    if offset < onset:
        raise ValueError("the offset is before the onset")
    if event.score is None or not math.isfinite(event.score):
        raise ValueError("the score is not a number")
    if event.kind not in (None, "micro", "macro"):
        raise ValueError("the kind is neither micro nor macro")
    return Candidate(
        onset,
        offset,
        float(event.score),
        event.kind or kind_by_duration((offset - onset) / fps),
        str(event.label),
        apex,
        str(event.region),
        *(None if frame is None else (frame - first) / fps for frame in (onset, apex, offset)),
    )


def _frame(value: Any) -> int:
    """Rows of a float array are common, so 12.0 is a frame too."""
    if not float(value).is_integer():
        raise ValueError(f"{value} is not a frame number")
    return int(value)
