import numpy as np
import pytest

from fer.synthetic.actions import perform
from fer.synthetic.camera import Camera
from fer.synthetic.faces import Person


@pytest.fixture(scope="session")
def crops():
    """Three uint8 faces of 64 x 60. One is smooth and has a flat patch, so LBP meets many ties."""
    rng = np.random.default_rng(0)
    faces = [
        Camera(Person(rng), (120, 124), rng).photograph(perform(name, 1, rng))[30:94, 30:90]
        for name in ("happiness", "surprise", "anger")
    ]
    faces[0] = faces[0] // 8 + 100
    faces[0][:12, :12] = 201
    return np.stack(faces)


@pytest.fixture(scope="session")
def clips(crops):
    """Two uint8 clips of nine frames, which slide sideways."""
    return np.stack([[face[16:48, at : at + 28] for at in range(9)] for face in crops[:2]])


@pytest.fixture(scope="session")
def flows():
    return np.random.default_rng(1).standard_normal((3, 28, 28, 3), np.float32)
