"""The tables that a paper prints: scores, scores per corpus and published figures."""

from collections.abc import Collection, Iterator, Sequence
from itertools import chain

import numpy as np

from fer.evaluation.metrics import scores
from fer.evaluation.statistics import ALPHA, least_p
from fer.reporting.groups import METRIC_NAMES, RANKED_BY, Entry, Group, counted, majority_floor
from fer.reporting.published import megc2019, rafd2013
from fer.reporting.table import Cell, Column, Row, Table, cells, with_spread

FLOOR = "Majority class"
METHOD = Column("Method")
_COSTS = [Column("Time, s", align="right"), Column("ms/sample", align="right")]
_CORPORA_PER_TABLE = 4
_NAMED_LEADERS = 4


def paper_tables(
    groups: Sequence[Group], intervals: Collection[str] = METRIC_NAMES
) -> Iterator[Table]:
    """Yield every group's tables, then those that set several groups beside a paper's."""
    for group in groups:
        yield from group_tables(group, intervals)
    yield from rafd2013.tables(groups)


def group_tables(group: Group, intervals: Collection[str] = METRIC_NAMES) -> list[Table]:
    """Return a group's tables, with a 95% interval for each metric named in `intervals`."""
    extras = (_per_corpus(group), _without_duplicates(group), megc2019.tables(group))
    return [_scores(group, intervals), *chain(*extras)]


def _finding(group: Group) -> str:
    """Say in plain words what the paired tests show; empty if there are none."""
    if not group.leaders:
        return ""
    best, *tied = (entry.name for entry in group.leaders)
    lead = f"{best} has the highest {METRIC_NAMES[RANKED_BY]}"
    if not tied:
        return f"{lead}, and its lead over every other method is beyond noise."
    if len(tied) > _NAMED_LEADERS:
        tied[_NAMED_LEADERS - 1 :] = [f"{len(tied) - _NAMED_LEADERS + 1} more"]
    names = " and ".join(filter(None, [", ".join(tied[:-1]), tied[-1]]))
    return f"{lead}, but its lead over {names} is within noise."


def pairing_note(group: Group) -> str:
    pairs = len(group.differences)
    correction = f", Holm-corrected for all {pairs:,} pairs" if pairs > 1 else ""
    note = f"Paired tests by {group.unit_name} at p < {ALPHA}{correction}."
    if pairs * least_p(len(group.units)) >= ALPHA:
        note += f" With {len(group.units)} {group.unit_name}s, no difference could pass."
    return note


def _scores(group: Group, intervals: Collection[str]) -> Table:
    def score(entry: Entry, metric: str) -> Cell:
        bounds = group.interval(metric, entry) if metric in intervals else None
        return Cell(
            with_spread(entry.per_seed[metric]),
            "[{:.3f}, {:.3f}]".format(*bounds) if bounds else "",
            strong=metric == RANKED_BY and entry in group.leaders,
        )

    rows = [
        cells(entry.name)
        + [score(entry, metric) for metric in METRIC_NAMES]
        + cells(f"{entry.info.seconds:,.2f}", f"{entry.info.ms_per_sample:,.2f}")
        for entry in group.entries
    ]
    floor = majority_floor(group.entries[0].counts)
    floor_row = cells(FLOOR, *(f"{floor[metric]:.3f}" for metric in METRIC_NAMES), "", "")
    tests = [pairing_note(group)] if group.leaders else []
    bold = f"Bold: the highest {METRIC_NAMES[RANKED_BY]}, and those within noise of it."
    return Table(
        f"{group.title}; {group.size}",
        [METHOD, *map(Column, METRIC_NAMES.values()), *_COSTS],
        [rows, [floor_row]],
        [f"{_seeds_note(group)} {_interval_note(group)}", *tests],
        group.caveats,
        _finding(group),
        bold if group.leaders else "",
    )


def _seeds_note(group: Group) -> str:
    seeds = sorted({entry.answers.seeds for entry in group.entries})
    if seeds == [1]:
        networks = any(entry.info.loss for entry in group.entries)
        return f"Pooled over folds; one seed{', so luck in training is unmeasured' * networks}."
    how_many = " or ".join(map(str, seeds))
    return f"Pooled over folds; mean ± standard deviation over {how_many} seeds."


def _interval_note(group: Group) -> str:
    if group.bootstrap is None:
        return f"No intervals or tests: only one {group.unit_name} was tested."
    units, unknown = len(group.units), int((group.units["subject"] == "").sum())
    if unknown == units:
        return (
            "95% intervals resample samples, as there are no subject ids: "
            "they are too narrow if a person appears more than once."
        )
    alone = f" and {counted(unknown, 'sample')} without one" if unknown else ""
    return f"95% intervals resample {counted(units - unknown, 'subject')}{alone}."


def _per_corpus(group: Group) -> Iterator[Table]:
    def row(name: str, values: Sequence[dict[str, np.ndarray] | dict[str, float]]) -> Row:
        return cells(name, *(f"{np.mean(v[m]):.3f}" for v in values for m in ("uf1", "uar")))

    for start in range(0, len(group.corpora) * (len(group.corpora) > 1), _CORPORA_PER_TABLE):
        corpora = group.corpora[start : start + _CORPORA_PER_TABLE]
        rows = [row(e.name, [scores(e.corpus_counts[c]) for c in corpora]) for e in group.entries]
        floors = [majority_floor(group.entries[0].corpus_counts[corpus]) for corpus in corpora]
        yield Table(
            f"{group.title}; by source corpus",
            [METHOD, *(Column(name, corpus) for corpus in corpora for name in ("UF1", "UAR"))],
            [rows, [row(FLOOR, floors)]],
            caveats=group.caveats,
        )


def _without_duplicates(group: Group) -> Iterator[Table]:
    rows = [
        cells(entry.name, *(with_spread(np.array(clean["per_seed"][m])) for m in METRIC_NAMES))
        for entry in group.entries
        if (clean := entry.run.metrics[entry.method].get("without_duplicates"))
    ]
    if rows:
        title = f"{group.title}; without the test images that also occur in training"
        yield Table(title, [METHOD, *map(Column, METRIC_NAMES.values())], [rows], [], group.caveats)
