"""What every feature promises."""

from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from fer.core.views import ViewName


class Feature(nn.Module):
    """A fixed transform. It is a network's branch, a classifier's input and part of an ONNX graph.

    `forward` takes the result of `to_channels_first`, at any size: (batch, 3, height, width), or
    (batch, frames, 3, height, width) for a sequence. It returns float32 (batch, steps, width),
    where the steps run from the top of the face to the bottom, or through time. Vector classifiers
    flatten them, and sequence classifiers read them in order. A row depends on no other row.

    The constructor's annotated keyword arguments are the feature's `--set` keys. A feature that
    reads both images and flow takes `flow: bool`, which is filled in for it.

    Attributes:
        views: What it can read; the first is what it makes of a clip by default.
        histogram: Whether its values are never negative, which a chi-square kernel needs.
    """

    views: ClassVar[tuple[ViewName, ...]] = ("apex", "difference", "flow", "sequence")
    histogram: ClassVar[bool] = False


def to_channels_first(rows: Tensor) -> Tensor:
    """Turn prepared rows into floats with channels before height: images in 0 to 1, flow as is."""
    moved = rows.movedim(-1, -3)
    return moved.float().div_(255) if rows.dtype == torch.uint8 else moved


def as_tensor(rows: np.ndarray, device: torch.device | str = "cpu") -> Tensor:
    """Copy prepared rows, which may be a read-only mapping, to a device."""
    return torch.from_numpy(np.array(rows)).to(device)
