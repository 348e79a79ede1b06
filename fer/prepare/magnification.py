"""Eulerian motion magnification (Wu et al., 2012)."""

import cv2
import numpy as np

from fer.prepare.interpolation import cosine_basis, evenly_spaced


def magnify(
    frames: np.ndarray, times: np.ndarray, factor: float, periods: tuple[float, float]
) -> np.ndarray:
    """Return registered uint8 frames whose small motions from the first are `factor` times larger.

    The band-pass is a DCT's, which delays nothing, so the apex stays where it is.

    Args:
        times: Of each frame, in seconds.
        periods: The shortest and longest period that is magnified, in seconds.
    """
    count = len(frames)
    duration = (times[-1] - times[0]) * count / (count - 1)
    frequencies = np.arange(count) / (2 * duration)
    band = (frequencies * periods[0] <= 1) & (frequencies * periods[1] >= 1)
    analysis = cosine_basis(count, np.arange(count))[:, band].T @ evenly_spaced(times)
    synthesis = cosine_basis(count, (times - times[0]) / (times[-1] - times[0]) * (count - 1))
    gain = (factor - 1) * (synthesis - synthesis[0])[:, band]
    components = np.tensordot(analysis.astype(np.float32), frames, 1)
    for component in components:  # the finest detail holds mostly noise, and would ring
        cv2.GaussianBlur(component, (0, 0), frames.shape[1] / 128, dst=component)
    magnified = np.empty_like(frames)
    for index, weights in enumerate(gain.astype(np.float32)):
        change = np.tensordot(weights, components, 1)
        magnified[index] = (frames[index] + change).round().clip(0, 255)
    return magnified
