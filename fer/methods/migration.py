"""Model files of format 1, which stored only the keys that were given."""

from pathlib import Path

from fer.core.config import MethodConfig
from fer.core.errors import UserError
from fer.core.method import Task
from fer.core.modelfile import ModelInfo
from fer.core.settings import Document
from fer.methods.catalog import resolve

_ADAMW = {"optimizer": "adamw", "learning_rate": 1e-3, "weight_decay": 0.01}


def config_of_format_1(info: ModelInfo, path: Path) -> MethodConfig:
    """Resolve the stored keys, without importing or opening anything that they name.

    The tests hold today's defaults to those of format 1. One that changes must be filled in here.
    """
    views = {recipe.clip for recipe in info.preparation}
    shared = {"clip": views.pop()} if len(views) == 1 else {}
    try:
        task = Task(info.kind, info.input, info.target, restoring=True)
        return resolve(str(path), _renamed(info.architecture, shared), task)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise UserError(f"{path} has a damaged description: {error!r}") from error


def _renamed(document: Document, shared: Document) -> Document:
    if "members" in document:
        return document | {
            "members": {k: _renamed(v, shared) for k, v in document["members"].items()}
        }
    keys = document | shared
    if "brightness" in keys:  # it was the luminance factor too
        keys["luminance_factor"] = keys["brightness"]
    if "base" in keys:
        keys["base"] = _renamed(keys["base"], {})
    if "network" in keys and {"optimizer", "learning_rate", "hidden"} & keys.keys():
        keys = _ADAMW | keys
    return keys
