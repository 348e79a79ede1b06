"""RAF-DB, basic emotions (Li et al., 2017): 15,339 faces from the web, without subject ids."""

import re
from collections.abc import Sequence
from pathlib import Path

from fer.core.errors import UserError
from fer.core.samples import Input, Problem, Sample, Samples
from fer.datasets.assembly import assemble
from fer.datasets.sheets import read_bytes
from fer.datasets.stills import IMAGE
from fer.datasets.tree import Tree

PROTOCOLS = ("7class",)
_CLASSES = ("surprise", "fear", "disgust", "happiness", "sadness", "anger", "neutral")
_LINE = re.compile(r"((train|test)_\d+)(?:_aligned)?\.jpg[\s,;]+([1-7])", re.IGNORECASE)


def read(roots: Sequence[Path], protocol: str, input: Input | None) -> Samples:
    # The compound set has a list and images of the same names, with other contents.
    tree = Tree(roots, unopened="compound")
    if not (lists := tree.documents(r"listpar?titionlabel", frozenset({".txt"}))):
        raise tree.lacks("RAF-DB label list", "EmoLabel/list_patition_label.txt")
    by_kind: dict[str, dict[str, Path]] = {"aligned": {}, "original": {}}
    for path, match in tree.files(rf"((?:train|test)_\d+)(_aligned)?{IMAGE}"):
        by_kind["aligned" if match[2] else "original"].setdefault(match[1].lower(), path)
    # An original may show several people, and only the aligned image says which one is labelled.
    aligned = bool(by_kind["aligned"]) and (input != "photos" or not by_kind["original"])
    kind = "aligned" if aligned else "original"
    if not (files := by_kind[kind]):
        raise tree.lacks("RAF-DB images", "Image/aligned/train_00001_aligned.jpg")
    rows, problems = [], [Problem("note", f"RAF-DB images: {kind}")]
    lines = read_bytes(lists[0]).decode("utf-8-sig", errors="replace").splitlines()
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        if not (entry := _LINE.fullmatch(line.strip().lower())):
            raise UserError(
                f"{lists[0]}, line {number}: '{line[:60]}' is not like 'train_00001.jpg 5'",
                "Use the list of the basic set, whose labels are 1 to 7.",
            )
        id_, split, label = entry[1], entry[2], _CLASSES[int(entry[3]) - 1]
        if id_ in files:
            rows.append(Sample(id_, files[id_], label, "", "rafdb", split))
        else:
            problems.append(Problem("unusable", f"its {kind} image is missing", id_))
    input = input or ("faces" if aligned else "photos")
    return assemble("rafdb", protocol, input, _CLASSES, rows, problems)
