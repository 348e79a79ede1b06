"""Known movements on a still photo of a face: actions, blinks, head drift and camera noise."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np

FACE_WIDTH = 200
_EYE_DISTANCE = 0.43 * FACE_WIDTH

# An action pulls the skin around a point on the picture's left half, and its mirror image. The
# point is a landmark (0 eye, 2 nose, 3 mouth corner) plus an offset in eye distances.
ACTIONS = {
    "brow raise": (0, (0.0, -0.3), (0.0, -1.0)),
    "inner brow raise": (0, (0.25, -0.3), (0.2, -1.0)),
    "brow lower": (0, (0.22, -0.25), (0.7, 0.7)),
    "nose wrinkle": (2, (-0.25, -0.05), (0.0, -1.0)),
    "cheek raise": (0, (-0.05, 0.45), (-0.3, -1.0)),
    "smile": (3, (0.0, 0.0), (-0.7, -0.7)),
    "lip stretch": (3, (0.0, 0.0), (-1.0, 0.0)),
    "lip corner down": (3, (0.0, 0.0), (-0.1, 1.0)),
    "chin raise": (3, (0.3, 0.25), (0.0, -1.0)),
}


@dataclass(frozen=True)
class Portrait:
    """An RGB photo of a face, and its (5, 2) eyes, nose tip and mouth corners, left ones first."""

    name: str
    image: np.ndarray
    landmarks: np.ndarray


@dataclass(frozen=True)
class Movement:
    """An action or a blink, timed in seconds.

    Attributes:
        action: A key of `ACTIONS`; `blink`, in which the lids cover the eyes; or `squeeze`, a blink
            that pulls the whole eye down.
        pixels: The largest displacement. A `blink` drags the skin around the eye by this much.
        reach: The spread of the pull, in eye distances.
        turn: Added to the action's direction, in radians.
    """

    action: str
    onset: float
    apex: float
    offset: float
    pixels: float
    sides: Literal["both", "left", "right"] = "both"
    reach: float = 0.17
    turn: float = 0.0
    course: Literal["smooth", "linear", "held"] = "smooth"

    def strength(self, time: float) -> float:
        rise = float(np.interp(time, [self.onset, self.apex, self.offset], [0, 1, 0]))
        if self.course == "linear":
            return rise
        return np.sin(np.pi / 2 * (min(1.5 * rise, 1) if self.course == "held" else rise)) ** 2


class Actor:
    """A portrait in the middle of a frame, with its face about `FACE_WIDTH` pixels wide."""

    def __init__(self, portrait: Portrait, size: tuple[int, int]) -> None:
        eyes = portrait.landmarks[:2]
        scale = _EYE_DISTANCE / np.linalg.norm(eyes[1] - eyes[0])
        self._centre = np.array(size) / 2
        shift = self._centre - scale * portrait.landmarks[2]
        self._points = scale * portrait.landmarks + shift
        self._image = cv2.warpAffine(
            portrait.image,
            np.column_stack([scale * np.eye(2), shift]),
            size,
            flags=cv2.INTER_CUBIC,
            borderMode=cv2.BORDER_REPLICATE,
        )
        self._grid = np.dstack(np.meshgrid(*map(np.arange, size))).astype(np.float32)
        # The head moves in front of a background that stays.
        distance = np.linalg.norm((self._grid - self._centre) / (0.68, 0.9), axis=2) / FACE_WIDTH
        self._head = np.clip((1.1 - distance) / 0.15, 0, 1).astype(np.float32)[..., None]
        self._head = self._head.repeat(2, axis=2)

    def _bump(self, centre: np.ndarray, reach: float) -> np.ndarray:
        squared = ((self._grid - centre) ** 2).sum(axis=2, keepdims=True)
        return np.exp(-squared / (2 * (reach * _EYE_DISTANCE) ** 2))

    def field(self, movement: Movement) -> np.ndarray:
        """Return each pixel's displacement at the apex."""
        if movement.action in ("blink", "squeeze"):
            pull = sum(self._bump(eye, movement.reach) for eye in self._points[:2])
            return (pull * np.array([0, movement.pixels])).astype(np.float32)
        landmark, offset, (x, y) = ACTIONS[movement.action]
        turned = complex(x, y) * np.exp(1j * movement.turn)
        field = np.zeros(self._grid.shape)
        for side, sign in (("left", 1), ("right", -1)):
            if movement.sides in (side, "both"):
                point = self._points[landmark + (side == "right" and landmark != 2)]
                centre = point + np.multiply(offset, (sign, 1)) * _EYE_DISTANCE
                field += self._bump(centre, movement.reach) * (sign * turned.real, turned.imag)
        return (field * movement.pixels / np.linalg.norm(field, axis=2).max()).astype(np.float32)

    def _with_lids(self, closed: float) -> np.ndarray:
        """Return the photo with the skin above each eye stretched down over it."""
        image = self._image.copy()
        half = round(0.3 * _EYE_DISTANCE)
        x, y = np.meshgrid(*[np.arange(-half, half, dtype=np.float32)] * 2)
        opening = 0.085 * _EYE_DISTANCE * np.sqrt(np.clip(1 - (x / (0.8 * half)) ** 2, 0, 1))
        top, edge = -opening - 4, opening * (2 * closed - 1)
        lid = (y > top) & (y < edge)
        source_y = np.where(lid, top + 4 * (y - top) / (edge - top), y).astype(np.float32)
        for left, upper in self._points[:2].round().astype(int) - half:
            eye = image[upper : upper + 2 * half, left : left + 2 * half]
            eye[:] = cv2.remap(eye.copy(), x + half, source_y + half, cv2.INTER_LINEAR)
        return image

    def perform(
        self,
        movements: Sequence[Movement],
        times: np.ndarray,
        head: np.ndarray,
        noise: float,
        random: np.random.Generator,
    ) -> Iterator[np.ndarray]:
        """Yield an RGB frame for each time.

        Args:
            head: For each frame, as from `head_drift`.
            noise: Its standard deviation in grey levels. All three colours get the same.
        """
        height, width = self._grid.shape[:2]
        levels = random.normal(0, noise, (height + 256, width + 256, 1)).round()
        grain = levels.astype(np.int16).repeat(3, axis=2)
        centred = self._grid - self._centre.astype(np.float32)
        fields: dict[Movement, np.ndarray] = {}
        for time, (x, y, turn, growth) in zip(times, head, strict=True):
            active = [m for m in movements if m.onset < time < m.offset]
            fields = {m: fields[m] if m in fields else self.field(m) for m in active}
            drift = cv2.transform(centred, np.array([[growth, -turn, x], [turn, growth, y]]))
            source, image = self._grid - drift * self._head, self._image
            for movement, field in fields.items():
                source = cv2.scaleAdd(field, -movement.strength(time), source)
                if movement.action == "blink":
                    image = self._with_lids(movement.strength(time))
            frame = cv2.remap(image, source, None, cv2.INTER_CUBIC, None, cv2.BORDER_REPLICATE)
            top, left = random.integers(256, size=2)
            yield cv2.add(frame, grain[top : top + height, left : left + width], dtype=cv2.CV_8U)


def head_drift(times: np.ndarray, pixels: float, random: np.random.Generator) -> np.ndarray:
    """Return a wandering (x, y, turn, growth) for each time, which ends up to `pixels` away.

    Turning and growing each move the face's edge by up to half as much again.
    """
    frequencies = random.uniform(0.05, 0.7, (3, 4))
    waves = np.sin(2 * np.pi * (times[:, None, None] * frequencies + random.random((3, 4))))
    path = ((waves - waves[0]) / frequencies).sum(axis=1)
    path[:, :2] *= pixels / np.linalg.norm(path[:, :2], axis=1).max()
    edge = random.uniform(0, pixels / 2, 2) / (FACE_WIDTH / 2)
    path[:, 2:] *= edge / np.abs(path[:, 2:]).max(axis=0)
    return path
