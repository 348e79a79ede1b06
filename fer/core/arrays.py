"""Prepared samples, as methods receive them."""

from dataclasses import dataclass

import numpy as np

from fer.core.recipe import Recipe


@dataclass(frozen=True)
class Arrays:
    """Prepared samples. A row depends on one sample, and on no label.

    Attributes:
        data: A row per sample, usually memory-mapped. Rows of unusable samples are zeros.
        key: Identifies the content, for caching what is derived from it; None for no caching.
    """

    data: np.ndarray
    recipe: Recipe
    key: str | None = None
