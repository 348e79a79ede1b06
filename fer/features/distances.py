"""Distances between facial points found on the binary image (Hernández-Travieso et al., 2013)."""

from collections.abc import Sequence

import torch
from torch import Tensor

from fer.core.segments import Box, pixel_slices
from fer.features.base import Feature
from fer.features.enhance import Enhance, LuminanceFactor, Threshold, luminance

# Where each part is looked for, from top to bottom. The paper doesn't list its points.
PARTS: dict[str, Box] = {
    "right brow": (0.19, 0.20, 0.47, 0.33),
    "left brow": (0.53, 0.20, 0.81, 0.33),
    "right eye": (0.19, 0.33, 0.45, 0.45),
    "left eye": (0.55, 0.33, 0.81, 0.45),
    "mouth": (0.27, 0.66, 0.73, 0.92),
}
SPECKS = 0.03  # the share of a part's dark pixels that may lie beyond each of its ends


def _ends(dark: Tensor) -> tuple[Tensor, Tensor]:
    """Return (along, across) for the two ends of the dark pixels along the last axis.

    An end lies where the first or last `SPECKS` of them are passed, and across that at the centre
    of the outermost quarter.
    """
    counts = dark.sum(1)
    middles = (dark * (torch.arange(dark.shape[1], device=dark.device)[:, None] + 0.5)).sum(1)
    reached = counts.cumsum(1)
    total = reached[:, -1:]

    def before(share: float) -> Tensor:
        return ((share * total - reached + counts) / counts).clamp(0, 1)

    along = [before(share).sum(1) for share in (SPECKS, 1 - SPECKS)]
    across = [(middles * part).sum(1) for part in (before(0.25), 1 - before(0.75))]
    return torch.stack(along, 1), torch.stack(across, 1) / (0.25 * total)


def facial_points(binary: Tensor, part: Box) -> Tensor:
    """Return (batch, 4, 2): a part's left, right, top and bottom end, as (x, y) pixels.

    A part without a dark pixel gets the ends of its search box.
    """
    rows, columns = pixel_slices(part, *binary.shape[2:])
    dark = 1 + 2**-10 - binary[:, 0, rows, columns]
    (side_x, side_y), (upright_y, upright_x) = _ends(dark), _ends(dark.mT)
    x, y = torch.cat([side_x, upright_x], 1), torch.cat([side_y, upright_y], 1)
    return torch.stack([x + columns.start, y + rows.start], 2)


def _holds(box: Box, part: Box) -> bool:
    x, y = (part[0] + part[2]) / 2, (part[1] + part[3]) / 2
    return box[0] <= x <= box[2] and box[1] <= y <= box[3]


class Distances(Feature):
    """A step per part: from its four points to all points, in units of the inner eye distance.

    Args:
        luminance_factor: Multiplies the luminance of every image.
        high_pass: Sharpen first, with the 3 x 3 filter that has 9 in its centre and -1 around it.
        binarise: Make the image black and white, at a threshold from 0 to 1 or at `otsu`.
    """

    views = ("apex",)
    histogram = True

    def __init__(
        self,
        luminance_factor: LuminanceFactor = 1.0,
        high_pass: bool = True,
        binarise: Threshold = "otsu",
    ) -> None:
        super().__init__()
        self.enhance = Enhance(luminance_factor, high_pass, binarise)

    def forward(self, images: Tensor, boxes: Sequence[Box] | None = None) -> Tensor:
        """With `boxes`, measure only the parts in them. A box without one is a part itself."""
        binary = self.enhance(luminance(images))
        parts = list(PARTS.values())
        if boxes is not None:
            bare = [box for box in boxes if not any(_holds(box, part) for part in parts)]
            held = [part for part in parts if any(_holds(box, part) for box in boxes)]
            parts = sorted(bare + held, key=lambda part: part[1])
        right, left = PARTS["right eye"], PARTS["left eye"]
        found = {part: facial_points(binary, part) for part in sorted({*parts, right, left})}
        points = torch.cat([found[part] for part in parts], 1)
        unit = (found[left][:, 0] - found[right][:, 1]).norm(dim=1).view(-1, 1, 1)
        lengths = (points[:, :, None] - points[:, None]).norm(dim=3) / unit
        return lengths.unflatten(1, (len(parts), 4)).flatten(2)
