"""CK+ (Lucey et al., 2010): 593 sequences from neutral to a posed peak, 327 with an emotion."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from fer.core.media import DECODING_ERRORS, open_image
from fer.core.recipe import REFERENCE
from fer.core.samples import Input, Problem, Sample, Samples
from fer.datasets.assembly import assemble, note_count
from fer.datasets.labels import canonical
from fer.datasets.request import Request
from fer.datasets.sheets import read_bytes
from fer.datasets.stills import IMAGE, images
from fer.datasets.tree import Tree

_CODED = ("neutral", "anger", "contempt", "disgust", "fear", "happiness", "sadness", "surprise")
_FRAME = r"(s\d{3}_\d{3})_(\d{8})"
_EXAMPLE = "cohn-kanade-images/S005/001/S005_001_00000011.png"
# The classes, how many frames up to the peak are taken, and the published number of images.
PROTOCOLS = {
    "7class": (_CODED[1:], 3, 981),
    "6class": (tuple(label for label in _CODED[1:] if label != "contempt"), 3, 927),
    "peak": (_CODED[1:], 1, 327),
    "8class": (_CODED, 3, 1308),
    "facs": (("",), 1, 593),
}
_SMALLEST_WHOLE_FRAME = 400  # the camera's are 640 x 480 or 490

Frames = dict[str, dict[int, Path]]  # by sequence and number
Peaks = dict[str, tuple[int, str]]  # the frame number and the label, by sequence


def read(request: Request) -> Samples:
    tree, problems = Tree(request.roots), list[Problem]()
    classes, count, published = PROTOCOLS[request.protocol]
    coded = _annotations(tree, "facs")
    if request.target and not coded:
        raise tree.lacks("CK+ action units", "FACS/S005/001/S005_001_00000011_facs.txt")
    if request.protocol == "facs":
        peaks = {sequence: (peak, "") for sequence, (peak, _) in coded.items()}
    else:
        peaks = _labelled(tree, problems)
    frames: Frames = defaultdict(dict)
    input = request.input or "photos"
    if request.need_files or not peaks:
        if not peaks and not any(tree.files(_FRAME + IMAGE)):
            raise _no_labels(tree)
        found = images(tree, "CK+", _FRAME, _EXAMPLE, request.input, problems)
        for path, match in found.files:
            frames[match[1].upper()][int(match[2])] = path
        input = found.input
    if not peaks:
        peaks = _by_folder(frames, tree)
        input = request.input or _kind_of_copy(found.files[0][0])
    rows = []
    for sequence, (peak, label) in sorted(peaks.items()):
        if label not in classes:
            continue
        wanted = {1: "neutral"} if "neutral" in classes else {}
        wanted |= dict.fromkeys(range(max(peak - count, 0) + 1, peak + 1), label)
        units = _units(coded[sequence][1]) if sequence in coded else None
        for number, shown in wanted.items():
            sample = _sample(sequence, number, frames)
            if request.need_files and number not in frames[sequence]:
                problems.append(Problem("unusable", "its image is missing", sample.id))
                continue
            own = frozenset[int]() if number == 1 and shown == "neutral" else units
            views = _reference(sequence, frames, is_a_sample="neutral" in classes)
            rows.append(replace(sample, label=shown, units=own, views=views))
    problems += note_count("CK+", rows, published)
    return assemble("ckplus", request.protocol, input, request.target or classes, rows, problems)


def _sample(sequence: str, number: int, frames: Frames) -> Sample:
    id_ = f"{sequence}_{number:08}"
    return Sample(id_, frames[sequence].get(number, Path(id_)), "", sequence[:4], "ckplus")


def _reference(sequence: str, frames: Frames, is_a_sample: bool) -> dict[str, Sample]:
    """Return the first frame, or that of the person's next sequence if it is a sample itself."""
    own = sorted(s for s in frames if s[:4] == sequence[:4] and 1 in frames[s])
    if is_a_sample and own:
        sequence = next((other for other in own if other > sequence), own[0])
    return {REFERENCE: _sample(sequence, 1, frames)} if sequence in own else {}


def _annotations(tree: Tree, kind: str) -> dict[str, tuple[int, Path]]:
    return {m[1].upper(): (int(m[2]), path) for path, m in tree.files(rf"{_FRAME}_{kind}\.txt")}


def _labelled(tree: Tree, problems: list[Problem]) -> Peaks:
    peaks = {}
    for sequence, (peak, file) in _annotations(tree, "emotion").items():
        codes = _numbers(file)
        if codes and len(codes) == 1 and codes[0] in range(len(_CODED)):
            peaks[sequence] = peak, _CODED[int(codes[0])]
        else:
            problems.append(Problem("unusable", f"{file} holds no number from 0 to 7", sequence))
    return peaks


def _units(file: Path) -> frozenset[int] | None:
    """Each line gives a unit that is present and its intensity, which is 0 if nobody rated it."""
    numbers = _numbers(file)
    return None if numbers is None else frozenset(int(unit) for unit in numbers[::2])


def _numbers(file: Path) -> list[float] | None:
    try:
        return [float(word) for word in read_bytes(file).split()]
    except ValueError:
        return None


def _by_folder(frames: Frames, tree: Tree) -> Peaks:
    """Read a copy such as CK+48, which has each sequence's last frames in a folder per class."""
    peaks = {name: (max(own), canonical(own[max(own)].parent.name)) for name, own in frames.items()}
    if not {label for _, label in peaks.values()} <= set(_CODED):
        raise _no_labels(tree)
    return {name: peak for name, peak in peaks.items() if peak[1] != "neutral"}


def _no_labels(tree: Tree) -> Exception:
    example = "Emotion/S005/001/S005_001_00000011_emotion.txt, or anger/S010_004_00000017.png"
    return tree.lacks("CK+ labels", example)


def _kind_of_copy(frame: Path) -> Input:
    with suppress(*DECODING_ERRORS), open_image(frame) as image:
        if min(image.size) >= _SMALLEST_WHOLE_FRAME:
            return "photos"
    return "faces"
