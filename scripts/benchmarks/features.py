"""The fixed transforms against the libraries that people usually call."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import cv2
import numpy as np
from skimage.feature import local_binary_pattern

from benchmarks.harness import Bench, Comparison
from fer.core.arrays import Arrays
from fer.core.recipe import Recipe
from fer.features.base import Feature
from fer.features.gabor import POINTS_PER_BLOCK, SIGMA_PER_WAVELENGTH, Gabor, sampled
from fer.features.grid import ROW_LENGTH, block_of
from fer.features.lbp import LBPTOP
from fer.methods.encoding import encode_rows
from fer.synthetic.actions import perform
from fer.synthetic.camera import Camera
from fer.synthetic.faces import Person

SIDE = 128


def _clips(count: int, frames: int) -> np.ndarray:
    """Return prepared clips. They are grey, so that both sides agree on their grey levels."""
    rng = np.random.default_rng(0)
    cameras = [Camera(Person(rng), (2 * SIDE, 2 * SIDE), rng) for _ in range(4)]
    films = np.array([list(c.film(perform("surprise", 1, rng), frames, 4)) for c in cameras])
    faces = films[:, :, SIDE // 2 : -SIDE // 2, SIDE // 2 : -SIDE // 2, [1, 1, 1]]
    return np.ascontiguousarray(faces[np.arange(count) % len(faces)])


def _in_threads(
    work: Callable[[np.ndarray], np.ndarray], parts: list[np.ndarray]
) -> list[np.ndarray]:
    cv2.setNumThreads(1)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(work, parts))


def _ours(feature: Feature, rows: np.ndarray, device: str) -> np.ndarray:
    return np.asarray(
        encode_rows(
            feature,
            "",
            Arrays(rows, Recipe.parse({"clip": "flow"} if rows.dtype != np.uint8 else {})),
            device,
        )
    )


def _same(ours: np.ndarray, theirs: list[np.ndarray]) -> str:
    difference = np.abs(ours - np.reshape(theirs, ours.shape)).max()
    assert difference < 1e-5, f"the features differ by {difference}"
    return f"largest difference {difference:.0e}"


def _slice_by_slice(feature: LBPTOP, clip: np.ndarray) -> np.ndarray:
    volume = np.stack([cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in clip])
    radius, method = int(feature.radii[0]), "nri_uniform" if feature.uniform else "default"
    inside, blocks = slice(radius, -radius), block_of(SIDE - 2 * radius, feature.blocks)
    first_bins = (blocks[:, None] * feature.blocks + blocks) * feature.bins
    planes = []
    for axis in range(3):
        slices = np.moveaxis(volume, axis, 0)[inside]
        codes = [local_binary_pattern(s, len(feature.rings[0]), radius, method) for s in slices]
        places = np.moveaxis(np.array(codes, int)[:, inside, inside], 0, axis) + first_bins
        counts = np.bincount(places.ravel(), minlength=feature.blocks**2 * feature.bins)
        planes.append(counts.reshape(-1, feature.bins))
    counts = np.stack(planes, 1)
    return np.sqrt(counts / counts.sum(2, keepdims=True))


def lbptop(bench: Bench, neighbours: int = 4) -> Comparison:
    # scikit-image has one radius for both axes of a slice.
    feature = LBPTOP(2, 2, 2, neighbours, uniform=neighbours > 4)
    clips = _clips(round(255 * bench.scale), frames=10)
    return Comparison(
        work=f"LBP-TOP, {neighbours} neighbours, {len(clips)} clips of 10 x {SIDE} x {SIDE}",
        ours=partial(_ours, feature, clips, bench.device),
        baseline=partial(_in_threads, partial(_slice_by_slice, feature), list(clips)),
        baseline_name="scikit-image slice by slice, a thread per core",
        check=_same,
    )


def _gabor_kernels(feature: Gabor) -> list[list[np.ndarray]]:
    kernels = []
    for wavelength in feature.wavelengths:
        sigma = SIGMA_PER_WAVELENGTH * wavelength
        reach = int(np.ceil(3 * sigma))
        total = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2).sum() ** 2
        for angle in np.pi * np.arange(feature.orientations) / feature.orientations:
            make = partial(cv2.getGaborKernel, (2 * reach + 1,) * 2, sigma, angle, wavelength, 1)
            kernels.append([(make(phase) / total).astype(np.float32) for phase in (0, np.pi / 2)])
    return kernels


def _kernel_by_kernel(kernels: list[list[np.ndarray]], blocks: int, face: np.ndarray) -> np.ndarray:
    image = cv2.cvtColor(face, cv2.COLOR_RGB2GRAY).astype(np.float32) / 255
    image -= image.mean()
    points = np.ix_(*[sampled(SIDE, POINTS_PER_BLOCK * blocks)] * 2)
    maps = np.array([np.hypot(*(cv2.filter2D(image, -1, k)[points] for k in p)) for p in kernels])
    means = maps.reshape(-1, blocks, POINTS_PER_BLOCK, blocks, POINTS_PER_BLOCK).mean((2, 4))
    roots = np.sqrt(means + 1e-4).swapaxes(0, 1)
    return roots * ROW_LENGTH / np.linalg.norm(roots)


def gabor(bench: Bench) -> Comparison:
    feature = Gabor()
    faces = _clips(round(40 * bench.scale), frames=10).reshape(-1, SIDE, SIDE, 3)
    usual = partial(_kernel_by_kernel, _gabor_kernels(feature), feature.blocks)
    return Comparison(
        work=f"Gabor bank of 5 x 8 filters, {len(faces)} faces of {SIDE} x {SIDE}",
        ours=partial(_ours, feature, faces, bench.device),
        baseline=partial(_in_threads, usual, list(faces)),
        baseline_name="cv2.filter2D per kernel, a thread per core",
        check=_same,
    )


ROWS: dict[str, Callable[[Bench], Comparison]] = {
    "lbptop": lbptop,
    "lbptop-8": partial(lbptop, neighbours=8),
    "gabor": gabor,
}
