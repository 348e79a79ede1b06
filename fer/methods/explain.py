"""What a model looks at: accuracy with a segment hidden, and Grad-CAM."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from fer.core.arrays import Arrays
from fer.core.cache import digest
from fer.core.method import Method, Model, Prepared
from fer.core.row_cache import batches, cached_rows
from fer.core.segments import SEGMENTS, pixel_slices
from fer.evaluation.jobs import Job
from fer.evaluation.loop import Outcome
from fer.methods.network_inputs import view_sources
from fer.methods.network_model import NetworkModel
from fer.models.calling import call_network, scored_output

MAP_SIDE = 28
_BATCH = 32


def hide(rows: np.ndarray, segment: str) -> np.ndarray:
    """Return rows with a segment filled by its mean colour, or with no motion in it."""
    hidden = np.array(rows)
    part = hidden[..., *pixel_slices(SEGMENTS[segment], *rows.shape[-3:-1]), :]
    part[...] = part.mean((-3, -2), keepdims=True) if rows.dtype == np.uint8 else 0
    return hidden


def _hidden_arrays(arrays: Arrays, segment: str) -> Arrays:
    def compute(positions: np.ndarray) -> Iterator[np.ndarray]:
        return (hide(arrays.data[part], segment) for part in batches(positions, 256))

    assert arrays.keys is not None
    key, recipe = digest(SEGMENTS[segment]), arrays.recipe
    data = cached_rows("faces", key, arrays.keys, recipe.shape, recipe.dtype, compute)
    return Arrays(data, recipe, [key + row for row in arrays.keys])


def grad_cam(network: nn.Module, inputs: Mapping[str, Tensor], labels: Tensor) -> np.ndarray | None:
    """Return a map per input, peaking at 1, at the last convolution that has spatial extent.

    None if the network has no such layer (Selvaraju et al., 2017).
    """
    maps: list[Tensor] = []

    def keep(_: nn.Module, __: Any, output: Tensor) -> Tensor:
        if output.requires_grad and output.shape[-1] > 1 and len(output) == len(labels):
            maps.append(output)
        return output.clone()  # an in-place ReLU may follow

    layers = [module for module in network.modules() if isinstance(module, nn.Conv2d)]
    hooks = [layer.register_forward_hook(keep) for layer in layers]
    try:
        with torch.enable_grad():
            outputs = call_network(network, {k: v.requires_grad_() for k, v in inputs.items()})
            evidence = scored_output(outputs).gather(1, labels[:, None]).sum()
    finally:
        for hook in hooks:
            hook.remove()
    if not maps or not evidence.requires_grad:
        return None
    gradients = torch.autograd.grad(evidence, maps, allow_unused=True)
    if not (used := [pair for pair in zip(gradients, maps, strict=True) if pair[0] is not None]):
        return None
    gradient, last = used[-1]
    heat = (gradient.mean((2, 3), keepdim=True) * last.detach()).sum(1, keepdim=True).relu()
    heat = interpolate(heat, (MAP_SIDE, MAP_SIDE), mode="bilinear")[:, 0]
    return (heat / heat.amax((1, 2), keepdim=True).clamp(min=1e-12)).cpu().numpy()


class Explainer:
    """Probes a fitted model on its test rows. Nothing that it finds reaches training."""

    def __init__(self, method: Method, prepared: Prepared, labels: np.ndarray, inputs: Any) -> None:
        self.labels, self.prepared = labels, prepared
        self.variants = {"none": inputs} | {
            segment: method.encode(
                replace(
                    prepared,
                    arrays={r: _hidden_arrays(prepared[r], segment) for r in method.recipes},
                )
            )
            for segment in SEGMENTS
        }

    def __call__(self, model: Model, rows: np.ndarray) -> dict[str, Any]:
        labels = self.labels[rows]
        hits = {
            segment: int((model.scores(inputs, rows).argmax(1) == labels).sum())
            for segment, inputs in self.variants.items()
        }
        heat: dict[str, Any] = defaultdict(float)
        if isinstance(model, NetworkModel) and not (model.head_only and model.config.baselines):
            sources = view_sources(model.config.inputs, self.prepared)
            for at in range(0, len(rows), _BATCH):
                part = slice(at, at + _BATCH)
                inputs = {
                    name: one.inputs(rows[part], model.device) for name, one in sources.items()
                }
                maps = grad_cam(
                    model.network, inputs, torch.tensor(labels[part], device=model.device)
                )
                for label, one in zip(labels[part], () if maps is None else maps, strict=False):
                    heat[str(label)] += one
        return {
            "hits": hits,
            "heat": {k: v.astype(float).round(3).tolist() for k, v in heat.items()},
        }


def explanations(
    outcomes: Mapping[str, Outcome], jobs: Sequence[Job], labels: np.ndarray, classes: int
) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
    """Pool the probes over folds into a run's `occlusion` and `attention`."""
    counts, attention = [], {}
    tested = np.bincount(np.concatenate([labels[job.test] for job in jobs]), minlength=classes)
    for name, outcome in outcomes.items():
        heat = np.zeros((classes, MAP_SIDE, MAP_SIDE))
        for job, result in zip(jobs, outcome.results, strict=True):
            probe = result.probe
            counts += [(name, job.seed, *pair, len(job.test)) for pair in probe["hits"].items()]
            for label, values in probe["heat"].items():
                heat[int(label)] += values
        if heat.any():
            attention[name] = heat / np.maximum(tested, 1)[:, None, None]
    table = pd.DataFrame(counts, columns=["method", "seed", "segment", "hits", "samples"])
    pooled = table.groupby(["method", "seed", "segment"], sort=False).sum()
    return (pooled["hits"] / pooled["samples"]).rename("accuracy").reset_index(), attention
