"""The tables that a paper prints: scores, planned tests, source corpora and published figures."""

import re
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from fer.core.run import MethodInfo
from fer.core.wording import counted
from fer.evaluation.statistics import Answers
from fer.reporting import comparisons
from fer.reporting.entries import Entry
from fer.reporting.groups import Group
from fer.reporting.published import rafd2013
from fer.reporting.table import METHOD, Cell, Column, Row, Table, cells, with_spread
from fer.reporting.targets import presentation

# Papers on the MEGC2019 composite list its corpora in this order.
_USUAL_CORPORA = {"SMIC": "smic(hs)?", "CASME II": "casme(2|ii)", "SAMM": "samm"}
_NUMBERS_PER_TABLE = 12


def paper_tables(groups: Sequence[Group], narrow: bool = False) -> Iterator[Table]:
    """Yield every group's tables, then those that set several groups beside a paper's."""
    for group in groups:
        yield from group_tables(group, narrow)
    yield from rafd2013.tables(groups)


def group_tables(group: Group, narrow: bool = False) -> list[Table]:
    """Return a group's tables. In narrow ones only the main metric has an interval."""
    tables = [_scores(group, narrow)]
    if group.against and group.tests:
        tables.append(comparisons.table(f"{group.title}; planned tests", group, group.tests))
    own = presentation(group).tables(group)
    return [*tables, *_per_corpus(group), *_without_duplicates(group), *own]


def size(group: Group) -> str:
    info, tested, shown = group.info, group.entries[0].tested, presentation(group)
    parts = [
        counted(info.samples, shown.sample) + (f" ({tested:,} tested)" * (tested != info.samples)),
        counted(info.subjects, "subject")
        if group.has_subjects or info.subjects
        else "no subject ids",
        counted(len(group.target.names), shown.output, shown.outputs),
    ]
    return ", ".join(parts)


def _scores(group: Group, narrow: bool) -> Table:
    target = group.target

    def score(entry: Entry, metric: str) -> Cell:
        is_main = metric == target.main_metric
        bounds = group.interval(metric, entry) if is_main or not narrow else None
        return Cell(
            with_spread(entry.per_seed[metric]),
            "[{:z.3f}, {:z.3f}]".format(*bounds) if bounds else "",
            strong=is_main and entry in group.leaders,
        )

    costs = [_costs(entry.info) for entry in group.entries]
    known = [name for name in costs[0] if any(cost[name] for cost in costs)]
    rows = [
        cells(entry.label)
        + [score(entry, metric) for metric in target.headings]
        + cells(*(cost[name] for name in known))
        for entry, cost in zip(group.entries, costs, strict=True)
    ]
    floor = [f"{group.baseline.scores[metric].mean():z.3f}" for metric in target.headings]
    bold = f"Bold: the highest {group.main_heading}, and those not shown to be worse."
    return Table(
        f"{group.title}; {size(group)}",
        [METHOD, *map(Column, target.headings.values())]
        + [Column(name, align="right") for name in known],
        [rows, [cells(target.baseline_name, *floor, *[""] * len(known))]],
        [f"{_seeds_note(group)} {_interval_note(group)}", comparisons.note(group)],
        group.caveats,
        comparisons.finding(group),
        bold if group.leaders else "",
    )


def _costs(info: MethodInfo) -> dict[str, str]:
    """Return the texts of the cost columns, empty where a cost is unknown."""
    return {
        "Parameters": _abbreviated(info.parameters),
        "Multiply-adds": _abbreviated(info.multiply_adds),
        "Time, s": f"{info.seconds:,.2f}" if info.seconds else "",
        "ms/sample": f"{info.ms_per_sample:,.2f}" if info.seconds else "",
    }


def _abbreviated(count: int | None) -> str:
    if count is None:
        return ""
    if count < 1_000_000:
        return f"{count:,}"
    return f"{count / 1e6:.2f} M" if count < 1_000_000_000 else f"{count / 1e9:,.2f} G"


def _seeds_note(group: Group) -> str:
    seeds = sorted({entry.answers.seeds for entry in group.entries})
    how_many = " or ".join(map(str, seeds))
    spread = "one seed" if seeds == [1] else f"mean ± standard deviation over {how_many} seeds"
    note = f"Pooled over folds; {spread}."
    if not all(entry.answers.luck_is_measured for entry in group.entries):
        note += " With one seed, an interval holds for that training, not for a new one."
    return note


def _interval_note(group: Group) -> str:
    if group.runs[0].has_only_totals:
        return "No intervals or tests: the release that wrote this run kept only its totals."
    if group.jackknife is None:
        return f"No intervals or tests: only one {group.unit_name} was tested."
    units, unknown = len(group.units), int((group.units["subject"] == "").sum())
    if unknown == units:
        return (
            "95% intervals resample samples, as there are no subject ids: "
            "they are too narrow if a person appears more than once."
        )
    alone = f" and {counted(unknown, 'sample')} without one" if unknown else ""
    return f"95% intervals resample {counted(units - unknown, 'subject')}{alone}."


def _corpus_headings(names: list[str]) -> dict[str | None, str]:
    """Return each corpus's heading, with those of the composite first, however they are spelt."""
    headings: dict[str | None, str] = {}
    for heading, spelling in _USUAL_CORPORA.items():
        found = [n for n in names if re.fullmatch(spelling, re.sub(r"[\W_]", "", n.lower()))]
        if len(found) == 1:
            headings[found[0]] = heading
    return headings | {name: name for name in names if name not in headings}


def _per_corpus(group: Group) -> Iterator[Table]:
    metrics, first = presentation(group).corpus_metrics, group.entries[0]
    if not first.by_corpus:
        return
    headings = {None: "Full", **_corpus_headings(list(first.by_corpus))}
    corpora = list(headings)
    floors = {name: answers.baseline() for name, answers in first.by_corpus.items()}

    def row(name: str, full: Answers, parts: Mapping[str, Answers], shown: list[str | None]) -> Row:
        chosen = [full if corpus is None else parts[corpus] for corpus in shown]
        return cells(name, *(f"{part.scores[m].mean():z.3f}" for part in chosen for m in metrics))

    step = _NUMBERS_PER_TABLE // len(metrics)
    for start in range(0, len(corpora), step):
        shown = corpora[start : start + step]
        spans = [headings[name] for name in shown]
        yield Table(
            f"{group.title}; by source corpus",
            [METHOD, *(Column(group.target.headings[m], span) for span in spans for m in metrics)],
            [
                [row(e.label, e.answers, e.by_corpus, shown) for e in group.entries],
                [row(group.target.baseline_name, group.baseline, floors, shown)],
            ],
            caveats=group.caveats,
        )


def _without_duplicates(group: Group) -> Iterator[Table]:
    headings = group.target.headings
    rows = [
        cells(entry.label, *(with_spread(np.array(clean["per_seed"][m])) for m in headings))
        for entry in group.entries
        if (clean := entry.run.metrics[entry.method].get("without_duplicates"))
    ]
    if rows:
        title = f"{group.title}; without the test images that also occur in training"
        yield Table(title, [METHOD, *map(Column, headings.values())], [rows], [], group.caveats)
