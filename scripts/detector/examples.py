"""Batches of training windows, varied as cameras vary them."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from detector.occlusions import Wearers, occlude
from detector.windows import anywhere, between, grey, oval, pixel_centres, skin_colour, sometimes
from fer.prepare.builtin import MIRRORED
from fer.prepare.faces import Face

TILE_MARGIN = 1.2  # a non-face's tile is this much wider than the window that was mined
HITS, MISSES, OTHERS = 120, 24, 112  # a batch's faces, badly placed faces and non-faces
# The first hits are too far off to count as faces or not, and only teach the way to the face.
# Without them, alignment can come to rest on a window of the wrong size.
STRAYS = 20
ALIGNED = 56  # the last hits are nearly aligned, as at a second look


@dataclass(frozen=True)
class Batch:
    """Windows from 0 to 255, with the hits first, and each hit's targets in shares of its side."""

    pixels: Tensor
    landmarks: Tensor
    centre_and_log_size: Tensor


def _read(tiles: Tensor, places: Tensor) -> Tensor:
    grid = torch.view_as_real(2 * places[:, 0])
    return functional.grid_sample(tiles.float(), grid, "bilinear", "border", False).div_(255)


def _backgrounds(tiles: Tensor, side: int) -> Tensor:
    count = len(tiles)
    axis = torch.polar(between(0.88, 1.12, count) / TILE_MARGIN, between(-0.15, 0.15, count))
    window = torch.where(
        sometimes(0.5, count) > 0, pixel_centres(side), -pixel_centres(side).conj()
    )
    return _read(tiles, anywhere(0.04, count) + axis * window)


def _placements() -> tuple[Tensor, Tensor]:
    """Return each window's centre and axis, relative to its face's crop."""
    loose = torch.ones(HITS, 1, 1, 1)
    loose[-ALIGNED:] = 0.3
    turn = (between(-0.45, 0.45, HITS) + between(-0.4, 0.4, HITS)) * loose
    turn *= 1 + sometimes(0.15, HITS)  # athletes and sleepers
    log_size = between(-0.27, 0.27, HITS) * loose
    log_size[:STRAYS] = between(0.25, 0.65, STRAYS) * (1 - 1.9 * sometimes(0.35, STRAYS))
    loose[:STRAYS] = 1.5
    axis = torch.polar(log_size.exp(), turn)
    # A miss is on a part of a face, beside one, or far too wide for it.
    kind = torch.randint(3, (MISSES, 1, 1, 1))
    zoom = torch.where(kind == 0, between(0.25, 0.5, MISSES), between(0.6, 1.3, MISSES))
    zoom = torch.where(kind == 2, between(1.8, 3.2, MISSES), zoom)
    reach = torch.where(kind == 1, between(0.55, 0.9, MISSES), between(0, 0.4, MISSES) * zoom)
    reach = torch.where(kind == 0, between(0, 0.45, MISSES), reach)
    shift = torch.polar(reach, between(-np.pi, np.pi, MISSES))
    return (
        torch.cat([anywhere(0.16, HITS) * loose, shift]),
        torch.cat([axis, torch.polar(zoom, between(-0.4, 0.4, MISSES))]),
    )


