"""`fer export`: a model file to one ONNX file."""

from pathlib import Path
from typing import Any

from fer.core.errors import UserError
from fer.core.files import refuse_existing
from fer.core.modelfile import DEFAULT_MODEL
from fer.core.progress import log
from fer.deploy.export import write_onnx
from fer.methods.stored import StoredModel


def export(
    model: Path | str = DEFAULT_MODEL,
    out: Path | str | None = None,
    *,
    method: Any = None,
    allow_training_data: bool = False,
    overwrite: bool = False,
) -> Path:
    """Write a model as ONNX, with all steps from the crop to the scores inside.

    Args:
        out: By default the model's name with `.onnx`, in the working folder.
        method: Your own network, if the model has one, as `fer.train` took it.
    """
    out = Path(out or f"{Path(model).stem}.onnx")
    if out.suffix.lower() != ".onnx":
        raise UserError(f"{out} should be named as an .onnx file")
    refuse_existing(out, overwrite)
    stored = StoredModel.open(model, method=method)
    stored.model.require_shareable(str(model), allow_training_data)
    if len(stored.info.preparation) > 1:
        raise UserError(
            f"the members of {model} prepare their inputs differently, and ONNX takes one input",
            "Give them the same size, detector and clip, and train again.",
        )
    difference = write_onnx(stored.model.module(), stored.info, out)
    log.info("ONNX Runtime matches PyTorch to %.1g at two batch sizes", difference)
    return out
