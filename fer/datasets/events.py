"""The events that a micro-expression corpus annotates, and what a protocol keeps of them."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from fer.core.samples import Problem
from fer.datasets.labels import label_key
from fer.datasets.sheets import Columns, Row, read_sheet

Key = tuple[str, ...]
# Maps each label that a protocol keeps to its class, in the order of the classes.
Protocol = Mapping[str, str]

OBJECTIVE: Protocol = {"1": "i", "2": "ii", "3": "iii", "4": "iv", "5": "v"}
OBJECTIVE_LABELS = tuple("1234567")
CLIP_COLUMNS = {"subject": ("subject",), "filename": ("filename",)}
FRAME_COLUMNS = {
    "onset": ("onsetframe", "onsetf", "onset"),
    "apex": ("apexframe", "apexf1", "apexf", "apex"),
    "offset": ("offsetframe", "offsetf", "offset"),
}
EMOTION_COLUMN = {"emotion": ("estimatedemotion", "emotion")}
OBJECTIVE_COLUMN = {"objective class": ("objectiveclass", "objectiveclasses")}


@dataclass(frozen=True)
class Event:
    """One annotated movement.

    Attributes:
        folders: The keys of the frame folders that may hold it.
        fps: Its frame rate, where that varies within the corpus.
    """

    id: str
    subject: str
    label: str
    folders: tuple[Key, ...]
    onset: int | None = None
    apex: int | None = None
    offset: int | None = None
    action_units: str = ""
    fps: float | None = None
    split: str = ""
    fold: str = ""


def key(*names: object) -> Key:
    """Return a key that matches a folder to its row in a sheet, ignoring case and padding."""
    return tuple(label_key(str(name)) for name in names if name is not None)


def kept(*labels: str) -> Protocol:
    """Return the protocol that keeps these labels as they are."""
    return {label: label for label in labels}


def three_classes(*negative: str) -> Protocol:
    return {**dict.fromkeys(negative, "negative"), "happiness": "positive", "surprise": "surprise"}


def select(events: Iterable[Event], protocol: Protocol) -> list[Event]:
    return [replace(e, label=protocol[e.label]) for e in events if e.label in protocol]


def coding_rows(path: Path, columns: Columns) -> list[Row]:
    """Return the rows of a coding sheet, without the remarks and totals between and below them."""
    sheet = read_sheet(path, {**CLIP_COLUMNS, **columns}, {"units": ("actionunits", "au", "aus")})
    numbers = ("subject", *FRAME_COLUMNS)
    return [
        row
        for row in sheet.rows
        if sum(any(map(str.isdigit, row[column])) for column in numbers) > 1
        or re.fullmatch(r"\w*\d\w*", row["filename"])
    ]


def subject_number(row: Row) -> int:
    """Return the number in a subject cell such as `1`, `01`, `sub01` or `spNO.1`."""
    cell = row.text("subject")
    digits = label_key(cell.lower().lstrip("'abcdefghijklmnopqrstuvwxyz. "))
    if not digits.isdecimal():
        raise row.error(f"the subject '{cell}' is not a number")
    return int(digits)


def coded_event(row: Row, id: str, subject: str, label: str, *folders: Key) -> Event:
    onset, offset = row.required_frame("onset"), row.required_frame("offset")
    return Event(id, subject, label, folders, onset, row.frame("apex"), offset, row["units"])


def corrected(event: Event, problems: list[Problem], reason: str, **right: Any) -> Event:
    """Return the event with other frame numbers, and report the change."""
    changes = ", ".join(f"{name} {getattr(event, name)} to {right[name]}" for name in right)
    problems.append(Problem("corrected", f"{changes}: {reason}", event.id))
    return replace(event, **right)
