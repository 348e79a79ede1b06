import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from fer.core.recipe import FACE_TEMPLATE
from fer.prepare.faces import Face
from fer.prepare.pose import head_pose

# Millimetres: x to the picture's right, y down, z away from the camera.
HEAD = np.array([[-31.5, 0, 0], [31.5, 0, 0], [0, 34.5, -29], [-26, 62.5, -5], [26, 62.5, -5]])


def photographed(yaw, pitch, roll, distance):
    turned = Rotation.from_euler("xyz", [-pitch, -yaw, roll], degrees=True).apply(HEAD)
    return Face.from_landmarks(900 * turned[:, :2] / (turned[:, 2:] + distance) + (320, 240))


@pytest.mark.parametrize(("distance", "tolerance"), [(1e5, 0.3), (600, 5)])
def test_a_projected_head_gives_its_angles_back(distance, tolerance):
    for angles in np.random.default_rng(0).uniform([-65, -35, -60], [65, 35, 60], (100, 3)):
        assert head_pose(photographed(*angles, distance)) == pytest.approx(angles, abs=tolerance)


def test_the_signs_follow_the_picture():
    def with_nose_moved(x, y):
        return head_pose(Face.from_landmarks(FACE_TEMPLATE + np.outer([0, 0, 1, 0, 0], [x, y])))

    assert with_nose_moved(0, 0) == pytest.approx((0, 0, 0), abs=1e-6)
    assert with_nose_moved(0.08, 0).yaw > 15
    assert with_nose_moved(0, -0.08).pitch > 15
    clockwise = Face((0, 0, 100, 100), angle=np.radians(20)).to_image(FACE_TEMPLATE - 0.5)
    assert head_pose(Face.from_landmarks(clockwise)) == pytest.approx((0, 0, 20), abs=1e-6)


def test_a_wider_mouth_leaves_the_pose_alone():
    face = photographed(30, 10, 5, 600)
    mouth = face.landmarks[4] - face.landmarks[3]
    smile = Face.from_landmarks(face.landmarks + np.outer([0, 0, 0, -0.2, 0.2], mouth))
    assert head_pose(smile) == pytest.approx(head_pose(face))
