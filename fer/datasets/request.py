"""What a user asks of a reader."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from fer.core.samples import Input
from fer.core.targets import Target


@dataclass(frozen=True)
class Request:
    """The arguments of `catalog.read`, once they are checked.

    Attributes:
        target: Action units or numbers; None for the classes, which only the reader knows.
        action_units: The units of that target, if the user chose them.
        subject: The header of a table's subject column, or `none` if it has none.
        need_files: If false, a sample whose images are absent is returned like any other.
    """

    roots: Sequence[Path]
    protocol: str
    input: Input | None = None
    target: Target | None = None
    action_units: Sequence[int] | None = None
    subject: str | None = None
    need_files: bool = True
