"""How often a detector finds the faces of real photos, and what else it finds."""

import csv
import time
import zipfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from detector.data import Portrait
from fer.prepare.detectors import Detector
from fer.prepare.faces import Face
from fer.prepare.images import read_image

Box = tuple[float, float, float, float]
# WIDER's boxes are upright rectangles from hairline to chin, and ours are squares. So a right
# detection overlaps less than the benchmark's own half.
_LEAST_IOU = 0.3


def iou(first: Box, second: Box) -> float:
    (x, y, width, height), (u, v, other_width, other_height) = first, second
    across = min(x + width, u + other_width) - max(x, u)
    down = min(y + height, v + other_height) - max(y, v)
    shared = max(across, 0) * max(down, 0)
    return shared / (width * height + other_width * other_height - shared)


def portrait_face(detector: Detector, image: np.ndarray) -> Face | None:
    """Return the detected face that fills this tight crop, if there is one."""
    whole = (0, 0, image.shape[1], image.shape[0])
    faces = detector.finder.search(image)
    return next((face for face in faces if iou(face.box, whole) > _LEAST_IOU), None)


def found_by_group(detector: Detector, portraits: list[Portrait]) -> dict[str, list[bool]]:
    """Return, for each race, sex and age, whether each of its portraits had its face found."""
    groups = defaultdict(list)
    for portrait in portraits:
        found = portrait_face(detector, portrait.image) is not None
        for group in ("all", f"race {portrait.race}", f"sex {portrait.sex}", f"age {portrait.age}"):
            groups[group].append(found)
    return dict(sorted(groups.items()))


def false_large_boxes(detector: Detector, teacher: Detector, frames: list[np.ndarray]) -> int:
    """Count the boxes of over a fifth of a frame's height that match none of the teacher's."""
    count = 0
    for frame in frames:
        known = teacher.detect(frame)
        large = (face for face in detector.detect(frame) if face.side > len(frame) / 5)
        count += sum(all(iou(a.box, b.box) <= _LEAST_IOU for b in known) for a in large)
    return count


def agreement(found: list[list[Face]], references: list[list[Face]]) -> str:
    """Count the photos whose largest face is YuNet's, and give the landmarks' distance to its."""
    pairs = [(a[0], b[0]) for a, b in zip(found, references, strict=True) if a and b]
    same = [(a, b) for a, b in pairs if a.overlap(b) > 0.7 and 2 / 3 < a.side / b.side < 1.5]
    errors = [
        np.linalg.norm(a.landmarks - b.landmarks, axis=1).mean()
        / np.linalg.norm(b.landmarks[0] - b.landmarks[1])
        for a, b in same
        if a.landmarks is not None and b.landmarks is not None
    ]
    return (
        f"same face in {len(same)} of {len(found)}, none in {found.count([])}, "
        f"extra boxes in {sum(len(faces) > 1 for faces in found)}, "
        f"landmarks {np.mean(errors):.1%} of the eye distance away"
    )


def found_in_ferplus(detector: Detector, data: Path) -> list[bool]:
    with zipfile.ZipFile(data / "ferplus.zip") as archive:
        names = [n for n in archive.namelist() if n.endswith(".png") and "FER2013Train/" not in n]
        return [portrait_face(detector, read_image(archive.read(n))) is not None for n in names]


@dataclass(frozen=True)
class WiderScores:
    """Whether each face was found, by group; whether each box was false; and CPU time."""

    found: dict[str, list[bool]]
    false: list[bool]
    seconds_per_photo: float


def _groups(face: dict[str, str]) -> list[str]:
    """Return the levels of difficulty that include a face and, if it is easy, WIDER's marks."""
    groups = [level for level in ("easy", "medium", "hard") if face[level] == "1"]
    marks = [mark for mark in ("blur", "occlusion", "pose", "illumination") if face[mark] != "0"]
    return groups + [f"easy, {mark}" for mark in marks or ["unmarked"] if "easy" in groups]


def score_wider(detector: Detector, data: Path) -> WiderScores:
    """Match each box to at most one marked face, and each face to at most one box."""
    folder, photos = data / "faces" / "wider", defaultdict(list)
    with (folder / "faces.csv").open() as file:
        for row in csv.DictReader(file):
            photos[row["file"]].append(row)
    found: dict[str, list[bool]] = defaultdict(list)
    false, seconds = [], 0.0
    for name, rows in photos.items():
        image, start = read_image(folder / name), time.process_time()
        faces = detector.detect(image)
        seconds += time.process_time() - start
        boxes = [(float(r["x"]), float(r["y"]), float(r["w"]), float(r["h"])) for r in rows]
        matched: set[int] = set()
        for face in faces:
            overlaps = [0 if i in matched else iou(face.box, box) for i, box in enumerate(boxes)]
            false.append(max(overlaps) <= _LEAST_IOU)
            if not false[-1]:
                matched.add(int(np.argmax(overlaps)))
        for index, row in enumerate(rows):
            for group in _groups(row):
                found[group].append(index in matched)
    return WiderScores(dict(sorted(found.items())), false, seconds / len(photos))
