"""A table before it is written as plain text, Markdown, LaTeX or HTML."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


@dataclass(frozen=True)
class Column:
    """A heading. Neighbours with the same `span` share it as a heading above their own.

    Scores have a fixed number of digits, so they line up on the left, with or without a spread.
    """

    name: str
    span: str = ""
    align: Literal["left", "right"] = "left"

    @property
    def full_name(self) -> str:
        return f"{self.span} {self.name}".strip()


@dataclass(frozen=True)
class Cell:
    """A value, with smaller print beside or below it."""

    text: str
    detail: str = ""
    strong: bool = False

    def __str__(self) -> str:
        return f"{self.text} {self.detail}".strip()


Row = list[Cell]
METHOD = Column("Method")


@dataclass(frozen=True)
class Table:
    """Blocks of rows with a rule between them.

    Attributes:
        caveats: What keeps the numbers from being taken at face value. No format may drop them.
        finding: What the table shows, in one sentence.
        bold: What `Cell.strong` means, for the formats that can show it.
    """

    title: str
    columns: list[Column]
    blocks: list[list[Row]]
    notes: list[str] = field(default_factory=list)
    caveats: list[str] = field(default_factory=list)
    finding: str = ""
    bold: str = ""

    @property
    def footnote(self) -> str:
        return " ".join([*self.notes, self.bold]).strip()

    @property
    def spans(self) -> list[tuple[str, int]]:
        """The upper headings and how many columns each covers; empty if there are none."""
        spans: list[tuple[str, int]] = []
        for column in self.columns:
            covered = spans.pop()[1] if spans and spans[-1][0] == column.span else 0
            spans.append((column.span, covered + 1))
        return spans if any(name for name, _ in spans) else []


def cells(*texts: object) -> Row:
    return [Cell(str(text)) for text in texts]


def with_spread(per_seed: np.ndarray, digits: int = 3) -> str:
    """Return the mean over seeds, and the standard deviation if there are several."""
    spread = f" ± {per_seed.std(ddof=1):.{digits}f}" if len(per_seed) > 1 else ""
    return f"{per_seed.mean():z.{digits}f}{spread}"


def listed(names: Sequence[str], most: int = 4) -> str:
    """Return names as a phrase, such as "a, b, c and 5 more"."""
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def printable(text: str) -> str:
    """Return one line without the codes that would steer a terminal or reorder what follows."""
    return _CONTROL.sub(" ", text)


def display_width(text: str) -> int:
    """Return how many terminal columns a line takes."""
    if text.isascii():
        return len(text)
    letters = [letter for letter in text if not unicodedata.combining(letter)]
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in letters)
