"""Which column of a user's table names the person. To overlook it would leak people into tests."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from fer.core.errors import UserError
from fer.datasets.labels import EMOTIONS, canonical, subject_key
from fer.datasets.sheets import NO_VALUE, Sheet

NONE = "none"
_PEOPLE = (
    *("subject", "participant", "person", "subj", "sub", "sbj", "actor", "speaker", "identity"),
    *("individual", "volunteer", "patient", "performer", "poser", "talker"),
)
_ENDINGS = ("", "id", "no", "nr", "num", "number", "code", "name", "idx", "index", "s")
# Not `user`, `model` or `pid`, which may as well name an annotator, a camera or a picture.
HEADERS = tuple(word + end for word in _PEOPLE for end in _ENDINGS)
# Words for what a picture shows or how it was taken, whose values repeat without being people.
_ATTRIBUTE = re.compile(
    "age|sex|gender|race|ethnicity|skin|nationality|country|pose|yaw|pitch|roll|angle|gaze|glasses|"
    "occlusion|lighting|illumination|camera|intensity|level|valence|arousal|dominance|emotion|"
    "expression|label|class|category|votes?|rating|score|confidence|quality|unknown|nf|aus?|units|"
    "sentence|statement|stimulus|take|repetition|fold|frames?|duration|length|width|height|size|"
    f"[xywh]|notes?|comments?|remarks|path|{'|'.join(EMOTIONS)}"
)
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_FRACTION = re.compile(r"[-+]?\d*[.,]\d*[1-9]\d*")
_FEWEST_PEOPLE = 5


def refuse_overlooked(file: Path, sheet: Sheet) -> None:
    """Stop if a column that is not read could name the people, in a table without subjects."""
    one_row_a_file = list({row["path"]: at for at, row in enumerate(sheet.rows)}.values())
    labels = [sheet.rows[at]["label"] for at in one_row_a_file]
    suspects = {
        header: count
        for header, cells in sheet.others.items()
        if (count := _people_in(header, [cells[at] for at in one_row_a_file], labels))
    }
    if suspects:
        columns = " or ".join(f"'{header}' ({count} values)" for header, count in suspects.items())
        first = next(iter(suspects))
        raise UserError(
            f"{file} has no subject column, but {columns} could be one",
            f"If it names the person, pass --subject {first if first.isalnum() else repr(first)}, "
            "so that nobody is in both training and test.",
            f"If no column does, pass --subject {NONE}.",
        )


def _people_in(header: str, cells: Sequence[str], labels: Sequence[str]) -> int:
    """Return how many people a column would name, or 0 if it is unlike a column of people."""
    words = {canonical(word) for word in _WORD.findall(header)}
    if any(map(_ATTRIBUTE.fullmatch, words)):
        return 0
    values = Counter(cell for cell in cells if cell.lower() not in NO_VALUE)
    if any(map(_FRACTION.fullmatch, values)):
        return 0
    counts = Counter[object]()
    for value, count in values.items():
        counts[subject_key(value)] += count
    repeated = sum(count for count in counts.values() if count > 1)
    recodes_label = len(set(zip(cells, labels, strict=True))) == len(values) == len(set(labels))
    fewest = 2 if words.intersection(_PEOPLE) else _FEWEST_PEOPLE
    if len(counts) < fewest or 2 * repeated < len(cells) or recodes_label:
        return 0
    return len(counts)
