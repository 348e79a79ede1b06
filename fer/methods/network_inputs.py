"""What a network trains on: its views, or the features that its fixed branches make of them."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from fer.core.arrays import RowArray
from fer.core.config import InputsConfig
from fer.core.lazy_rows import LazyRows, Rows
from fer.core.method import Prepared
from fer.core.recipe import Recipe
from fer.core.views import Embedding
from fer.features.frames import PerFrame
from fer.methods.architecture import BranchedArchitecture
from fer.methods.baseline import relative_rows
from fer.methods.encoding import encode_rows
from fer.models.branched import view_of
from fer.training.sources import Source, Sources

_FEATURES_IN_MEMORY = 1 << 30  # bytes; more of them stream from the cache


class _JoinedFeatures(LazyRows):
    """Branches' features side by side, shaped (rows, variants, width) or with frames before width.

    Args:
        variants: Each branch's features, for the samples and perhaps for their mirror images.
    """

    dtype = np.dtype(np.float32)

    def __init__(self, variants: Sequence[Sequence[RowArray]], has_frames: bool) -> None:
        self.variants, self._kept_axes = variants, 1 + has_frames
        self.shape = (len(variants[0][0]), *self._compute(np.arange(1)).shape[1:])

    def _compute(self, rows: np.ndarray) -> np.ndarray:
        def joined(parts: Sequence[RowArray]) -> np.ndarray:
            found = [part[rows] for part in parts]
            return np.concatenate([f.reshape(*f.shape[: self._kept_axes], -1) for f in found], -1)

        return np.stack([joined(parts) for parts in self.variants], 1)


def view_sources(inputs: InputsConfig, prepared: Prepared) -> Sources:
    """Return each view's prepared rows."""

    def read(name: str, recipes: Mapping[str, Recipe]) -> Rows:
        return prepared[recipes[name]].data

    return {
        name: Source(relative_rows(partial(read, name), inputs, prepared, recipe.view), recipe.view)
        for name, recipe in inputs.views.items()
    }


def feature_sources(
    architecture: BranchedArchitecture, prepared: Prepared, mirror: bool, device: str
) -> Sources:
    """Return the one input of the head, with each branch run once on each sample."""
    variants = (False, True) if mirror else (False,)

    def encode(name: str, recipes: Mapping[str, Recipe], mirrored: bool) -> RowArray:
        branch, key = architecture.branches[name], architecture.cache_keys[name]
        if architecture.has_frames:
            branch, key = PerFrame(branch, "none"), f"{key} none"  # type: ignore[arg-type]
        recipe = recipes[view_of(name) or next(iter(recipes))]
        return encode_rows(branch, key, prepared[recipe], device, mirrored)

    def read(recipes: Mapping[str, Recipe]) -> Rows:
        parts = [[encode(name, recipes, one) for name in architecture.branches] for one in variants]
        return _JoinedFeatures(parts, architecture.has_frames)

    features = relative_rows(read, architecture.inputs, prepared)
    if features.nbytes <= _FEATURES_IN_MEMORY:
        features = np.asarray(features)
    return {"features": Source(features, Embedding(len(variants)))}
