"""Reading an ONNX file with protobuf alone, as the install for prediction has no `onnx` package."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from fer.core.errors import UserError

REMEDY = "Name a file written by `fer export`, or copy it again."
# Each message of onnx.proto that can hold a tensor or a node, with the fields that lead to one.
CHILDREN: dict[str, dict[int, str]] = {
    "Model": {7: "Graph", 20: "TrainingInfo", 25: "Function"},
    "Graph": {1: "Node", 5: "Tensor", 15: "SparseTensor"},
    "TrainingInfo": {1: "Graph", 2: "Graph"},
    "Function": {7: "Node", 11: "Attribute"},
    "Node": {5: "Attribute"},
    "Attribute": {
        **dict.fromkeys((5, 10), "Tensor"),
        **dict.fromkeys((6, 11), "Graph"),
        **dict.fromkeys((22, 23), "SparseTensor"),
    },
    "SparseTensor": {1: "Tensor", 2: "Tensor"},
    "Tensor": {},
}
_MODEL_GRAPH, _GRAPH_OUTPUT, _VALUE_NAME = 7, 12, 1
_NODE_DOMAIN, _EXTERNAL_DATA, _DATA_LOCATION = 7, 13, 14
_LENGTH_DELIMITED = 2
_STANDARD_DOMAINS = (b"", b"ai.onnx", b"ai.onnx.ml")


def refuse_unsafe(content: bytes, path: Path) -> None:
    """Stop a stranger's file from reading other files, or from running vendors' operators."""
    try:
        for message, number, value in _fields("Model", content):
            if message == "Tensor" and number in (_EXTERNAL_DATA, _DATA_LOCATION) and value:
                raise UserError(
                    f"{path} keeps its weights in other files, which is refused", REMEDY
                )
            if (message, number) == ("Node", _NODE_DOMAIN) and value not in _STANDARD_DOMAINS:
                raise UserError(f"{path} uses a non-standard operator, from {value!r}", REMEDY)
    except (DecodeError, RecursionError):
        raise UserError(f"{path} is damaged, or not an ONNX file", REMEDY) from None


def _fields(message: str, content: bytes) -> Iterator[tuple[str, int, Any]]:
    """Yield the plain fields of a message and of those within it."""
    for field in UnknownFieldSet(Empty.FromString(content)):
        child = CHILDREN[message].get(field.field_number)
        if child and field.wire_type == _LENGTH_DELIMITED:
            yield from _fields(child, field.data)
        else:
            yield message, field.field_number, field.data


def with_output(content: bytes, name: str) -> bytes:
    """Make a tensor of the graph one of its outputs. Protobuf merges messages that are joined."""
    addition = name.encode()
    for number in (_VALUE_NAME, _GRAPH_OUTPUT, _MODEL_GRAPH):
        addition = bytes([number << 3 | _LENGTH_DELIMITED, len(addition)]) + addition
    return content + addition
