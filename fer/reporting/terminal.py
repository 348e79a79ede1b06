"""The table that ends every evaluation."""

import textwrap
from collections.abc import Sequence

from fer.core.run import Run
from fer.reporting.groups import Group, group_runs
from fer.reporting.summary import paper_tables
from fer.reporting.table import Column, Table, display_width, printable

_GAP = "  "
_NOTE_WIDTH = 100


def table(runs: Sequence[Run]) -> str:
    """Return the scores of these runs as plain text."""
    return describe(group_runs(runs))


def describe(groups: Sequence[Group]) -> str:
    """Return the same for runs that are grouped already."""
    return "\n\n".join(as_text(table) for table in paper_tables(groups, narrow=True))


def as_text(table: Table) -> str:
    head = [printable(column.name) for column in table.columns]
    blocks = [[[printable(str(cell)) for cell in row] for row in block] for block in table.blocks]
    rows = [head, *(row for block in blocks for row in block)]
    widths = [max(map(display_width, column)) for column in zip(*rows, strict=True)]
    spans, end = [], 0
    for name, covered in table.spans:
        start, end, name = end, end + covered, printable(name)
        spare = sum(widths[start:end]) + len(_GAP) * (covered - 1) - display_width(name)
        widths[end - 1] += max(-spare, 0)
        spans.append(name + " " * spare)

    def pad(text: str, width: int, column: Column) -> str:
        space = " " * (width - display_width(text))
        return space + text if column.align == "right" else text + space

    def line(row: list[str]) -> str:
        return _GAP.join(map(pad, row, widths, table.columns)).rstrip()

    rule = _GAP.join("-" * width for width in widths)
    body = [text for block in blocks for text in (rule, *map(line, block))]
    notes = [
        textwrap.fill(printable(note), _NOTE_WIDTH, subsequent_indent="  ", break_on_hyphens=False)
        for note in [*(f"! {caveat}" for caveat in table.caveats), table.finding, *table.notes]
        if note
    ]
    heads = [_GAP.join(spans).rstrip(), line(head)] if spans else [line(head)]
    return "\n".join([printable(table.title), "", *heads, *body, *[""] * bool(notes), *notes])
