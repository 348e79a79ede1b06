"""Checked settings: a misspelt key or a wrong value is refused with a clear message."""

import inspect
import json
import re
import typing
from collections.abc import Callable, Mapping
from math import isfinite
from pathlib import Path
from typing import Any, Self

import yaml
from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from fer.core.errors import UserError, unknown

Document = dict[str, Any]
_DEEPEST = 50
FILE_KEYS = ("weights", "detector", "from")  # settings whose value may be a path


class Settings(BaseModel):
    """Base of every group of settings."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        """Build from `values`, all of which must be keys of this group."""
        for key in values:
            if key not in cls.model_fields:
                raise unknown("setting", key, cls.model_fields)
        try:
            return cls(**values)
        except ValidationError as error:
            raise _wrong_value(error) from None

    @classmethod
    def pick(cls, *layers: "Mapping[str, Any] | Settings | None") -> Self:
        """Build from the values that are keys of this group. A later layer overrides."""
        values = {key: value for layer in layers for key, value in dict(layer or {}).items()}
        return cls.parse({key: values[key] for key in cls.model_fields if key in values})


def _wrong_value(error: ValidationError, key: str = "") -> UserError:
    first = error.errors()[0]
    key = key or ".".join(str(part) for part in first["loc"][:1])
    reason = first["msg"].removeprefix("Value error, ")
    if first["type"] == "missing":
        return UserError(f"the setting '{key}' is missing")
    return UserError(f"{key}={first['input']!r} is not valid: {reason}" if key else reason)


def parameters_of(factory: Callable[..., Any]) -> list[str]:
    """Return the names of the keyword arguments that a class or function takes."""
    parameters = inspect.signature(factory).parameters.values()
    return [p.name for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]


def plain_defaults(factory: Callable[..., Any]) -> Document:
    """Return those of its keyword arguments' defaults that a JSON file can hold."""
    parameters = inspect.signature(factory).parameters
    defaults = {name: parameters[name].default for name in parameters_of(factory)}
    return {name: value for name, value in defaults.items() if _is_plain(value)}


def _is_plain(value: object) -> bool:
    if isinstance(value, tuple | list):
        return all(map(_is_plain, value))
    return (
        value is None
        or type(value) in (bool, int, str)
        or (type(value) is float and isfinite(value))
    )


def arguments_for(factory: Callable[..., Any], values: Mapping[str, Any]) -> Document:
    """Return those of `values` that `factory` takes, checked against its annotations."""
    try:
        hints = typing.get_type_hints(
            factory.__init__ if isinstance(factory, type) else factory,  # type: ignore[misc]
            include_extras=True,
        )
    except NameError:  # a user's annotations may name types that exist only for type checkers
        hints = {}
    config = ConfigDict(arbitrary_types_allowed=True)
    arguments = {key: values[key] for key in parameters_of(factory) if key in values}
    defaults = plain_defaults(factory)
    for key, value in arguments.items():
        if key in defaults and _is_plain(value) and json.dumps(value) == json.dumps(defaults[key]):
            arguments[key] = defaults[key]  # valid whatever the annotation says, as in `int = None`
            continue
        if key not in hints:
            continue
        try:
            adapter = TypeAdapter(tuple[hints[key]], config=config)  # type: ignore[valid-type]
            (arguments[key],) = adapter.validate_python((arguments[key],))
        except ValidationError as error:
            raise _wrong_value(error, key) from None
    return arguments


class _Loader(yaml.SafeLoader):
    """YAML as people expect it: `1e-3` is a number, and a key given twice is an error."""

    depth = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        event: Any = self.peek_event()
        if self.depth > _DEEPEST:
            raise yaml.MarkedYAMLError(
                None, None, f"it is nested over {_DEEPEST} deep", event.start_mark
            )
        # A node gets its end mark only once it is fully read. An alias to a node without one
        # therefore lies inside that node, and would make it infinitely deep.
        aliased = self.anchors.get(event.anchor) if self.check_event(yaml.AliasEvent) else None
        if aliased is not None and aliased.end_mark is None:
            raise yaml.MarkedYAMLError(
                None, None, f"'{event.anchor}' contains itself", event.start_mark
            )
        self.depth += 1
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value in seen:
                raise yaml.MarkedYAMLError(
                    None, None, f"'{key.value}' is set twice", key.start_mark
                )
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float",
    re.compile(r"^[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$"),
    list("-+0123456789."),
)


def parse_yaml(text: str | bytes, source: object) -> Any:
    """Parse YAML; `source` is what an error should name."""
    try:
        return yaml.load(text, _Loader)
    except yaml.YAMLError as error:
        raise UserError(f"{source} is not valid YAML", *str(error).splitlines()) from None
    except ValueError as error:  # such as a 13th month in what looks like a date
        raise UserError(
            f"{source} has a value that can't be read: {error}", "Put text in quotes."
        ) from None


def read_document(path: Path) -> Document:
    """Read a YAML file of `key: value` settings."""
    if not path.is_file():
        raise UserError(f"no such file: {path}")
    document = parse_yaml(path.read_bytes(), path)
    if not isinstance(document, dict):
        raise UserError(f"{path} should hold 'key: value' lines")
    return document


_WHOLE = (
    "members",
    "search",
    "base",
    "pretrain",
    "references",
    "optimizer_arguments",
    "schedule_arguments",
    "loss_arguments",
)


def flattened(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return a stored config's values by their own keys. Other configs in it stay whole."""
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        if isinstance(value, Mapping) and key not in _WHOLE:
            flat = flattened(value) | flat
        else:
            flat[key] = value
    return flat
