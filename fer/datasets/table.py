"""A user's own table of samples: `path`, what to predict, and whatever else is known."""

import re
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

from fer.core.errors import UserError, unknown
from fer.core.recipe import REFERENCE
from fer.core.samples import Problem, Sample, Samples
from fer.core.wording import some
from fer.datasets.assembly import SPLIT_NAMES, assemble
from fer.datasets.entries import VIEW_HEADER, Entry, Table, all_or_none, conflict, read_table
from fer.datasets.labels import in_order
from fer.datasets.request import Request
from fer.datasets.sheets import Sheet, plain
from fer.datasets.table_targets import LABEL, UNITS, flag_columns, numeric_columns, read_truths
from fer.datasets.timing import usable_apex

_OPTIONAL = {**LABEL, **UNITS, "split": ("split",)}


def read(request: Request) -> Samples:
    numeric = numeric_columns(request.target)
    table = read_table(request, numeric, {k: v for k, v in _OPTIONAL.items() if k not in numeric})
    sheet, problems = table.sheet, table.problems
    target, truths = read_truths(sheet, request, problems)
    views = _view_columns(sheet)
    table.note_unused([*views.values(), *(flag_columns(sheet).values() if target else ())])

    onsets = defaultdict(set)
    for entry in table.entries:
        if entry.is_clip:
            onsets[entry.place].add(entry.row.frame("onset"))
    kept: dict[tuple[str, int | None], tuple[Entry, Sample]] = {}
    for at, (entry, truth, split) in enumerate(
        zip(table.entries, truths, _splits(sheet), strict=True)
    ):
        if not entry.found:
            problems.append(entry.absence)
            continue
        sample = Sample(
            entry.written,
            entry.path,
            truth.label,
            entry.subject,
            entry.dataset,
            split,
            action_units=truth.action_units,
            units=truth.units,
            values=truth.values,
        )
        if entry.is_clip:
            sample = _clip(sample, entry, len(onsets[entry.place]) > 1, problems)
        if views:
            cells = {name: sheet.others[header][at] for name, header in views.items()}
            sample = _with_views(sample, entry, cells, table)
        earlier, first = kept.setdefault((entry.place, sample.onset), (entry, sample))
        if earlier is not entry:
            if replace(sample, id=first.id, path=first.path, views=first.views) != first:
                raise conflict(entry, earlier, "label, split or timing")
            message = f"row {entry.row.line} repeats row {earlier.row.line}, and is left out"
            problems.append(Problem("corrected", message, first.id))
    rows = [sample for _, sample in kept.values()]
    for name, header in views.items() if request.need_files else ():
        if lost := [s.id for s in rows if name not in s.views or not s.views[name].path.exists()]:
            problems.append(Problem("note", f"no file under '{header}' for {some(lost)}"))
    classes = in_order(truth.label for truth in truths)
    input = request.input or "photos"
    return assemble(
        table.name, request.protocol, input, target or classes, rows, problems, table.named
    )


def read_unlabelled(file: Path, subject: str | None) -> tuple[list[Sample], list[Problem]]:
    """Return every row of a table that is to be predicted, and the rows whose file is missing."""
    table = read_table(Request([file], "all", subject=subject), {}, LABEL)
    views, samples = _view_columns(table.sheet), []
    rows_of_file = Counter(entry.place for entry in table.entries)
    for at, entry in enumerate(table.entries):
        if entry.found:
            sample = Sample(entry.written, entry.path, "", entry.subject, entry.dataset)
            if entry.is_clip:
                sample = _clip(sample, entry, rows_of_file[entry.place] > 1, table.problems)
            cells = {name: table.sheet.others[header][at] for name, header in views.items()}
            samples.append(_with_views(sample, entry, cells, table))
    return samples, [entry.absence for entry in table.entries if not entry.found]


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


def _view_columns(sheet: Sheet) -> dict[str, str]:
    """Return the headers such as `path depth`, by a name that can be a Python argument."""
    views: dict[str, str] = {}
    for header in sheet.others:
        if match := VIEW_HEADER.fullmatch(header):
            name = re.sub(r"\W+", "_", match[1].lower()).strip("_")
            if views.setdefault(name, header) != header:
                raise UserError(f"{sheet.rows[0].file} has two columns named path {name}")
    return views


def _with_views(sample: Sample, entry: Entry, cells: dict[str, str], table: Table) -> Sample:
    """A missing view makes a sample unusable only for the methods that read it."""
    views = {}
    for name, cell in cells.items():
        if not cell:
            continue
        written = cell.replace("\\", "/")
        path, _, found = table.finder.find(written)
        if found and (found != "image") != sample.is_clip:
            kind = "a clip" if sample.is_clip else "an image"
            raise entry.row.error(f"its {name}, {written}, is not {kind} like {entry.written}")
        view = replace(sample, id=written, path=path)
        # Another camera films the same frames, but a neutral face comes from another moment.
        is_whole = name == REFERENCE
        views[name] = replace(view, onset=None, apex=None, offset=None) if is_whole else view
    return replace(sample, views=views)
