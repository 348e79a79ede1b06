"""Training images to calibrate on, which the network never meets, not even as a copy."""

import zlib
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, normalize

from fer.core.errors import UserError
from fer.core.modelfile import ModelFile

COPY_CORRELATION = 0.75
_FIRST_STAGE_CHECKSUM = 0x3AD91C50


def first_stage_validation(first_stage: ModelFile) -> list[str]:
    """Return the ids of the images that `fer train` validated it on, and so didn't train it on."""
    if (
        zlib.crc32(first_stage.state.get("head.output.weight", np.empty(0)).tobytes())
        != _FIRST_STAGE_CHECKSUM
    ):
        raise UserError(
            "this is not the first stage, so it may have been trained on the held-out images",
            "Name checkpoints/ferplus.safetensors of release 0.1.0.",
        )
    return Path(__file__).with_name("first_stage_validation.txt").read_text("utf-8").split()


def _edges(faces: Tensor) -> Tensor:
    """Different faces correlate strongly in their grey levels, but not in their edges."""
    small = avg_pool2d(faces, 3)
    return normalize(torch.cat([small.diff(dim=axis).flatten(1) for axis in (2, 3)], 1))


def without_copies(faces: Tensor, rows: np.ndarray, known: Tensor) -> np.ndarray:
    """Return those of `rows` that resemble no `known` face, mirrored or not."""
    edges = _edges(known).T
    correlation = (_edges(faces[rows]) @ edges).maximum(_edges(faces[rows].flip(3)) @ edges)
    return rows[correlation.amax(1).numpy() < COPY_CORRELATION]


def held_out(faces: Tensor, untrained: np.ndarray, has_majority: np.ndarray) -> np.ndarray:
    """Return the `untrained` rows with a majority label that resemble nothing left to train on."""
    rows = without_copies(faces, np.flatnonzero(untrained & has_majority), faces[~untrained])
    return without_copies(faces, rows, faces[np.setdiff1d(np.flatnonzero(untrained), rows)])
