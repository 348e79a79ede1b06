"""A user's own table of samples: `path`, `label`, and whatever else is known."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from fer.core.errors import UserError, unknown
from fer.core.samples import Input, Problem, Sample, Samples
from fer.datasets.assembly import SPLIT_NAMES, assemble
from fer.datasets.entries import Entry, all_or_none, conflict, read_table
from fer.datasets.labels import in_order, one_spelling
from fer.datasets.sheets import Sheet, plain, some
from fer.datasets.timing import usable_apex

_LABEL = {"label": ("label", "emotion", "class", "expression", "estimatedemotion")}
_OPTIONAL = {"split": ("split",), "action_units": ("actionunits", "aus", "au")}


def read(roots: Sequence[Path], protocol: str, input: Input | None) -> Samples:
    table = read_table(roots, _LABEL, _OPTIONAL)
    problems = table.problems
    if blank := [row.line for row in table.sheet.rows if not row["label"]]:
        raise UserError(f"{roots[0]}: no label in row {some(blank)}", "Fill in or delete each.")
    labels = one_spelling((row["label"] for row in table.sheet.rows), "label", problems)

    onsets = defaultdict(set)
    for entry in table.entries:
        if entry.is_clip:
            onsets[entry.place].add(entry.row.frame("onset"))
    kept: dict[tuple[str, int | None], tuple[Entry, Sample]] = {}
    for entry, split in zip(table.entries, _splits(table.sheet), strict=True):
        if not entry.found:
            problems.append(entry.absence)
            continue
        sample = Sample(
            entry.written,
            entry.path,
            labels[entry.row["label"]],
            entry.subject,
            entry.dataset,
            split,
            action_units=entry.row["action_units"],
        )
        if entry.is_clip:
            sample = _clip(sample, entry, len(onsets[entry.place]) > 1, problems)
        earlier, first = kept.setdefault((entry.place, sample.onset), (entry, sample))
        if earlier is not entry:
            if replace(sample, id=first.id, path=first.path) != first:
                raise conflict(entry, earlier, "label, split or timing")
            message = f"row {entry.row.line} repeats row {earlier.row.line}, and is left out"
            problems.append(Problem("corrected", message, first.id))
    rows = [sample for _, sample in kept.values()]
    classes = in_order(labels.values())
    return assemble(table.name, protocol, input or "photos", classes, rows, problems, table.named)


def _splits(sheet: Sheet) -> list[str]:
    cells = all_or_none(sheet, "split")
    names = {"": ""}
    for row, cell in zip(sheet.rows, cells, strict=True):
        if cell not in names:
            if plain(cell) not in SPLIT_NAMES:
                raise row.error(*unknown("split", cell, set(SPLIT_NAMES.values())).args)
            names[cell] = SPLIT_NAMES[plain(cell)]
    return [names[cell] for cell in cells]


def _clip(sample: Sample, entry: Entry, shares_file: bool, problems: list[Problem]) -> Sample:
    row = entry.row
    onset, offset = row.frame("onset"), row.frame("offset")
    if onset is not None and offset is not None and offset <= onset:
        raise row.error(f"the offset {offset} is not after the onset {onset}")
    id_ = f"{sample.id}@{onset or 0}" if shares_file else sample.id
    apex = usable_apex(id_, onset, row.frame("apex"), offset, problems)
    return replace(
        sample, id=id_, is_clip=True, onset=onset, apex=apex, offset=offset, fps=entry.fps
    )
