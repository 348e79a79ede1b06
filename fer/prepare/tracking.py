"""Following faces through a video."""

from dataclasses import dataclass, replace

import numpy as np

from fer.prepare.detectors import Detector
from fer.prepare.faces import Face, distinct

_SEARCH_EVERY = 8  # frames, unless a face is lost
_REMEMBERED_FRAMES = 30
_MOST_CREDIT = 400.0  # enough for about 100 frames behind a hand


@dataclass(frozen=True, slots=True)
class _Track:
    """A face as last seen.

    Attributes:
        credit: The running sum of its detection margins, which rises in confident frames and falls
            in doubtful ones. A well-established face thus survives a brief occlusion, while a false
            detection is soon dropped.
    """

    face: Face
    frame: int
    credit: float


class Tracker:
    """Finds the faces in each frame of one video, and gives each a lasting `number`.

    A face keeps its number by position: one that leaves for long comes back with a new one.
    """

    def __init__(self, detector: Detector) -> None:
        self._detector = detector
        self._frame = 0
        self._numbers = 0
        self._previous: list[Face] = []
        self._tracks: dict[int, _Track] = {}

    @property
    def numbers(self) -> set[int]:
        """Those of the faces that are in view, or may still come back."""
        return set(self._tracks)

    def update(self, image: np.ndarray) -> list[Face]:
        """Return the faces in the next RGB frame, largest first."""
        faces = []
        for face in self._numbered(self._find(image)):
            track = self._tracks.get(face.number)
            if (credit := (track.credit if track else 0) + face.margin) >= 0:
                self._tracks[face.number] = _Track(face, self._frame, min(credit, _MOST_CREDIT))
                faces.append(face)
        self._frame += 1
        oldest = self._frame - _REMEMBERED_FRAMES
        self._tracks = {n: track for n, track in self._tracks.items() if track.frame >= oldest}
        self._previous = faces
        return list(faces)

    def _find(self, image: np.ndarray) -> list[Face]:
        follow, previous = self._detector.follow, self._previous
        faces = follow(image, previous) if follow else []
        if not follow or len(faces) < len(previous) or self._frame % _SEARCH_EVERY == 0:
            found = faces + self._detector.detect(image)
            faces = distinct(sorted(found, key=lambda face: face.margin < 0))
        return sorted(faces, key=lambda face: -face.side)

    def _numbered(self, faces: list[Face]) -> list[Face]:
        matches = [
            (track.frame, overlap, index, number)
            for index, face in enumerate(faces)
            for number, track in self._tracks.items()
            if (overlap := face.overlap(track.face)) > 0.3
        ]
        numbers: dict[int, int] = {}
        for _, _, index, number in sorted(matches, reverse=True):
            if index not in numbers and number not in numbers.values():
                numbers[index] = number
        for index in range(len(faces)):
            if index not in numbers:
                numbers[index] = self._numbers
                self._numbers += 1
        return [replace(face, number=numbers[index]) for index, face in enumerate(faces)]
