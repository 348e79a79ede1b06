"""Blinks, which drag the brows and cheeks further than a micro-expression does."""

import numpy as np

from fer.prepare.regions import IS_EYE, NEAR_EYES, REGION_OF
from fer.prepare.temporal_filters import running_median

BLINK_SECONDS = 0.4
_LID_PIXELS = 2.0  # the motion that a unit change in an eye's log contrast counts as
_LEAST_PIXELS = 0.4


def without_blinks(patches: np.ndarray, eyes: np.ndarray, longest: int) -> np.ndarray:
    """Return the patches' paths with a straight line through each blink in the upper face.

    Args:
        patches: (times, patches, [x, y]) positions, in crop pixels.
        eyes: (times, eye patches, [x, y]) log contrasts, which closing lids change.
        longest: The longest blink, in steps.
    """
    lids = np.concatenate([patches[:, IS_EYE], _LID_PIXELS * eyes], axis=1)
    closure = _departure(lids, longest).max(axis=1)
    # A brow that moves takes the eye along, but less far than it goes itself.
    brows = np.sort(_departure(patches[:, REGION_OF == "brows"], longest), axis=1)[:, -3]
    blinking = closure > np.maximum(_LEAST_PIXELS, 1.5 * brows)
    margin = np.ones(2 * max(round(longest / 8), 1) + 1)
    blinking = np.convolve(blinking, margin)[len(margin) // 2 :][: len(blinking)] > 0
    if blinking.all():
        return patches
    steps, bridged = np.arange(len(patches)), patches.copy()
    for patch in np.flatnonzero(NEAR_EYES):
        for path in bridged[:, patch].T:
            path[:] = np.interp(steps, steps[~blinking], path[~blinking])
    return bridged


def _departure(paths: np.ndarray, longest: int) -> np.ndarray:
    """Return how far each path strays, for up to `longest` steps, from where it usually is."""
    return np.linalg.norm(paths - running_median(paths, longest), axis=2)
