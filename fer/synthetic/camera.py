"""Photographs and clips of drawn people."""

from collections.abc import Iterator

import cv2
import numpy as np

from fer.synthetic.actions import Actions, displacement
from fer.synthetic.canvas import SIDE, to_pixels
from fer.synthetic.faces import Person

FACE_SHARE = 0.52  # of the picture's shorter side
NOISE = 2.0  # grey levels
DRIFT = 0.01  # of the face's side, over a clip
_GRID = 96  # deformations are smooth, so they are computed this finely and enlarged


class Camera:
    """One sitting: the head's place, size and tilt, and the light."""

    def __init__(self, person: Person, size: tuple[int, int], rng: np.random.Generator) -> None:
        self.person, self.size, self.rng = person, size, rng
        shares = (np.arange(_GRID) + 0.5) / _GRID - 0.5
        side = FACE_SHARE * min(size) * rng.uniform(0.94, 1.06)
        points = np.stack(np.meshgrid(shares * size[0], shares * size[1]), -1) / side
        tilt = rng.normal(0, 0.025)
        turn = np.array([[np.cos(tilt), np.sin(tilt)], [-np.sin(tilt), np.cos(tilt)]])
        points = points @ turn / person.proportions + 0.5 + rng.uniform(-0.06, 0.06, 2)
        self.points = points.astype(np.float32)
        self.resting = self.points - displacement(person.resting, self.points)
        slope = rng.normal(0, 0.12) * np.linspace(-1, 1, SIDE).clip(-0.5, 0.5)
        self.light = np.repeat(rng.uniform(0.88, 1.05) * (1 + slope), 3).astype(np.float32)
        self.noise = rng.standard_normal((size[1] + 64, size[0] + 64, 1), np.float32) * NOISE
        self.noise = np.repeat(self.noise, 3, 2)

    def photograph(self, actions: Actions, gaze: float = 0.0) -> np.ndarray:
        """Return an RGB picture."""
        portrait = self._lit(self.person.portrait(actions, gaze))
        return self._expose(portrait, self.resting - displacement(actions, self.points))

    def film(self, actions: Actions, frames: int, apex: int) -> Iterator[np.ndarray]:
        """Yield the RGB frames of a movement that peaks at `apex`, while the head drifts."""
        portrait = self._lit(self.person.portrait({}))
        movement = displacement(actions, self.points)
        drift = self.rng.uniform(-DRIFT, DRIFT, 2) / frames
        for frame in range(frames):
            phase = np.interp(frame, (0, apex, frames - 1), (0, 1, 0.3))
            strength = np.sin(phase * np.pi / 2) ** 2
            yield self._expose(portrait, self.resting - strength * movement - frame * drift)

    def _lit(self, portrait: np.ndarray) -> np.ndarray:
        return portrait * self.light.reshape(SIDE, 3)

    def _expose(self, portrait: np.ndarray, points: np.ndarray) -> np.ndarray:
        x, y = (cv2.resize(axis, self.size) for axis in cv2.split(to_pixels(points).astype("f4")))
        image = cv2.remap(portrait, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        left, top = self.rng.integers(64, size=2)  # reusing stored noise is quicker
        noise = self.noise[top : top + self.size[1], left : left + self.size[0]]
        return cv2.convertScaleAbs(image + noise)
