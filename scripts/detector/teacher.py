"""YuNet as the teacher: it places the landmarks of faces, and finds the faces in scenes."""

import math
from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np

from fer.prepare.builtin import MIRRORED
from fer.prepare.faces import Face, resize
from fer.prepare.yunet import YuNetDetector

_THRESHOLD = 0.3  # low, because every portrait is known to show a face
_VIEWS = ((64, 96), (80, 96), (96, 128))  # a portrait's side, and that of the canvas around it
# YuNet's points lie this far from those that `FACE_TEMPLATE` describes, in shares of the crop's
# side. Taking it off keeps the framing that stored models were trained with.
_BIAS = np.array([[-5, 5], [5, 5], [0, 9], [-8, 8], [8, 8]]) / 1000


def _fills_portrait(face: Face) -> bool:
    """Portraits are upright tight crops, so any other face is a bystander or a wrong label."""
    centred = math.dist(face.centre, (0.5, 0.5)) < 0.3
    return centred and 0.65 < face.side < 1.5 and abs(face.angle) < 0.45


class Teacher:
    def __init__(self, yunet: Path) -> None:
        self._yunet = YuNetDetector(yunet, _THRESHOLD)

    def label(self, images: Iterable[np.ndarray]) -> tuple[list[np.ndarray], np.ndarray]:
        """Return the square portraits that it can label, and landmarks in shares of their side.

        YuNet's points are noisy, so each is a mean over three sizes and their mirror images.
        """
        kept, landmarks = [], []
        for image in images:
            views = [points for view in _VIEWS for points in self._views(image, *view)]
            if len(views) >= len(_VIEWS):
                face = Face.from_landmarks(np.mean(views, axis=0))
                if _fills_portrait(face):
                    kept.append(image)
                    landmarks.append(face.landmarks - face.to_image(_BIAS) + face.centre)
        return kept, np.array(landmarks)

    def without_faces(self, image: np.ndarray) -> np.ndarray:
        """Return a scene with its faces painted over, so that any detection in it is false."""
        mask = np.zeros(image.shape[:2], np.uint8)
        for face in self._yunet.search(image):
            if face.confidence > 0.6:
                centre = tuple(round(value) for value in face.centre)
                cv2.circle(mask, centre, round(0.6 * face.side), (255,), -1)
        return cv2.inpaint(image, mask, 3, cv2.INPAINT_TELEA)

    def sees_face(self, tile: np.ndarray) -> bool:
        """Tell whether a mined tile of 64 pixels shows a face after all."""
        faces = self._yunet.scan(np.pad(tile, [(16, 16), (16, 16), (0, 0)]))
        return any(face.confidence > 0.75 and face.side > 32 for face in faces)

    def _views(self, image: np.ndarray, side: int, canvas: int) -> Iterable[np.ndarray]:
        margin = (canvas - side) // 2
        framed = np.pad(resize(image, side), [(margin, margin)] * 2 + [(0, 0)])
        for mirrored in (False, True):
            if faces := self._yunet.scan(cv2.flip(framed, 1) if mirrored else framed):
                main = max(faces, key=lambda face: face.side * face.confidence)
                assert main.landmarks is not None
                points = (main.landmarks - margin) / side
                yield points[MIRRORED] * [-1, 1] + [1, 0] if mirrored else points
