"""What a user's tables of samples and of intervals share: each row's file, subject and corpus."""

import os
import stat
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import chain
from pathlib import Path

from fer.core.errors import UserError
from fer.core.files import is_video
from fer.core.samples import Problem
from fer.datasets.labels import one_spelling, subject_key
from fer.datasets.sheets import NO_VALUE, Columns, Row, Sheet, plain, read_sheet, some
from fer.datasets.tree import children

PATH = {
    "path": ("path", "filepath", "imagepath", "videopath", "file", "filename", "image", "video")
}
SHARED_COLUMNS = {
    "subject": ("subject", "subjectid", "participant", "participantid", "person", "personid"),
    "dataset": ("dataset", "corpus", "database"),
    "onset": ("onset", "onsetframe"),
    "apex": ("apex", "apexframe"),
    "offset": ("offset", "offsetframe"),
    "fps": ("fps", "framerate"),
}
_GENERIC_NAMES = frozenset({"samples", "labels", "table", "annotations", "intervals", "events"})
_UNKNOWN = NO_VALUE | {"unknown"}


@dataclass(slots=True)
class Entry:
    """A row of a table.

    Attributes:
        written: Its path as written, with forward slashes.
        place: The same for every way of writing that path.
        found: `image`, `video`, `folder`, or empty if nothing is there.
    """

    row: Row
    written: str
    path: Path
    place: str
    found: str
    subject: str
    dataset: str

    @property
    def is_clip(self) -> bool:
        return self.found in ("video", "folder")

    @property
    def fps(self) -> float | None:
        fps = self.row.number("fps")
        if fps is not None and fps <= 0:
            raise self.row.error(f"the fps '{self.row['fps']}' is not above 0")
        return fps

    @property
    def absence(self) -> Problem:
        return Problem("unusable", f"{self.path} is missing (row {self.row.line})", self.written)


@dataclass(frozen=True)
class Table:
    """A user's table. It is `named` if its rows say which corpus they are from."""

    name: str
    named: bool
    sheet: Sheet
    entries: list[Entry]
    problems: list[Problem]


def read_table(roots: Sequence[Path], required: Columns, optional: Columns) -> Table:
    """Read a user's table, find its files, and give each subject and corpus one spelling."""
    if len(roots) > 1:
        raise UserError(
            f"`table` reads one file, not {len(roots)}: {some(roots)}",
            "Put all rows in one table, with a `dataset` or `split` column to tell them apart.",
        )
    (file,) = roots
    if file.is_dir():
        raise UserError(
            f"{file} is a folder", "Name a CSV or Excel file, or use `folder` in place of `table`."
        )
    optional = {**SHARED_COLUMNS, **optional}
    sheet = read_sheet(file, {**PATH, **required}, optional, sole=True)
    _refuse_misspelt(file, sheet, optional)
    problems = [Problem("note", f"columns not used: {some(sheet.others)}")] if sheet.others else []
    name = file.resolve().parent.name if file.stem.lower() in _GENERIC_NAMES else file.stem

    datasets = all_or_none(sheet, "dataset")
    named = bool(datasets[0])
    spelling = one_spelling(datasets, "dataset", problems)
    datasets = [spelling[dataset] or name for dataset in datasets]
    subjects = all_or_none(sheet, "subject")
    members = defaultdict(list)
    for dataset, subject in zip(datasets, subjects, strict=True):
        members[dataset].append(subject)
    people = {d: one_spelling(members[d], "subject", problems, subject_key) for d in members}

    finder = _Finder(file.parent)
    entries: list[Entry] = []
    first: dict[str, Entry] = {}
    for row, dataset, subject in zip(sheet.rows, datasets, subjects, strict=True):
        written = row.text("path").replace("\\", "/")
        entry = Entry(row, written, *finder.find(written), people[dataset][subject], dataset)
        other = first.setdefault(entry.place, entry)
        if (other.subject, other.dataset) != (entry.subject, entry.dataset):
            raise conflict(entry, other, "subject or dataset")
        entries.append(entry)
    return Table(name, named, sheet, entries, problems)


def conflict(entry: Entry, earlier: Entry, what: str) -> UserError:
    return entry.row.error(
        f"{entry.written} is also in row {earlier.row.line}, with another {what}",
        "Keep the right one.",
    )


def all_or_none(sheet: Sheet, column: str) -> list[str]:
    """Return a column that is filled in for every row, or for none."""
    cells = [row[column] for row in sheet.rows]
    unknown = {cell for cell in set(cells) if cell.lower() in _UNKNOWN}
    blank = [row for row in sheet.rows if row[column] in unknown] if unknown else []
    if len(blank) == len(cells):
        return [""] * len(cells)
    if blank:
        raise UserError(
            f"{blank[0].file}: no {column} in row {some(row.line for row in blank)}",
            f"Give every row its {column}, or none: a guess could put a person on both sides.",
            "Unmerge merged cells, and delete rows of totals or remarks.",
        )
    return cells


def _refuse_misspelt(file: Path, sheet: Sheet, optional: Columns) -> None:
    """Ignoring a column such as `subjet` or `onset (s)` would change the result unnoticed."""
    absent = [column for column in optional if column not in sheet.columns]
    for header in sheet.others:
        name = plain(header)
        begun = [c for c in absent if c in ("subject", "onset", "offset") and name.startswith(c)]
        if meant := begun or get_close_matches(name, absent, n=1, cutoff=0.8):
            raise UserError(
                f"{file}: is the column '{header}' meant to be '{meant[0]}'?",
                f"Name it '{meant[0]}' if so, and something unlike that if not.",
            )


class _Finder:
    """Finds files as Windows and macOS do, whatever the case and the encoding of accents."""

    def __init__(self, base: Path) -> None:
        self._base = os.fspath(base)
        self._folders: dict[str, tuple[Path, str]] = {}
        self._listings: dict[Path, dict[str, list[str]]] = {}

    def find(self, written: str) -> tuple[Path, str, str]:
        """Return the `path`, `place` and `found` of an `Entry`."""
        head, slash, name = written.rstrip("/").rpartition("/")
        if head + slash not in self._folders:
            folder = Path()
            for part in Path(self._base, head + slash).parts:
                folder = self._inside(folder, part)[0]
            self._folders[head + slash] = folder, os.path.realpath(folder)
        folder, real = self._folders[head + slash]
        path, found = self._inside(folder, name)
        place = os.path.realpath(path) if found == "folder" else f"{real}/{path.name}"
        return path, place, found

    def _inside(self, folder: Path, name: str) -> tuple[Path, str]:
        path = folder / name
        if found := _what_is(path):
            return path, found
        if folder not in self._listings:
            self._listings[folder] = defaultdict(list)
            for child in chain(*children(folder)) if _what_is(folder) == "folder" else ():
                self._listings[folder][_loosely(child)].append(child)
        alike = self._listings[folder].get(_loosely(name), [])
        return (folder / alike[0], _what_is(folder / alike[0])) if len(alike) == 1 else (path, "")


def _loosely(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _what_is(path: Path) -> str:
    try:
        if stat.S_ISDIR(path.stat().st_mode):
            return "folder"
    except OSError:
        return ""
    return "video" if is_video(path) else "image"
