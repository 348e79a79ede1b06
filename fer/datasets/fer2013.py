"""FER2013 (Goodfellow et al., 2013): 35,887 grey faces of 48 x 48, as one CSV file or folders."""

import re
import tarfile
import zlib
from collections import Counter
from pathlib import Path

import numpy as np

from fer.core.errors import UserError
from fer.core.samples import Problem, Sample, Samples
from fer.datasets.assembly import assemble, note_count
from fer.datasets.labels import canonical, known_label
from fer.datasets.request import Request
from fer.datasets.sheets import MAX_BYTES, Row, read_sheet
from fer.datasets.stills import IMAGE
from fer.datasets.tree import Tree, is_archive

_CLASSES = ("anger", "disgust", "fear", "happiness", "sadness", "surprise", "neutral")
_CODES = {str(code): label for code, label in enumerate(_CLASSES)}
PARTS = {"training": 28709, "publictest": 3589, "privatetest": 3589}
PROTOCOLS = {
    "private": {"training": "train", "publictest": "validation", "privatetest": "test"},
    "public": {"training": "train", "publictest": "test"},
}
_PIXEL_TABLE = r"fer2013|icmlfacedata"
_TAR = r"fer2013(\.tar|\.tar\.gz|\.tgz)?"
_NAME = rf"({'|'.join(PARTS)})_\d+{IMAGE}"
_SIDE = 48


def read(request: Request) -> Samples:
    roots, problems, splits = request.roots, list[Problem](), PROTOCOLS[request.protocol]
    if _is_tar(roots[0]):
        rows = _from_table(roots[0], splits, problems)
    elif table := pixel_table(tree := Tree(roots)):
        rows = _from_table(table, splits, problems)
    else:
        rows = _from_folders(tree, splits)
    problems += note_count("FER2013", rows, sum(PARTS[part] for part in splits))
    return assemble("fer2013", request.protocol, request.input or "faces", _CLASSES, rows, problems)


def pixel_table(tree: Tree) -> Path | None:
    """Return `fer2013.csv`, or else the tar file in which it is published."""
    tars = (path for path, _ in tree.files(_TAR) if is_archive(path))
    return next(iter(tree.documents(_PIXEL_TABLE)), None) or next(tars, None)


def pixel_rows(path: Path) -> list[Row]:
    columns = {name: (name,) for name in ("emotion", "pixels", "usage")}
    return read_sheet(path, columns, content=_unpacked(path) if _is_tar(path) else None).rows


def _is_tar(path: Path) -> bool:
    return bool(re.fullmatch(_TAR, path.name, re.IGNORECASE)) and is_archive(path)


def _unpacked(path: Path) -> bytes:
    try:
        with tarfile.open(path) as archive:
            for member in archive:
                is_table = member.isfile() and member.name.rpartition("/")[2] == "fer2013.csv"
                if is_table and member.size <= MAX_BYTES and (file := archive.extractfile(member)):
                    return file.read()
    except (tarfile.TarError, EOFError, OSError, zlib.error) as error:
        raise UserError(f"{path} is not a whole tar file: {error}", "Copy it again.") from None
    raise UserError(f"{path} holds no fer2013.csv", "Unpack it, and name the folder.")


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
    problems.append(Problem("note", f"FER2013 table: {path.name}"))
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
    # A second copy of the tree counts once, but one name in two classes is two pictures.
    found: dict[tuple[str, str], tuple[Path, str]] = {}
    for path, match in tree.files(_NAME):
        label, split = canonical(path.parent.name), splits.get(match[1].lower())
        if split and label in _CLASSES:
            found.setdefault((path.stem, label), (path, split))
    if not found:
        raise tree.lacks("FER2013 images", "fer2013.csv, or train/angry/Training_33331.jpg")
    rows, seen = [], Counter[str]()
    for (name, label), (path, split) in sorted(found.items()):
        seen[name] += 1
        id_ = name if seen[name] == 1 else f"{name}#{seen[name]}"
        rows.append(Sample(id_, path, label, "", "fer2013", split))
    return rows
