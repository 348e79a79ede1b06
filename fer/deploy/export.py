"""A model as one ONNX file, checked against PyTorch before it gets its name."""

import json
import logging
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn
from torch.export import Dim
from torch.nn.functional import interpolate

from fer.core.errors import UserError
from fer.core.files import replacing
from fer.core.modelfile import ModelInfo
from fer.core.recipe import FACE_TEMPLATE, Recipe
from fer.deploy.onnx_model import OnnxModel

TOLERANCE = 1e-3
_CHECKED_BATCHES = (1, 5)


class _AnySize(nn.Module):
    """Resizes uint8 crops to the size that the model was trained on."""

    def __init__(self, model: nn.Module, side: int) -> None:
        super().__init__()
        self.model, self.side = model, side

    def forward(self, faces: Tensor) -> Tensor:
        planes = faces.permute(0, 3, 1, 2).float()
        planes = interpolate(planes, (self.side, self.side), mode="bilinear", antialias=True)
        return self.model(planes.round().to(torch.uint8).permute(0, 2, 3, 1))


def _examples(recipe: Recipe, count: int) -> Tensor:
    """Return rows with detail at two scales; pure noise would look alike to most models."""
    random = np.random.default_rng(count)
    shape, side = (count, *recipe.shape), recipe.shape[-2]
    blocks = np.arange(side) * 6 // side
    coarse = random.normal(size=(*shape[:-3], 6, 6, 3)).take(blocks, -2).take(blocks, -3)
    rows = coarse + 0.2 * random.normal(size=shape)
    if recipe.dtype == np.uint8:
        rows = (128 + 40 * rows).clip(0, 255)
    return torch.from_numpy(rows.astype(recipe.dtype))


def _trace(module: nn.Module, recipe: Recipe, free_size: bool) -> onnx.ModelProto:
    free = {0: "batch"} | ({1: "height", 2: "width"} if free_size else {})
    example = _examples(recipe.model_copy(update={"size": recipe.size + 7 * free_size}), 3)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(), torch.no_grad():
            warnings.simplefilter("ignore")
            program = torch.onnx.export(
                module,
                (example,),
                input_names=["flow" if recipe.clip == "flow" else "faces"],
                output_names=["scores"],
                dynamic_shapes=({axis: Dim(name) for axis, name in free.items()},),
                dynamo=True,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().splitlines()[0]
        raise UserError("PyTorch can't export this network to ONNX", cause) from error
    assert program is not None
    return program.model_proto


def _drop_debugging_notes(model: onnx.ModelProto) -> None:
    """The exporter records stack traces, which name files of the machine that it ran on."""
    graph = model.graph
    values = (*graph.input, *graph.output, *graph.value_info, *graph.initializer)
    for part in (graph, *graph.node, *values):
        del part.metadata_props[:]


def check_against(path: Path, module: nn.Module, recipe: Recipe) -> float:
    """Return the largest difference in scores between the file and the module, or refuse it."""
    runtime, worst = OnnxModel(path), 0.0
    for count in _CHECKED_BATCHES:
        rows = _examples(recipe, count)
        with torch.no_grad():
            expected = module(rows).numpy()
        found = runtime.scores({recipe: rows.numpy()})
        difference = float(np.abs(found - expected).max())
        # Ratios too, since a confident model's scores are near 0 and 1 whatever went wrong.
        if not (difference <= TOLERANCE and np.allclose(found, expected, rtol=0.05, atol=1e-9)):
            raise UserError(
                f"the ONNX model differs from PyTorch by {difference:.2g} on a batch of {count}",
                "No file was written. Look for code that branches on the batch or its values.",
            )
        worst = max(worst, difference)
    return worst


def write_onnx(module: nn.Module, info: ModelInfo, path: Path) -> float:
    """Export a `Model.module`, and return its largest difference from PyTorch."""
    (recipe,) = info.preparation
    module = module.eval()
    free_size = recipe.clip in ("apex", "difference")
    model = _trace(_AnySize(module, recipe.size).eval() if free_size else module, recipe, free_size)
    _drop_debugging_notes(model)
    crop = {"shape": recipe.shape, "template": FACE_TEMPLATE.tolist()}
    onnx.helper.set_model_props(model, info.to_metadata() | {"crop": json.dumps(crop)})
    with replacing(path) as temporary:
        temporary.write_bytes(model.SerializeToString())
        return check_against(temporary, module, recipe)
