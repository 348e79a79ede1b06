"""A torch model as an ONNX graph, and the check that the two give the same scores."""

import json
import logging
import warnings
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn
from torch.export import Dim
from torch.nn.functional import interpolate

from fer.core.errors import UserError
from fer.core.modelfile import ModelInfo
from fer.core.recipe import FACE_TEMPLATE, Recipe
from fer.deploy.baselines import Rows
from fer.deploy.onnx_model import EMBEDDING, SCORES, OnnxModel

TOLERANCE = 1e-3
_CHECKED_SIZES = ((1, 4), (5, 1))  # of the batch and of the baseline


class _Graph(nn.Module):
    """A `Model.module` with plain inputs, which resizes crops to the size it was trained on."""

    def __init__(self, model: nn.Module, info: ModelInfo) -> None:
        super().__init__()
        self.model, self.recipes = model, info.preparation

    def forward(self, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        count = len(self.recipes)
        rows, baseline = (
            {recipe: _resized(one, recipe) for recipe, one in zip(self.recipes, part, strict=False)}
            for part in (inputs[:count], inputs[count:])
        )
        scores, embedding = self.model(rows, baseline or None)
        return scores, embedding.flatten(1).clone()


def _resized(rows: Tensor, recipe: Recipe) -> Tensor:
    if not recipe.view.any_size:
        return rows
    planes = rows.permute(0, 3, 1, 2).float()
    planes = interpolate(planes, (recipe.size, recipe.size), mode="bilinear", antialias=True)
    return planes.round().to(torch.uint8).permute(0, 2, 3, 1)


def input_names(info: ModelInfo) -> list[str]:
    """Name one input `faces` or `flow`, and several after their views: `apex`, `apex_2`, `flow`."""
    names, seen = [], Counter[str]()
    for recipe in info.preparation:
        name = recipe.name if len(info.preparation) > 1 else recipe.view.onnx_name
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name}_{seen[name]}")
    return names + [f"baseline_{name}" for name in names if info.subject_baseline]


def _example(recipe: Recipe, count: int, seed: int) -> np.ndarray:
    """Return rows with detail at two scales; pure noise would look alike to most models."""
    random = np.random.default_rng([count, seed])
    shape, side = (count, *recipe.shape), recipe.shape[-2]
    blocks = np.arange(side) * 6 // side
    coarse = random.normal(size=(*shape[:-3], 6, 6, 3)).take(blocks, -2).take(blocks, -3)
    rows = coarse + 0.2 * random.normal(size=shape)
    if recipe.dtype == np.uint8:
        rows = (128 + 40 * rows).clip(0, 255)
    return rows.astype(recipe.dtype)


def examples(info: ModelInfo, count: int, baseline_count: int) -> tuple[Rows, Rows | None]:
    """Return made-up rows for each input, and a baseline if the model takes one."""
    rows, baseline = (
        {recipe: _example(recipe, size, seed) for seed, recipe in enumerate(info.preparation)}
        for size in (count, baseline_count)
    )
    return rows, baseline if info.subject_baseline else None


def trace(module: nn.Module, info: ModelInfo) -> onnx.ModelProto:
    """Return the graph of a `Model.module`, with the outputs `scores` and `embedding`."""
    names, recipes = input_names(info), info.preparation
    batches = [(Dim("batch"), 3), (Dim("baseline"), 4)]
    inputs, free = [], []
    for index, name in enumerate(names):
        recipe, (batch, count) = recipes[index % len(recipes)], batches[index // len(recipes)]
        free.append({0: batch})
        if recipe.view.any_size:
            prefix = f"{name}_" * (len(names) > 1)
            free[-1] |= {1: Dim(f"{prefix}height"), 2: Dim(f"{prefix}width")}
            recipe = recipe.model_copy(update={"size": recipe.size + 7})
        inputs.append(torch.from_numpy(_example(recipe, count, index)))
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(), torch.no_grad():
            warnings.simplefilter("ignore")
            program = torch.onnx.export(
                _Graph(module, info).eval(),
                tuple(inputs),
                input_names=names,
                output_names=[SCORES, EMBEDDING],
                dynamic_shapes=(tuple(free),),
                dynamo=True,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().splitlines()[0]
        raise UserError("PyTorch can't export this network to ONNX", cause) from error
    assert program is not None
    model = program.model_proto
    _drop_debugging_notes(model)
    return model


def _drop_debugging_notes(model: onnx.ModelProto) -> None:
    """The exporter records stack traces, which name files of the machine that it ran on."""
    graph = model.graph
    values = (*graph.input, *graph.output, *graph.value_info, *graph.initializer)
    for part in (graph, *graph.node, *values):
        del part.metadata_props[:]


def save(
    model: onnx.ModelProto,
    info: ModelInfo,
    path: Path,
    notes: Mapping[str, object],
    embedding: bool,
) -> None:
    """Write a graph with its description.

    Args:
        notes: More entries for the metadata.
        embedding: Keep it as an output. Otherwise it is only a named tensor, which `OnnxModel` can
            still read, and `(scores,) = session.run(None, ...)` works.
    """
    saved = onnx.ModelProto()
    saved.CopyFrom(model)
    width = saved.graph.output[1].type.tensor_type.shape.dim[1].dim_value
    if not embedding:
        saved.graph.value_info.append(saved.graph.output.pop())
    crop = {"shape": info.preparation[0].shape, "template": FACE_TEMPLATE.tolist()}
    entries = {"crop": crop, "inputs": input_names(info), EMBEDDING: {"width": width}, **notes}
    described = info.to_metadata() | {key: json.dumps(value) for key, value in entries.items()}
    onnx.helper.set_model_props(saved, described)
    path.write_bytes(saved.SerializeToString())


def check_against(path: Path, module: nn.Module) -> float:
    """Return the largest difference in scores between the file and the module, or refuse it."""
    runtime, worst = OnnxModel(path), 0.0
    is_share = runtime.info.target.link != "identity"
    for count, baseline_count in _CHECKED_SIZES:
        arrays = examples(runtime.info, count, baseline_count)
        tensors = [{k: torch.from_numpy(v) for k, v in p.items()} if p else None for p in arrays]
        with torch.no_grad():
            expected = module.eval()(*tensors)[0].numpy()
        found = runtime.scores(*arrays)
        # Numbers come in the user's own units, which may be large.
        difference = float(np.abs(found - expected).max() / max(np.abs(expected).max(), 1))
        # Ratios are compared too, because a confident model's scores stay near 0 and 1 even if its
        # logits are wrong.
        # ONNX Runtime's sigmoid is exact only to about 1e-7.
        least = 1e-9 if runtime.info.target.link == "softmax" else 1e-6
        ratios_agree = not is_share or np.allclose(found, expected, rtol=0.05, atol=least)
        if not (difference <= TOLERANCE and ratios_agree):
            raise UserError(
                f"the ONNX model differs from PyTorch by {difference:.2g} on a batch of {count}",
                "No file was written. Look for code that branches on the batch or its values.",
            )
        worst = max(worst, difference)
    return worst
