"""An endless supply of colour pictures without an upright face, in which to mine false detections.

The real scenes are few and plain. So most pictures are collages that have what the scenes lack:
clutter, skin, hair, hands, patterned cloth and lettering.
"""

from importlib.resources import files
from pathlib import Path

import cv2
import numpy as np

from fer.prepare.images import read_image

SCENE = 384
# scikit-image's sample pictures that need no download, show no person and are free to use.
_PICTURES = (
    "brick.png chelsea.png coffee.png coffee.png grass.png gravel.png hubble_deep_field.jpg "
    "ihc.png rocket.jpg text.png"
)


class Scenes:
    def __init__(
        self, videos: list[list[np.ndarray]], faces: np.ndarray, rng: np.random.Generator
    ) -> None:
        """Take faceless frames by their source video, and square portraits to cut up."""
        folder = Path(str(files("skimage.data")))
        self._sources = videos + [[read_image(folder / name)] for name in _PICTURES.split()]
        self._faces, self._rng = faces, rng

    def __call__(self) -> np.ndarray:
        rng = self._rng
        kind = rng.random()
        scene = self._upturned_faces() if kind < 0.06 else self._picture(SCENE)
        if kind > 0.3:
            sides = np.exp(rng.uniform(np.log(20), np.log(200), rng.integers(25, 130)))
            for side in np.sort(sides)[::-1]:
                self._paste(scene, int(side))
        if rng.random() < 0.2:  # symmetry is much of what makes a thing look like a face
            left = rng.integers(SCENE - 64)
            strip = scene[:, left : left + 64]
            scene = np.tile(np.hstack([strip, strip[:, ::-1]]), (1, SCENE // 128, 1))
        # Without a lens's blur and JPEG's soft colours, sharpness alone would give a collage away.
        scene = cv2.GaussianBlur(scene, (5, 5), rng.uniform(0.2, 0.8))
        quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(40, 95))]
        return read_image(cv2.imencode(".jpg", scene[..., ::-1], quality)[1].tobytes())

    def _picture(self, side: int) -> np.ndarray:
        rng = self._rng
        frames = self._sources[rng.integers(len(self._sources))]
        picture = frames[rng.integers(len(frames))]
        centre = rng.uniform(0.15, 0.85, 2) * picture.shape[1::-1]
        angle = rng.normal(0, 0.15) if rng.random() < 0.5 else rng.uniform(-np.pi, np.pi)
        view = _view(picture, side, centre, np.exp(rng.uniform(-0.7, 1)), angle)
        return view[..., rng.permutation(3)].copy() if rng.random() < 0.25 else view

    def _face(self) -> np.ndarray:
        return self._faces[self._rng.integers(len(self._faces))]

    def _upturned_faces(self) -> np.ndarray:
        rows = [np.hstack([self._face() for _ in range(6)]) for _ in range(6)]
        sheet, angle = np.vstack(rows), np.pi + self._rng.uniform(-0.9, 0.9)
        # The view stays inside the sheet, because past its edge a reflection shows upright faces.
        return _view(sheet, SCENE, np.full(2, len(sheet) / 2), 0.7 * len(sheet) / SCENE, angle)

    def _face_part(self, side: int) -> np.ndarray:
        """Return hair, an ear, a collar or one feature; or more of a face, upside down."""
        rng, face = self._rng, self._face()
        if rng.random() < 0.7:
            share, angle = rng.uniform(0.2, 0.42), rng.uniform(-np.pi, np.pi)
        else:
            share, angle = rng.uniform(0.4, 0.9), np.pi + rng.uniform(-1, 1)
        centre = rng.uniform(share / 2, 1 - share / 2, 2) * len(face)
        return _view(face, side, centre, share * len(face) / side, angle)

    def _skin(self, side: int) -> np.ndarray:
        face = self._face()
        cheek = np.array([self._rng.choice([0.33, 0.67]), 0.5]) * len(face)
        return _view(face, side, cheek, 0.15 * len(face) / side, self._rng.uniform(-np.pi, np.pi))

    def _cloth(self, side: int) -> np.ndarray:
        rng = self._rng
        colours = rng.uniform(0, 255, (3, 1)) * rng.uniform(rng.random(), 1, (3, 3))
        across, down = colours[rng.integers(3, size=(2, 24))]
        share = rng.choice([0, 0.5])  # stripes or checks
        weave = ((1 - share) * across[None] + share * down[:, None]).astype(np.uint8)
        weave = cv2.resize(weave, (96, 96), interpolation=cv2.INTER_NEAREST)
        return _view(weave, side, np.full(2, 48), rng.uniform(4, 90) / side, rng.normal(0, 0.6))

    def _print(self, side: int) -> np.ndarray:
        """Return lettering, or a repeated motif such as windows, badges or spots."""
        rng = self._rng
        paper, *inks = (rng.uniform(0, 255, (4, 1)) * rng.uniform(0.5, 1, (4, 3))).tolist()
        sheet = np.full((64, 64, 3), paper, np.uint8)
        if rng.random() < 0.4:
            for y in range(12, 64, 16):
                text = bytes(rng.integers(48, 123, 7).tolist()).decode()
                cv2.putText(sheet, text, (0, y), 0, 0.5, inks[0], int(rng.integers(1, 3)))
        else:
            for x, y, u, v, kind in rng.integers(64, size=(rng.integers(3, 12), 5)).tolist():
                ink, thickness = inks[kind % 3], (-1, 2)[kind % 2]
                if kind < 40:
                    cv2.rectangle(sheet, (x, y), (u, v), ink, thickness)
                else:
                    cv2.circle(sheet, (x, y), 2 + u // 4, ink, thickness)
        return _view(sheet, side, np.full(2, 32), rng.uniform(0.5, 2), rng.normal(0, 0.4))

    def _outline(self, side: int) -> np.ndarray:
        rng, mask = self._rng, np.zeros((side, side), np.uint8)
        if rng.random() < 0.6:
            axes = (side * rng.uniform([0.3, 0.1], 0.48)).astype(int).tolist()
            cv2.ellipse(mask, (side // 2,) * 2, axes, rng.uniform(0, 180), 0, 360, (255,), -1)
        else:
            cv2.fillPoly(mask, [rng.integers(side, size=(5, 2), dtype=np.int32)], (255,))
        return mask

    def _hand(self, side: int) -> tuple[np.ndarray, np.ndarray]:
        """Return a palm with a wrist and shaded fingers, and its mask."""
        rng = self._rng
        shading = np.zeros((side, side), np.uint8)
        up, fan = np.exp(1j * rng.uniform(-np.pi, np.pi)), rng.uniform(0, 3)
        limbs: list[tuple[complex, complex, float]] = [(-0.36, -0.1, 0.22), (-0.05, 0, 0.36)]
        for across in (-0.135, -0.045, 0.045, 0.135):
            tip = rng.uniform(0.15, 0.4) * np.exp(1j * fan * across) + 1j * across
            limbs.append((rng.uniform(-0.05, 0.1) + 1j * across, tip, 0.1))
        for start, end, width in limbs:
            points = (side * (0.5 + 0.5j + up * point) for point in (start, end))
            first, last = ((int(point.real), int(point.imag)) for point in points)
            for share, shade in ((1, int(rng.integers(70, 200))), (0.65, 255)):
                cv2.line(shading, first, last, (shade,), max(1, int(side * width * share)))
        soft = cv2.blur(np.where(shading > 0, shading, 150), (1 + side // 24,) * 2)
        hand = cv2.multiply(self._skin(side), cv2.merge([soft] * 3), scale=1 / 230)
        return hand, np.where(shading > 0, np.uint8(255), np.uint8(0))

    def _paste(self, scene: np.ndarray, side: int) -> None:
        rng = self._rng
        kind = rng.random()
        if kind < 0.1:
            patch, mask = self._hand(side)
        else:
            makers = (self._picture, self._face_part, self._skin, self._cloth, self._print)
            patch = makers[np.searchsorted([0.4, 0.72, 0.8, 0.91], kind)](side)
            mask = self._outline(side)
        light = cv2.resize(rng.uniform(0.5, 1.25, (4, 4)).astype(np.float32), (side, side))
        alpha = cv2.blur(mask, (1 + int(side * rng.uniform(0, 0.3) ** 2),) * 2) / np.float32(255)
        left, top = rng.integers(SCENE - side, size=2)
        under = scene[top : top + side, left : left + side]
        lit = cv2.multiply(patch, cv2.merge([light] * 3), dtype=cv2.CV_8U)
        under[:] = cv2.blendLinear(lit, under, alpha, 1 - alpha)


def _view(
    image: np.ndarray, side: int, centre: np.ndarray, step: float, angle: float
) -> np.ndarray:
    """Return a turned square around `centre`, whose pixels lie `step` apart in the image."""
    turn = step * np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    matrix = np.column_stack([turn, centre - turn.sum(axis=1) * side / 2])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(image, matrix, (side, side), flags=flags, borderMode=cv2.BORDER_REFLECT)
