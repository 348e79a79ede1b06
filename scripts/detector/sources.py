"""What the detector learns from: small grey tiles of faces with landmarks, and faceless scenes."""

import zipfile
from importlib.resources import files
from pathlib import Path

import cv2
import numpy as np
import pywt.data

from fer.prepare.builtin import MIRRORED
from fer.prepare.faces import resize
from fer.prepare.images import read_image
from fer.prepare.yunet import YuNetDetector

TILE = 48
SCENE = 384
# scikit-image's sample pictures that need no download and show no person.
_PICTURES = (
    "brick.png cell.png chelsea.png clock_motion.png coffee.png coffee.png color.png grass.png "
    "gravel.png horse.png hubble_deep_field.jpg ihc.png motorcycle_left.png motorcycle_right.png "
    "moon.png page.png retina.jpg rocket.jpg text.png"
)


def labelled_faces(ferplus: Path, yunet: Path) -> tuple[np.ndarray, np.ndarray]:
    """Return FER+ Training faces, and YuNet's landmarks in shares of their side.

    A face is kept if YuNet gives nearly the same points for it and for its mirror image.
    """
    detector, side, margin = YuNetDetector(yunet), 80, 24
    tiles, landmarks = [], []
    with zipfile.ZipFile(ferplus) as archive:
        for name in archive.namelist():
            if "FER2013Train/" not in name or not name.endswith(".png"):
                continue
            image = read_image(archive.read(name))
            framed = np.pad(resize(image, side), [(margin, margin)] * 2 + [(0, 0)], "edge")
            plain, mirror = (detector.landmarks(view) for view in (framed, framed[:, ::-1].copy()))
            if len(plain) and len(mirror):
                first = (plain[0] - margin) / side
                second = (mirror[0, MIRRORED] - margin) / side * [-1, 1] + [1, 0]
                if np.linalg.norm(first - second, axis=1).mean() < 0.07:
                    tiles.append(image[..., 0])
                    landmarks.append((first + second) / 2)
    return np.array(tiles), np.array(landmarks)


class Scenes:
    """An endless supply of grey pictures without an upright face."""

    def __init__(self, faces: np.ndarray, rng: np.random.Generator) -> None:
        folder = Path(str(files("skimage.data")))
        pictures = [read_image(folder / name) for name in _PICTURES.split()]
        self._pictures = [picture[..., channel] for picture in pictures for channel in (0, 2)]
        self._pictures += [pywt.data.aero(), pywt.data.ascent()] * 2
        self._faces, self._rng = faces, rng

    def __call__(self) -> np.ndarray:
        makers = [self._picture, self._collage, self._shapes, self._upturned_faces]
        scene = makers[self._rng.choice(4, p=[0.4, 0.25, 0.25, 0.1])]()
        if self._rng.random() < 0.2:  # symmetry is much of what makes a thing look like a face
            scene = np.tile(np.hstack([scene[:, :64], scene[:, 63::-1]]), (1, SCENE // 128))
        return scene

    def _picture(self) -> np.ndarray:
        rng = self._rng
        picture = self._pictures[rng.integers(len(self._pictures))]
        y, x = rng.uniform(0.2, 0.8, 2) * picture.shape
        angle = rng.choice([0, 90, 180, 270, *rng.uniform(0, 360, 3)])
        matrix = cv2.getRotationMatrix2D((x, y), angle, np.exp(rng.uniform(-0.3, 0.9)))
        matrix[:, 2] += SCENE / 2 - x, SCENE / 2 - y
        scene = cv2.warpAffine(picture, matrix, (SCENE, SCENE), borderMode=cv2.BORDER_REFLECT)
        return 255 - scene if rng.random() < 0.3 else scene

    def _collage(self) -> np.ndarray:
        return cv2.addWeighted(
            np.where(self._shapes() > 128, self._picture(), self._picture()),
            (share := self._rng.uniform(0.3, 1)),
            self._clouds(),
            1 - share,
            0,
        )

    def _clouds(self) -> np.ndarray:
        cells = self._rng.integers(4, 60, 2)
        noise = self._rng.integers(0, 256, cells, np.uint8)
        return cv2.resize(noise, (SCENE, SCENE), interpolation=cv2.INTER_CUBIC)

    def _shapes(self) -> np.ndarray:
        rng, scene = self._rng, self._clouds()
        count = rng.integers(20, 250)
        sizes = np.sort(np.exp(rng.uniform(1, 4.8, count)))[::-1, None]
        extents = (sizes * rng.uniform(0.2, 1, (count, 2))).astype(int).tolist()
        draws = rng.integers(0, [SCENE, SCENE, 256, 6, 180], (count, 5)).tolist()
        for (width, height), (x, y, shade, kind, angle) in zip(extents, draws, strict=True):
            if kind < 3:
                thickness = -1 if kind else 1 + angle % 5
                cv2.ellipse(scene, (x, y), (width, height), angle, 0, 360, (shade,), thickness)
            elif kind == 3:
                cv2.rectangle(scene, (x - width, y - height), (x + width, y + height), (shade,), -1)
            elif kind == 4:
                cv2.line(scene, (x, y), (x + width, y + angle - 90), (shade,), 1 + height // 8)
            else:
                text = bytes(rng.integers(48, 123, 4).tolist()).decode()
                cv2.putText(scene, text, (x, y), angle % 5, 0.3 + width / 50, (shade,), 2)
        share = rng.uniform(0.5, 1)
        scene = cv2.addWeighted(scene, share, self._clouds(), 1 - share, 0)
        return cv2.GaussianBlur(scene, (0, 0), rng.uniform(0.5, 2))

    def _upturned_faces(self) -> np.ndarray:
        count = SCENE // TILE
        tiles = self._faces[self._rng.integers(len(self._faces), size=(count, count)), ::-1]
        return tiles.transpose(0, 2, 1, 3).reshape(SCENE, SCENE)
