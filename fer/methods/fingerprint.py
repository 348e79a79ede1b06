"""A key for a method that changes whenever its settings, the files they name or its code do."""

import ast
import hashlib
import inspect
import io
import os
import re
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path, PurePath
from pickle import PicklingError
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle
from pydantic import BaseModel

from fer.core.errors import UserError
from fer.core.imports import import_object, is_path
from fer.core.modelfile import find_model, shipped_models
from fer.core.settings import FILE_KEYS

# cloudpickle tags a class defined in a script with an id that is new in every process.
_CLASS_TAG = re.compile(rb"\x8c [0-9a-f]{32}")
_DOTTED_NAME = re.compile(r"[^\W\d]\w*([.:]\w+)+")
_STANDARD_LIBRARY = sysconfig.get_path("stdlib")
# In a folder, or spelt out in code, only such files count: others may be logs that a run writes.
_WEIGHTS = (".pt", ".pth", ".safetensors", ".ckpt", ".bin", ".onnx", ".npy", ".npz")


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def fingerprint(settings: Any) -> Any:
    """Return plain values to hash. One of our own files counts by content, wherever it lies."""
    inputs = _Inputs()
    return [inputs.plain(settings), inputs.code, inputs.constants, inputs.files()]


class _Inputs:
    """Walks through settings, and collects what they depend on besides their own values.

    Attributes:
        code: By module, a digest of the user's source.
        constants: By module, its constants, which may come from the environment or a data file.
        texts: Every string that might name a file.
        folders: Where the user's code might look for such a file.
    """

    def __init__(self) -> None:
        self.code: dict[str, str] = {}
        self.constants: dict[str, dict[str, str]] = {}
        self.texts: set[str] = set()
        self.folders = {Path.cwd()}

    def plain(self, value: Any, key: str = "") -> Any:
        if isinstance(value, BaseModel):
            value = dict(value)
        if isinstance(value, Mapping):
            return {str(k): self.plain(v, str(k).rpartition(".")[2]) for k, v in value.items()}
        if isinstance(value, list | tuple):
            return [self.plain(item) for item in value]
        if isinstance(value, str | PurePath):
            return self._text(str(value), key)
        if value is None or isinstance(value, int | float):
            return value
        self._add_definition(value)
        return hashlib.sha256(_CLASS_TAG.sub(b"", self._pickled(value))).hexdigest()

    def files(self) -> dict[str, list[str]]:
        """Return the digests of the files that each text names."""
        found = {}
        for text in filter(None, self.texts):
            paths = {path for folder in self.folders for path in _files_named(folder, text)}
            if paths:
                found[text] = sorted(set(map(file_digest, paths)))
        return found

    def _text(self, text: str, key: str) -> str:
        if key in (*FILE_KEYS, "model") and (Path(text).is_file() or text in shipped_models()):
            return file_digest(find_model(text))
        self.texts.add(text)
        if key in ("network", "classifier", "spotter") and is_path(text):
            self._add_definition(import_object(text))
        if _DOTTED_NAME.fullmatch(text):  # perhaps a loss or an optimiser of the user's
            self._add_import(text.replace(":", "."))
        return text

    def _pickled(self, value: object) -> bytes:
        """Pickle an object, and add the arguments and the user's code anywhere inside it."""
        inputs, file = self, io.BytesIO()

        class Pickler(cloudpickle.Pickler):
            def persistent_id(self, part: object) -> None:
                inputs._add_weights(part)
                if isinstance(part, type | FunctionType | ModuleType):
                    inputs._add_owner(part)
                elif isinstance(part, partial):
                    inputs._add_arguments([*part.args, *part.keywords.values()])
                elif hasattr(type(part), "get_params"):  # an estimator keeps its arguments
                    inputs._add_arguments(vars(part).values())

        try:
            Pickler(file).dump(value)
        except (TypeError, PicklingError) as error:
            raise UserError(
                f"{type(value).__name__} can't be pickled, so changes can't be seen: {error}",
                "Pass its class with its arguments, in place of the object.",
            ) from None
        return file.getvalue()

    def _add_definition(self, value: object) -> None:
        """Add a network or an estimator. Even an installed one counts, by its file and version."""
        self._add_owner(value)
        name = getattr(value, "__module__", None) or ""
        package, file = name.partition(".")[0], getattr(sys.modules.get(name), "__file__", None)
        if file and _is_installed(file) and package != "fer" and Path(file).is_file():
            version = getattr(sys.modules.get(package), "__version__", "")
            self.code[name] = f"{file_digest(Path(file))} {version}"
        if isinstance(value, type | FunctionType):
            with suppress(ValueError):  # a built-in has no signature
                self._add_arguments(p.default for p in inspect.signature(value).parameters.values())

    def _add_owner(self, item: object) -> None:
        """Add the loaded module that is, or defines, this object."""
        name = item.__name__ if isinstance(item, ModuleType) else getattr(item, "__module__", None)
        if not isinstance(name, str) or name in self.constants or name not in sys.modules:
            return
        module = sys.modules[name]
        if not _is_users(name, file := getattr(module, "__file__", None)):
            return
        # A script's own definitions are in the pickle, and the rest of it may change freely.
        own = {} if name == "__main__" else vars(module)
        self.constants[name] = {k: repr(v) for k, v in own.items() if k.isupper() and _is_fixed(v)}
        self._add_source(name, Path(str(file)))
        for used in list(vars(module).values()):
            self._add_owner(used)

    def _add_import(self, dotted: str) -> None:
        """Add the user's modules along a dotted path, without running any."""
        for spec in _specs_along(dotted):
            if _is_users(spec.name, spec.origin):
                self._add_source(spec.name, Path(str(spec.origin)))

    def _add_source(self, name: str, file: Path) -> None:
        if name in self.code:
            return
        self.code[name] = "" if name == "__main__" else file_digest(file)
        self.folders.add(file.parent)
        try:
            tree = ast.parse(file.read_bytes())
        except (SyntaxError, ValueError):  # compiled code, or a mistake that importing will name
            return
        package = name if file.stem == "__init__" else name.rpartition(".")[0]
        for node in ast.walk(tree):
            if isinstance(node, ast.Import):
                for alias in node.names:
                    self._add_import(alias.name)
            elif isinstance(node, ast.ImportFrom):
                with suppress(ImportError):  # relative, outside a package
                    source = resolve_name("." * node.level + (node.module or ""), package)
                    for alias in node.names:
                        self._add_import(f"{source}.{alias.name}")
            elif isinstance(node, ast.Constant) and name != "__main__":
                self._add_weights(node.value)

    def _add_weights(self, value: object) -> None:
        if isinstance(value, str | PurePath) and str(value).endswith(_WEIGHTS):
            self.texts.add(str(value))

    def _add_arguments(self, values: Iterable[object]) -> None:
        self.texts |= {str(value) for value in values if isinstance(value, str | PurePath)}


