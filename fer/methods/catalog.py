"""From typed keys to a `Method`: `configure` deals out `--set`, `resolve` fills in the defaults."""

import copy
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from fer.core.config import MethodConfig
from fer.core.errors import UserError, unknown
from fer.core.method import Method, Task
from fer.core.settings import Document
from fer.methods.configs import EnsembleConfig, Mixing, NetworkConfig, PairConfig, SearchConfig
from fer.methods.documents import GRID_NAME, checked_lists, combinations, leaves, plain
from fer.methods.ensemble import Ensemble
from fer.methods.keys import Keys, keys_in
from fer.methods.network import NetworkMethod
from fer.methods.network_keys import INHERITED
from fer.methods.search import Search, SearchKeys

_STRUCTURE = {"network", "features", "classifier", "members", GRID_NAME}
_MOST_CANDIDATES = 256


def _family(document: Document) -> Any:
    """Return the module with its `keys` and `resolve`. That of pairs is slow to import."""
    return import_module(
        "fer.methods.network_keys" if "network" in document else "fer.methods.pair"
    )


def _searched(document: Document) -> dict[str, list[Any]]:
    return checked_lists(SearchKeys.pick(document).search or {}, "search")


def _own_keys(document: Document) -> Keys:
    if "members" in document:
        return keys_in(Mixing)
    first = {key: values[0] for key, values in _searched(document).items()}
    return _family(document).keys(document | first) | keys_in(SearchKeys)


def keys_of(document: Document) -> Keys:
    """Return the keys that a method takes, those of its members included."""
    keys = _own_keys(document)
    for member in document.get("members", {}).values():
        keys = keys_of(member) | keys
    return keys


def _assign(document: Document, key: str, value: Any) -> bool:
    """Set a key wherever the method has it, and tell whether it has. It is then not searched."""
    keys = _own_keys(document)
    if key not in keys:
        return any([_assign(one, key, value) for one in document.get("members", {}).values()])  # noqa: C419
    if (
        key == "search"
        and isinstance(value, Mapping)
        and not value.keys() <= keys.keys() | _STRUCTURE
    ):
        return False
    document[key] = value
    if key in (searched := _searched(document)):
        document["search"] = {other: searched[other] for other in searched if other != key}
    return True


def _copy(document: Document) -> Document:
    members = {name: _copy(member) for name, member in document.get("members", {}).items()}
    return copy.copy(document) | ({"members": members} if "members" in document else {})


def _hand_down(name: str, document: Document) -> None:
    """Check a method's own keys. Those of an ensemble that belong to its members go to them."""
    for member_name, member in document.get("members", {}).items():
        _hand_down(member_name, member)
    if document.get("network") == INHERITED and not document.get("from"):
        raise UserError(f"{name} needs a model to start from", "Pass --from MODEL.")
    known = _own_keys(document).keys() | _STRUCTURE
    for key in document.keys() - known:
        if "members" not in document or not _assign(document, key, document.pop(key)):
            raise unknown(f"setting of {name}", key, keys_of(document))
    for key in _searched(document).keys() - known:
        raise unknown(f"setting to search in {name}", key, keys_of(document))


def configure(
    documents: Mapping[str, Document], settings: Mapping[str, Any]
) -> dict[str, Document]:
    """Return the keys of each method, given `KEY` and `METHOD.KEY` overrides."""
    final = {name: _copy(document) for name, document in documents.items()}

    def override(target: str) -> None:
        (method, _, key), value = target.rpartition("."), settings[target]
        if method and method not in final:
            raise unknown("method in --set", method, final)
        chosen = [final[method]] if method else list(final.values())
        if any([_assign(document, key, value) for document in chosen]):  # noqa: C419
            return
        if key == "from":
            raise UserError(
                "none of these methods can start from a model",
                "Choose a network, or the features `embedding`, as in embedding+svm.",
            )
        valid = {name for document in chosen for leaf in leaves(document) for name in keys_of(leaf)}
        if key == "search" and isinstance(value, Mapping):
            raise unknown(
                "setting to search", min(value.keys() - valid, default=list(value)), valid
            )
        raise unknown("setting", key, valid.union(*map(keys_of, chosen)))

    # These decide which other keys a method has. A key aimed at one method beats a general one.
    def order(target: str) -> tuple[bool, bool, bool]:
        key = target.rpartition(".")[2]
        return key not in ("backbone", "branches"), key != "search", "." in target

    starts = sorted((t for t in settings if t.rpartition(".")[2] == "from"), key=order)
    for target in starts:
        override(target)
    for name, document in final.items():
        _hand_down(name, document)
    for target in sorted(settings.keys() - set(starts), key=order):
        override(target)
    return final


@contextmanager
def _named(name: str) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(f"{name}: {error.args[0]}", *error.args[1:]) from error.__cause__


def resolve(name: str, document: Document, task: Task) -> MethodConfig:
    """Return the typed config of keys that `configure` returned, with every default filled in."""
    with _named(name):
        return _resolve(document, task).model_copy(update={"grid": document.get(GRID_NAME)})


def _resolve(document: Document, task: Task) -> MethodConfig:
    if "members" in document:
        if not document["members"]:
            raise UserError("an ensemble has no members", "List some under 'members'.")
        members: Any = {key: resolve(key, one, task) for key, one in document["members"].items()}
        return EnsembleConfig(members=members, mixing=Mixing.pick(document))
    if not (searched := _searched(document)):
        return _family(document).resolve(document, task)
    if (count := math.prod(map(len, searched.values()))) > _MOST_CANDIDATES:
        raise UserError(f"the search has {count} combinations, and the limit is {_MOST_CANDIDATES}")
    members = {
        f"{at + 1}: " + ", ".join(f"{key}={plain(value)}" for key, value in values.items()): (
            _family(document).resolve(document | values, task)
        )
        for at, values in enumerate(combinations(searched))
    }
    return SearchConfig(
        members=members, search=searched, search_folds=SearchKeys.pick(document).search_folds
    )


def method_for(name: str, document: Document, task: Task) -> Method:
    return build_method(name, resolve(name, document, task), task)


def build_method(name: str, config: MethodConfig, task: Task) -> Method:
    with _named(name):
        if isinstance(config, NetworkConfig):
            return NetworkMethod(config, task)
        if isinstance(config, PairConfig):
            from fer.methods.pair import PairMethod

            return PairMethod(config, task)
        assert isinstance(config, EnsembleConfig | SearchConfig)
        members = {key: build_method(key, one, task) for key, one in config.members.items()}
        if isinstance(config, SearchConfig):
            return Search(config, task, members)
        return Ensemble(config, task, members)
