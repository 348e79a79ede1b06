"""Batches of training windows, varied as cameras vary them.

Points are complex numbers. Windows are RGB from 0 to 1, shaped (batch, 3, side, side).
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fer.prepare.builtin import MIRRORED
from fer.prepare.faces import Face

TILE_MARGIN = 1.2  # a non-face's tile is this much wider than the window that was mined
HITS, MISSES, OTHERS = 120, 24, 112  # a batch's faces, badly placed faces and non-faces
# The first hits are too far off to count as faces or not, and only teach the way to the face.
# Without them, alignment can come to rest on a window of the wrong size.
STRAYS = 20


@dataclass(frozen=True)
class Batch:
    """Windows from 0 to 255, with the hits first, and each hit's targets in shares of its side."""

    pixels: Tensor
    landmarks: Tensor
    centre_and_log_size: Tensor


def _between(low: float, high: float, count: int) -> Tensor:
    return torch.empty(count, 1, 1, 1).uniform_(low, high)


def _sometimes(chance: float, count: int) -> Tensor:
    return (torch.rand(count, 1, 1, 1) < chance).float()


def _anywhere(reach: float, count: int) -> Tensor:
    return torch.complex(_between(-reach, reach, count), _between(-reach, reach, count))


def _window(side: int) -> Tensor:
    steps = (torch.arange(side) + 0.5) / side - 0.5
    return steps[None, None, None, :] + 1j * steps[None, None, :, None]


def _read(tiles: Tensor, places: Tensor) -> Tensor:
    grid = torch.view_as_real(2 * places[:, 0])
    return functional.grid_sample(tiles.float(), grid, "bilinear", "border", False).div_(255)


def _oval(places: Tensor, width: Tensor, height: Tensor, sharpness: float) -> Tensor:
    distance = (places.real / width).square() + (places.imag / height).square()
    return ((1 - distance) * sharpness).clamp(0, 1)


def _grey(windows: Tensor) -> Tensor:
    return 0.3 * windows[:, :1] + 0.59 * windows[:, 1:2] + 0.11 * windows[:, 2:]


def _backgrounds(tiles: Tensor, side: int) -> Tensor:
    count = len(tiles)
    axis = torch.polar(_between(0.88, 1.12, count) / TILE_MARGIN, _between(-0.15, 0.15, count))
    window = torch.where(_sometimes(0.5, count) > 0, _window(side), -_window(side).conj())
    return _read(tiles, _anywhere(0.04, count) + axis * window)


def _placements() -> tuple[Tensor, Tensor]:
    """Return each window's centre and axis, relative to its face's crop."""
    loose = 1 - 0.7 * _sometimes(0.5, HITS)  # half are nearly aligned, as at a second look
    turn = (_between(-0.45, 0.45, HITS) + _between(-0.4, 0.4, HITS)) * loose
    log_size = _between(-0.27, 0.27, HITS) * loose
    log_size[:STRAYS] = _between(0.25, 0.65, STRAYS) * (1 - 1.9 * _sometimes(0.35, STRAYS))
    loose[:STRAYS] = 1.5
    axis = torch.polar(log_size.exp(), turn)
    # A miss is on a part of a face, beside one, or far too wide for it.
    kind = torch.randint(3, (MISSES, 1, 1, 1))
    zoom = torch.where(kind == 0, _between(0.25, 0.5, MISSES), _between(0.6, 1.3, MISSES))
    zoom = torch.where(kind == 2, _between(1.8, 3.2, MISSES), zoom)
    reach = torch.where(kind == 1, _between(0.55, 0.9, MISSES), _between(0, 0.4, MISSES) * zoom)
    reach = torch.where(kind == 0, _between(0, 0.45, MISSES), reach)
    shift = torch.polar(reach, _between(-np.pi, np.pi, MISSES))
    return (
        torch.cat([_anywhere(0.16, HITS) * loose, shift]),
        torch.cat([axis, torch.polar(zoom, _between(-0.4, 0.4, MISSES))]),
    )


