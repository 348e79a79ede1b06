"""The files beside a report that hold its tables."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from fer.core.files import write_text
from fer.core.spreadsheets import write_csv
from fer.reporting.comparisons import verdict
from fer.reporting.entries import Entry
from fer.reporting.groups import Group
from fer.reporting.latex import latex
from fer.reporting.summary import paper_tables
from fer.reporting.table import Cell, Table, printable

_MARKUP = re.compile(r"[\\`*_<>|~$&#]|\](?=[(\[:])")  # a bracket only where it would make a link
_COUNTS = dict.fromkeys(("seeds", "parameters", "multiply_adds"), "Int64")


def table_paths(report: Path) -> list[Path]:
    """Return the LaTeX, Markdown and CSV files of a report. No file of a run has such a name."""
    return [report.with_name(f"{report.stem}-table{suffix}") for suffix in (".tex", ".md", ".csv")]


def write_tables(groups: Sequence[Group], report: Path) -> None:
    tables = list(paper_tables(groups))
    tex, md, csv = table_paths(report)
    write_text(tex, latex(tables))
    write_text(md, "\n".join(map(markdown, tables)))
    write_csv(score_frame(groups), csv)


def markdown(table: Table) -> str:
    def escape(text: str) -> str:
        return _MARKUP.sub(r"\\\g<0>", printable(text))

    def text(cell: Cell) -> str:
        main = f"**{escape(cell.text)}**" if cell.strong else escape(cell.text)
        return f"{main} {escape(cell.detail)}".strip()

    def line(texts: Iterable[str]) -> str:
        return f"| {' | '.join(texts)} |"

    grid = [
        line(escape(column.full_name) for column in table.columns),
        line("---:" if column.align == "right" else "---" for column in table.columns),
        *(line(map(text, row)) for block in table.blocks for row in block),
    ]
    caveats = [f"**{escape(caveat)}**" for caveat in table.caveats]
    notes = [escape(note) for note in (table.finding, table.footnote) if note]
    return "\n\n".join([f"### {escape(table.title)}", *caveats, "\n".join(grid), *notes]) + "\n"


def score_frame(groups: Sequence[Group]) -> pd.DataFrame:
    """Return a row of unrounded numbers for each method, and one for each group's baseline."""
    numbers, contexts = [], []
    for group in groups:
        info, target = group.info, group.target
        rows = [_numbers(group, entry) for entry in group.entries]
        floor = {metric: group.baseline.scores[metric].mean() for metric in target.headings}
        rows.append({"method": target.baseline_name, **floor})
        context = {
            "group": group.number or 1,
            **info.model_dump(include={"dataset", "protocol", "split", "samples", "subjects"}),
            "synthetic": info.synthetic,
            "same_person_in_training_and_test": info.shares_subjects,
            "left_out": group.left_out,
            "resampled": f"{group.unit_name}s",
            "caveats": " ".join(group.caveats),
        }
        numbers += rows
        contexts += [context] * len(rows)
    return pd.DataFrame(numbers).astype(_COUNTS).join(pd.DataFrame(contexts))


def _numbers(group: Group, entry: Entry) -> dict[str, object]:
    target, seeds, position = group.target, entry.answers.seeds, group.entries.index(entry)
    main = target.main_metric
    row: dict[str, object] = {"method": entry.name}
    for metric in target.headings:
        row[metric] = entry.mean(metric)
        row[f"{metric}_std"] = entry.per_seed[metric].std(ddof=1) if seeds > 1 else np.nan
        row[f"{metric}_low"], row[f"{metric}_high"] = group.interval(metric, entry) or [np.nan] * 2
    test = next((test for test in group.tests if test.second == position), None)
    if group.against is None:
        row[f"{main}_p_against_best"] = test.p if test else np.nan
    elif test:
        row["against"], row[f"{main}_difference"] = group.against.name, test.difference
        row[f"{main}_difference_low"], row[f"{main}_difference_high"] = test.interval
        row[f"{main}_p_raw"], row[f"{main}_p_corrected"] = test.uncorrected_p, test.p
    row["finding"] = verdict(test) if test else ""
    row |= {"seeds": seeds, "method_caveats": entry.marks}
    row |= entry.info.model_dump(include={"parameters", "multiply_adds"})
    if entry.info.seconds:
        row |= entry.info.model_dump(include={"seconds", "ms_per_sample"})
    for corpus, answers in entry.by_corpus.items():
        row |= {f"{metric}:{corpus}": answers.scores[metric].mean() for metric in target.headings}
    for metric, values in entry.answers.per_output.items():
        if metric in target.headings:
            row |= {f"{metric}_{name}": v for name, v in zip(target.names, values, strict=True)}
    return row
