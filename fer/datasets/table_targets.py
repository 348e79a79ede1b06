"""What the rows of a user's table give to predict: a class, action units or numbers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from fer.core.errors import UserError
from fer.core.samples import Problem
from fer.core.targets import Continuous, MultiLabel, Target
from fer.core.wording import some
from fer.datasets.action_units import known_units, parse_units
from fer.datasets.labels import label_key, one_spelling
from fer.datasets.request import Request
from fer.datasets.sheets import NUMBER, Columns, Row, Sheet, plain

LABEL = {"label": ("label", "emotion", "class", "expression", "estimatedemotion")}
UNITS = {"action units": ("actionunits", "actionunit", "aus", "au", "facs")}
_FLAGS = {"1": True, "true": True, "0": False, "false": False}
_MOST_NUMBERED_CLASSES, _MOST_GRADES = 30, 10


@dataclass(frozen=True, slots=True)
class Truth:
    """The fields of a `Sample` that say what it shows."""

    label: str
    action_units: str
    units: frozenset[int] | None
    values: tuple[float, ...]


def numeric_columns(target: Target | None) -> Columns:
    return {name: (plain(name),) for name in target.names} if isinstance(target, Continuous) else {}


def flag_columns(sheet: Sheet) -> dict[int, str]:
    """Return the headers such as `AU4`, by unit."""
    matches = ((re.fullmatch(r"au0?(\d\d?)", plain(header)), header) for header in sheet.others)
    return {int(match[1]): header for match, header in matches if match}


def read_truths(
    sheet: Sheet, request: Request, problems: list[Problem]
) -> tuple[Target | None, list[Truth]]:
    """Return the target, which is None for classes, and each row's truth."""
    target, rows = request.target, sheet.rows
    if target is None:
        _require_classes(sheet)
    labels = one_spelling((row["label"] for row in rows), "label", problems)
    codes = [row["action units"] for row in rows]
    if isinstance(target, MultiLabel):
        target, codes = _unit_codes(sheet, target, request.action_units is not None)
        if doubtful := [row.line for row, code in zip(rows, codes, strict=True) if code == "?"]:
            problems.append(Problem("note", f"'?' is read as no unit in row {some(doubtful)}"))
    names = list(numeric_columns(target))
    return target, [
        Truth(labels[row["label"]], code, known_units(code), tuple(_value(row, n) for n in names))
        for row, code in zip(rows, codes, strict=True)
    ]


def _require_classes(sheet: Sheet) -> None:
    file, cells = sheet.rows[0].file, [row["label"] for row in sheet.rows]
    if "label" not in sheet.columns:
        has_units = "action units" in sheet.columns or flag_columns(sheet)
        raise UserError(
            f"{file} has no column named label",
            f"other columns: {some(sheet.others) or 'none'}",
            "To predict its action units, pass --target action-units."
            if has_units
            else "Name the column of classes so, or pass --target with columns of numbers.",
        )
    if blank := [row.line for row in sheet.rows if not row["label"]]:
        raise UserError(f"{file}: no label in row {some(blank)}", "Fill in or delete each.")
    distinct = sorted({label_key(cell) for cell in set(cells)})
    if _are_measurements(distinct, len(cells)):
        raise UserError(
            f"{file}: its labels are {len(distinct)} different numbers, and each would be a class",
            "To predict the number, name the column `valence` or the like, and pass --target "
            "valence. If they are classes, give them names.",
        )
    codes = [
        units for cell in distinct if not NUMBER.fullmatch(cell) and (units := known_units(cell))
    ]
    is_code = [cell for cell in distinct if known_units(cell) is not None]
    if any(len(units) > 1 for units in codes) and 2 * len(is_code) > len(distinct):
        raise UserError(
            f"{file}: its labels are action units, such as {max(is_code, key=len).upper()}, "
            "and each combination would be a class",
            "Pass --target action-units. If they are classes, give them names.",
        )


def _are_measurements(distinct: Sequence[str], rows: int) -> bool:
    numbers = [cell for cell in distinct if NUMBER.fullmatch(cell)]
    is_fractional = not all(cell.lstrip("+-").isdecimal() for cell in numbers)
    most = _MOST_GRADES if is_fractional else _MOST_NUMBERED_CLASSES
    if 2 * len(numbers) > rows:  # in a small table, classes would still repeat
        most //= 3
    return len(numbers) > most and 2 * len(numbers) > len(distinct)


def _unit_codes(sheet: Sheet, target: MultiLabel, is_chosen: bool) -> tuple[Target, list[str]]:
    """Return each row's code, from a column of codes, or a column of flags for each unit."""
    if "action units" not in sheet.columns and (flags := flag_columns(sheet)):
        if lacking := [f"AU{unit}" for unit in target.units if is_chosen and unit not in flags]:
            raise UserError(f"{sheet.rows[0].file} has no column named {some(lacking)}")
        target = target if is_chosen else MultiLabel.of_units(sorted(flags))
        return target, [
            "+".join(
                str(u) for u in target.units if _flag(row, flags[u], sheet.others[flags[u]][at])
            )
            or "none"
            for at, row in enumerate(sheet.rows)
        ]
    column = "action units" if "action units" in sheet.columns else "label"
    # Class numbers look like unit numbers, so a `label` column is read as FACS codes only if it
    # clearly holds such codes.
    if column == "label" and not any(
        re.search(r"(?i)au.?\d|\d.*\+", r[column]) for r in sheet.rows
    ):
        raise UserError(
            f"{sheet.rows[0].file} has no column named action units",
            "Add one with codes such as 4+7, or a column of 0 and 1 for each unit, such as AU4.",
        )
    remedy = "Write codes such as 4+7, `none` for no unit, or `n/a` to leave the row out."
    for row in sheet.rows:
        if not row[column]:
            raise row.error("its action units are empty", remedy)
        try:
            parse_units(row[column])
        except ValueError as error:
            raise row.error(str(error), remedy) from None
    return target, [row[column] for row in sheet.rows]


def _flag(row: Row, header: str, cell: str) -> bool:
    if label_key(cell) not in _FLAGS:
        raise row.error(
            f"the {header} '{cell}' is neither 0 nor 1",
            f"To predict intensities, name their columns, as in --target {header}.",
        )
    return _FLAGS[label_key(cell)]


def _value(row: Row, column: str) -> float:
    value = row.number(column)
    if value is None:
        raise row.error(f"the {column} is missing", "Fill it in, or delete the row.")
    return value
