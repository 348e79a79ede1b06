"""What each transform makes of one face, as pictures."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fer.core.segments import Box, boxes_of
from fer.core.settings import Document, arguments_for
from fer.features.dct import block_dct
from fer.features.distances import PARTS, Distances, facial_points
from fer.features.enhance import Enhance, luminance
from fer.features.gabor import Gabor
from fer.features.lbp import LBP
from fer.features.wavelet import Wavelet, dwt

PICTURE_KEYS = frozenset(
    {"luminance_factor", "high_pass", "binarise", "segments", "wavelet", "radius", "neighbours"}
    | {"uniform", "scales", "orientations", "wavelength"}
)
T = TypeVar("T")


@dataclass(frozen=True)
class Panel:
    """A titled picture: RGB, a map to colour by `colours`, or text in its place.

    Attributes:
        points: (x, y) pixels to mark.
        arrows: (rows, columns, 2) vectors to draw over the whole picture.
    """

    title: str
    picture: np.ndarray | str
    colours: str = "gray"
    boxes: Sequence[Box] = ()
    points: np.ndarray | None = None
    arrows: np.ndarray | None = None


def mosaic(maps: Tensor, columns: int) -> np.ndarray:
    """Tile (maps, height, width), each scaled to its own peak, with gaps of NaN."""
    scaled = maps / maps.amax((1, 2), keepdim=True).clamp(min=1e-6)
    gap = -(-maps.shape[2] // 32)
    tiles = functional.pad(scaled, (gap, 0, gap, 0), value=torch.nan).unflatten(0, (-1, columns))
    return tiles.transpose(1, 2).flatten(2).flatten(0, 1)[gap:, gap:].numpy()


def transform_panels(face: Tensor, settings: Document) -> list[Panel]:
    """Return the stages from the high-pass filter to the Gabor bank, for a batch of one face."""

    def build(feature: type[T]) -> T:
        return feature(**arguments_for(feature, settings))

    steps, wavelet, lbp, gabor = build(Distances).enhance, build(Wavelet), build(LBP), build(Gabor)
    segments = str(settings.get("segments", "TP"))
    grey = luminance(face)
    filtered, binary = Enhance(steps.luminance_factor, steps.high_pass)(grey), steps(grey)
    coarse, details = dwt(grey, wavelet.wavelet)
    bands = torch.cat([coarse, details.abs().sqrt()], 1)[0]
    return [
        Panel(
            f"Luminance x {steps.luminance_factor:g}" + ", high-pass filter" * steps.high_pass,
            filtered[0, 0].numpy(),
        ),
        Panel(
            f"Binary (threshold: {steps.binarise}), with points",
            binary[0, 0].numpy(),
            points=torch.cat([facial_points(binary, part)[0] for part in PARTS.values()]).numpy(),
        ),
        Panel(f"Segments: {segments}", face[0].movedim(0, -1).numpy(), boxes=boxes_of(segments)),
        Panel(
            "DCT, log magnitude", (block_dct(filtered).abs() + 0.01).log()[0, 0].numpy(), "magma"
        ),
        Panel(f"Wavelet bands: {wavelet.wavelet}", mosaic(bands, 2)),
        Panel(f"LBP: {lbp.bins} codes, radius {lbp.radii[-1]:g}", lbp.codes(face)[0, 0].numpy()),
        Panel(
            "Gabor: a row per scale",
            mosaic(gabor.magnitudes(face, 64)[0], gabor.orientations),
            "magma",
        ),
    ]
