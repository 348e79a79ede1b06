"""FER2013 (Goodfellow et al., 2013): 35,887 grey faces of 48 x 48, as one CSV file or folders."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fer.core.samples import Input, Problem, Sample, Samples
from fer.datasets.assembly import assemble
from fer.datasets.labels import canonical, known_label
from fer.datasets.sheets import Row, read_sheet
from fer.datasets.stills import IMAGE, note_count
from fer.datasets.tree import Tree

_CLASSES = ("anger", "disgust", "fear", "happiness", "sadness", "surprise", "neutral")
_CODES = {str(code): label for code, label in enumerate(_CLASSES)}
PARTS = {"training": 28709, "publictest": 3589, "privatetest": 3589}
PROTOCOLS = {
    "private": {"training": "train", "publictest": "validation", "privatetest": "test"},
    "public": {"training": "train", "publictest": "test"},
}
PIXEL_TABLE = r"fer2013|icmlfacedata"
_SIDE = 48


def read(roots: Sequence[Path], protocol: str, input: Input | None) -> Samples:
    tree, problems, splits = Tree(roots), list[Problem](), PROTOCOLS[protocol]
    if tables := tree.documents(PIXEL_TABLE):
        problems.append(Problem("note", f"FER2013 table: {tables[0].name}"))
        rows = _from_table(tables[0], splits, problems)
    else:
        rows = _from_folders(tree, splits)
    problems += note_count("FER2013", rows, sum(PARTS[part] for part in splits))
    return assemble("fer2013", protocol, input or "faces", _CLASSES, rows, problems)


def pixel_rows(path: Path) -> list[Row]:
    return read_sheet(path, {name: (name,) for name in ("emotion", "pixels", "usage")}).rows


def as_image(row: Row) -> bytes | None:
    """Return a row's pixels as a PGM file, or None if they are damaged."""
    try:
        pixels = np.fromstring(row["pixels"], np.int64, sep=" ")
    except ValueError:
        return None
    if len(pixels) != _SIDE * _SIDE or pixels.min() < 0 or pixels.max() > 255:
        return None
    return b"P5 %d %d 255\n" % (_SIDE, _SIDE) + pixels.astype(np.uint8).tobytes()


def _from_table(path: Path, splits: dict[str, str], problems: list[Problem]) -> list[Sample]:
    rows = []
    for index, row in enumerate(pixel_rows(path)):
        id_, label = f"fer{index:07}", _CODES[known_label(row, "emotion", _CODES)]
        if not (split := splits.get(known_label(row, "usage", PARTS))):
            continue
        if image := as_image(row):
            rows.append(Sample(id_, path, label, "", "fer2013", split, encoded=image))
        else:
            message = f"{path}, row {row.line}: the pixels are not 48 x 48 numbers up to 255"
            problems.append(Problem("unusable", message, id_))
    return rows


def _from_folders(tree: Tree, splits: dict[str, str]) -> list[Sample]:
    found: dict[str, Sample] = {}
    for path, match in tree.files(rf"({'|'.join(PARTS)})_\d+{IMAGE}"):
        label, split = canonical(path.parent.name), splits.get(match[1].lower())
        if split and label in _CLASSES:
            found.setdefault(path.stem, Sample(path.stem, path, label, "", "fer2013", split))
    if not found:
        raise tree.lacks("FER2013 images", "fer2013.csv, or train/angry/Training_33331.jpg")
    return [found[name] for name in sorted(found)]
