"""Describing a face relative to its owner. Fixed features are subtracted, and otherwise inputs."""

from collections.abc import Callable, Mapping

import numpy as np
import torch
from torch import Tensor

from fer.core.config import InputsConfig
from fer.core.errors import UserError
from fer.core.lazy_rows import LazyRows, Rows, in_parts
from fer.core.method import Prepared
from fer.core.recipe import Recipe
from fer.core.views import Embedding, View

Tensors = Mapping[Recipe, Tensor]


class RelativeRows(LazyRows):
    """Each row less the row of `baselines` that `owners` names."""

    def __init__(self, data: Rows, baselines: Rows, owners: np.ndarray, view: View) -> None:
        self.data, self.baselines, self.owners, self.view = data, baselines, owners, view
        self.shape, self.dtype = data.shape, data.dtype

    def _compute(self, rows: np.ndarray) -> np.ndarray:
        own, baseline = self.data[rows], self.baselines[self.owners[rows]]
        return self.view.relative_to(torch.from_numpy(own), torch.from_numpy(baseline)).numpy()


def relative_rows(
    read: Callable[[Mapping[str, Recipe]], Rows],
    inputs: InputsConfig,
    prepared: Prepared,
    view: View = Embedding(),  # noqa: B008 (it is immutable)
) -> Rows:
    """Return what `read` makes of the views, relative to the baseline. No label is used."""
    data = read(inputs.views)
    if inputs.baseline == "none":
        return data
    if inputs.baseline == "reference":
        return RelativeRows(data, read(inputs.references), np.arange(len(data)), view)
    if prepared.people is None:
        raise UserError(
            "baseline=subject needs to know whose face each sample shows",
            "Give a table with a subject column, or use baseline=reference.",
        )
    names, owners = np.unique(prepared.people, return_inverse=True)
    counted = prepared.people != "" if prepared.in_baseline is None else prepared.in_baseline
    means = np.zeros((len(names), *data.shape[1:]), np.float32)
    by_owner = np.flatnonzero(counted)[np.argsort(owners[counted], kind="stable")]
    for rows in np.split(by_owner, np.flatnonzero(np.diff(owners[by_owner])) + 1):
        total = sum(data[part].sum(0, dtype=np.float64) for part in in_parts(data, rows))
        means[owners[rows[0]]] = total / len(rows)
    return RelativeRows(data, means, owners, view)


def relative_tensor(
    read: Callable[[dict[str, Tensor]], Tensor],
    inputs: InputsConfig,
    rows: Tensors,
    baseline: Tensors | None,
    view: View = Embedding(),  # noqa: B008 (it is immutable)
) -> Tensor:
    """Do what `relative_rows` does, within a graph, for the rows of one person."""

    def of(recipes: Mapping[str, Recipe], source: Tensors) -> Tensor:
        return read({name: source[recipe] for name, recipe in recipes.items()})

    own = of(inputs.views, rows)
    if inputs.baseline == "none":
        return own
    if inputs.baseline == "reference":
        return view.relative_to(own, of(inputs.references, rows))
    assert baseline is not None
    return view.relative_to(own, of(inputs.views, baseline).float().mean(0, keepdim=True))
