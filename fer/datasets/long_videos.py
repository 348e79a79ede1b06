"""From annotated intervals to the long videos of a corpus, for spotting."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from fer.core.errors import UnusableSample
from fer.core.files import numbered_frames
from fer.core.intervals import EventKind, Interval, LongVideo, LongVideos
from fer.core.samples import Problem
from fer.datasets.assembly import incomplete, nothing_usable
from fer.datasets.sheets import Row


def kind_of(row: Row) -> EventKind:
    """Return `micro` or `macro`, for cells such as `Micro - 1/2` and `macro-expression`."""
    kind = row.text("kind").lower()[:5]
    if kind not in ("micro", "macro"):
        raise row.error(f"the kind '{row['kind']}' is neither micro nor macro")
    return "micro" if kind == "micro" else "macro"


def interval(kind: str, onset: int, apex: int | None, offset: int, label: str) -> Interval:
    """Return an event, without an apex that lies outside it. Scoring doesn't use the apex."""
    inside = apex if apex is not None and onset <= apex <= offset else None
    return Interval(onset, offset, "micro" if kind == "micro" else "macro", inside, label)


def in_time_order(events: Sequence[Interval]) -> tuple[Interval, ...]:
    return tuple(sorted(events, key=lambda event: (event.onset, event.offset, event.kind)))


def beside_published(corpus: LongVideos, title: str, videos: int, events: int) -> LongVideos:
    """Say so if a corpus is not of its published size. Even a video without events counts."""
    found = len(corpus.videos), sum(len(video.events) for video in corpus.videos)
    if found == (videos, events):
        return corpus
    fact = f"{title} has {events} events in {videos} videos, and this copy {found[1]} in {found[0]}"
    return replace(corpus, problems=(*corpus.problems, incomplete(fact)))


def listed_videos(
    name: str,
    fps: float | None,
    subjects: Mapping[str, str],
    events: Mapping[str, Sequence[Interval]],
    problems: list[Problem],
) -> LongVideos:
    """Return the videos that `subjects` has by id, without looking for their frames."""
    videos = (
        LongVideo(id_, Path(id_), subject, fps, in_time_order(events.get(id_, ())))
        for id_, subject in sorted(subjects.items())
    )
    return LongVideos(name, tuple(videos), tuple(problems))


def gather_videos(
    name: str,
    fps: float | None,
    folders: Mapping[str, tuple[str, Path]],
    events: Mapping[str, Sequence[Interval]],
    problems: list[Problem],
) -> LongVideos:
    """Return every video on disk, with or without events, and a problem for each missing one.

    Args:
        folders: The subject and frame folder of each video, by id.
    """
    videos = []
    for id_ in sorted({*folders, *events}):
        own = in_time_order(events.get(id_, ()))
        try:
            if id_ not in folders:
                raise UnusableSample(f"the sheet gives it {len(own)} events, but it has no folder")
            subject, folder = folders[id_]
            last = max(numbered_frames(folder), default=None)
            if last is None:
                raise UnusableSample(f"{folder} holds no numbered frames")
        except UnusableSample as error:
            problems.append(Problem("unusable", "; ".join(error.args), id_))
            continue
        if late := sum(event.onset > last for event in own):
            message = f"{late} events begin after its last frame, {last}; they count as missed"
            problems.append(Problem("note", message, id_))
        videos.append(LongVideo(id_, folder, subject, fps, own))
    if not videos:
        raise nothing_usable(name, problems)
    return LongVideos(name, tuple(videos), tuple(problems))
