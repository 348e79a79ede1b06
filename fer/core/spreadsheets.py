"""CSV files that we write, in which users' text stays text when a spreadsheet opens them."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from fer.core.files import write_text

if TYPE_CHECKING:  # `fer predict` needs only `as_text`, and pandas would double its start-up
    import pandas as pd

# Text that a spreadsheet would run gets an apostrophe. Text that looks escaped already gets one
# too, so that reading undoes exactly what writing did. A plain number such as -1 is harmless.
_FORMULA = re.compile(r"(?![-+]\d+(\.\d+)?\Z)'*[-=+@\t\r]")


def as_text(cell: str) -> str:
    """Return a cell that no spreadsheet takes for a formula."""
    return "'" + cell if _FORMULA.match(cell) else cell


def unescaped(cell: str) -> str:
    """Undo `as_text`."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell[1:]) else cell


def csv_text(table: "pd.DataFrame") -> str:
    """Return a table as CSV, with formulas disarmed."""
    safe = table.copy()
    for column in safe.select_dtypes(exclude=["number", "bool"]):
        escapes = {c: as_text(c) for c in safe[column].unique() if isinstance(c, str)}
        if changed := {cell: text for cell, text in escapes.items() if cell != text}:
            safe[column] = safe[column].replace(changed)
    return safe.rename(columns=lambda name: as_text(str(name))).to_csv(
        index=False, lineterminator="\n"
    )


def write_csv(table: "pd.DataFrame", path: Path) -> None:
    write_text(path, csv_text(table))


def read_csv(path: Path, text_columns: Sequence[str]) -> "pd.DataFrame":
    """Read what `write_csv` wrote. A subject `006` or a label `NA` stays as it is."""
    import pandas as pd

    table = pd.read_csv(path, dtype=dict.fromkeys(text_columns, str), keep_default_na=False)
    for column in table.columns.intersection(text_columns):
        if changed := {c: unescaped(c) for c in table[column].unique() if c != unescaped(c)}:
            table[column] = table[column].replace(changed)
    return table
