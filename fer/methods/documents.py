"""What a user calls a method, to its settings. Nothing here imports torch or a user's code."""

import itertools
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from fer.core.errors import UserError, unknown
from fer.core.files import bundled
from fer.core.imports import add_code_folder, is_path
from fer.core.modelfile import shipped_models
from fer.core.samples import Kind
from fer.core.settings import FILE_KEYS, Document, read_document

RECOMMENDED: dict[Kind, str] = {
    "still": "recommended-still",
    "clip": "recommended-flow",
    "flow": "recommended-flow",
}
_YAML = (".yaml", ".yml")
_DEEPEST = 8
GRID_NAME = "point_of_grid"  # the key under which a method remembers its grid


def presets() -> dict[str, Path]:
    return {path.stem: path for path in sorted((bundled("configs") / "methods").glob("*.yaml"))}


def with_absolute_files(settings: Mapping[str, Any], folder: Path) -> Document:
    """Return the settings with each file that they name relative to `folder` made absolute."""

    def located(key: str, value: Any) -> Any:
        if key.rpartition(".")[2] == "pretrain":
            return _located_corpus(value, folder)
        if key in ("search", "grid") and isinstance(value, Mapping):
            return {
                k: [located(k, one) for one in v] if isinstance(v, list) else v
                for k, v in value.items()
            }
        if key.rpartition(".")[2] not in FILE_KEYS or not isinstance(value, str | Path):
            return value
        path = folder / Path(value).expanduser()
        return str(path.absolute()) if path.is_file() else str(value)

    return {str(key): located(str(key), value) for key, value in settings.items()}


def _located_corpus(corpus: Any, folder: Path) -> Any:
    """Return a second corpus, given as a table or by its keys, with absolute `roots`."""
    if isinstance(corpus, str | Path):
        if str(corpus).lower() == "none":
            return None
        corpus = {"dataset": "table", "root": corpus}
    if not isinstance(corpus, Mapping):
        return corpus
    keys = {"roots" if key == "root" else key: value for key, value in corpus.items()}
    roots = (
        keys["roots"] if isinstance(keys.setdefault("roots", []), list | tuple) else [keys["roots"]]
    )
    return keys | {
        "roots": [str((folder / Path(str(root)).expanduser()).absolute()) for root in roots]
    }


def documents_of(
    methods: Iterable[Any], kind: Kind, folder: Path, depth: int = 0
) -> dict[str, Document]:
    """Return each method's settings by name, with presets, files, members and grids written out.

    Args:
        methods: Names, YAML paths, dicts of settings, networks or estimators.
        folder: What relative paths start from.
    """
    documents: dict[str, Document] = {}
    for method in methods:
        for name, document in _expand(*_document_of(method, kind, folder, depth)):
            if documents.setdefault(name, document) != document:
                raise UserError(f"two methods are called '{name}'", "Give one another `name:`.")
    return documents


def _document_of(method: Any, kind: Kind, folder: Path, depth: int) -> tuple[str, Document]:
    if depth > _DEEPEST:
        raise UserError(f"the method {method} includes itself")
    if kind == "video" and not isinstance(method, Mapping) and not _is_file(method):
        method = {"spotter": method}
    if isinstance(method, str | Path):
        return _named(str(method).strip(), kind, folder, depth)
    if not isinstance(method, Mapping):
        name = getattr(method, "__name__", type(method).__name__).strip("<>")
        method = {"name": name, "classifier" if hasattr(method, "fit") else "network": method}
    document = with_absolute_files(method, folder)
    name = document.pop("name", None)
    if "extends" in document:
        base_name, base = _document_of(document.pop("extends"), kind, folder, depth + 1)
        name, document = name or base_name, base | document
    if kind == "video":
        return _spotter(name, document)
    if "members" in document:
        for key in sorted({"network", "features", "classifier"} & document.keys()):
            raise UserError(
                f"{name or 'an ensemble'} has members, so '{key}' would have no effect",
                "Give it to a member, or extend a single method such as folded-flow+svm.",
            )
        members = document["members"]
        if isinstance(members, Mapping):
            members = [{"extends": member, "name": key} for key, member in members.items()]
        if not isinstance(members, list):
            raise UserError("members should be a list of methods")
        document["members"] = documents_of(members, kind, folder, depth + 1)
        return str(name or "fusion"), document
    if "network" in document:
        network = document["network"]
        return str(name or getattr(network, "__name__", network)), document
    grid = document.get("grid")
    if isinstance(grid, dict):  # the first of its values stands in, so that the family is known
        document = {k: v[0] for k, v in grid.items() if isinstance(v, list) and v} | document
    if "classifier" in document:
        document.setdefault("features", "pixels" if kind == "still" else "flow")
        _name_model_as_features(document, folder)
        return str(name or f"{document['features']}+{_short(document['classifier'])}"), document
    for key in document:
        if "Did you mean" in str(
            error := unknown("key", key, ["network", "classifier", "members"])
        ):
            raise error
    raise UserError(
        f"the method {name or dict(method)} says neither `network:`, `features:` with "
        "`classifier:`, `members:` nor `extends:`"
    )


