"""CK+ (Lucey et al., 2010): sequences from neutral to a posed peak, of which 327 are labelled."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from fer.core.samples import Input, Problem, Sample, Samples
from fer.datasets.assembly import assemble
from fer.datasets.sheets import read_bytes
from fer.datasets.stills import images, note_count
from fer.datasets.tree import Tree

_CODED = ("neutral", "anger", "contempt", "disgust", "fear", "happiness", "sadness", "surprise")
_FRAME = r"(s\d{3}_\d{3})_(\d{8})"
# The classes, how many frames up to the peak are taken, and the published number of images.
PROTOCOLS = {
    "7class": (_CODED[1:], 3, 981),
    "6class": (tuple(label for label in _CODED[1:] if label != "contempt"), 3, 927),
    "peak": (_CODED[1:], 1, 327),
    "8class": (_CODED, 3, 1308),
}


def read(roots: Sequence[Path], protocol: str, input: Input | None) -> Samples:
    tree, problems = Tree(roots), list[Problem]()
    classes, count, published = PROTOCOLS[protocol]
    labelled = {
        m[1].upper(): (int(m[2]), path) for path, m in tree.files(rf"{_FRAME}_emotion\.txt")
    }
    if not labelled:
        raise tree.lacks("CK+ labels", "Emotion/S005/001/S005_001_00000011_emotion.txt")
    example = "cohn-kanade-images/S005/001/S005_001_00000011.png"
    found = images(tree, "CK+", _FRAME, example, input, problems)
    frames: dict[str, dict[int, Path]] = defaultdict(dict)
    for path, match in found.files:
        frames[match[1].upper()][int(match[2])] = path
    rows = []
    for sequence, (peak, file) in sorted(labelled.items()):
        if (label := _label(file)) is None:
            problems.append(Problem("unusable", f"{file} holds no number from 0 to 7", sequence))
        if label is None or label not in classes:
            continue
        wanted = {1: "neutral"} if "neutral" in classes else {}
        wanted |= dict.fromkeys(range(max(peak - count, 0) + 1, peak + 1), label)
        for number, shown in wanted.items():
            id_ = f"{sequence}_{number:08}"
            if number in frames[sequence]:
                rows.append(Sample(id_, frames[sequence][number], shown, sequence[:4], "ckplus"))
            else:
                problems.append(Problem("unusable", "its image is missing", id_))
    problems += note_count("CK+", rows, published)
    return assemble("ckplus", protocol, found.input, classes, rows, problems)


def _label(file: Path) -> str | None:
    try:
        code = float(read_bytes(file))
    except ValueError:
        return None
    return _CODED[int(code)] if code in range(len(_CODED)) else None
