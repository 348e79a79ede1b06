"""A key for a method that changes whenever its settings, files or user's code do."""

import hashlib
import re
import sys
import sysconfig
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from fer.core.modelfile import find_model, shipped_models
from fer.core.settings import FILE_KEYS
from fer.methods.imports import import_object

# cloudpickle tags a class defined in a script with an id that is new in every process.
_CLASS_TAG = re.compile(rb"\x8c [0-9a-f]{32}")
_LIBRARIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def fingerprint(value: Any, key: str = "") -> Any:
    """Return plain values to hash. A file counts by its content, wherever it lies."""
    if isinstance(value, Mapping):
        return {name: fingerprint(item, name.rpartition(".")[2]) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [fingerprint(item) for item in value]
    if isinstance(value, str):
        if key in (*FILE_KEYS, "model") and (Path(value).is_file() or value in shipped_models()):
            return file_digest(find_model(value))
        if key in ("network", "classifier") and re.search("[.:]", value):
            return [value, _code_of(import_object(value))]
        return value
    if value is None or isinstance(value, int | float):
        return value
    pickled = _CLASS_TAG.sub(b"", cloudpickle.dumps(value))
    return [hashlib.sha256(pickled).hexdigest(), _code_of(value)]


def _code_of(value: object) -> dict[str, str]:
    """Return digests of the module that defines `value`, and of the user's modules that it uses."""
    found: dict[str, str] = {}

    def visit(item: object, first: bool = False) -> None:
        name = item.__name__ if isinstance(item, ModuleType) else getattr(item, "__module__", None)
        if not isinstance(name, str) or name in found or name.partition(".")[0] == "fer":
            return
        file = getattr(sys.modules.get(name), "__file__", None)
        if not file or not Path(file).is_file() or (file.startswith(_LIBRARIES) and not first):
            return
        # A script's own definitions are in the pickle, and the rest of it may change freely.
        found[name] = "" if name == "__main__" else file_digest(Path(file))
        for used in list(vars(sys.modules[name]).values()):
            visit(used)

    visit(value, first=True)
    return found
