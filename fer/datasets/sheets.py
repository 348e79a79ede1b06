"""CSV files and workbooks as rows of text, however they were saved."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from fer.core.errors import UserError
from fer.core.wording import some
from fer.datasets.workbooks import Grid, worksheets

MAX_ROWS = 2_000_000
MAX_BYTES = 1024 << 20
MAX_WORKBOOK_BYTES = 64 << 20
HEADER_ROWS = 30
WORKBOOK_SUFFIXES = frozenset({".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"})
SHEET_SUFFIXES = WORKBOOK_SUFFIXES | {".csv", ".tsv"}
# How people and programs write "no value". It never applies to labels.
NO_VALUE = frozenset(
    {"", "-", "\u2013", "\u2014", "/", "\\", "?", "n/a", "#n/a", "nan", "null", "none"}
)

Columns = Mapping[str, Sequence[str]]

_SAVE_AGAIN = "Save it as 'CSV UTF-8' or .xlsx."
NUMBER = re.compile(r"[-+]?(\d{1,12}([.,]\d*)?|\.\d+)([eE](-\d{1,3}|\+?0?\d))?")
_MAYBE_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_NOT_ALPHANUMERIC = re.compile(r"[\W_]+")
# Soft hyphens, zero-width spaces and marks of writing direction, which come with pasted text.
_INVISIBLE = re.compile("[\u00ad\u180e\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff]")


def visible(text: str) -> str:
    """Return text without the characters that nobody sees, and without spaces at its ends."""
    return (text if text.isascii() else _INVISIBLE.sub("", text).strip("\u200c\u200d")).strip()


def plain(name: str) -> str:
    """Return a column or file name without case, spaces and punctuation."""
    return _NOT_ALPHANUMERIC.sub("", name).lower()


@dataclass(slots=True)
class Row:
    """One row, numbered as a spreadsheet shows it. A column that the file lacks reads as empty."""

    file: Path
    line: int
    cells: dict[str, str]

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")

    def error(self, cause: str, *details: str) -> UserError:
        return UserError(f"{self.file}, row {self.line}: {cause}", *details)

    def text(self, column: str) -> str:
        """Return a cell that must not be empty."""
        if not self[column]:
            raise self.error(f"the {column} is empty", "Fill it in, or delete the row.")
        return self[column]

    def number(self, column: str) -> float | None:
        """Return a number, written with a decimal point or comma."""
        cell = self[column].replace("\u2212", "-")
        if cell.lower() in NO_VALUE or cell.lower() == "na":
            return None
        if not NUMBER.fullmatch(cell):
            raise self.error(f"the {column} '{cell}' is not a number", "Write digits alone.")
        return float(cell.replace(",", "."))

    def frame(self, column: str) -> int | None:
        """Return a frame number; None where the cell gives none, as -1 also does."""
        value = self.number(column)
        if value is None or value == -1:
            return None
        if value < 0 or not value.is_integer() or _MAYBE_THOUSANDS.fullmatch(self[column]):
            raise self.error(
                f"the {column} '{self[column]}' is not a frame number",
                "Write a whole number, not seconds, and without a thousands separator.",
            )
        return int(value)

    def required_frame(self, column: str) -> int:
        value = self.frame(column)
        if value is None:
            raise self.error(f"the {column} frame is missing", "Fill it in, or delete the row.")
        return value


@dataclass(frozen=True)
class Sheet:
    """The rows under a header, and which of the wanted `columns` it has.

    Attributes:
        others: The cells of each other column, by its header. Only a user's table keeps them.
    """

    rows: list[Row]
    columns: frozenset[str]
    others: dict[str, list[str]]


def read_sheet(
    path: Path,
    required: Columns,
    optional: Columns | None = None,
    *,
    users_own: bool = False,
    content: bytes | None = None,
) -> Sheet:
    """Read the named columns, from under the first row that has all the required ones.

    Args:
        required, optional: For each column, the `plain` headers that it may have, best first.
        users_own: Keep the other columns too, and refuse a workbook in which several worksheets
            fit, instead of taking the first.
        content: The bytes of a CSV file, if they don't come straight from `path`.
    """
    is_workbook = path.suffix.lower() in WORKBOOK_SUFFIXES
    found: list[Sheet] = []
    nearest: tuple[int, Sequence[str], list[str]] = (-1, [], list(required))
    try:
        for grid in (
            read_workbook(path) if is_workbook else _splittings(path, content or read_bytes(path))
        ):
            lines = enumerate(grid, 1)
            for _, header in islice(lines, HEADER_ROWS):
                names = {plain(cell) for cell in header}
                lacking = [key for key in required if names.isdisjoint(required[key])]
                if not lacking:
                    columns = {**required, **(optional or {})}
                    found.append(_under_header(path, header, lines, columns, users_own))
                    break
                if any(names) and len(required) - len(lacking) > nearest[0]:
                    nearest = (len(required) - len(lacking), header, lacking)
            if found and not (users_own and is_workbook):
                break
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text", _SAVE_AGAIN) from None
    except csv.Error as error:
        raise UserError(f"{path} is not a readable CSV file: {error}") from None
    if not found:
        raise UserError(
            f"{path} has no column named {' or '.join(nearest[2])}",
            f"found: {some(cell[:40] for cell in nearest[1] if cell) or 'nothing'}",
            f"One of its first {HEADER_ROWS} rows must name the columns {', '.join(required)}.",
        )
    filled = [sheet for sheet in found if sheet.rows]
    if not filled:
        raise UserError(f"{path} has no rows under its header")
    if len(filled) > 1:
        raise UserError(f"{path} has {len(filled)} worksheets with a table", "Put all rows in one.")
    return filled[0]


def read_workbook(path: Path) -> Iterator[Grid]:
    return worksheets(path, read_bytes(path, MAX_WORKBOOK_BYTES))


def read_bytes(path: Path, limit: int = MAX_BYTES) -> bytes:
    if not path.is_file():
        raise UserError(f"no such file: {path}")
    if path.stat().st_size > limit:
        raise UserError(f"{path} is over the limit of {limit >> 20} MB for its kind of file")
    try:
        return path.read_bytes()
    except OSError as error:  # on Windows, while a spreadsheet program has it open
        raise UserError(f"can't read {path}: {error.strerror}") from None


def _splittings(path: Path, content: bytes) -> Iterator[Grid]:
    """Yield the file as split by each delimiter. The right one is that which gives the header."""
    if max(content.count(b"\n"), content.count(b"\r")) > MAX_ROWS + HEADER_ROWS:
        raise UserError(f"{path} is over the limit of {MAX_ROWS:,} rows")
    if b"\0" in content:  # as after a broken copy, which would silently lose the last rows
        raise UserError(f"{path} is damaged, or is not UTF-8 text", _SAVE_AGAIN)
    text = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", newline="")
    for delimiter in ",;\t|":
        text.seek(0)
        yield csv.reader(text, delimiter=delimiter, skipinitialspace=True)


def _under_header(
    path: Path,
    header: Sequence[str],
    lines: Iterable[tuple[int, Sequence[str]]],
    columns: Columns,
    keep_others: bool,
) -> Sheet:
    names = [plain(cell) for cell in header]
    places = {}
    for column, spellings in columns.items():
        if name := next((name for name in spellings if name in names), None):
            if names.count(name) > 1:
                raise UserError(f"{path} has two columns named {name}", "Keep one of them.")
            places[column] = names.index(name)
    titles = {column: visible(header[place]) for column, place in places.items()}
    unread = {
        visible(cell): place
        for place, cell in enumerate(header)
        if keep_others and visible(cell) and place not in places.values()
    }
    is_text = path.suffix.lower() not in WORKBOOK_SUFFIXES
    rows, others = [], {name: list[str]() for name in unread}
    for line, cells in lines:
        if not cells:
            continue
        if len(cells) < len(header):
            cells = [*cells, *[""] * len(header)]
        row = Row(path, line, {column: visible(cells[place]) for column, place in places.items()})
        if is_text:
            _check_splitting(row, cells, len(header))
        if any(row.cells.values()) and row.cells != titles:
            rows.append(row)
            for name, place in unread.items():
                others[name].append(visible(cells[place]))
    return Sheet(rows, frozenset(places), others)


def _check_splitting(row: Row, cells: Sequence[str], width: int) -> None:
    """Refuse a CSV row whose cells have slipped, or that has swallowed the rows below it."""
    if len(cells) > width and any(cell.strip() for cell in cells[width:]):
        raise row.error(
            "it has more cells than the header", "Put quotes around a cell that holds a delimiter."
        )
    wanted = "".join(row.cells.values())
    if "\n" in wanted or "\r" in wanted or cells[-1].endswith("\n"):
        raise row.error("a cell runs over several lines", "Look for a quote that is not closed.")
