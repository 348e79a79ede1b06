"""Following faces through a video."""

from dataclasses import replace

import numpy as np

from fer.prepare.detectors import Detector
from fer.prepare.faces import Face

_REMEMBERED_FRAMES = 30


class Tracker:
    """Finds the faces in each frame of one video, and gives each a lasting `number`.

    A face keeps its number by position: one that leaves for long comes back with a new one.
    """

    def __init__(self, detector: Detector) -> None:
        self._detector = detector
        self._frame = 0
        self._numbers = 0
        self._last_seen: dict[int, tuple[int, Face]] = {}

    def update(self, image: np.ndarray) -> list[Face]:
        """Return the faces in the next RGB frame, largest first."""
        faces = self._numbered(self._detector.detect(image))
        self._last_seen = {
            number: (frame, face)
            for number, (frame, face) in self._last_seen.items()
            if self._frame - frame < _REMEMBERED_FRAMES
        } | {face.number: (self._frame, face) for face in faces}
        self._frame += 1
        return faces

    def _numbered(self, faces: list[Face]) -> list[Face]:
        matches = [
            (frame, overlap, index, number)
            for index, face in enumerate(faces)
            for number, (frame, earlier) in self._last_seen.items()
            if (overlap := face.overlap(earlier)) > 0.3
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
