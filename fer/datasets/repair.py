"""Clips whose frames disagree with the sheet, from an annotation error or a partial download."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from fer.core.errors import UnusableSample
from fer.core.frames import Span
from fer.core.samples import Problem
from fer.datasets.assembly import incomplete
from fer.datasets.events import Event
from fer.datasets.timing import usable_apex

# Real sheets are wrong for at most about one clip in twenty. Many more mean a partial download.
_MOST_SLIPS, _MOST_SLIPS_SHARE = 10, 0.1


@dataclass(frozen=True)
class Match:
    """An event and a folder that may hold it.

    Attributes:
        is_own: Whether the folder was cut for this event alone, unlike a whole video.
    """

    event: Event
    folder: Path
    frames: Sequence[int]
    is_own: bool

    @cached_property
    def span(self) -> Span:
        return Span(self.folder, self.frames, self.event.onset, self.event.offset)

    @property
    def is_renumbered(self) -> bool:
        """Tell whether the folder holds just the event's frames, but counts them from 0 or 1."""
        first, last, span = self.frames[0], self.frames[-1], self.span
        same_length = last - first == span.offset - span.onset == len(self.frames) - 1
        return self.is_own and same_length and first in (0, 1) and first != span.onset

    @property
    def shortfall(self) -> int:
        """How many frames of the event lie beyond the ends of the folder."""
        span = self.span
        before, after = self.frames[0] - span.onset, span.offset - self.frames[-1]
        return 0 if self.is_renumbered else max(before, 0) + max(after, 0)


def settle(title: str, matches: Sequence[Match], problems: list[Problem]) -> list[Match]:
    """Return the matches that can be used, repaired where need be. Report the rest."""
    if 2 * sum(len(match.span.present) == 1 for match in matches) > len(matches):
        message = f"this copy of {title} has one frame a clip, which suits only `clip=apex`"
        problems.append(Problem("note", message))
        return [_with_usable_apex(match, problems) for match in matches]
    short = sum(match.is_own and match.shortfall > match.span.tolerance for match in matches)
    is_partial = short > max(_MOST_SLIPS, _MOST_SLIPS_SHARE * len(matches))
    if is_partial:
        problems.append(
            incomplete(f"this is a partial download of {title}, with {short} clips cut")
        )
    if count := sum(match.is_renumbered for match in matches):
        message = f"{count} folders of {title} count their frames anew, so the sheet's are shifted"
        problems.append(Problem("note", message))
    usable = []
    for match in matches:
        if match.is_renumbered:
            match = _shifted(match)
        elif match.is_own and match.shortfall and not is_partial:
            match = _fitted(match, problems)
        match = _with_usable_apex(match, problems)
        try:
            _require_key_frames(match, problems)
        except UnusableSample as error:
            problems.append(Problem("unusable", "; ".join(error.args), match.event.id))
        else:
            usable.append(match)
    return usable


def _shifted(match: Match) -> Match:
    event, first, last = match.event, match.frames[0], match.frames[-1]
    apex = None if event.apex is None else event.apex - match.span.onset + first
    return replace(match, event=replace(event, onset=first, apex=apex, offset=last))


def _fitted(match: Match, problems: list[Problem]) -> Match:
    """Return the match with an event that lies within its folder."""
    event, span, first, last = match.event, match.span, match.frames[0], match.frames[-1]
    onset, offset = max(span.onset, first), min(span.offset, last)
    rise_is_absent = event.apex is not None and span.onset < event.apex <= first
    if offset <= onset or rise_is_absent:  # then the sheet describes some other cut
        onset, offset = first, last
    message = (
        f"the sheet gives frames {span.onset} to {span.offset}, but the folder holds {first} to "
        f"{last}, so {onset} to {offset} are read"
    )
    problems.append(Problem("corrected", message, event.id))
    return replace(match, event=replace(event, onset=onset, offset=offset))


def _with_usable_apex(match: Match, problems: list[Problem]) -> Match:
    event = match.event
    if event.apex is None and event.onset is not None:
        problems.append(Problem("corrected", "the sheet has no apex, so it is estimated", event.id))
    apex = usable_apex(event.id, event.onset, event.apex, event.offset, problems)
    return replace(match, event=replace(event, apex=apex))


def _require_key_frames(match: Match, problems: list[Problem]) -> None:
    """Require the frames that the default view, optical flow, will need."""
    span, event = match.span, match.event
    span.require(2)
    span.nearest("onset", span.onset)
    if event.apex is None:
        span.nearest("offset", span.offset)
        span.count_gaps()
    else:
        span.nearest("apex", event.apex)
    if missing := span.offset - span.onset + 1 - len(span.present):
        message = f"{missing} of the frames {span.onset} to {span.offset} are missing"
        problems.append(Problem("note", message, event.id))