def _is_file(method: Any) -> bool:
    return isinstance(method, str | Path) and str(method).strip().lower().endswith(_YAML)


def _spotter(name: Any, document: Document) -> tuple[str, Document]:
    if "spotter" not in document:
        raise UserError(
            f"the method {name or document} says neither `spotter:` nor `extends:`",
            "Spotting needs a spotter: motion, lbp or a class path.",
        )
    spotter = document["spotter"]
    if not isinstance(spotter, str):
        return str(name or getattr(spotter, "__name__", type(spotter).__name__)), document
    spotter = spotter.strip() if is_path(spotter) else spotter.strip().lower()
    return str(name or spotter), document | {"spotter": spotter}


def _short(classifier: Any) -> str:
    return classifier if isinstance(classifier, str) else type(classifier).__name__


def _name_model_as_features(document: Document, folder: Path) -> None:
    features = document["features"]
    if not isinstance(features, str):
        raise UserError(f"features should be a name, not {features!r}")
    if features in shipped_models() or features.lower().endswith((".safetensors", ".ckpt")):
        document.update(with_absolute_files({"features": "embedding", "from": features}, folder))


def _named(name: str, kind: Kind, folder: Path, depth: int) -> tuple[str, Document]:
    known = presets()
    if name.lower().endswith(_YAML):
        path = (folder / Path(name).expanduser()).absolute()
        add_code_folder(path.parent)  # a class path may name a module beside the file
    elif (preset := RECOMMENDED[kind] if name == "recommended" else name.lower()) in known:
        path = known[preset]
    elif "+" in name:
        features, _, classifier = (part.strip() for part in name.rpartition("+"))
        features, classifier = (p if "." in p else p.lower() for p in (features, classifier))
        pair = {"name": name, "features": features, "classifier": classifier}
        return _document_of(pair, kind, folder, depth)
    else:
        error = unknown("method", name, known)
        raise UserError(*error.args, "or FEATURES+CLASSIFIER such as lbp+svm, or a YAML file")
    return _document_of({"name": path.stem, **read_document(path)}, kind, path.parent, depth + 1)


def checked_lists(lists: Any, what: str) -> dict[str, list[Any]]:
    if not isinstance(lists, Mapping) or not all(
        isinstance(v, list | tuple) and v for v in lists.values()
    ):
        raise UserError(f"{what} should give a list of values for each key")
    return {key: list(values) for key, values in lists.items()}


def combinations(lists: Mapping[str, list[Any]]) -> list[Document]:
    return [dict(zip(lists, one, strict=True)) for one in itertools.product(*lists.values())]


def _expand(name: str, document: Document) -> list[tuple[str, Document]]:
    """Return a method for each combination of the values under `grid`."""
    grid = document.get("grid")
    if grid is None:
        return [(name, document)]
    methods = []
    for chosen in combinations(checked_lists(grid, f"{name}: grid")):
        one = {key: value for key, value in document.items() if key != "grid"} | chosen
        one[GRID_NAME] = name
        title = name
        if "features" in chosen or "classifier" in chosen:
            title = f"{one['features']}+{_short(one['classifier'])}"
            chosen = {k: v for k, v in chosen.items() if k not in ("features", "classifier")}
            _name_model_as_features(one, Path())
        methods.append((" ".join([title, *map(str, chosen.values())]), one))
    return methods


def leaves(document: Document) -> list[Document]:
    """Return the method itself, or all the networks and pairs that an ensemble is made of."""
    if "members" not in document:
        return [document]
    return [leaf for member in document["members"].values() for leaf in leaves(member)]


def plain(value: Any) -> Any:
    """Return settings as YAML and JSON can hold them. A class or function becomes its path."""
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Path):
        return str(value)
    if hasattr(value, "__qualname__"):
        return f"{value.__module__}.{value.__qualname__}"
    return f"<Python object {type(value).__module__}.{type(value).__qualname__}>"


def located_method(method: Any, folder: Path) -> Any:
    """Return a method as it was given, but with its files named so that any folder finds them."""
    if isinstance(method, str | Path):
        return str(folder / Path(method).expanduser()) if _is_file(method) else str(method)
    if not isinstance(method, Mapping):
        return method
    located = with_absolute_files(method, folder)
    if "extends" in located:
        located["extends"] = located_method(located["extends"], folder)
    if isinstance(located.get("members"), list):
        located["members"] = [located_method(member, folder) for member in located["members"]]
    if {"network", "classifier", "spotter"} & located.keys():
        add_code_folder(folder)
    return located
