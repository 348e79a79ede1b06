"""AffectNet (Mollahosseini et al., 2017): its small release, its full one, or AffectNet+."""

import io
import json
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from fer.core.files import is_image_name
from fer.core.samples import Problem, Sample, Samples
from fer.core.wording import some
from fer.datasets.assembly import assemble, incomplete
from fer.datasets.labels import known_label
from fer.datasets.request import Request
from fer.datasets.sheets import read_bytes, read_sheet
from fer.datasets.tree import Tree

PROTOCOLS = {"8class": 8, "7class": 7}
NUMBERS = ("valence", "arousal")
_CLASSES = ("neutral", "happiness", "sadness", "surprise", "fear", "disgust", "anger", "contempt")
_CODES = {str(code): code for code in range(11)}  # 8 is none, 9 uncertain and 10 not a face
_COLUMNS = {"path": ("subdirectoryfilepath",), "expression": ("expression",)}
_HEADER = (
    b"subDirectory_filePath,face_x,face_y,face_width,face_height,facial_landmarks,"
    b"expression,valence,arousal\n"
)
# The test set was never released, so results are reported on the validation set.
_FOLDERS = {"train": ("train_set",), "test": ("val_set", "validation_set")}
_LISTS = {"train": "training", "test": "validation"}
_IN_NO_ARCHIVE = "2/9db2af5a1da8bd77355e8c6a655da519a899ecc42641bf254107bfc0.jpg"

# A sample's id, its image, and its expression's code followed by the wanted numbers. The image or
# the numbers are None if their files are missing.
Entry = tuple[str, Path | None, Sequence[float] | None]


def read(request: Request) -> Samples:
    # AffectNet+ also has images that only a model has labelled.
    tree = Tree(request.roots, unopened="automatically_annotated.*|no_human_annotated")
    classes = _CLASSES[: PROTOCOLS[request.protocol]]
    wanted = request.target.names if request.target else ()
    small = {
        split: _small(folder, tree, wanted)
        for split, names in _FOLDERS.items()
        for folder in reversed(tree.listing)
        if folder.name.lower() in names and folder / "annotations" in tree.listing
    }
    parts = small or {
        split: _full(lists[0], tree, wanted)
        for split, name in _LISTS.items()
        if (lists := tree.documents(name, frozenset({".csv"})))
    }
    if not parts:
        raise tree.lacks("AffectNet labels", "train_set/annotations/0_exp.npy, or training.csv")
    rows, problems = [], [Problem("note", f"AffectNet release: {'small' if small else 'full'}")]
    problems += [incomplete(f"the {s} part is not there") for s in _LISTS if s not in parts]
    unrated = []
    for split, entries in parts.items():
        for id_, path, numbers in entries:
            if numbers is None or numbers[0] not in _CODES.values():
                problems.append(Problem("unusable", "its annotation is missing or damaged", id_))
            elif numbers[0] >= len(classes):
                continue
            elif id_ == _IN_NO_ARCHIVE and path is None:
                problems.append(Problem("corrected", "left out, as no archive holds it", id_))
            elif not all(-1 <= value <= 1 for value in numbers[1:]):
                unrated.append(id_)
            elif path is None and request.need_files:
                problems.append(Problem("unusable", "its image is missing", id_))
            else:
                label, values = classes[int(numbers[0])], tuple(numbers[1:])
                path = path or Path(id_)
                rows.append(Sample(id_, path, label, "", "affectnet", split, values=values))
    if unrated:
        problems.append(Problem("note", f"left out, as they have no rating: {some(unrated)}"))
    input = request.input or "faces"
    return assemble("affectnet", request.protocol, input, request.target or classes, rows, problems)


def _small(part: Path, tree: Tree, wanted: Sequence[str]) -> Iterator[Entry]:
    images, annotations = part / "images", part / "annotations"
    names = {n.partition(".")[0]: n for n in tree.listing.get(images, ()) if is_image_name(n)}
    in_arrays = {n[:-8] for n in tree.listing[annotations] if n.endswith("_exp.npy")}
    in_json = {n[:-5] for n in tree.listing[annotations] if n.endswith(".json")}
    for number in sorted(in_arrays | in_json | names.keys()):
        try:
            if number in in_json:
                numbers = _from_json(annotations / f"{number}.json", wanted)
            else:
                files = (annotations / f"{number}_{name[:3]}.npy" for name in ("exp", *wanted))
                numbers = [_scalar(file.read_bytes()) for file in files]
        except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError):
            numbers = None
        yield (
            f"{part.name.lower()}/{number}",
            images / names[number] if number in names else None,
            numbers,
        )


def _from_json(file: Path, wanted: Sequence[str]) -> list[float]:
    record = {key.lower(): value for key, value in json.loads(file.read_bytes()).items()}
    record |= {key.lower(): value for key, value in record.get("meta-data", {}).items()}
    return [float(record[name]) for name in ("human-label", *wanted)]


def _scalar(content: bytes) -> float:
    """Return the one number or numeral in a .npy file."""
    start = 10 + int.from_bytes(content[8:10], "little")
    return float(np.frombuffer(content[start:], _dtype(content[:start])).item())


@lru_cache(maxsize=256)  # `np.load` would parse the same few headers 870,000 times
def _dtype(header: bytes) -> np.dtype:
    file = io.BytesIO(header)
    np.lib.format.read_magic(file)
    return np.lib.format.read_array_header_1_0(file)[2]


def _full(labels: Path, tree: Tree, wanted: Sequence[str]) -> Iterator[Entry]:
    content = read_bytes(labels)
    if b"expression" not in content[:1000].lower():  # some copies of validation.csv have no header
        content = _HEADER + content
    folders = {(f.name, name): f for f, names in tree.listing.items() for name in names}
    for row in read_sheet(labels, _COLUMNS | {n: (n,) for n in wanted}, content=content).rows:
        id_ = row.text("path").replace("\\", "/")
        above, _, name = id_.rpartition("/")
        folder, code = folders.get((above, name)), _CODES[known_label(row, "expression", _CODES)]
        values = (np.nan if (value := row.number(n)) is None else value for n in wanted)
        yield id_, folder and folder / name, [code, *values]