class Faces:
    """Face tiles and their mirror images, with landmarks given from a tile's centre."""

    def __init__(self, tiles: np.ndarray, landmarks: np.ndarray) -> None:
        landmarks = landmarks - 0.5
        landmarks = np.concatenate([landmarks, landmarks[:, MIRRORED] * [-1, 1]])
        poses = [Face.from_landmarks(points) for points in landmarks]
        both = np.concatenate([tiles, tiles[:, :, ::-1]])
        self.tiles = torch.from_numpy(both).permute(0, 3, 1, 2).contiguous()
        self.centres = torch.tensor([complex(*pose.centre) for pose in poses]).view(-1, 1, 1, 1)
        axes = [complex(pose.side * np.exp(1j * pose.angle)) for pose in poses]
        self.axes = torch.tensor(axes).view(-1, 1, 1, 1)
        points = torch.from_numpy(landmarks @ [1, 1j]).to(torch.cfloat)[..., None, None]
        self.landmarks = (points - self.centres) / self.axes
        # Profiles are rare and hard, so a face is drawn more often the further its nose is aside.
        self.weights = 1 + (10 * self.landmarks[:, 2].real.abs().flatten()).square().clamp(max=2)

    def batch(self, others: Tensor, side: int) -> Batch:
        """Return windows on faces, followed by one on each of the non-face tiles `others`."""
        count = HITS + MISSES
        rows = torch.multinomial(self.weights, count, replacement=True)
        shift, axis = _placements()
        width = _between(0.88, 1.14, count)  # of the face, against its height
        on_face = shift + axis * _window(side)
        on_face = torch.complex(on_face.real / width, on_face.imag)
        on_tile = self.centres[rows] + self.axes[rows] * on_face
        faces, wrong = _read(self.tiles[rows], on_tile), _backgrounds(others, side)
        landmarks = self.landmarks[rows]

        # Non-faces get skin colour, glasses and seams too, so that none of these means "face".
        some = OTHERS // 3
        skin = faces[:some, :, side // 3 : -side // 3, side // 3 : -side // 3].mean((2, 3), True)
        tinted = _grey(wrong[-some:]) * (skin + 0.02) / (_grey(skin) + 0.02)
        wrong[-some:] = wrong[-some:].lerp(tinted, _between(0.4, 1, some))
        wearers = slice(STRAYS - 3, STRAYS + HITS // 9)
        _wear_glasses(faces[wearers], on_face[wearers], landmarks[wearers])
        _wear_glasses(wrong[some - 3 : some + 3], on_face, landmarks)
        behind = wrong[torch.randint(OTHERS, (count,))].flip(3)
        plain = behind[: count // 3]
        plain[:] = plain.mean((2, 3), True) * _between(0.2, 2, len(plain))
        behind, shown = behind[torch.randperm(count)], _shown(on_face, on_tile)
        wrong[:some] = behind[:some].lerp(wrong[:some], shown[HITS - some : HITS])

        windows = _photographed(torch.cat([behind.lerp(faces, shown), wrong]))
        landmarks = (torch.complex(landmarks.real * width, landmarks.imag) - shift) / axis
        centre = torch.view_as_real(-shift / axis).flatten(1)
        box = torch.cat([centre, -axis.abs().log().flatten(1)], dim=1)
        return Batch(windows, torch.view_as_real(landmarks).flatten(1)[:HITS], box[:HITS])


def _wear_glasses(windows: Tensor, on_face: Tensor, landmarks: Tensor) -> None:
    count = len(windows)
    lens = _between(0.13, 0.21, count), _between(0.09, 0.15, count)
    shade, opacity = _between(0, 0.2, count), _between(0.6, 1.4, count).clamp(max=1)
    for eye in (0, 1):
        cover = _oval(on_face[:count] - landmarks[:count, eye, None] - 0.02j, *lens, 4)
        windows.lerp_(shade, cover * opacity)


def _shown(on_face: Tensor, on_tile: Tensor) -> Tensor:
    """Return where each face shows, rather than what lies behind it or in front of it."""
    count = len(on_face)
    # A portrait shows nothing around its face, so that varies: a scene, a wall, a repeated edge.
    edge = torch.maximum(on_tile.real.abs(), on_tile.imag.abs())
    shown = ((_between(0.52, 0.75, count) + _sometimes(0.25, count) - edge) * 12).clamp(0, 1)
    shown *= _oval(on_face, _between(0.45, 1.3, count), _between(0.6, 1.4, count), 5)
    some = HITS // 4  # are partly hidden: by a hand, a microphone, a hat or another head
    hidden = slice(HITS - some, HITS)
    place = _anywhere(0.55, some)
    width, height = (
        _between(0.08, 0.25, some) + _between(0, 0.45, some) * place.abs() for _ in "xy"
    )
    turn = torch.polar(torch.ones(1), _between(0, np.pi, some))
    shown[hidden] *= 1 - _oval((on_face[hidden] - place) * turn, width, height, 5)
    return shown


def _photographed(windows: Tensor) -> Tensor:
    """Vary focus, colour, light, contrast and noise, and return levels from 0 to 255."""
    count, _, side, _ = windows.shape
    blurred = torch.randperm(count)[: count // 4]
    small = int(side * np.random.uniform(0.35, 0.75))
    low = functional.interpolate(windows[blurred], small, mode="bilinear", antialias=True)
    windows[blurred] = functional.interpolate(low, side, mode="bilinear")
    saturation = _between(0.5, 1.35, count) * _sometimes(0.7, count)
    windows = _grey(windows).lerp(windows, saturation)
    windows = windows.addcmul(windows - windows.square(), _between(-0.8, 0.9, count))
    cast = torch.randn(count, 3, 1, 1) * (0.05 + 0.25 * _sometimes(0.1, count)) * saturation
    exposure = _between(-0.4, 0.4, count) - _between(0, 1.5, count) * _sometimes(0.08, count)
    haze = _between(0, 0.6, count) * _sometimes(0.25, count)
    light = 1 + (_anywhere(1, count) * _between(0, 1, count) * _window(side)).real
    windows *= light
    windows *= (cast + exposure).exp() * (1 - haze)
    noise = torch.randn(side, side) * _between(0, 0.14, count).square() * exposure.exp()
    windows += noise + haze * _between(0, 1, count)
    return windows.clamp_(0, 1).mul_(255).round_()
