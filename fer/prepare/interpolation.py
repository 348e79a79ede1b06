"""Resampling a clip in time."""

import numpy as np


def cosine_basis(count: int, positions: np.ndarray) -> np.ndarray:
    """Return the orthonormal DCT of `count` frames, at any positions: (positions, count)."""
    basis = np.cos(np.pi * np.outer(positions + 0.5, np.arange(count)) / count)
    basis[:, 1:] *= np.sqrt(2)
    return basis / np.sqrt(count)


def evenly_spaced(times: np.ndarray) -> np.ndarray:
    """Return the matrix that blends frames taken at `times` into as many at even intervals."""
    even = np.linspace(times[0], times[-1], len(times))
    return np.stack([np.interp(even, times, unit) for unit in np.eye(len(times))], axis=1)


def interpolate(frames: np.ndarray, times: np.ndarray, count: int) -> np.ndarray:
    """Return `count` uint8 frames, first to last, by the temporal interpolation model (TIM).

    Zhou et al. (2011) embed the frames as a path graph. Its eigenvectors are the DCT's cosines,
    so their curve is the cosine series through every frame, and needs no decomposition.
    """
    length = len(frames)
    known = cosine_basis(length, np.arange(length))
    weights = cosine_basis(length, np.linspace(0, length - 1, count)) @ known.T
    blended = np.tensordot((weights @ evenly_spaced(times)).astype(np.float32), frames, 1)
    return blended.round().clip(0, 255).astype(np.uint8)
