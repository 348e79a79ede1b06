"""The self-contained HTML report."""

from collections.abc import Sequence
from html import escape
from pathlib import Path

from fer.core.files import write_text
from fer.core.run import Run
from fer.reporting.terminal import table


def write_report(runs: Sequence[Run], path: Path) -> None:
    """Write the report of these runs."""
    write_text(path, f'<!doctype html><meta charset="utf-8"><pre>{escape(table(runs))}</pre>\n')