def _is_fixed(value: object) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_fixed, value))
    return isinstance(value, int | float | str)


def _is_installed(file: str) -> bool:
    libraries = {"site-packages", "dist-packages"}
    return file.startswith(_STANDARD_LIBRARY) or not libraries.isdisjoint(Path(file).parts)


def _is_users(module: str, file: str | None) -> bool:
    if not file or module.partition(".")[0] == "fer":
        return False
    return not _is_installed(file) and Path(file).is_file()


def _specs_along(dotted: str) -> Iterator[ModuleSpec]:
    """Yield the packages and the module that a dotted path leads through, unless installed."""
    name, *inner = dotted.split(".")
    spec = None
    with suppress(ValueError):  # a loaded module without a spec
        spec = find_spec(name) or PathFinder.find_spec(name, [str(Path.cwd())])
    while spec and not _is_installed(spec.origin or ""):
        yield spec
        if not inner or not spec.submodule_search_locations:
            return
        # By its last name alone, since a namespace package would look for its imported parent.
        part = inner.pop(0)
        if spec := PathFinder.find_spec(part, list(spec.submodule_search_locations)):
            spec.name = name = f"{name}.{part}"


def _files_named(folder: Path, text: str) -> list[Path]:
    with suppress(OSError, ValueError):  # most texts are no path at all
        path = folder / os.path.expanduser(text)  # noqa: PTH111 (Path's raises on `~other`)
        if path.is_dir() and path.resolve() != folder.resolve():
            return [file for file in path.iterdir() if file.suffix in _WEIGHTS and file.is_file()]
        return [path] if path.is_file() else []
    return []