@dataclass(frozen=True)
class _Head:
    """A rough turn in depth, since few portraits look far up, down or away.

    The middle of the face stays in place, and the rest of the head slides the other way.
    """

    slide: Tensor
    width: Tensor
    height: Tensor

    @classmethod
    def random(cls, landmarks: Tensor) -> "_Head":
        count = len(landmarks)
        amount = sometimes(0.5, count)
        further = landmarks[:, 2:3].real.sign()  # the way in which the face already looks
        yaw, pitch = further * between(0, 0.25, count), between(-0.15, 0.2, count)
        width = between(0.88, 1.14, count) - amount * yaw.abs() / 2
        return cls(amount * torch.complex(yaw, pitch), width, 1 - amount * pitch.abs() / 2)

    def _slid(self, points: Tensor) -> Tensor:
        distance = points.real.square() + (points.imag - 0.05).square()
        return self.slide * (0.75 - (distance * -7).exp())

    def in_portrait(self, points: Tensor) -> Tensor:
        points = torch.complex(points.real / self.width, points.imag / self.height)
        return points + self._slid(points)

    def turned(self, in_portrait: Tensor) -> Tensor:
        """Invert `in_portrait`, by fixed-point iteration."""
        points = in_portrait
        for _ in range(8):
            points = in_portrait - self._slid(points)
        return torch.complex(points.real * self.width, points.imag * self.height)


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
        self.weights = 1 + (10 * self.landmarks[:, 2].real.abs().flatten()).square().clamp(max=3)

    def batch(self, others: Tensor, side: int) -> Batch:
        """Return windows on faces, followed by one on each of the non-face tiles `others`."""
        count = HITS + MISSES
        rows = torch.multinomial(self.weights, count, replacement=True)
        shift, axis = _placements()
        head = _Head.random(self.landmarks[rows])
        on_face = shift + axis * pixel_centres(side)
        on_tile = self.centres[rows] + self.axes[rows] * head.in_portrait(on_face)
        faces, wrong = _read(self.tiles[rows], on_tile), _backgrounds(others, side)
        landmarks = head.turned(self.landmarks[rows])

        # Non-faces get skin colour and seams too, so that neither means "face".
        some = OTHERS // 3
        skin = skin_colour(faces[:some])
        tinted = grey(wrong[-some:]) * (skin + 0.02) / (grey(skin) + 0.02)
        wrong[-some:] = wrong[-some:].lerp(tinted, between(0.4, 1, some))
        behind = wrong[torch.randint(OTHERS, (count,))].flip(3)
        plain = behind[: count // 3]
        plain[:] = plain.mean((2, 3), True) * between(0.2, 2, len(plain))
        behind, shown = behind[torch.randperm(count)], _shown(on_face, on_tile)
        wrong[:some] = behind[:some].lerp(wrong[:some], shown[HITS - some : HITS])

        faces = behind.lerp(faces, shown)
        occlude(Wearers(faces, on_face, landmarks, behind.roll(1, 0)), wrong)
        windows = _photographed(torch.cat([faces, wrong]))
        landmarks = (landmarks - shift) / axis
        centre = torch.view_as_real(-shift / axis).flatten(1)
        box = torch.cat([centre, -axis.abs().log().flatten(1)], dim=1)
        return Batch(windows, torch.view_as_real(landmarks).flatten(1)[:HITS], box[:HITS])


def _shown(on_face: Tensor, on_tile: Tensor) -> Tensor:
    """Return where each face shows, rather than what lies behind it."""
    count = len(on_face)
    # A portrait shows nothing around its face, so that varies: a scene, a wall, a repeated edge.
    edge = torch.maximum(on_tile.real.abs(), on_tile.imag.abs())
    shown = ((between(0.52, 0.75, count) + sometimes(0.25, count) - edge) * 12).clamp(0, 1)
    return shown * oval(on_face, between(0.42, 1.3, count), between(0.55, 1.4, count), 5)


def _photographed(windows: Tensor) -> Tensor:
    """Vary focus, colour, light, contrast and noise, and return levels from 0 to 255."""
    count, _, side, _ = windows.shape
    blurred = torch.randperm(count)[: count // 4]
    small = int(side * np.random.uniform(0.25, 0.75))
    low = functional.interpolate(windows[blurred], small, mode="bilinear", antialias=True)
    windows[blurred] = functional.interpolate(low, side, mode="bilinear")
    shaken = torch.randperm(count)[: count // 16]
    reach = anywhere(0.07, len(shaken))
    moved = (_read(windows[shaken], pixel_centres(side) + reach * t) for t in (-1, -0.3, 0.3, 1))
    windows[shaken] = sum(moved) * 255 / 4
    # Sunlight, spotlights and face paint have sharp edges.
    dappled = torch.randperm(count)[: count // 8]
    patches = functional.interpolate(torch.randn(len(dappled), 1, 4, 4), side, mode="bilinear")
    tint = torch.randn(len(dappled), 3, 1, 1) * between(0, 0.7, len(dappled)).square()
    gain = (between(-1.2, 0.5, len(dappled)) + tint).exp()
    windows[dappled] = windows[dappled].lerp(windows[dappled] * gain, (6 * patches).clamp(0, 1))
    windows.clamp_(0, 1)
    saturation = between(0.5, 1.35, count) * sometimes(0.7, count)
    windows = grey(windows).lerp(windows, saturation)
    windows = windows.addcmul(windows - windows.square(), between(-0.8, 0.9, count))
    cast = torch.randn(count, 3, 1, 1) * (0.05 + 0.25 * sometimes(0.1, count)) * saturation
    exposure = between(-0.4, 0.4, count) - between(0, 1.5, count) * sometimes(0.08, count)
    haze = between(0, 0.6, count) * sometimes(0.25, count)
    light = 1 + (anywhere(1, count) * between(0, 1, count) * pixel_centres(side)).real
    windows *= light
    windows *= (cast + exposure).exp() * (1 - haze)
    noise = torch.randn(side, side) * between(0, 0.14, count).square() * exposure.exp()
    windows += noise + haze * between(0, 1, count)
    return windows.clamp_(0, 1).mul_(255).round_()
