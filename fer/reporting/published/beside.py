"""Our scores and published ones in one table."""

from collections.abc import Sequence

from fer.reporting.groups import Group
from fer.reporting.table import METHOD, Column, Row, Table, cells, with_spread


def beside(
    group: Group,
    benchmark: str,
    metrics: Sequence[str],
    published: list[list[Row]],
    notes: list[str],
    mismatch: str,
) -> Table:
    """Return our rows, then blocks of published rows: method, a score per metric, source.

    Args:
        mismatch: How our data differs from the benchmark's; empty if it is the same.
    """
    ours = [
        cells(entry.label, *(with_spread(entry.per_seed[metric]) for metric in metrics))
        + cells("Outside predictions" if entry.info.outside else "Ours")
        for entry in group.entries
    ]
    # Format 1 didn't record which methods came from a grid.
    if not group.method_caveats and all(run.info.format > 1 for run in group.runs):
        notes = [*notes, "In these runs, fer chooses nothing on test data."]
    return Table(
        f"{group.title}; beside published {benchmark} scores",
        [METHOD, *(Column(group.target.headings[metric]) for metric in metrics), Column("Source")],
        [ours, *published],
        notes,
        group.caveats + [f"Not comparable: {mismatch}."] * bool(mismatch),
    )
