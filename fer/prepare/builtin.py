"""The detector that ships: two very small networks, in the manner of MTCNN.

The proposer scans the image from large faces to small. The refiner looks at one face at a time,
says how sure it is and places five landmarks; it then looks again, at the aligned crop.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import onnxruntime

from fer.prepare.faces import Face, crop, distinct, resize

PROPOSER_SIDE, REFINER_SIDE = 16, 40
MIRRORED = [1, 0, 2, 4, 3]  # the landmarks' order in a mirror
_STRIDE = 4  # the proposer's, and also the margin that lets a face reach past the image's edge
_SMALLEST_SHARE = 1 / 40  # of the image's longer side
_MOST_PROPOSALS = 200  # at one scale
_SMALLEST_SIDE = 20
THRESHOLD = 0.5
# The log-odds that a face needs to be proposed, and then at each look of the refiner.
_PROPOSED = -0.5
_FOUND = (-1.5, 0.0, 1.0)
_EVEN_ODDS = 3.0  # the refiner's output for a confidence of a half
# A hand lowers a followed face's log-odds slowly, and a cut to another scene at once.
_LEAST_FOLLOWED, _MOST_FALL = -5.0, 4.0


class Pyramid:
    """A grey image, and its copies at half the size again and again."""

    def __init__(self, image: np.ndarray) -> None:
        self.levels = [cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)]
        while min((last := self.levels[-1]).shape) >= PROPOSER_SIDE:
            height, width = (length // 2 for length in last.shape)
            self.levels.append(resize(last[: 2 * height, : 2 * width], width, height))

    def shows(self, face: Face) -> bool:
        """Tell whether the face has its centre in the image, and a size that can be judged."""
        (x, y), (height, width) = face.centre, self.levels[0].shape
        return 0 < x < width and 0 < y < height and _SMALLEST_SIDE < face.side < 2 * width

    def crop(self, face: Face, size: int) -> np.ndarray:
        level = min(int(math.log2(max(face.side / size, 1))), len(self.levels) - 1)
        return crop(self.levels[level], face.scaled(0.5**level), size)


class BuiltinDetector:
    def __init__(self, proposer: Path, refiner: Path, threshold: float = THRESHOLD) -> None:
        self._least = _EVEN_ODDS + math.log(threshold / (1 - threshold))
        self._needed = [min(odds, self._least) for odds in _FOUND] + [self._least]
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # callers run an image per thread
        self._proposer, self._refiner = (
            onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
            for path in (proposer, refiner)
        )

    def search(self, image: np.ndarray) -> Iterator[Face]:
        return self._search(Pyramid(image), _SMALLEST_SHARE)

    def follow(self, image: np.ndarray, faces: list[Face]) -> list[Face]:
        """Return where the previous frame's faces are now; after none, any that are not small."""
        pyramid, followed = Pyramid(image), list[Face]()
        if not faces:
            return list(self._search(pyramid, 2 * _SMALLEST_SHARE))
        for face in faces:
            least = np.clip(face.margin + self._least - _MOST_FALL, _LEAST_FOLLOWED, 0)
            followed += self._refine(pyramid, [face], (_LEAST_FOLLOWED, least))
        return distinct(followed)

    def describe(self, image: np.ndarray, faces: list[Face]) -> list[Face]:
        """Give another detector's boxes landmarks and a confidence, and leave them in place."""
        pyramid, described = Pyramid(image), []
        for face in faces:
            odds, points = self._look(np.float32(pyramid.crop(face, REFINER_SIDE)[None]))
            confidence = self._scored(face, float(odds[0])).confidence
            described.append(
                replace(face, landmarks=face.to_image(points[0]), confidence=confidence)
            )
        return described

    def _search(self, pyramid: Pyramid, share: float) -> Iterator[Face]:
        short, long = sorted(pyramid.levels[0].shape)
        # Each step makes faces the square root of 2 larger.
        largest = math.floor(2 * math.log2(1.4 * short / PROPOSER_SIDE))
        smallest = max(1, math.floor(2 * math.log2(long * share / PROPOSER_SIDE) + 0.5))
        found: list[Face] = []
        for step in range(largest, smallest - 1, -1):
            proposals = [
                face
                for face in self._propose(pyramid, step)
                if all(face.overlap(other) < 0.7 for other in found)
            ]
            faces = self._refine(pyramid, proposals, self._needed)
            faces.sort(key=lambda face: -face.side)
            known, found = len(found), distinct(found + faces)
            yield from found[known:]

    def _propose(self, pyramid: Pyramid, step: int) -> list[Face]:
        grey = pyramid.levels[step // 2]
        if step % 2:
            grey = cv2.resize(grey, None, fx=0.5**0.5, fy=0.5**0.5)
        far = 2 * _STRIDE - 1  # what doesn't fill a stride is cut off
        grey = cv2.copyMakeBorder(grey, _STRIDE, far, _STRIDE, far, cv2.BORDER_REPLICATE)
        stretched = (grey - grey.min()) * np.float32(1 / max(np.ptp(grey), 16))
        odds, right, down, larger = self._proposer.run(None, {"grey": stretched[None, None]})[0][0]
        peaks = (odds > _PROPOSED) & (odds == cv2.dilate(odds, np.ones((3, 3), np.uint8)))
        rows, columns = np.nonzero(peaks)
        best = np.argsort(-odds[peaks], kind="stable")[:_MOST_PROPOSALS]
        side, spacing = PROPOSER_SIDE * 2 ** (step / 2), _STRIDE / PROPOSER_SIDE
        return [
            Face.around(
                side * ((column - 1) * spacing + 0.5 + float(right[row, column])),
                side * ((row - 1) * spacing + 0.5 + float(down[row, column])),
                side * math.exp(larger[row, column]),
            )
            for row, column in zip(rows[best].tolist(), columns[best].tolist(), strict=True)
        ]

    def _refine(self, pyramid: Pyramid, faces: list[Face], needed: Sequence[float]) -> list[Face]:
        for look, least in enumerate(needed, 1):
            if not faces:
                break
            crops = np.array([pyramid.crop(face, REFINER_SIDE) for face in faces], np.float32)
            odds, points = self._look(crops)
            if look == len(needed):  # a mirror's second opinion halves the noise
                mirror_odds, mirror_points = self._look(crops[..., ::-1].copy())
                odds = (odds + mirror_odds) / 2
                points = (points + mirror_points[:, MIRRORED] * [-1, 1]) / 2
            placed = (
                self._scored(Face.from_landmarks(faces[i].to_image(points[i])), float(odds[i]))
                for i in np.argsort(-odds, kind="stable")
                if odds[i] > least
            )
            faces = distinct(face for face in placed if pyramid.shows(face))
        return faces

    def _scored(self, face: Face, odds: float) -> Face:
        confidence = (1 + math.tanh((odds - _EVEN_ODDS) / 2)) / 2
        return replace(face, confidence=confidence, margin=odds - self._least)

    def _look(self, crops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        (output,) = self._refiner.run(None, {"grey": crops[:, None] / 255})
        return output[:, 0], output[:, 1:].reshape(-1, 5, 2)
