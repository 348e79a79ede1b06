"""Drawn people, each with their own shape, colours and skin."""

import cv2
import numpy as np

from fer.core.recipe import FACE_TEMPLATE
from fer.synthetic.actions import Actions
from fer.synthetic.canvas import SIDE, lens, mirrored, oval, paint

EYE_X, EYE_Y = FACE_TEMPLATE[0]
NOSE_Y, MOUTH_Y = FACE_TEMPLATE[2:4, 1]
BACKGROUND = (205.0, 207.0, 210.0)
_PALE, _DARK = np.array([232, 190, 168]), np.array([140, 96, 72])


class Person:
    """A face painted on a canvas.

    Attributes:
        resting: The actions that this face shows at rest, such as lowered brows.
        proportions: Stretches the face along x and y.
    """

    def __init__(self, rng: np.random.Generator) -> None:
        self.skin = _PALE + rng.uniform(0, 1) ** 1.5 * (_DARK - _PALE) + rng.normal(0, 4, 3)
        self.hair = np.array([1.0, 0.75, 0.55]) * rng.uniform(25, 95)
        self.iris = rng.uniform((35, 30, 20), (80, 75, 75))
        self.eye = EYE_X + rng.uniform(-0.012, 0.012), rng.uniform(0.07, 0.085)
        self.lids = rng.uniform(0.022, 0.032)
        self.mouth = MOUTH_Y + rng.uniform(-0.015, 0.015), rng.uniform(0.13, 0.16)
        self.lips = rng.uniform(0.026, 0.044)
        self.resting = {unit: rng.normal(0, 0.15) for unit in (1, 2, 4, 9, 12, 17, 20)}
        self.proportions = rng.uniform(0.96, 1.04, 2)
        self._head = self._paint_head(rng)

    def portrait(self, actions: Actions, gaze: float = 0.0) -> np.ndarray:
        """Return the canvas with what a deformation can't show: lids, teeth and wrinkles."""
        image = self._head.copy()
        self._paint_eyes(image, actions, gaze)
        self._paint_mouth(image, actions)
        shade = self.skin * 0.5
        fold = [(0.40, 0.58), (0.33, 0.65), (0.30, 0.75), (0.35, 0.66)]
        depth = 0.25 + 0.45 * (actions.get(12, 0) + actions.get(10, 0))
        paint(image, mirrored(fold), shade, 0.012, depth)
        paint(image, mirrored(oval(0.475, 0.3, 0.004, 0.04)), shade, 0.005, 0.5 * actions.get(4, 0))
        furrows = [lens(0.5, y, 0.24, 0.014, -0.009) for y in (0.12, 0.16, 0.2)]
        paint(image, furrows, shade, 0.006, 0.35 * actions.get(1, 0))
        return image

    def _paint_head(self, rng: np.random.Generator) -> np.ndarray:
        image = np.full((SIDE, SIDE, 3), BACKGROUND, np.float32)
        skin, shade, light = self.skin, self.skin * (0.5, 0.45, 0.43), self.skin * 1.13
        half_width, nose = rng.uniform(0.39, 0.43), rng.uniform(0.07, 0.095)
        head = oval(0.5, 0.42, half_width, rng.uniform(0.58, 0.62))
        head[:, 0] += (0.5 - head[:, 0]) * rng.uniform(0, 0.4) * (head[:, 1] - 0.6).clip(0)
        paint(image, [oval(0.5, 0.28, half_width + 0.07, rng.uniform(0.55, 0.64))], self.hair, 0.01)
        paint(image, [oval(0.5, 1.62, 0.85, 0.5)], (25, 25, 30))
        paint(image, [oval(0.5, 0.95, 0.26, 0.36)], skin * 0.7, 0.006)
        paint(image, mirrored(oval(0.5 - half_width, 0.5, 0.05, 0.11)), skin * 0.75)
        paint(image, [head], skin * 0.74)
        paint(image, [(head - (0.5, 0.45)) * (0.8, 0.9) + (0.5, 0.45)], skin, 0.04)
        paint(image, [oval(0.5, 0.14, 0.22, 0.09)], light, 0.05, 0.8)
        paint(image, mirrored(oval(0.29, 0.54, 0.08, 0.06)), light, 0.04, 0.8)
        paint(image, mirrored(oval(0.33, 0.355, 0.115, 0.06)), shade, 0.028, rng.uniform(0.5, 0.7))
        paint(image, mirrored(oval(0.425, 0.49, 0.015, 0.1)), shade, 0.02, 0.4)
        paint(image, [oval(0.5, 0.46, 0.025, 0.13)], light, 0.016)
        paint(image, [lens(0.5, NOSE_Y + 0.02, nose + 0.02, 0.01, 0.04)], shade, 0.013, 0.7)
        paint(image, mirrored(oval(0.515 - nose, NOSE_Y, 0.025, 0.025)), skin * 0.9, 0.006, 0.8)
        paint(image, mirrored(oval(0.5 - nose / 2, NOSE_Y + 0.03, 0.02, 0.01)), shade * 0.4, 0.005)
        paint(image, [oval(0.5, self.mouth[0] + 0.085, 0.08, 0.015)], shade, 0.016, 0.55)
        paint(image, [oval(0.5, 0.92, 0.07, 0.035)], light, 0.025, 0.6)
        arch, thickness = rng.uniform(0.008, 0.025), rng.uniform(0.018, 0.034)
        brow = lens(0.31, rng.uniform(0.285, 0.305), 0.12, arch + thickness, -arch)
        paint(image, mirrored(brow), self.hair, 0.007, rng.uniform(0.7, 0.95))
        fringe = oval(rng.uniform(0.42, 0.58), -0.14, 0.36, rng.uniform(0.1, 0.19))
        paint(image, [fringe], self.hair, 0.012)
        for cells, amount in ((12, 0.02), (50, 0.014), (130, 0.018)):
            blotches = rng.normal(1, amount, (cells, cells)).astype(np.float32)
            image *= cv2.resize(blotches, (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)[..., None]
        return image

    def _paint_eyes(self, image: np.ndarray, actions: Actions, gaze: float) -> None:
        x, half_width = self.eye
        above = self.lids * (1 + 0.4 * actions.get(5, 0) - 0.25 * actions.get(9, 0))
        below = 0.018 * (1 - 0.4 * (actions.get(6, 0) + actions.get(7, 0)))
        eyes = mirrored(lens(x, EYE_Y, half_width, above, below))
        lashes = mirrored(lens(x, EYE_Y, half_width + 0.008, above + 0.012, below + 0.002))
        paint(image, lashes, self.hair * 0.6, 0.005, 0.9)
        paint(image, eyes, 70 + 0.5 * self.skin.mean())
        for radius, colour in ((0.031, self.iris), (0.012, (12, 12, 12))):
            discs = [oval(at + 0.025 * gaze, EYE_Y - 0.004, radius, radius) for at in (x, 1 - x)]
            paint(image, discs, colour, within=eyes)

    def _paint_mouth(self, image: np.ndarray, actions: Actions) -> None:
        y, half_width = self.mouth
        lips = self.lips * (1 - 0.35 * actions.get(23, 0))
        gap = 0.022 * actions.get(25, 0) + 0.035 * actions.get(26, 0)
        outline = lens(0.5, y, half_width, 0.8 * lips + 0.3 * gap, 1.2 * lips + gap)
        paint(image, [outline], self.skin * (0.8, 0.58, 0.6), 0.006)
        opening = lens(0.5, y, half_width, 0.3 * gap, gap + 0.003)
        paint(image, [opening], self.skin * (0.3, 0.18, 0.18), 0.004)
        teeth = lens(0.5, y, 0.75 * half_width, 0.3 * gap, 0.35 * gap)
        paint(image, [teeth], (215, 205, 195), opacity=60 * (gap - 0.008))
