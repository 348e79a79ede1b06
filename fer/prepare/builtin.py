"""The detector that ships: three very small networks, in the manner of MTCNN.

The proposer scans the image from large faces to small. The refiner looks at one face at a time,
says how sure it is and places five landmarks; it then looks again, at the aligned crop. The few
crops that are left go to the judge, a larger refiner, which has the last word on both.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import onnxruntime

from fer.prepare.faces import Face, distinct, resize

PROPOSER_SIDE, REFINER_SIDE = 16, 40
MIRRORED = [1, 0, 2, 4, 3]  # the landmarks' order in a mirror
THRESHOLD = 0.5
FILES = ("face-proposer.onnx", "face-refiner.onnx", "face-judge.onnx")
_STRIDE = 4  # the proposer's, and also the margin that lets a face reach past the image's edge
_SMALLEST_SHARE = 1 / 40  # of the image's longer side
_SMALLEST_SIDE = 20
# At each scale the refiner gets the likely proposals, made up to a few with doubtful ones. So
# clutter costs little time, and a crowd is still found whole. Both bounds are log-odds.
_DOUBTFUL, _LIKELY = -1.0, 1.5
_FEW_PROPOSALS, _MOST_PROPOSALS = 24, 400
_PROMISING = (-3.0, -2.0)  # the log-odds that earn a second look of the refiner, and the judge's
_EVEN_ODDS = 2.5  # the judge's output for a confidence of a half
_TIGHT_CROP_ODDS = 2.0
_MOST_COMPANY = 8
_CLEAR = 0.98  # above this confidence, no better fit is sought
# Confidence falls slowly under occlusion but at once on a scene cut, so a sudden drop ends a track.
_LEAST_FOLLOWED, _MOST_FALL = -5.0, 4.0


class Pyramid:
    """An RGB image, and its copies at half the size again and again."""

    def __init__(self, image: np.ndarray) -> None:
        self.levels = [image]
        while min((last := self.levels[-1]).shape[:2]) >= PROPOSER_SIDE:
            height, width = (length // 2 for length in last.shape[:2])
            self.levels.append(resize(last[: 2 * height, : 2 * width], width, height))

    def shows(self, face: Face) -> bool:
        """Tell whether the face has its centre in the image, and a size that can be judged."""
        (x, y), (height, width, _) = face.centre, self.levels[0].shape
        return 0 < x < width and 0 < y < height and _SMALLEST_SIDE < face.side < 2 * width

    def prior(self, face: Face) -> float:
        """Return the log-odds that a face gains by filling the image.

        A scene has thousands of windows that could deceive, and a tight crop only a few.
        """
        share = face.side / max(self.levels[0].shape[:2])
        return _TIGHT_CROP_ODDS * min(max((share - 0.6) / 0.2, 0), 1)

    def crop(self, face: Face, size: int) -> np.ndarray:
        """Cut out a face from the level where it has 0.8 to 1.6 times this size."""
        level = min(int(math.log2(max(1.25 * face.side / size, 1))), len(self.levels) - 1)
        matrix = face.matrix(size, 0.5**level)
        return cv2.warpAffine(
            self.levels[level], matrix, (size, size), borderMode=cv2.BORDER_REPLICATE
        )


def _look(
    network: onnxruntime.InferenceSession, crops: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    (output,) = network.run(None, {"pixels": crops})
    return output[:, 0], output[:, 1:].reshape(-1, 5, 2)


class BuiltinDetector:
    def __init__(self, folder: Path, threshold: float = THRESHOLD) -> None:
        self._least = _EVEN_ODDS + math.log(threshold / (1 - threshold))
        in_a_crowd = self._least - math.log(_MOST_COMPANY)
        self._needed = [min(odds, in_a_crowd) for odds in _PROMISING] + [in_a_crowd]
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # callers run an image per thread
        self._proposer, self._refiner, self._judge = (
            onnxruntime.InferenceSession(folder / file, options, ["CPUExecutionProvider"])
            for file in FILES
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
            others = [other for other in faces if other is not face]
            moved = self.refine(pyramid, [face], (_LEAST_FOLLOWED, least))
            followed += [self._in_company(one, others) for one in moved]
        return distinct(followed)

    def describe(self, image: np.ndarray, faces: list[Face]) -> list[Face]:
        """Give another detector's boxes landmarks and a confidence, and leave them in place."""
        pyramid, described = Pyramid(image), []
        for face in faces:
            odds, points = _look(self._refiner, pyramid.crop(face, REFINER_SIDE)[None])
            seen = self._placed(face, float(odds[0]), points[0])
            described.append(replace(face, landmarks=seen.landmarks, confidence=seen.confidence))
        return described

    def propose(self, pyramid: Pyramid, step: int) -> list[Face]:
        """Return upright squares that may be faces of about `16 * 2 ** (step / 2)` pixels."""
        pixels = pyramid.levels[step // 2]
        if step % 2:
            pixels = cv2.resize(pixels, None, fx=0.5**0.5, fy=0.5**0.5)
        far = 2 * _STRIDE - 1  # what doesn't fill a stride is cut off
        pixels = cv2.copyMakeBorder(pixels, _STRIDE, far, _STRIDE, far, cv2.BORDER_REPLICATE)
        odds, right, down, larger = self._proposer.run(None, {"pixels": pixels[None]})[0][0]
        peaks = (odds > _DOUBTFUL) & (odds == cv2.dilate(odds, np.ones((3, 3), np.uint8)))
        rows, columns = np.nonzero(peaks)
        count = max(_FEW_PROPOSALS, np.count_nonzero(odds[peaks] > _LIKELY))
        best = np.argsort(-odds[peaks], kind="stable")[: min(count, _MOST_PROPOSALS)]
        side, offset = PROPOSER_SIDE * 2 ** (step / 2), 0.5 - _STRIDE / PROPOSER_SIDE
        x = columns * _STRIDE / PROPOSER_SIDE + offset + right[peaks]
        y = rows * _STRIDE / PROPOSER_SIDE + offset + down[peaks]
        squares = side * np.column_stack([x, y, np.exp(larger[peaks])])
        return [Face.around(*square) for square in squares[best].tolist()]

    def refine(self, pyramid: Pyramid, faces: list[Face], needed: Sequence[float]) -> list[Face]:
        """Align the faces once for each of these log-odds, and keep those that reach them."""
        for look, least in enumerate(needed, 1):
            if not faces:
                break
            crops = np.array([pyramid.crop(face, REFINER_SIDE) for face in faces])
            odds, points = _look(self._refiner, crops) if look < len(needed) else self._rule(crops)
            odds = odds + [pyramid.prior(face) for face in faces]
            placed = (
                self._placed(faces[i], float(odds[i]), points[i])
                for i in np.argsort(-odds, kind="stable")
                if odds[i] > least
            )
            faces = distinct(face for face in placed if pyramid.shows(face))
        return faces

    def _search(self, pyramid: Pyramid, share: float) -> Iterator[Face]:
        short, long = sorted(pyramid.levels[0].shape[:2])
        # Each step makes faces the square root of 2 larger.
        largest = math.floor(2 * math.log2(1.4 * short / PROPOSER_SIDE))
        smallest = max(1, math.floor(2 * math.log2(long * share / PROPOSER_SIDE) + 0.5))
        # A face waits for the next scale, where a better fit may take its place.
        found: list[Face] = []
        waiting: list[Face] = []
        doubtful: list[Face] = []
        for step in range(largest, smallest - 1, -1):
            taken = found + [face for face in waiting if face.confidence > _CLEAR]
            proposals = [
                face
                for face in self.propose(pyramid, step)
                if all(face.overlap(other) < 0.7 for other in taken)
            ]
            refined = self.refine(pyramid, proposals, self._needed)
            doubtful += [face for face in refined if face.margin <= 0]
            rivals = waiting + [face for face in refined if face.margin > 0]
            winners = distinct(found + sorted(rivals, key=lambda face: -face.margin))[len(found) :]
            winners.sort(key=lambda face: -face.side)
            settled = [face for face in winners if face in waiting]
            found, waiting = found + settled, [face for face in winners if face not in waiting]
            yield from self._steadied(pyramid, settled)
        yield from self._steadied(pyramid, waiting)
        yield from self._rescued(doubtful, found + waiting)

    def _steadied(self, pyramid: Pyramid, faces: list[Face]) -> list[Face]:
        """Align once more, so that a crop depends less on the proposal that it began with."""
        if not faces:
            return []
        _, points = self._rule(np.array([pyramid.crop(face, REFINER_SIDE) for face in faces]))
        odds = [face.margin + self._least for face in faces]
        return sorted(map(self._placed, faces, odds, points), key=lambda face: -face.side)

    def _rescued(self, doubtful: list[Face], found: list[Face]) -> list[Face]:
        """Return the faces that company makes likely. None outgrows the main face."""
        raised = (self._in_company(f, found) for f in doubtful if found and f.side < found[0].side)
        likely = sorted((face for face in raised if face.margin > 0), key=lambda face: -face.margin)
        return distinct(found + likely)[len(found) :]

    def _in_company(self, face: Face, others: list[Face]) -> Face:
        """Multiply a face's odds by the number of others of about its size, as people gather."""
        company = sum(1 / 2 < face.side / other.side < 2 for other in others)
        gain = math.log(min(max(company, 1), _MOST_COMPANY))
        return self._with_odds(face, face.margin + self._least + gain)

    def _rule(self, crops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Ask the judge about the crops and their mirror images, which halves the noise."""
        odds, points = _look(self._judge, np.concatenate([crops, crops[:, :, ::-1]]))
        seen, mirrored = np.split(points, 2)
        return odds.reshape(2, -1).mean(0), (seen + mirrored[:, MIRRORED] * [-1, 1]) / 2

    def _placed(self, window: Face, odds: float, points: np.ndarray) -> Face:
        return self._with_odds(Face.from_landmarks(window.to_image(points)), odds)

    def _with_odds(self, face: Face, odds: float) -> Face:
        confidence = (1 + math.tanh((odds - _EVEN_ODDS) / 2)) / 2
        return replace(face, confidence=confidence, margin=odds - self._least)
