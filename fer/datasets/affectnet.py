"""AffectNet (Mollahosseini et al., 2017), in its small release or its full one."""

import io
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from fer.core.files import is_image_name
from fer.core.samples import Input, Problem, Sample, Samples
from fer.datasets.assembly import assemble
from fer.datasets.labels import known_label
from fer.datasets.sheets import read_bytes, read_sheet
from fer.datasets.tree import Tree

PROTOCOLS = {"8class": 8, "7class": 7}
_CLASSES = ("neutral", "happiness", "sadness", "surprise", "fear", "disgust", "anger", "contempt")
_CODES = {str(code): code for code in range(11)}  # 8 is none, 9 uncertain and 10 not a face
_COLUMNS = {"path": ("subdirectoryfilepath",), "expression": ("expression",)}
_HEADER = (
    b"subDirectory_filePath,face_x,face_y,face_width,face_height,facial_landmarks,"
    b"expression,valence,arousal\n"
)
# The test set was never released, so results are reported on the validation set.
_PARTS = {"train": ("train_set", "training"), "test": ("val_set", "validation")}

# An id, the image unless it is missing, and the expression's code unless that is.
Entry = tuple[str, Path | None, int | None]


def read(roots: Sequence[Path], protocol: str, input: Input | None) -> Samples:
    tree = Tree(roots, unopened="automatically_annotated.*")
    classes = _CLASSES[: PROTOCOLS[protocol]]
    small = {
        split: _small(folder, tree)
        for split, (name, _) in _PARTS.items()
        for folder in reversed(tree.listing)
        if folder.name.lower() == name and folder / "annotations" in tree.listing
    }
    parts = small or {
        split: _full(lists[0], tree)
        for split, (_, name) in _PARTS.items()
        if (lists := tree.documents(name, frozenset({".csv"})))
    }
    if not parts:
        raise tree.lacks("AffectNet labels", "train_set/annotations/0_exp.npy, or training.csv")
    rows, problems = [], [Problem("note", f"AffectNet release: {'small' if small else 'full'}")]
    problems += [Problem("note", f"the {s} part is not there") for s in _PARTS if s not in parts]
    for split, entries in parts.items():
        for id_, path, code in entries:
            if code is None:
                problems.append(Problem("unusable", "its _exp.npy is missing or damaged", id_))
            elif code < len(classes) and path is None:
                problems.append(Problem("unusable", "its image is missing", id_))
            elif code < len(classes) and path is not None:
                rows.append(Sample(id_, path, classes[code], "", "affectnet", split))
    return assemble("affectnet", protocol, input or "faces", classes, rows, problems)


def _small(part: Path, tree: Tree) -> Iterator[Entry]:
    images, annotations = part / "images", part / "annotations"
    names = {n.partition(".")[0]: n for n in tree.listing.get(images, ()) if is_image_name(n)}
    labelled = {n[:-8] for n in tree.listing[annotations] if n.endswith("_exp.npy")}
    for number in sorted(labelled | names.keys()):
        content = (annotations / f"{number}_exp.npy").read_bytes() if number in labelled else b""
        path = images / names[number] if number in names else None
        yield f"{part.name.lower()}/{number}", path, _stored_code(content)


@lru_cache(maxsize=256)  # 290,000 files have a handful of contents
def _stored_code(content: bytes) -> int | None:
    try:
        code = int(float(np.load(io.BytesIO(content), allow_pickle=False).item()))
    except (ValueError, EOFError):
        return None
    return code if code in _CODES.values() else None


def _full(labels: Path, tree: Tree) -> Iterator[Entry]:
    content = read_bytes(labels)
    if b"expression" not in content[:1000].lower():  # some copies of validation.csv have no header
        content = _HEADER + content
    folders = {(f.name, name): f for f, names in tree.listing.items() for name in names}
    for row in read_sheet(labels, _COLUMNS, content=content).rows:
        id_ = row.text("path").replace("\\", "/")
        above, _, name = id_.rpartition("/")
        folder = folders.get((above, name))
        yield id_, folder and folder / name, _CODES[known_label(row, "expression", _CODES)]
