"""Following the head from frame to frame, so that only the expression moves within the crop."""

from dataclasses import dataclass
from functools import cache, cached_property

import cv2
import numpy as np

from fer.core.recipe import FACE_TEMPLATE
from fer.prepare.faces import Face, crop, resize

SIDE = 128  # motion is measured on crops of this side, and in their pixels
_COARSE_SIDE = 32
_CELLS = 16


def cell_centres(cells: int) -> tuple[np.ndarray, np.ndarray]:
    """Return x and y of a square grid's cells, as shares of the crop."""
    along = (np.arange(cells) + 0.5) / cells
    x, y = np.meshgrid(along, along)
    return x, y


@cache
def face_mask(cells: int) -> np.ndarray:
    """Return 1 on the face, fading to 0 towards the corners, where the background shows."""
    x, y = cell_centres(cells)
    half_width = 0.42 - 0.7 * np.maximum(y - 0.55, 0) ** 2
    distance = (np.abs((x - 0.5) / half_width) ** 4 + np.abs((y - 0.52) / 0.5) ** 4) ** 0.25
    return np.clip((1 - distance) / 0.15, 0, 1).astype(np.float32)


@cache
def skin_mask(cells: int) -> np.ndarray:
    """Return the face without its eyes, which blink and glance whatever the expression."""
    x, y = cell_centres(cells)
    left_x, left_y = FACE_TEMPLATE[0]
    distance = np.hypot((np.abs(x - 0.5) - (0.5 - left_x)) / 0.12, (y - left_y) / 0.06)
    return face_mask(cells) * np.clip((distance - 0.9) / 0.3, 0, 1).astype(np.float32)


def _detail(grey: np.ndarray) -> np.ndarray:
    """Band-pass the image, which removes both pixel noise and uneven lighting."""
    pixels = grey.astype(np.float32)
    width = max(len(grey) // 32 * 2 + 1, 7)
    return cv2.GaussianBlur(pixels, (5, 5), 0.8) - cv2.blur(pixels, (width, width))


@dataclass(frozen=True)
class Pose:
    """A face in one frame, with its grey crop."""

    face: Face
    grey: np.ndarray

    @classmethod
    def cut(cls, frame: np.ndarray, face: Face) -> "Pose":
        return cls(face, crop(frame, face, SIDE))

    @cached_property
    def fine(self) -> np.ndarray:
        return _detail(self.grey)

    @cached_property
    def coarse(self) -> np.ndarray:
        return _detail(cv2.GaussianBlur(resize(self.grey, _COARSE_SIDE), (3, 3), 0))

    @cached_property
    def _unit_skin(self) -> np.ndarray:
        return cv2.normalize(self.fine * skin_mask(SIDE), None)

    def likeness(self, other: "Pose") -> float:
        """Return the correlation of the two faces' detail; near 1 when they are aligned."""
        return float(np.vdot(self._unit_skin, other._unit_skin))


def motion_sums(first: np.ndarray, second: np.ndarray, cells: int) -> np.ndarray:
    """Return the terms of Lucas and Kanade's equations for each cell, shaped (5, cells * cells).

    They are the means of xx, xy, yy, xt and yt: products of the derivatives in space and time.
    The derivatives in space come from both images, so a movement and its return cancel.
    """
    both = first + second
    x = cv2.Sobel(both, cv2.CV_32F, 1, 0, ksize=1, scale=0.25)
    y = cv2.Sobel(both, cv2.CV_32F, 0, 1, ksize=1, scale=0.25)
    t = first - second
    products = np.concatenate([x * x, x * y, y * y, x * t, y * t])
    return cv2.resize(products, (cells, 5 * cells), interpolation=cv2.INTER_AREA).reshape(5, -1)


@cache
def _similarity_basis() -> tuple[np.ndarray, np.ndarray]:
    """Each cell's x and y motion per unit of shift in x, shift in y, growth and turn."""
    x, y = (values.ravel() - 0.5 for values in cell_centres(_CELLS))
    one, zero = np.ones_like(x), np.zeros_like(x)
    return np.stack([one, zero, x, -y]), np.stack([zero, one, y, x])


def _head_motion(first: np.ndarray, second: np.ndarray, tolerance: float) -> np.ndarray:
    """Fit the similarity that most of the face follows, in shares of the crop.

    Cells that disagree with the fit are down-weighted, so that a raised brow isn't taken for a nod.
    """
    xx, xy, yy, xt, yt = motion_sums(first, second, _CELLS)
    to_x, to_y = _similarity_basis()
    pull_x, pull_y = xx * to_x + xy * to_y, xy * to_x + yy * to_y
    mask = skin_mask(_CELLS).ravel()
    counted = mask > 0.5
    strength = xx + yy
    strength += strength[counted].mean() / 2 + 1e-6  # so that no strong edge dominates
    weights = votes = mask / strength
    for _ in range(4):
        normal = (pull_x * weights) @ to_x.T + (pull_y * weights) @ to_y.T
        target = to_x @ (xt * weights) + to_y @ (yt * weights)
        motion = np.linalg.solve(normal + 1e-6 * np.eye(4), target)
        misfit = ((xt - motion @ pull_x) ** 2 + (yt - motion @ pull_y) ** 2) / strength**2
        usual = np.sort(misfit[counted])[counted.sum() // 2]
        weights = votes / (1 + misfit / (4 * usual + tolerance**2))
    return motion / len(first)


def _moved(face: Face, motion: np.ndarray) -> Face:
    shift_x, shift_y, growth, turn = np.clip(motion, -0.1, 0.1)
    axis = face.side * np.exp(1j * face.angle)
    centre = complex(*face.centre) + axis * complex(shift_x, shift_y)
    box = Face.around(centre.real, centre.imag, face.side * float(np.hypot(1 + growth, turn))).box
    return Face(box, angle=face.angle + float(np.arctan2(turn, 1 + growth)))


def register(reference: Pose, frame: np.ndarray, guess: Face, tolerance: float = 0.01) -> Pose:
    """Return the crop of a grey frame that matches `reference`, starting the search at `guess`.

    Args:
        tolerance: A cell that departs from the fit by less than this, in crop pixels, keeps most of
            its weight.
    """
    pose = Pose.cut(frame, guess)
    if reference.likeness(pose) < 0.85:
        for _ in range(8):
            motion = _head_motion(reference.coarse, pose.coarse, tolerance)
            pose = Pose.cut(frame, _moved(pose.face, motion))
            if np.abs(motion).max() * _COARSE_SIDE < 0.2:
                break
    for _ in range(6):
        motion = _head_motion(reference.fine, pose.fine, tolerance)
        pose = Pose.cut(frame, _moved(pose.face, motion))
        if np.abs(motion).max() * SIDE < 0.1:
            break
    return pose
