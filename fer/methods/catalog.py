"""Settings to a `Method`: which family builds it, and which `--set` keys reach it."""

import copy
from collections.abc import Mapping
from typing import Any

from fer.core.errors import UserError, unknown
from fer.core.method import Method, Task
from fer.core.settings import Document
from fer.methods.documents import leaves
from fer.methods.transfer import with_base

_STRUCTURE = {"network", "features", "classifier", "members", "base"}


def _family(document: Document) -> Any:
    """Imported on demand, because scikit-learn costs a second that a network doesn't need."""
    if "members" in document:
        from fer.methods.ensemble import Ensemble

        return Ensemble
    if "network" in document:
        from fer.methods.network import NetworkMethod

        return NetworkMethod
    from fer.methods.pair import PairMethod

    return PairMethod


def _own_keys(document: Document) -> set[str]:
    if document.get("network") == "inherited":
        if "from" not in document:
            return {"from"}
        document = with_base(document)
    return _family(document).keys(document)


def keys_of(document: Document) -> set[str]:
    """Return the keys that a method takes, those of its members included."""
    members = document.get("members", {}).values()
    return _own_keys(document).union(*map(keys_of, members))


def _assign(document: Document, key: str, value: Any) -> bool:
    """Set a key wherever the method has it, and tell whether it has."""
    if key in _own_keys(document):
        document[key] = value
        return True
    return any([_assign(member, key, value) for member in document.get("members", {}).values()])  # noqa: C419


def _copy(document: Document) -> Document:
    members = {name: _copy(member) for name, member in document.get("members", {}).items()}
    return copy.copy(document) | ({"members": members} if "members" in document else {})


def _hand_down(name: str, document: Document) -> None:
    """Check a method's own keys. Those of a fusion that belong to its members go to them."""
    for member_name, member in document.get("members", {}).items():
        _hand_down(member_name, member)
    if document.get("network") == "inherited":
        raise UserError(f"{name} needs a model to start from", "Pass --from MODEL.")
    for key in document.keys() - _own_keys(document) - _STRUCTURE:
        if "members" not in document or not _assign(document, key, document.pop(key)):
            raise unknown(f"setting of {name}", key, keys_of(document))


def configure(
    documents: Mapping[str, Document], settings: Mapping[str, Any]
) -> dict[str, Document]:
    """Return the methods' final settings, given `KEY` and `METHOD.KEY` overrides."""
    final = {name: _copy(document) for name, document in documents.items()}

    def override(target: str, value: Any) -> None:
        method, _, key = target.rpartition(".")
        if method and method not in final:
            raise unknown("method in --set", method, final)
        chosen = [final[method]] if method else list(final.values())
        if not any([_assign(document, key, value) for document in chosen]):  # noqa: C419
            if key == "from":
                raise UserError(
                    "none of these methods can start from a model",
                    "Choose a network, or the features `embedding`, as in embedding+svm.",
                )
            raise unknown("setting", key, set().union(*map(keys_of, chosen)))

    # These decide which other keys a method has. A key aimed at one method beats a general one.
    def order(target: str) -> tuple[bool, bool]:
        return target.rpartition(".")[2] not in ("backbone", "branches"), "." in target

    starts = sorted((t for t in settings if t.rpartition(".")[2] == "from"), key=order)
    for target in starts:
        override(target, settings[target])
    for name, document in final.items():
        for leaf in leaves(document):
            if "from" in leaf:
                inherited = with_base(leaf)
                if leaf.get("network") == "inherited":
                    accepted = _own_keys(inherited) | _STRUCTURE
                    inherited = {k: v for k, v in inherited.items() if k in accepted or k in leaf}
                leaf.update(inherited)
        _hand_down(name, document)
    for target in sorted(settings.keys() - set(starts), key=order):
        override(target, settings[target])
    return final


def build_method(name: str, document: Document, task: Task) -> Method:
    """Build a method from settings that `configure` returned."""
    try:
        if "members" not in document:
            return _family(document)(document, task)
        members = {key: build_method(key, one, task) for key, one in document["members"].items()}
        return _family(document)(members, document, task)
    except UserError as error:
        raise UserError(f"{name}: {error.args[0]}", *error.args[1:]) from error.__cause__
