"""What `--from` and `--model` name: a model file, a checkpoint or a plain state dict."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import torch
from pydantic import ValidationError
from safetensors import SafetensorError, safe_open

from fer.core.config import MethodConfig
from fer.core.errors import UserError
from fer.core.method import State
from fer.core.modelfile import MODEL_FORMAT, ModelFile, find_model
from fer.methods.configs import NetworkConfig, parse_config, stored_form
from fer.models.weights import read_weights, tensors_in
from fer.training.checkpoints import as_model_file


def open_base(model: Path | str) -> ModelFile | State:
    """Return a model in today's format, or the arrays of a file that has no description."""
    path = find_model(model)
    if path.suffix.lower() == ".onnx":
        raise UserError(f"{path} is for prediction only", "Name the .safetensors file instead.")
    status = path.stat()
    return _open(path, path.resolve(), status.st_ino, status.st_mtime_ns, status.st_size)


@lru_cache(maxsize=4)
def _open(path: Path, *_stamp: object) -> ModelFile | State:
    if path.suffix.lower() == ".safetensors" and not _is_bare(path):
        return _migrated(ModelFile.open(path), path)
    content = read_weights(path)
    if isinstance(content, dict) and "fer" in content:
        return _migrated(as_model_file(content, path), path)
    tensors = tensors_in(content)
    if not tensors:
        raise UserError(
            f"{path} holds no weights", "Save them with torch.save(model.state_dict())."
        )
    return {k: (v.float() if v.dtype == torch.bfloat16 else v).numpy() for k, v in tensors.items()}


def _is_bare(path: Path) -> bool:
    try:
        with safe_open(path, "numpy") as file:
            return "architecture" not in (file.metadata() or {})
    except SafetensorError:
        return False


def _migrated(file: ModelFile, path: Path) -> ModelFile:
    if file.info.format == MODEL_FORMAT:
        return file
    from fer.methods.migration import config_of_format_1  # it resolves methods, which open bases

    config = config_of_format_1(file.info, path)
    changes = {"architecture": stored_form(config), "preparation": list(config.recipes)}
    return replace(file, info=file.info.model_copy(update=changes | {"format": MODEL_FORMAT}))


def open_model(model: Path | str) -> ModelFile:
    """Open a model file, a shipped model, or one of our Lightning checkpoints."""
    found = open_base(model)
    if not isinstance(found, ModelFile):
        raise UserError(
            f"{model} is not a fer model: it has weights, but no description",
            "Name a file written by `fer train`, or start from it with --from and --method.",
        )
    return found


def config_of(file: ModelFile, source: object) -> MethodConfig:
    try:
        return parse_config(file.info.architecture)
    except ValidationError as error:
        raise UserError(
            f"{source} has a damaged description", *str(error).splitlines()[1:3]
        ) from None


def network_of(model: Path | str) -> NetworkConfig:
    """Return the config of a trained network."""
    config = config_of(open_model(model), model)
    if not isinstance(config, NetworkConfig):
        raise UserError(
            f"{model} is not a network, so nothing can start from it",
            "Score it with `fer evaluate --model`, or name a trained network.",
        )
    return config


def base_models(config: MethodConfig) -> dict[str, ModelFile]:
    """Return the described models that a method starts from, or uses as features."""
    opened = {
        part.base_model: open_base(part.base_model) for part in config.parts if part.base_model
    }
    return {name: base for name, base in opened.items() if isinstance(base, ModelFile)}
