"""Finding the frame at which an expression is strongest."""

from collections.abc import Sequence
from itertools import pairwise

import cv2
import numpy as np

from fer.prepare.regions import IS_EYE, POSITIONS, patch_motion
from fer.prepare.registration import Pose

_NEAR_EYES = POSITIONS[:, 1] < 0.52


def find_apex(poses: Sequence[Pose]) -> int:
    """Return the position, never 0, of the pose that departs most from the clip's two ends."""
    steps, contrast = map(
        np.array, zip(*(patch_motion(*pair) for pair in pairwise(poses)), strict=True)
    )
    # A blink drags the brows and cheeks along, so bridge the frames in which the lids race.
    lids = np.abs(steps[:, IS_EYE, 1]).max(axis=1)
    racing = lids > np.maximum(0.3, 2 * np.abs(steps[:, ~IS_EYE]).max(axis=(1, 2)))
    steps[np.ix_(racing, _NEAR_EYES)] = 0
    path = np.concatenate([np.zeros_like(steps[:1]), np.cumsum(steps, axis=0)])
    # Contrast makes a patch's motion certain; the root keeps one strong edge from deciding alone.
    weighted = (path * contrast.mean(axis=0) ** 0.25)[:, ~IS_EYE].reshape(len(poses), -1)
    if len(poses) > 4:
        weighted = cv2.GaussianBlur(weighted, (1, 0), 0, sigmaY=len(poses) / 25)
    from_first, from_last = (np.linalg.norm(weighted - weighted[end], axis=1) for end in (0, -1))
    return 1 + int(np.argmax((from_first + from_last / 2)[1:]))
