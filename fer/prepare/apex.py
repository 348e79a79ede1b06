"""Finding the frame at which an expression is strongest."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from fer.prepare.regions import IS_EYE, head_share, patch_motion
from fer.prepare.registration import Pose
from fer.prepare.temporal_filters import smoothed


def find_apex(poses: Sequence[Pose]) -> int:
    """Return the position, never 0, of the pose that departs most from the clip's two ends."""
    measured = [patch_motion(*pair) for pair in pairwise([poses[0], *poses])]
    steps, contrast = map(np.array, zip(*measured, strict=True))
    paths = np.cumsum(steps, axis=0)
    # Motion is measured more reliably in patches with high contrast, so they weigh more. The fourth
    # root keeps one strong edge from dominating.
    weighted = ((paths - head_share(paths)) * contrast.mean(axis=0) ** 0.25)[:, ~IS_EYE]
    course = smoothed(weighted.reshape(len(poses), -1), len(poses) / 25)
    from_first, from_last = (np.linalg.norm(course - course[end], axis=1) for end in (0, -1))
    return 1 + int(np.argmax((from_first + from_last / 2)[1:]))
