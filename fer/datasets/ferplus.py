"""FER+ (Barsoum et al., 2016): the images of FER2013, each labelled again by ten people."""

import zlib
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache
from itertools import pairwise
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from fer.core.errors import UserError
from fer.core.samples import Problem, Sample, Samples
from fer.datasets import fer2013
from fer.datasets.assembly import assemble
from fer.datasets.labels import EMOTIONS, known_label
from fer.datasets.request import Request
from fer.datasets.sheets import MAX_BYTES, Row, read_sheet
from fer.datasets.tree import Tree

PROTOCOLS = ("majority", "majority-private", "all-votes", "all-votes-private")
_VOTES = (*EMOTIONS, "unknown", "nf")
_COLUMNS = {name: (name,) for name in ("usage", "imagename", *_VOTES)}
_SHEET = "fer2013new.csv"
_REPEATED_NAMES = 4  # in the published sheet; all others are in order

# Given a row's position and image name, returns the image's path, and its bytes if it lies inside
# an archive or a CSV file.
Source = Callable[[int, str], tuple[Path, bytes | None] | None]


def read(request: Request) -> Samples:
    test = "privatetest" if request.protocol.endswith("private") else "publictest"
    splits = {"training": "train", test: "test"}
    problems, rows, listed = list[Problem](), [], Counter[str]()
    with ExitStack() as stack:
        sheet, source = _open(request, stack)
        for position, row in enumerate(sheet):
            split, name = splits.get(known_label(row, "usage", fer2013.PARTS)), row["imagename"]
            if not split or not name:
                continue
            any_votes = split == "train" and request.protocol.startswith("all-votes")
            if not (verdict := _verdict(_votes(row), needs_majority=not any_votes)):
                continue
            id_ = name.rpartition(".")[0]
            listed[name] += 1
            if listed[name] > 1:
                id_ += f"#{listed[name]}"
                problems.append(Problem("note", "listed twice, and kept as the owners do", id_))
            if not (found := source(position, name) if request.need_files else (Path(name), None)):
                problems.append(Problem("unusable", f"{name} is missing or damaged", id_))
                continue
            (label, shares), (path, encoded) = verdict, found
            rows.append(
                Sample(id_, path, label, "", "ferplus", split, votes=shares, encoded=encoded)
            )
    return assemble("ferplus", request.protocol, request.input or "faces", EMOTIONS, rows, problems)


def _votes(row: Row) -> tuple[int, ...]:
    try:
        return tuple(int(row.cells[column]) for column in _VOTES)
    except ValueError:
        raise row.error("its votes are not all whole numbers") from None


@cache
def _verdict(votes: tuple[int, ...], needs_majority: bool) -> tuple[str, tuple[float, ...]] | None:
    """Return the label and each emotion's share of the votes, unless the image is to be dropped.

    The owners' majority rule discards single votes, and needs more than half of the rest.
    """
    top, emotions = max(votes), votes[: len(EMOTIONS)]
    if top <= 0 or top not in emotions:
        return None
    if needs_majority and (top == 1 or 2 * top <= sum(count for count in votes if count > 1)):
        return None
    return EMOTIONS[votes.index(top)], tuple(count / sum(emotions) for count in emotions)


def _open(request: Request, stack: ExitStack) -> tuple[list[Row], Source]:
    """Return the votes and the images: from a zip file, from PNG files, or from `fer2013.csv`."""
    roots = request.roots
    if roots[0].is_file() and roots[0].suffix.lower() == ".zip":
        return _in_zip(roots[0], stack)
    tree = Tree(roots)
    if not (sheets := tree.documents(r"fer2013new\d*")):
        if archives := tree.documents(r"ferplus.*", frozenset({".zip"})):
            return _in_zip(archives[0], stack)
        raise tree.lacks("FER+ votes", _SHEET)
    rows = read_sheet(sheets[0], _COLUMNS).rows
    files = {path.name.lower(): path for path, _ in tree.files(r"fer\d{7}\.png")}
    if files or not request.need_files:
        return rows, lambda _, name: (files[name], None) if name in files else None
    if not (table := fer2013.pixel_table(tree)):
        raise tree.lacks("FER+ images", "fer2013.csv, or FER2013Train/fer0000000.png")
    pixels = fer2013.pixel_rows(table)
    names = [row["imagename"] for row in rows if row["imagename"]]
    is_reordered = sum(later < name for name, later in pairwise(names)) > _REPEATED_NAMES
    if is_reordered or [r["usage"] for r in rows] != [r["usage"] for r in pixels]:
        raise UserError(
            f"{sheets[0]} and {table} don't match row for row",
            "Use both as they were published, with no row sorted or deleted.",
        )
    return (
        rows,
        lambda at, _: (table, image) if (image := fer2013.as_image(pixels[at])) else None,
    )


def _in_zip(path: Path, stack: ExitStack) -> tuple[list[Row], Source]:
    try:
        archive = stack.enter_context(ZipFile(path))
    except BadZipFile as error:
        raise UserError(f"{path} is not a whole zip file: {error}", "Copy it again.") from None
    members = {member.filename.rpartition("/")[2].lower(): member for member in archive.infolist()}

    def source(_: int, name: str) -> tuple[Path, bytes] | None:
        if name not in members or members[name].file_size > MAX_BYTES:
            return None
        try:
            return path / members[name].filename, archive.read(members[name])
        except (BadZipFile, zlib.error, RuntimeError):  # the last is for encryption
            return None

    if not (sheet := source(0, _SHEET)):
        raise UserError(
            f"{path} holds no readable {_SHEET}", f"Unpack it, and put {_SHEET} beside the images."
        )
    return read_sheet(sheet[0], _COLUMNS, content=sheet[1]).rows, source
