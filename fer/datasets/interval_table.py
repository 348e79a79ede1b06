"""A user's own table of long videos: a row per event, or a row without frames for no event."""

from collections.abc import Mapping
from pathlib import Path

from fer.core.errors import UnusableSample
from fer.core.intervals import Interval, LongVideo, LongVideos, kind_by_duration
from fer.core.media import frame_rate, open_container
from fer.core.samples import Problem
from fer.datasets.assembly import nothing_usable
from fer.datasets.entries import SHARED_COLUMNS, Entry, conflict, read_table
from fer.datasets.labels import one_spelling
from fer.datasets.long_videos import in_time_order, interval, kind_of
from fer.datasets.request import Request
from fer.datasets.sheets import Row

_REQUIRED = {column: SHARED_COLUMNS[column] for column in ("onset", "offset")}
_OPTIONAL = {
    "kind": ("kind", "type", "expressiontype"),
    "label": ("label",),  # the kind or the emotion
    "emotion": ("emotion", "class", "expression", "estimatedemotion"),
}
_KINDS = ("micro", "macro")


def read_long_videos(request: Request) -> LongVideos:
    table = read_table(request, _REQUIRED, _OPTIONAL)
    problems = table.problems
    table.note_unused()
    labels = one_spelling(map(_emotion, table.sheet.rows), "label", problems)
    by_video: dict[str, list[Entry]] = {}
    for entry in table.entries:
        by_video.setdefault(entry.place, []).append(entry)
    several_corpora = len({entry.dataset for entry in table.entries}) > 1
    videos = []
    for entries in by_video.values():
        first = entries[0]
        if not first.found:
            problems.append(first.absence)
            continue
        if not first.is_clip:
            raise first.row.error(f"{first.written} is neither a video nor a folder of frames")
        timed = [entry for entry in entries if entry.fps]
        if other := next((entry for entry in timed if entry.fps != timed[0].fps), None):
            raise conflict(other, timed[0], "fps")
        fps = timed[0].fps if timed else None
        subject = first.subject
        if several_corpora and subject:
            subject = f"{first.dataset}/{subject}"
        events = in_time_order(_events(entries, fps, labels, problems))
        dataset = first.dataset if several_corpora else ""
        videos.append(LongVideo(first.written, first.path, subject, fps, events, dataset))
    if not videos:
        raise nothing_usable(table.name, problems)
    return LongVideos(table.name, tuple(videos), tuple(problems))


def _emotion(row: Row) -> str:
    return row["emotion"] or ("" if row["label"].lower()[:5] in _KINDS else row["label"])


def _events(
    entries: list[Entry], fps: float | None, labels: Mapping[str, str], problems: list[Problem]
) -> list[Interval]:
    events: dict[tuple[int, int, str], tuple[Entry, Interval]] = {}
    for entry in entries:
        row = entry.row
        if row.frame("onset") is None and row.frame("offset") is None:
            continue
        onset, offset = row.required_frame("onset"), row.required_frame("offset")
        if offset < onset:
            raise row.error(f"the offset {offset} is before the onset {onset}")
        kind = _kind(entry, offset - onset + 1, fps, problems)
        # Published tables have negative apexes, and scoring needs none.
        apex = None if row["apex"].startswith("-") else row.frame("apex")
        event = interval(kind, onset, apex, offset, labels[_emotion(row)])
        earlier, first = events.setdefault((onset, offset, kind), (entry, event))
        if first.label != event.label:
            raise conflict(entry, earlier, "label")
        if earlier is not entry:
            message = f"row {row.line} repeats row {earlier.row.line}, and is left out"
            problems.append(Problem("corrected", message, entry.written))
    return [event for _, event in events.values()]


def _kind(entry: Entry, frames: int, fps: float | None, problems: list[Problem]) -> str:
    row = entry.row
    if row["kind"]:
        return kind_of(row)
    if row["label"].lower()[:5] in _KINDS:
        return row["label"].lower()[:5]
    if not fps and not entry.path.exists():
        note = Problem("note", "without a kind, an fps or the video, an event counts as micro")
        problems += [] if note in problems else [note]
        return "micro"
    if not (fps := fps or (_recorded_fps(entry.path) if entry.found == "video" else None)):
        raise row.error(
            "nothing says whether this is a micro- or a macro-expression",
            "Add a `kind` column (micro or macro), or an `fps` column so that the length decides.",
        )
    return kind_by_duration(frames / fps)


def _recorded_fps(video: Path) -> float | None:
    try:
        with open_container(video) as (_, stream):
            return frame_rate(stream)
    except UnusableSample:
        return None
