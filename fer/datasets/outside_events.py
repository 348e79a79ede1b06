"""Events that other code spotted, read from a table."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path

from fer.core.errors import UserError
from fer.core.intervals import Candidate, EventKind, kind_by_duration
from fer.core.progress import log
from fer.core.samples import Sample, Samples
from fer.core.spreadsheets import unescaped
from fer.core.targets import Intervals
from fer.core.wording import some
from fer.datasets.entries import PATH, SHARED_COLUMNS
from fer.datasets.labels import canonical
from fer.datasets.long_videos import kind_of
from fer.datasets.outside import FromFile, by_method_and_seed
from fer.datasets.sheets import Row, read_sheet
from fer.datasets.video_names import VideoNames

_REQUIRED = {
    "path": (*PATH["path"], "sample"),
    **{column: SHARED_COLUMNS[column] for column in ("onset", "offset")},
}
_OPTIONAL = {
    **{column: SHARED_COLUMNS[column] for column in ("subject", "dataset", "apex")},
    "kind": ("kind", "type", "expressiontype"),
    "predicted": ("predicted", "predictedemotion", "prediction", "emotion"),
    "score": ("score", "confidence"),
    "method": ("method",),
    "seed": ("seed",),
}


@dataclass(frozen=True)
class SpottedEvents(FromFile):
    """Events, by the position of their video in the corpus."""

    events: dict[int, list[Candidate]]


def read_events(
    path: Path, samples: Samples, target: Intervals, numbered: bool
) -> list[SpottedEvents]:
    """Read a file of events. Unknown videos and repeated events are refused by name.

    Args:
        numbered: As `VideoNames` takes it.
    """
    sheet = read_sheet(path, _REQUIRED, _OPTIONAL, users_own=True)
    places = _places(path, sheet.rows, samples, numbered)
    kinds = {event.kind for sample in samples for event in sample.events}
    emotions = {canonical(name): name for name in target.emotions}
    if not emotions and any(row["predicted"] for row in sheet.rows):
        log.warning("warning: %s has no emotions, so those in %s aren't scored", samples.name, path)
    found = []
    for (method, seed), rows in by_method_and_seed(path, sheet).items():
        events: dict[int, list[Candidate]] = defaultdict(list)
        lines: dict[Hashable, int] = {}
        for row in rows:
            at = places[_naming(row)]
            if at >= len(samples) or not (row["onset"] or row["offset"]):
                continue
            event = _event(row, samples.rows[at], kinds, emotions)
            first = lines.setdefault((at, event.onset, event.offset, event.kind), row.line)
            if first != row.line:
                raise row.error(
                    f"it repeats the event of {samples.rows[at].id} in row {first}",
                    "Keep one row for each, or tell them apart in a `method` or `seed` column.",
                )
            events[at].append(event)
        found.append(SpottedEvents(path, method, seed, dict(events)))
    return found


def _event(row: Row, video: Sample, kinds: set[EventKind], emotions: dict[str, str]) -> Candidate:
    onset, offset = _frame(row, "onset"), _frame(row, "offset")
    if offset < onset:
        raise row.error(f"the offset {offset} is before the onset {onset}")
    if row["kind"]:
        kind = kind_of(row)
    elif video.fps:
        kind = kind_by_duration((offset - onset + 1) / video.fps)
    elif len(kinds) == 1:
        (kind,) = kinds
    else:
        raise row.error("nothing says whether this is micro or macro", "Add a `kind` column.")
    label: str | None = unescaped(row["predicted"])
    if label and emotions:
        label = emotions.get(canonical(label))
    if label is None:
        raise row.error(
            f"no true event has the emotion '{row['predicted']}'",
            f"Predict one of: {some(emotions.values(), 30)}. An empty cell counts as wrong.",
        )
    apex = None if row.number("apex") is None else _frame(row, "apex")
    return Candidate(onset, offset, row.number("score"), kind, label, apex)


def _frame(row: Row, column: str) -> int:
    """A window of fixed length around an early peak may start before the video does."""
    value = row.number(column)
    if value is not None and value < 0 and value.is_integer():
        return int(value)
    return row.required_frame(column)


def _naming(row: Row) -> tuple[str, str, str]:
    return unescaped(row.text("path")), unescaped(row["subject"]), unescaped(row["dataset"])


def _places(
    path: Path, rows: Sequence[Row], samples: Samples, numbered: bool
) -> dict[tuple[str, str, str], int]:
    """Return the position of each named video. Unusable videos are numbered after the others."""
    lost = [Sample(p.sample, Path(p.sample)) for p in samples.problems if p.kind == "unusable"]
    names = VideoNames([*samples, *lost], numbered)
    found = {naming: names.named(*naming) for naming in dict.fromkeys(map(_naming, rows))}
    for (name, *_), places in found.items():
        if len(places) > 1:
            raise UserError(
                f"{path}: {name} could be any of {some(names.videos[at].id for at in places)}",
                "Write one of those ids, or add a `subject` column.",
            )
    if strangers := [
        name + f" of {subject}" * bool(subject)
        for (name, subject, _), at in found.items()
        if not at
    ]:
        raise UserError(
            f"{path} has {len(strangers)} videos that {samples.name} doesn't: {some(strangers)}",
            f"Its ids read like {samples.rows[0].id}; `fer check --out FILE.csv` writes them all.",
            "A table lists a video without events in a row with empty frames.",
        )
    return {naming: at for naming, (at,) in found.items()}
