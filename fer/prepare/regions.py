"""How far each small patch of the face moves between two registered crops."""

from functools import cache

import numpy as np

from fer.prepare.registration import Pose, cell_centres, motion_sums, skin_mask

# The patches of each region on the picture's left half, as (x, y) shares of the crop.
_LEFT_HALF = {
    "brows": [(0.2, 0.28), (0.31, 0.26), (0.42, 0.28), (0.5, 0.3), (0.3, 0.15), (0.5, 0.16)],
    "eyes": [(0.315, 0.35), (0.315, 0.4)],
    "nose": [(0.5, 0.46), (0.41, 0.57), (0.5, 0.6)],
    "cheeks": [(0.18, 0.5), (0.31, 0.5), (0.25, 0.62)],
    "mouth": [(0.34, 0.74), (0.24, 0.74), (0.42, 0.69), (0.5, 0.73), (0.41, 0.81)],
    "chin": [(0.5, 0.83), (0.5, 0.93), (0.34, 0.87)],
}
_PATCHES = [
    (region, mirrored, y)
    for region, points in _LEFT_HALF.items()
    for x, y in points
    for mirrored in sorted({x, 1 - x})
]
REGIONS = tuple(_LEFT_HALF)
REGION_OF = np.array([region for region, _, _ in _PATCHES])
POSITIONS = np.array([(x, y) for _, x, y in _PATCHES])
IS_EYE = np.equal(REGION_OF, "eyes")
NEAR_EYES = POSITIONS[:, 1] < 0.55
_CELLS = 32


@cache
def _windows() -> np.ndarray:
    x, y = (values.reshape(-1, 1) for values in cell_centres(_CELLS))
    height = np.where(IS_EYE, 0.025, 0.05)
    windows = np.exp(
        -(((x - POSITIONS[:, 0]) / 0.05) ** 2 + ((y - POSITIONS[:, 1]) / height) ** 2) / 2
    )
    windows[:, ~IS_EYE] *= skin_mask(_CELLS).reshape(-1, 1)
    return (windows / windows.sum(axis=0)).astype(np.float32)


def patch_motion(first: Pose, second: Pose) -> tuple[np.ndarray, np.ndarray]:
    """Return each patch's (x, y) movement in crop pixels, and its contrast along x and y.

    It holds for movements of up to about two pixels; larger ones come out too small.
    """
    xx, xy, yy, xt, yt = motion_sums(first.fine, second.fine, _CELLS) @ _windows()
    contrast = np.stack([xx, yy], axis=1)
    # Motion along an edge can't be measured (the aperture problem), nor can motion of smooth skin.
    damping = 0.03 * (xx + yy) + 0.01 * contrast.mean() + 1e-6
    xx, yy = xx + damping, yy + damping
    motion = np.stack([yy * xt - xy * yt, xx * yt - xy * xt], axis=1) / (xx * yy - xy**2)[:, None]
    return motion, contrast


def head_share(motion: np.ndarray) -> np.ndarray:
    """Return the shift, growth and turn that most patches share in (times, patches, [x, y]).

    Registration from frame to frame leaves a little of it, which adds up over time.
    """
    moved, places = motion @ [1, 1j], (POSITIONS - 0.5) @ [1, 1j]
    weights = np.broadcast_to(~IS_EYE, moved.shape)
    for _ in range(6):
        weights = weights / weights.sum(axis=1, keepdims=True)
        arms = places - (weights @ places)[:, None]
        pull = (weights * arms.conj() * moved).sum(axis=1, keepdims=True)
        spread = (weights * np.abs(arms) ** 2).sum(axis=1, keepdims=True)
        shared = (weights * moved).sum(axis=1, keepdims=True) + arms * pull / spread
        misfit = np.abs(moved - shared) ** 2
        usual = np.median(misfit, axis=1, keepdims=True) + 1e-8
        weights = ~IS_EYE / (usual + misfit)
    return np.stack([shared.real, shared.imag], axis=-1)
