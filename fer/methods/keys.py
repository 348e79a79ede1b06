"""The `--set` keys, whose meanings are written in the docstrings of what takes them."""

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from fer.core.settings import Settings, parameters_of

_ENTRY = re.compile(r"^    (\w+(?:, \w+)*): (.*(?:\n {8}.*)*)", re.MULTILINE)


@dataclass(frozen=True)
class Key:
    """A field of a group of settings, or a keyword argument of a class or function."""

    owner: Callable[..., Any]
    name: str

    @property
    def default(self) -> Any:
        if isinstance(self.owner, type) and issubclass(self.owner, Settings):
            return self.owner.model_fields[self.name].get_default(call_default_factory=True)
        default = inspect.signature(self.owner).parameters[self.name].default
        return None if default is inspect.Parameter.empty else default

    @property
    def meaning(self) -> str:
        """Its entry under `Attributes:` or `Args:`; empty if it has none."""
        for documented in getattr(self.owner, "__mro__", [self.owner]):
            for names, text in _ENTRY.findall(inspect.cleandoc(documented.__doc__ or "")):
                if self.name in names.split(", "):
                    return " ".join(text.split())
        return ""


Keys = dict[str, Key]


def keys_in(*owners: Callable[..., Any], without: tuple[str, ...] = ()) -> Keys:
    """Return the keys of groups of settings, classes and functions."""
    keys = {}
    for owner in owners:
        fields = (
            owner.model_fields if isinstance(owner, type) and issubclass(owner, Settings) else None
        )
        for name in parameters_of(owner) if fields is None else fields:
            # `from` is a keyword in Python.
            keys["from" if name == "start_from" else name] = Key(owner, name)
    return {name: key for name, key in keys.items() if name not in without}
