"""Batches of training windows, varied as cameras vary them. Points are complex numbers."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fer.core.recipe import FACE_TEMPLATE
from fer.prepare.builtin import MIRRORED
from fer.prepare.faces import Face


def _between(low: float, high: float, count: int) -> Tensor:
    return torch.empty(count, 1, 1).uniform_(low, high)


def _sometimes(chance: float, count: int) -> Tensor:
    return (torch.rand(count, 1, 1) < chance).float()


def _anywhere(reach: float, count: int) -> Tensor:
    return torch.complex(_between(-reach, reach, count), _between(-reach, reach, count))


def _window(side: int) -> Tensor:
    steps = (torch.arange(side) + 0.5) / side - 0.5
    return steps[None, None, :] + 1j * steps[None, :, None]


def _read(tiles: Tensor, places: Tensor) -> Tensor:
    grid = torch.view_as_real(2 * places)
    grey = tiles[:, None].float()
    return functional.grid_sample(grey, grid, "bilinear", "border", False)[:, 0] / 255


def _oval(places: Tensor, width: Tensor, height: Tensor, sharpness: float) -> Tensor:
    distance = (places.real / width).square() + (places.imag / height).square()
    return ((1 - distance) * sharpness).clamp(0, 1)


def backgrounds(tiles: Tensor, side: int) -> Tensor:
    """Return a window on each tile that is no face."""
    count = len(tiles)
    axis = torch.polar(_between(0.8, 1.05, count), _between(-0.12, 0.12, count))
    window = torch.where(_sometimes(0.5, count) > 0, _window(side), -_window(side).conj())
    return _read(tiles, _anywhere(0.06, count) + axis * window)


class Faces:
    """Face tiles and their mirror images, with landmarks given from a tile's centre."""

    def __init__(self, tiles: np.ndarray, landmarks: np.ndarray) -> None:
        landmarks = landmarks - 0.5
        landmarks = np.concatenate([landmarks, landmarks[:, MIRRORED] * [-1, 1]])
        # YuNet's points drift with a face's size in pixels. Without that drift, the crop of a
        # median FER+ face is the FER+ image itself.
        landmarks += FACE_TEMPLATE - 0.5 - np.median(landmarks, axis=0)
        poses = [Face.from_landmarks(points) for points in landmarks]
        self.tiles = torch.from_numpy(np.concatenate([tiles, tiles[..., ::-1]]))
        self.landmarks = torch.from_numpy(landmarks @ [1, 1j]).to(torch.cfloat)
        self.centres = torch.tensor([complex(*pose.centre) for pose in poses])
        self.axes = torch.tensor([pose.side * np.exp(1j * pose.angle) for pose in poses]).to(
            torch.cfloat
        )

    def hits(self, behind: Tensor, near: float) -> tuple[Tensor, Tensor, Tensor]:
        """Return windows on faces, each face's landmarks, and its centre and log size.

        Args:
            behind: A background for each window.
            near: The share of windows that are nearly aligned already.
        """
        count = len(behind)
        loose = 1 - 0.7 * _sometimes(near, count)
        shift, zoom = _anywhere(0.16, count) * loose, _between(-0.26, 0.26, count) * loose
        turn = (_between(-0.35, 0.35, count) + _between(-0.35, 0.35, count)) * loose
        axis = torch.polar(zoom.exp(), turn)
        windows, landmarks = self._windows(behind, shift, axis)
        centre = torch.view_as_real(-shift / axis).reshape(count, 2)
        return windows, landmarks, torch.cat([centre, -zoom[:, 0]], dim=1)

    def misses(self, behind: Tensor) -> Tensor:
        """Return windows on a part of a face, beside one, or far too wide for it."""
        count = len(behind)
        kind = torch.randint(3, (count, 1, 1))
        zoom = torch.where(kind == 0, _between(0.25, 0.5, count), _between(0.6, 1.3, count))
        zoom = torch.where(kind == 2, _between(2, 3, count), zoom)
        reach = torch.where(kind == 1, _between(0.5, 0.8, count), _between(0, 0.45, count))
        shift = torch.polar(reach, _between(-np.pi, np.pi, count))
        return self._windows(behind, shift, torch.polar(zoom, _between(-0.4, 0.4, count)))[0]

    def _windows(self, behind: Tensor, shift: Tensor, axis: Tensor) -> tuple[Tensor, Tensor]:
        count, side, _ = behind.shape
        rows = torch.randint(len(self.tiles), (count,))
        face_centre, face_axis = self.centres[rows, None, None], self.axes[rows, None, None]
        on_face = shift + axis * _window(side)
        on_tile = face_centre + face_axis * on_face
        grey = _read(self.tiles[rows], on_tile)
        landmarks = (self.landmarks[rows, :, None] - face_centre) / face_axis

        some = count // 6  # of the faces wear dark glasses
        lens = _between(0.13, 0.21, some), _between(0.09, 0.15, some)
        shade, opacity = _between(0, 0.2, some), _between(0.6, 1.4, some).clamp(max=1)
        for eye in (0, 1):
            cover = _oval(on_face[:some] - landmarks[:some, eye, None] - 0.02j, *lens, 4)
            grey[:some] = grey[:some].lerp(shade, cover * opacity)

        # FER+ shows nothing around a face, so that varies: a scene, a plain wall, a repeated edge.
        behind = behind.lerp(_between(0, 1, count), _sometimes(0.4, count))
        edge = torch.maximum(on_tile.real.abs(), on_tile.imag.abs())
        inside = ((_between(0.5, 0.8, count) + _sometimes(0.2, count) - edge) * 12).clamp(0, 1)
        inside *= _oval(on_face, _between(0.45, 1.1, count), _between(0.6, 1.2, count), 5)
        some = count // 7  # are partly hidden
        hidden = _between(0.08, 0.3, some), _between(0.08, 0.3, some)
        inside[-some:] *= 1 - _oval(on_face[-some:] - _anywhere(0.45, some), *hidden, 4)
        return behind.lerp(grey, inside), torch.view_as_real((landmarks - shift) / axis).flatten(1)


def photographed(windows: Tensor) -> Tensor:
    """Vary focus, light, contrast and noise."""
    count, side, _ = windows.shape
    blurred = torch.randperm(count)[: count // 4]
    small = int(side * np.random.uniform(0.35, 0.7))
    low = functional.interpolate(windows[blurred, None], small, mode="bilinear", antialias=True)
    windows[blurred] = functional.interpolate(low, side, mode="bilinear")[:, 0]
    light = 1 + (_anywhere(1, count) * _between(0, 1, count) * _window(side)).real
    windows = (windows.clamp(min=1e-3).log() * _between(-0.6, 0.6, count).exp()).exp() * light
    contrast = _between(-1.7, 0.5, count).exp().clamp(max=1.2)
    windows = windows * contrast + (1 - contrast) * _between(0, 1, count).square()
    noise = torch.randn(side, side) * _between(0, 0.2, count).square() * contrast
    return (windows + noise).clamp(0, 1)[:, None]
