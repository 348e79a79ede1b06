"""What hides part of a face in real photos, and is rare in portraits."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from detector.windows import anywhere, between, directions, grey, oval, skin_colour, sometimes


@dataclass(frozen=True)
class Wearers:
    """Windows on faces, with their points and landmarks given from each face's centre."""

    pixels: Tensor
    places: Tensor
    landmarks: Tensor
    textures: Tensor

    def __len__(self) -> int:
        return len(self.pixels)

    def __getitem__(self, rows: Tensor) -> "Wearers":
        return Wearers(*(each[rows] for each in vars(self).values()))

    def from_landmark(self, index: int) -> Tensor:
        return self.places - self.landmarks[:, index, None]

    def cloth(self) -> Tensor:
        """Return a colour from black to white, shaded and sometimes patterned."""
        count = len(self)
        colour = between(0.05, 1, count) * (1 - between(0, 0.8, count) * torch.rand(count, 3, 1, 1))
        shaded = colour * (1 + (anywhere(0.6, count) * self.places).real)
        return shaded.lerp(self.textures, between(0, 1, count).square())


Cover = tuple[Tensor, Tensor]  # a colour and an opacity for each pixel


def _sunglasses(faces: Wearers) -> Cover:
    count = len(faces)
    size = between(0.13, 0.23, count), between(0.09, 0.16, count)
    left, right = (oval(faces.from_landmark(eye) - 0.02j, *size, 4) for eye in (0, 1))
    shade = between(0, 0.2, count) + faces.textures * between(0, 0.8, count) * sometimes(0.3, count)
    return shade, left.maximum(right) * between(0.6, 1.4, count).clamp(max=1)


def _mask(faces: Wearers) -> Cover:
    count = len(faces)
    height = between(0.22, 0.36, count)
    centre = 0.5 * faces.landmarks[:, 2:3].real + 1j * (height + between(-0.04, 0.12, count))
    return faces.cloth(), oval(faces.places - centre, between(0.33, 0.55, count), height, 5)


def _hat(faces: Wearers) -> Cover:
    count, x, y = len(faces), faces.places.real, faces.places.imag
    brim = between(-0.35, -0.13, count) + x * between(-0.2, 0.2, count)
    below = y - brim - x.square() * between(0, 1.2, count)
    hat = (-below * 40).clamp(0, 1)
    shadow = (1 - below / between(0.05, 0.4, count)).clamp(0, 1) * between(0, 0.85, count)
    within = oval(faces.places + 0.2j, between(0.5, 0.8, count), between(0.5, 0.7, count), 6)
    return faces.cloth() * hat, hat.maximum(shadow) * within


def _blob(faces: Wearers) -> tuple[Tensor, Tensor]:
    """Return an oval that is larger further from the middle, and the distance across it."""
    count = len(faces)
    place = anywhere(0.5, count)
    width, height = (between(0.1, 0.26, count) + between(0, 0.5, count) * place.abs() for _ in "xy")
    places = (faces.places - place) * directions(count)
    return oval(places, width, height, 5), places.real


def _thing(faces: Wearers) -> Cover:
    return faces.cloth(), _blob(faces)[0]


def _hand(faces: Wearers) -> Cover:
    count, (opacity, across) = len(faces), _blob(faces)
    fingers = 1 - between(0, 0.6, count) * (across * between(18, 30, count)).sin().pow(6)
    shading = 0.75 + grey(faces.textures) * between(0.3, 1, count)
    return skin_colour(faces.pixels) * fingers * shading, opacity


def _neighbour(faces: Wearers) -> Cover:
    """A head, a shoulder or a wall in front, which hides up to nearly half of the face."""
    count = len(faces)
    places = faces.places * directions(count)
    beyond = places.real - between(0.05, 0.35, count) - places.imag.square() * between(0, 1, count)
    return faces.cloth().lerp(faces.textures, 0.5), (beyond * 30).clamp(0, 1)


def _bars(faces: Wearers) -> Cover:
    """A helmet's guard, a net or a fence."""
    count = len(faces)
    places = faces.places * directions(count) + anywhere(1, count)
    waves = torch.view_as_real(places * between(10, 28, count)).sin().amax(-1)
    below = (faces.places.imag > between(-0.6, 0.1, count)).float()
    return faces.cloth(), ((waves - between(0.75, 0.92, count)) * 10).clamp(0, 1) * below


# Each kind, and how many of a batch's faces get it.
_KINDS: dict[Callable[[Wearers], Cover], int] = {
    _sunglasses: 12,
    _mask: 10,
    _hat: 16,
    _hand: 10,
    _thing: 14,
    _neighbour: 14,
    _bars: 4,
}


def occlude(faces: Wearers, others: Tensor) -> None:
    """Hide parts of some faces, in place. Non-faces get the same covers, so none means "face"."""
    for kind, count in _KINDS.items():
        rows = torch.randperm(len(faces))[:count]
        colour, opacity = kind(faces[rows])
        faces.pixels[rows] = faces.pixels[rows].lerp(colour, opacity)
        half = count // 2
        rows = torch.randperm(len(others))[:half]
        others[rows] = others[rows].lerp(colour[:half], opacity[:half])
