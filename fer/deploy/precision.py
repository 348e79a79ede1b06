"""An ONNX graph in half precision or in 8-bit integers, by ONNX Runtime's own converters."""

import logging
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
from onnxruntime import quantization
from onnxruntime.transformers.float16 import DEFAULT_OP_BLOCK_LIST, convert_float_to_float16
from onnxruntime.transformers.onnx_model import OnnxModel as GraphTools

from fer.core.errors import UserError

Feed = dict[str, np.ndarray]
_WEIGHTED = ("Conv", "MatMul", "Gemm")
# These are quantised only between convolutions, where they would force a return to floats.
_BETWEEN = ("Relu", "Clip", "MaxPool", "Add")
# Histograms are counted by scattering, and half precision stops counting at 2,048.
_KEPT_EXACT = [*DEFAULT_OP_BLOCK_LIST, "ScatterElements", "ScatterND"]


def to_float16(model: onnx.ModelProto) -> onnx.ModelProto:
    """Halve the weights and the arithmetic. The inputs and outputs keep their types."""
    halved = onnx.ModelProto()
    halved.CopyFrom(model)
    # Sums over a whole image, as in standardising it, overflow half precision.
    before = [node.name for node in _preprocessing(halved.graph)]
    with _quietly():
        halved = convert_float_to_float16(
            halved, keep_io_types=True, op_block_list=_KEPT_EXACT, node_block_list=before
        )
    GraphTools.graph_topological_sort(halved.graph)  # the converter appends its casts
    return halved


def to_int8(model: onnx.ModelProto, feeds: Iterable[Feed]) -> onnx.ModelProto:
    """Quantise weights by channel, and activations to the range that they reach on these inputs."""
    nodes = _quantised_nodes(model.graph)
    if not nodes:
        raise UserError(
            "this model has no layer that int8 would speed up", "Leave out --precision."
        )
    with TemporaryDirectory() as folder, _quietly():
        source, result = Path(folder, "float32.onnx"), Path(folder, "int8.onnx")
        source.write_bytes(model.SerializeToString())
        quantization.quantize_static(
            source,
            result,
            _Calibration(feeds),
            op_types_to_quantize=[*_WEIGHTED, *_BETWEEN],
            nodes_to_quantize=nodes,
            per_channel=True,
            activation_type=quantization.QuantType.QUInt8,
        )
        quantised = onnx.load(result)
    # It declares every operator set that ONNX Runtime knows, and uses the standard one alone.
    del quantised.opset_import[:]
    quantised.opset_import.extend(model.opset_import)
    return quantised


class _Calibration(quantization.CalibrationDataReader):
    def __init__(self, feeds: Iterable[Feed]) -> None:
        self._feeds = iter(feeds)

    def get_next(self) -> Feed | None:
        return next(self._feeds, None)


def _preprocessing(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    """Return the nodes that no weighted layer comes before."""
    weighted, nodes = set[str](), []
    for node in graph.node:
        if node.op_type in _WEIGHTED or weighted.intersection(node.input):
            weighted.update(node.output)
        else:
            nodes.append(node)
    return nodes


def _quantised_nodes(graph: onnx.GraphProto) -> list[str]:
    """Return the weighted layers and what joins them, but not the last, which gives the logits."""
    constants = {tensor.name for tensor in graph.initializer}
    nodes, outputs = [], set[str]()
    for node in graph.node:
        variables = set(node.input) - constants - {""}
        is_layer = node.op_type in _WEIGHTED and node.input[1] in constants
        if is_layer or (node.op_type in _BETWEEN and variables <= outputs):
            nodes.append(node)
            outputs.update(node.output)
    layers = [at for at, node in enumerate(nodes) if node.op_type in _WEIGHTED]
    return [node.name for node in nodes[: layers[-1]]] if layers else []


@contextmanager
def _quietly() -> Iterator[None]:
    """The converters give advice on the root logger, which they would also set up."""
    root, silent = logging.getLogger(), logging.NullHandler()
    root.addHandler(silent)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        root.removeHandler(silent)
