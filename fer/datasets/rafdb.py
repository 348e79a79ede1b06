"""RAF-DB, basic emotions (Li et al., 2017): 15,339 faces from the web, without subject ids."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from fer.core.errors import UserError
from fer.core.samples import Problem, Sample, Samples
from fer.datasets.assembly import assemble, note_count
from fer.datasets.labels import canonical
from fer.datasets.request import Request
from fer.datasets.sheets import read_bytes
from fer.datasets.stills import IMAGE
from fer.datasets.tree import Tree

PROTOCOLS = ("7class",)
_CLASSES = ("surprise", "fear", "disgust", "happiness", "sadness", "anger", "neutral")
_CODES = {str(code): label for code, label in enumerate(_CLASSES, 1)}
_LINE = re.compile(r"((?:train|test)_\d+)(?:_aligned)?\.jpg[\s,;]+([1-7])")
_EXAMPLE = "EmoLabel/list_patition_label.txt, or train/1/train_00006_aligned.jpg"


def read(request: Request) -> Samples:
    # The compound set has a list and images of the same names, with other contents.
    tree = Tree(request.roots, unopened="compound")
    by_kind: dict[str, dict[str, Path]] = {"aligned": {}, "original": {}}
    for path, match in tree.files(rf"((?:train|test)_\d+)(_aligned)?{IMAGE}"):
        by_kind["aligned" if match[2] else "original"].setdefault(match[1].lower(), path)
    # An original may show several people, and only the aligned image says which one is labelled.
    aligned = not by_kind["original"] or (request.input != "photos" and bool(by_kind["aligned"]))
    kind = "aligned" if aligned else "original"
    files = by_kind[kind]
    lists = tree.documents(r"listpar?titionlabel", frozenset({".txt"}))[:1]
    tables = {path.name.lower(): path for path, _ in tree.files(r"(train|test)_labels\.csv")}
    labels = dict(entry for path in lists or tables.values() for entry in _listed(path))
    if not lists:
        labels = dict(sorted((_by_folder(files) | labels).items()))
    if not labels:
        raise tree.lacks("RAF-DB labels", _EXAMPLE)
    if not files and request.need_files:
        raise tree.lacks("RAF-DB images", "Image/aligned/train_00001_aligned.jpg")
    rows, problems = [], [Problem("note", f"RAF-DB images: {kind}")]
    for id_, label in labels.items():
        if id_ in files or not request.need_files:
            split = id_.partition("_")[0]
            rows.append(Sample(id_, files.get(id_, Path(id_)), label, "", "rafdb", split))
        else:
            problems.append(Problem("unusable", f"its {kind} image is missing", id_))
    problems += note_count("RAF-DB", rows, 15339)
    input = request.input or ("faces" if aligned else "photos")
    return assemble("rafdb", request.protocol, input, _CLASSES, rows, problems)


def _listed(path: Path) -> Iterator[tuple[str, str]]:
    """Yield each id with its label, from the owners' list or a copy's `image,label` table."""
    lines = read_bytes(path).decode("utf-8-sig", errors="replace").splitlines()
    for number, line in enumerate(lines, 1):
        if entry := _LINE.fullmatch(line.strip().lower()):
            yield entry[1], _CODES[entry[2]]
        elif line.strip().lower() not in ("", "image,label"):
            raise UserError(
                f"{path}, line {number}: '{line[:60]}' is not like 'train_00001.jpg 5'",
                "Use the list of the basic set, whose labels are 1 to 7.",
            )


def _by_folder(files: Mapping[str, Path]) -> dict[str, str]:
    """Return the labels that the folders give, if each is named for a class or its number."""
    names = {id_: canonical(path.parent.name) for id_, path in files.items()}
    labels = {id_: _CODES.get(name, name) for id_, name in names.items()}
    return labels if set(labels.values()) <= set(_CLASSES) else {}
