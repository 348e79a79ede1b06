"""What a user's tables of samples and of intervals share: each row's file, subject and corpus."""

import os
import re
import stat
import unicodedata
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import chain, filterfalse
from pathlib import Path

from fer.core.errors import UserError
from fer.core.files import STILL_SUFFIXES, is_video
from fer.core.samples import Problem
from fer.core.wording import some
from fer.datasets import subjects
from fer.datasets.labels import one_spelling, subject_key
from fer.datasets.request import Request
from fer.datasets.sheets import NO_VALUE, Columns, Row, Sheet, plain, read_sheet, visible
from fer.datasets.tree import OtherLayout, children

PATH = {
    "path": ("path", "filepath", "imagepath", "videopath", "file", "filename", "image", "video")
}
SHARED_COLUMNS = {
    "subject": subjects.HEADERS,
    "dataset": ("dataset", "corpus", "database"),
    "onset": ("onset", "onsetframe"),
    "apex": ("apex", "apexframe"),
    "offset": ("offset", "offsetframe"),
    "fps": ("fps", "framerate"),
}
VIEW_HEADER = re.compile(r"path[\W_]+(.*\w.*)", re.IGNORECASE)
_GENERIC_NAMES = frozenset({"samples", "labels", "table", "annotations", "intervals", "events"})
_UNKNOWN = NO_VALUE | {"unknown"}


@dataclass(slots=True)
class Entry:
    """A row of a table.

    Attributes:
        written: Its path as written, with forward slashes.
        place: A key that is the same however that path is written.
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
    finder: "Finder"

    def note_unused(self, used: Collection[str] = ()) -> None:
        """Report the sheet's other columns, but for those that the caller has read."""
        if unused := [header for header in self.sheet.others if header not in used]:
            self.problems.append(Problem("note", f"columns not used: {some(unused)}"))


def read_table(request: Request, required: Columns, optional: Columns) -> Table:
    """Read a user's table, find its files, and give each subject and corpus one spelling."""
    roots = request.roots
    if len(roots) > 1:
        raise UserError(
            f"`table` reads one file, not {len(roots)}: {some(roots)}",
            "Put all rows in one table, with a `dataset` or `split` column to tell them apart.",
        )
    (file,) = roots
    if file.is_dir():
        raise OtherLayout(f"{file} is a folder", "Name a CSV or Excel file.")
    required, optional = {**PATH, **required}, {**SHARED_COLUMNS, **optional}
    if request.subject is not None:
        del optional["subject"]
        if plain(request.subject) != subjects.NONE:
            required[request.subject] = optional["subject"] = (plain(request.subject),)
    sheet = read_sheet(file, required, optional, users_own=True)
    _refuse_misspelt(file, sheet, optional)
    problems: list[Problem] = []
    name = file.resolve().parent.name if file.stem.lower() in _GENERIC_NAMES else file.stem

    datasets = all_or_none(sheet, "dataset")
    named = bool(datasets[0])
    spelling = one_spelling(datasets, "dataset", problems)
    datasets = [spelling[dataset] or name for dataset in datasets]
    persons = all_or_none(sheet, "subject")
    if request.subject is None and not persons[0]:
        subjects.refuse_overlooked(file, sheet)
    members = defaultdict(list)
    for dataset, subject in zip(datasets, persons, strict=True):
        members[dataset].append(subject)
    people = {d: one_spelling(members[d], "subject", problems, subject_key) for d in members}

    finder = Finder(file.parent)
    entries: list[Entry] = []
    first: dict[str, Entry] = {}
    for row, dataset, subject in zip(sheet.rows, datasets, persons, strict=True):
        written = row.text("path").replace("\\", "/")
        entry = Entry(row, written, *finder.find(written), people[dataset][subject], dataset)
        other = first.setdefault(entry.place, entry)
        is_there = entry.found or request.need_files
        if is_there and (other.subject, other.dataset) != (entry.subject, entry.dataset):
            raise conflict(entry, other, "subject or dataset")
        entries.append(entry)
    if not request.need_files:
        _assume_present(entries)
    return Table(name, named, sheet, entries, problems, finder)


def _assume_present(entries: list[Entry]) -> None:
    """Treat absent files as found. If subjects share a file name, each id gets the subject."""
    absent = [entry for entry in entries if not entry.found]
    kinds = {entry.found for entry in entries}
    has_stills = "image" in kinds or any(e.path.suffix.lower() in STILL_SUFFIXES for e in absent)
    has_clips = any(
        entry.is_clip or is_video(entry.path) or entry.row["onset"] or entry.row["offset"]
        for entry in entries
    )
    places = {entry.place for entry in absent}
    is_shared = len({(e.place, e.dataset, e.subject) for e in absent}) > len(places)
    several_corpora = len({entry.dataset for entry in entries}) > 1
    for entry in absent:
        entry.found = "video" if has_clips and not has_stills else "image"
        if is_shared:
            owners = (entry.dataset * several_corpora, entry.subject, entry.written)
            entry.written = "/".join(filter(None, owners))
            entry.place = f"{entry.dataset}/{entry.subject}/{entry.place}"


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
    for header in filterfalse(VIEW_HEADER.fullmatch, sheet.others):
        name = plain(header)
        begun = [c for c in absent if c in ("subject", "onset", "offset") and name.startswith(c)]
        if meant := begun or get_close_matches(name, absent, n=1, cutoff=0.8):
            remedy = f"Name it '{meant[0]}' if so, and something unlike that if not."
            if meant[0] == "subject":
                remedy = f"Pass --subject '{header}' if so, and --subject none if no column is."
            raise UserError(
                f"{file}: is the column '{header}' meant to be '{meant[0]}'?",
                remedy,
            )


class Finder:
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
    return unicodedata.normalize("NFC", visible(name)).casefold()


def _what_is(path: Path) -> str:
    try:
        if stat.S_ISDIR(path.stat().st_mode):
            return "folder"
    except OSError:
        return ""
    return "video" if is_video(path) else "image"
