"""Optical flow and strain, and the one form that computed flow and ready maps share."""

from typing import Literal

import cv2
import numpy as np

from fer.core.recipe import Recipe
from fer.core.samples import Sample
from fer.prepare.images import read_image


def optical_flow(
    first: np.ndarray, second: np.ndarray, method: Literal["dis", "tvl1", "farneback"] = "dis"
) -> np.ndarray:
    """Return how far each pixel of `first` moves to reach `second`, as (height, width, [x, y]).

    Args:
        first, second: Grey uint8 images.
    """
    if method == "dis":
        solver = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
        solver.setFinestScale(0)  # the presets stop at half size, which blurs sub-pixel motion
        solver.setPatchStride(4)
        solver.setGradientDescentIterations(12)
        return solver.calc(first, second, None)  # type: ignore[call-overload]
    if method == "farneback":
        return cv2.calcOpticalFlowFarneback(first, second, None, 0.5, 3, 15, 3, 5, 1.2, 0)
    from skimage.registration import optical_flow_tvl1

    vertical, horizontal = optical_flow_tvl1(first, second)
    return np.dstack([horizontal, vertical])


def optical_strain(flow: np.ndarray) -> np.ndarray:
    """Return the strain magnitude of a flow field (Shreve et al., 2011)."""
    du_dy, du_dx = np.gradient(flow[..., 0])
    dv_dy, dv_dx = np.gradient(flow[..., 1])
    return np.sqrt(du_dx**2 + dv_dy**2 + (du_dy + dv_dx) ** 2 / 2)


def flow_map(flow: np.ndarray, size: int) -> np.ndarray:
    """Turn a flow field into a prepared row. Its two components keep their relative size."""
    centred = _centred(np.dstack([flow, optical_strain(flow)]), size)
    motion = np.sqrt(np.mean(centred[..., :2] ** 2))
    return _scaled(centred, np.array([motion, motion, centred[..., 2].std()]))


def read_flow_map(sample: Sample, recipe: Recipe) -> np.ndarray:
    """Read a ready map: red is horizontal flow, green vertical flow and blue strain.

    Each channel was stretched to fill 0 to 255, so each is scaled on its own here too.
    """
    centred = _centred(read_image(sample.encoded or sample.path), recipe.flow_size)
    return _scaled(centred, centred.std(axis=(0, 1)))


def _centred(channels: np.ndarray, size: int) -> np.ndarray:
    shrinking = min(channels.shape[:2]) >= size
    interpolation = cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR
    resized = cv2.resize(channels.astype(np.float64), (size, size), interpolation=interpolation)
    return resized - resized.mean(axis=(0, 1))


def _scaled(centred: np.ndarray, spread: np.ndarray) -> np.ndarray:
    # The floor keeps a constant channel at zero, instead of blowing up its rounding errors.
    return (centred / np.maximum(spread, 1e-4)).astype(np.float32)
