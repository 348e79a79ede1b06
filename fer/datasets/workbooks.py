"""The cells of a workbook, as text."""

import io
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from python_calamine import CalamineError, CalamineWorkbook

from fer.core.errors import UserError

_LAST_CELL = re.compile(rb'<(?:\w+:)?dimension ref="[A-Z]+\d+:([A-Z]{1,3})(\d{1,7})"')
_MOST_EMPTY_CELLS = 1_000_000

Grid = Iterable[Sequence[str]]


def worksheets(path: Path, content: bytes) -> Iterator[Grid]:
    """Yield each worksheet's rows, with the stored results of formulas. An empty row is `()`."""
    try:
        sheets = _streamed(content) if _is_mostly_empty(content) else _loaded(content)
        for rows in sheets:
            yield [[_as_text(cell) for cell in row] if _is_filled(row) else () for row in rows]
    except (CalamineError, BadZipFile, SyntaxError, KeyError, ValueError) as error:
        raise UserError(
            f"{path} is not a readable workbook: {error}",
            "Delete any stray cells far from the table, and save it as .xlsx. Or copy it again.",
        ) from None


def _is_mostly_empty(content: bytes) -> bool:
    """Tell whether an .xlsx worksheet spans far more cells than it has bytes to fill."""
    try:
        with ZipFile(io.BytesIO(content)) as archive:
            for member in archive.infolist():
                if re.fullmatch(r"xl/worksheets/\w+\.xml", member.filename):
                    with archive.open(member) as file:
                        last = _LAST_CELL.search(file.read(4096))
                    if last and _area(*last.groups()) > member.file_size + _MOST_EMPTY_CELLS:
                        return True
    except Exception:  # an .xls file, or a damaged one, whose fault calamine will name
        return False
    return False


def _area(letters: bytes, rows: bytes) -> int:
    columns = sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))
    return columns * int(rows)


def _loaded(content: bytes) -> Iterator[Iterable[Sequence[object]]]:
    """Calamine is quick and reads every format, but holds the empty cells in memory too."""
    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    for name in book.sheet_names:
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        yield sheet.iter_rows() if sheet.height else ()


def _streamed(content: bytes) -> Iterator[Iterable[Sequence[object]]]:
    from openpyxl import load_workbook

    with warnings.catch_warnings(action="ignore"):  # about styles and extensions
        book = load_workbook(io.BytesIO(content), read_only=True, data_only=True)
    for sheet in book.worksheets:
        sheet.reset_dimensions()
        yield sheet.iter_rows(values_only=True)


def _is_filled(row: Sequence[object]) -> bool:
    return row.count("") < len(row)


def _as_text(cell: object) -> str:
    if cell is None:
        return ""
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell).strip()
