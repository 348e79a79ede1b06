"""DISFA (Mavadati et al., 2013): action units in every frame of 27 videos."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from fer.core.errors import UnusableSample, UserError
from fer.core.files import numbered_frames
from fer.core.media import open_container
from fer.core.samples import Problem, Sample, Samples
from fer.core.targets import MultiLabel
from fer.core.wording import some
from fer.datasets.assembly import assemble, note_count
from fer.datasets.request import Request
from fer.datasets.sheets import read_bytes
from fer.datasets.tree import Tree
from fer.datasets.videos import VIDEO

PROTOCOLS = ("3fold",)
UNITS = (1, 2, 4, 6, 9, 12, 25, 26)
_PRESENT_FROM = 2  # on the scale of intensities from 0 to 5
# The subjects that the first two of the usual three folds test. The third tests the rest.
_FOLDS = {
    **dict.fromkeys((3, 29, 23, 25, 8, 5, 7, 17, 4), "1"),
    **dict.fromkeys((13, 18, 11, 28, 12, 6, 31, 21, 24), "2"),
}
_RECORDING = r"(?:leftvideo)?(sn\d{3})(?:_comp)?"
_MOST_LABELS_PAST_THE_END = 2

# Maps each labelled frame's number to its file and, if that is a video, to the frame within it.
Frames = Mapping[int, tuple[Path, int | None]]


def read(request: Request) -> Samples:
    assert isinstance(request.target, MultiLabel)
    tree, problems, rows = Tree(request.roots), list[Problem](), []
    files: dict[str, dict[int, Path]] = defaultdict(dict)
    for path, match in tree.files(r"(sn\d{3})_au(\d+)\.txt"):
        files[match[1].upper()].setdefault(int(match[2]), path)
    if not files:
        raise tree.lacks("DISFA labels", "ActionUnit_Labels/SN001/SN001_au1.txt")
    recordings = _recordings(tree, request) if request.need_files else {}
    for subject, by_unit in sorted(files.items()):
        if lacking := [f"AU{unit}" for unit in request.target.units if unit not in by_unit]:
            raise UserError(
                f"DISFA has no labels of {some(lacking)} for {subject} under {some(tree.roots)}",
                f"It has those of {some(sorted(by_unit), 12)}.",
            )
        labels = _units_by_frame({unit: by_unit[unit] for unit in request.target.units})
        try:
            frames = _frames(subject, recordings, max(labels)) if request.need_files else None
        except UnusableSample as error:
            problems.append(Problem("unusable", "; ".join(error.args), subject))
            continue
        fold = _FOLDS.get(int(subject[2:]), "3")
        for number, units in labels.items():
            id_ = f"{subject}/{number}"
            if frames is None or number in frames:
                path, frame = frames[number] if frames else (Path(id_), None)
                rows.append(
                    Sample(id_, path, "", subject, "disfa", frame=frame, fold=fold, units=units)
                )
            elif max(frames) < number <= max(labels) <= max(frames) + _MOST_LABELS_PAST_THE_END:
                problems.append(Problem("corrected", "left out, as the video ends before it", id_))
            else:
                problems.append(Problem("unusable", "its frame is missing", id_))
    problems += note_count("DISFA", rows, 130814)
    cropped = recordings and all(tree.is_cropped(path.parent) for path in recordings.values())
    input = request.input or ("faces" if cropped else "photos")
    samples = assemble("disfa", request.protocol, input, request.target, rows, problems)
    return replace(samples, default_split="official")


def _units_by_frame(files: Mapping[int, Path]) -> dict[int, frozenset[int]]:
    present, listed = defaultdict[int, list[int]](list), None
    for unit, file in files.items():
        try:
            pairs = (line.split(b",") for line in read_bytes(file).split())
            intensities = {int(frame): int(intensity) for frame, intensity in pairs}
        except ValueError:
            raise UserError(
                f"{file} has a line that is not like '12,0'", "Copy it again."
            ) from None
        if not intensities or intensities.keys() != (listed := listed or intensities.keys()):
            raise UserError(
                f"{file} doesn't list the frames that the other units do", "Copy it again."
            )
        for frame, intensity in intensities.items():
            present[frame] += [unit] * (intensity >= _PRESENT_FROM)
    return {frame: frozenset(units) for frame, units in present.items()}


def _recordings(tree: Tree, request: Request) -> dict[str, Path]:
    """Return each subject's folder of extracted frames, or else the left camera's video."""
    found = {match[1].upper(): path for path, match in tree.files(_RECORDING + VIDEO)}
    is_wanted = {f: tree.is_cropped(f) == (request.input == "faces") for f in tree.listing}
    for folder in sorted(tree.listing, key=is_wanted.__getitem__):
        match = re.fullmatch(_RECORDING, folder.name, re.IGNORECASE)
        if (
            match
            and (is_wanted[folder] or match[1].upper() not in found)
            and numbered_frames(folder)
        ):
            found[match[1].upper()] = folder
    if not found:
        raise tree.lacks("DISFA videos", "LeftVideoSN001_comp.avi, or frames such as SN001/1.jpg")
    return found


def _frames(subject: str, recordings: Mapping[str, Path], last: int) -> Frames:
    if subject not in recordings:
        raise UnusableSample("it has labels, but neither a video nor a folder of frames")
    if (path := recordings[subject]).is_dir():
        files = numbered_frames(path)
        return {number + (0 in files): (file, None) for number, file in files.items()}
    with open_container(path) as (_, stream):
        count = stream.frames or last
    if count + _MOST_LABELS_PAST_THE_END < last:
        raise UnusableSample(
            f"{path} has {count} frames, but {last} are labelled", "Copy it again."
        )
    return {number + 1: (path, number) for number in range(count)}
