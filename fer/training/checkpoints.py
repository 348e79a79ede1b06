"""Checkpoints in Lightning's layout, with a model file's description added."""

import io
import json
import pickle
from pathlib import Path
from typing import Any

import numpy as np
import torch

from fer.core.errors import UserError
from fer.core.files import replacing
from fer.core.modelfile import ModelFile, ModelInfo

CHECKPOINT = "last.ckpt"
NETWORK = "network."  # what the names of the network's tensors start with, by default


def description(file: ModelFile, prefix: str = NETWORK) -> dict[str, Any]:
    """Return a checkpoint's entry `fer`. The file's state is what the checkpoint itself lacks."""
    return {
        "info": json.dumps(file.info.to_metadata()),
        "seen": torch.tensor(file.seen.view(np.int64)),
        "state": {key: torch.tensor(value) for key, value in file.state.items()},
        "prefix": prefix,
    }


def as_model_file(checkpoint: dict[str, Any], path: Path) -> ModelFile:
    """Return the model in a checkpoint that has our description."""
    try:
        ours, tensors = checkpoint["fer"], checkpoint["state_dict"]
        prefix = ours.get("prefix", NETWORK)
        info = ModelInfo.from_metadata(json.loads(ours["info"]), path)
        own = {k.removeprefix(prefix): v for k, v in tensors.items() if k.startswith(prefix)}
        state = {key: value.numpy() for key, value in (own | ours.get("state", {})).items()}
        return ModelFile(info, state, ours["seen"].numpy().view(np.uint64))
    except (AttributeError, LookupError, TypeError, ValueError):
        raise UserError(f"{path} is damaged", "Copy it again.") from None


def write_checkpoint(checkpoint: dict[str, Any], path: Path) -> None:
    torch.save(checkpoint, content := io.BytesIO())
    with replacing(path) as temporary:
        temporary.write_bytes(content.getbuffer())


def read_checkpoint(path: Path) -> dict[str, Any] | None:
    """Return the checkpoint of an unfinished training, if there is one."""
    if not path.exists():
        return None
    try:
        checkpoint = torch.load(path, map_location="cpu", weights_only=True)
        return checkpoint | {"epoch": int(checkpoint["epoch"])}
    except (pickle.UnpicklingError, RuntimeError, EOFError, LookupError, OSError, TypeError):
        raise UserError(f"{path} is damaged", "Delete it to train from the start.") from None
