"""Principal components of the training rows."""

import numpy as np
from scipy.linalg import eigh
from sklearn.decomposition import PCA
from sklearn.utils.extmath import randomized_svd

from fer.classical.layers import Affine, Kernel
from fer.classical.maps import Expansion, Map
from fer.classical.points import MAX_TABLE_ROWS, Points

_MOST_ROWS_FOR_STEPS = 2000


def principal_components(points: Points, size: float) -> Map:
    """Return the projection on `size` components or, below 1, on that share of the variance."""
    most = min(len(points), points.dimensions)
    if len(points) > min(points.dimensions, MAX_TABLE_ROWS):
        wanted = size if size < 1 else min(int(size), most)
        pca = PCA(wanted, copy=False, random_state=0).fit(points.vectors())
        return Affine(pca.mean_, pca.components_.T, np.zeros(pca.n_components_))

    distances = points.distances(points)
    kernel = Kernel.of("linear", distances.mean(0))
    top = None if size < 1 else (max(most - int(size), 0), most - 1)
    values, vectors = eigh(kernel(distances), subset_by_index=top, check_finite=False)
    values, vectors = np.maximum(values[::-1], 1e-9), vectors[:, ::-1]
    count = max(int((values > 1e-9).sum()), 1)
    if size < 1:
        count = min(count, int(np.searchsorted(np.cumsum(values) / values.sum(), size)) + 1)
    coefficients = vectors[:, :count] * np.sqrt(kernel.spread / 2 / values[:count])
    return Expansion(kernel, points, coefficients, np.zeros(count))


def step_components(points: Points, size: float) -> np.ndarray:
    """Return one (width, components) basis for all steps, so that any state can explain any step.

    It follows how rows differ from each other at a step, not how the steps differ.
    """
    sequences = points[:: -(-len(points) // _MOST_ROWS_FOR_STEPS)].sequences()
    sequences -= sequences.mean(0)
    frames = sequences.reshape(-1, sequences.shape[2])
    count = min(*frames.shape, 256 if size < 1 else int(size))
    _, spreads, basis = randomized_svd(
        frames, count, n_iter=2, power_iteration_normalizer="LU", random_state=0
    )
    if size < 1:
        shares = np.cumsum(spreads**2) / (np.square(frames).sum() or 1)
        basis = basis[: np.searchsorted(shares, size) + 1]
    return np.ascontiguousarray(basis.T)
