"""Which way a head is turned, from its five landmarks."""

import math
from typing import NamedTuple

import numpy as np

from fer.core.recipe import FACE_TEMPLATE
from fer.prepare.faces import ANCHORS, Face

# An average adult head: the template, and each point's depth behind the eyes in the same units.
# With eyes 63 mm apart, the nose tip is 29 mm in front of them and the mouth's corners 5 mm.
_HEAD = ANCHORS @ np.column_stack([FACE_TEMPLATE, [0, 0, -0.17, -0.03, -0.03]])
_TO_PROJECTION = np.linalg.pinv(_HEAD - _HEAD.mean(axis=0)) @ ANCHORS


class HeadPose(NamedTuple):
    """Degrees, all zero for an upright face that looks at the camera.

    Attributes:
        yaw: Positive when the nose points to the picture's right.
        pitch: Positive when the chin is raised.
        roll: Positive when the head leans clockwise in the picture.
    """

    yaw: float
    pitch: float
    roll: float


def head_pose(face: Face) -> HeadPose:
    """Return the rotation of an average head that a distant camera would see as this face.

    The head is pitched, then yawed, then rolled about the camera's axis. A person's own
    proportions count as pose, so a long nose adds a few degrees of downward pitch.
    """
    if face.landmarks is None:
        raise ValueError("head pose needs a face with landmarks")
    left, _, right = np.linalg.svd((_TO_PROJECTION @ face.landmarks).T, full_matrices=False)
    across, down = left @ right  # the first two rows of the nearest rotation
    away = np.cross(across, down)
    yaw = math.atan2(away[0], math.hypot(across[0], down[0]))
    pitch = -math.atan2(away[1], away[2])
    roll = math.atan2(down[0], across[0])
    return HeadPose(math.degrees(yaw), math.degrees(pitch), math.degrees(roll))
