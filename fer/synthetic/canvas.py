"""Soft shapes painted in face coordinates, where the face crop runs from 0 to 1."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import ArrayLike

UNIT = 160  # pixels for the side of a face crop
MARGIN = 0.5  # around the crop, for hair, neck and background
SIDE = round(UNIT * (1 + 2 * MARGIN))
_SUBPIXEL_BITS = 4


def to_pixels(points: ArrayLike) -> np.ndarray:
    return (np.asarray(points) + MARGIN) * UNIT


def oval(x: float, y: float, half_width: float, half_height: float) -> np.ndarray:
    angles = np.linspace(0, 2 * np.pi, 40, endpoint=False)
    return np.stack([x + half_width * np.cos(angles), y + half_height * np.sin(angles)], 1)


def lens(x: float, y: float, half_width: float, above: float, below: float) -> np.ndarray:
    """Return a shape with two sharp corners, like an eye or a mouth."""
    along = np.linspace(-1, 1, 15)
    bulge = 1 - along**2
    heights = np.concatenate([-above * bulge, below * bulge])
    return np.stack([x + half_width * np.concatenate([along, -along]), y + heights], 1)


def mirrored(points: ArrayLike) -> list[np.ndarray]:
    """Return a shape and its twin on the other side of the face."""
    shape = np.asarray(points, float)
    return [shape, shape * (-1, 1) + (1, 0)]


def paint(
    image: np.ndarray,
    shapes: Sequence[np.ndarray],
    colour: ArrayLike,
    blur: float = 0.003,
    opacity: float = 1.0,
    within: Sequence[np.ndarray] = (),
) -> None:
    """Paint polygons on a float32 canvas, cut to the polygons `within` if there are any."""
    corners = to_pixels(np.concatenate(shapes))
    reach = 3 * blur * UNIT + 2
    left, top = (corners.min(0) - reach).clip(0, SIDE).astype(int)
    right, bottom = (corners.max(0) + reach).clip(0, SIDE).astype(int)
    patch = image[top:bottom, left:right]

    def cover(polygons: Sequence[np.ndarray]) -> np.ndarray:
        mask = np.zeros(patch.shape[:2], np.uint8)
        for polygon in polygons:
            fine = ((to_pixels(polygon) - (left, top)) * 2**_SUBPIXEL_BITS).astype(np.int32)
            cv2.fillPoly(mask, [fine], (255,), cv2.LINE_AA, _SUBPIXEL_BITS)
        return mask.astype(np.float32) / 255

    mask = cover(shapes) * cover(within) if within else cover(shapes)
    alpha = cv2.GaussianBlur(mask, (0, 0), blur * UNIT) * np.float32(np.clip(opacity, 0, 1))
    patch += alpha[..., None] * (np.asarray(colour, np.float32) - patch)
