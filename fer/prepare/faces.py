"""Where a face lies in an image, and how it is cut out."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

import cv2
import numpy as np

from fer.core.recipe import FACE_TEMPLATE

# The fit reads the eyes, the nose and the middle of the mouth. With the mouth's corners as points
# of their own, a smile would widen the crop and so hide part of itself.
ANCHORS = np.vstack([np.eye(5)[:3], [0, 0, 0, 0.5, 0.5]])
_TARGETS = ANCHORS @ (FACE_TEMPLATE - 0.5) @ [1, 1j]
_SPREAD = _TARGETS - _TARGETS.mean()
# Least squares, with points as complex numbers: a similarity is then `centre + axis * point`.
_TO_AXIS = _SPREAD.conj() @ ANCHORS / np.vdot(_SPREAD, _SPREAD).real
_TO_CENTRE = ANCHORS.mean(axis=0) - _TARGETS.mean() * _TO_AXIS


@dataclass(frozen=True, eq=False, slots=True)
class Face:
    """A square around a face, framed as `FACE_TEMPLATE`. (0, 0) is the image's top left corner.

    Attributes:
        box: x, y, width and height in pixels, before turning. It may reach past the image.
        landmarks: (5, 2) points in the order of the template. Every detected face has them.
        angle: How far the square is turned about its centre, clockwise, in radians.
        margin: The builtin detector's log-odds beyond what it needs to find a face. It is negative
            for a face that it can only follow, such as one behind a hand.
        number: Stays with the face through a video.
        confidence: The detector's score, from 0 to 1.
    """

    box: tuple[float, float, float, float]
    landmarks: np.ndarray | None = None
    angle: float = 0.0
    margin: float = 0.0
    number: int = 0
    confidence: float = 1.0

    @classmethod
    def around(cls, x: float, y: float, side: float) -> "Face":
        """Return the upright square with this centre."""
        return cls((x - side / 2, y - side / 2, side, side))

    @classmethod
    def from_landmarks(cls, landmarks: np.ndarray, confidence: float = 1.0) -> "Face":
        """Return the square that puts five landmarks nearest to the template."""
        points = landmarks[:, 0] + 1j * landmarks[:, 1]
        centre, axis = complex(_TO_CENTRE @ points), complex(_TO_AXIS @ points)
        box = cls.around(centre.real, centre.imag, abs(axis)).box
        return cls(box, landmarks, math.atan2(axis.imag, axis.real), confidence=confidence)

    @property
    def side(self) -> float:
        return self.box[2]

    @property
    def centre(self) -> tuple[float, float]:
        x, y, width, height = self.box
        return x + width / 2, y + height / 2

    def scaled(self, factor: float) -> "Face":
        """Return this face in the same image at `factor` times the size."""
        x, y, width, height = (value * factor for value in self.box)
        landmarks = None if self.landmarks is None else self.landmarks * factor
        return replace(self, box=(x, y, width, height), landmarks=landmarks)

    def matrix(self, size: int, scale: float = 1.0) -> np.ndarray:
        """Return the 2x3 map to a crop of this side, from the image at `scale` times its size."""
        (x, y), zoom = self.centre, size / (self.side * scale)
        x, y = x * scale - 0.5, y * scale - 0.5  # OpenCV counts from a pixel's middle
        cos, sin = zoom * math.cos(self.angle), zoom * math.sin(self.angle)
        middle = (size - 1) / 2
        return np.array(
            [[cos, sin, middle - cos * x - sin * y], [-sin, cos, middle + sin * x - cos * y]]
        )

    def to_image(self, points: np.ndarray) -> np.ndarray:
        """Map (x, y) points, given from the crop's centre in shares of its side, to the image."""
        cos, sin = self.side * math.cos(self.angle), self.side * math.sin(self.angle)
        return points @ np.array([[cos, sin], [-sin, cos]]) + self.centre

    def overlap(self, other: "Face") -> float:
        """Return the share of the smaller box that lies in the other."""
        (x, y, side, _), (u, v, other_side, _) = self.box, other.box
        if x + side <= u or u + other_side <= x or y + side <= v or v + other_side <= y:
            return 0.0  # the usual case in a crowd, where every pair is compared
        width = min(x + side, u + other_side) - max(x, u)
        height = min(y + side, v + other_side) - max(y, v)
        return width * height / min(side, other_side) ** 2


def distinct(faces: Iterable[Face]) -> list[Face]:
    """Drop each face that is mostly covered by an earlier one, or covers it."""
    kept: list[Face] = []
    for face in faces:
        if all(face.overlap(other) < 0.5 for other in kept):
            kept.append(face)
    return kept


def crop(image: np.ndarray, face: Face, size: int) -> np.ndarray:
    """Cut out a face at `size` pixels square. Past the image's edge, the edge repeats."""
    # Warping only samples, so warp at the image's own resolution and then average.
    fine = size * max(1, math.ceil(face.side / size - 0.1))
    warped = cv2.warpAffine(image, face.matrix(fine), (fine, fine), borderMode=cv2.BORDER_REPLICATE)
    return resize(warped, size)


def resize(image: np.ndarray, width: int, height: int | None = None) -> np.ndarray:
    """Resize, to a square by default: averaging when it shrinks, and bilinear when it grows."""
    height = height or width
    if image.shape[:2] == (height, width):
        return image
    shrinks = image.shape[0] > height or image.shape[1] > width
    method = cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR
    return cv2.resize(image, (width, height), interpolation=method)


def fit_within(image: np.ndarray, side: int) -> tuple[np.ndarray, float]:
    """Return the image with this longer side, and the factor that leads back to the original."""
    height, width = image.shape[:2]
    factor = max(height, width) / side
    return resize(image, max(round(width / factor), 1), max(round(height / factor), 1)), factor
