import onnx
import pytest

from fer.core.errors import UserError
from fer.deploy.onnx_file import CHILDREN, refuse_unsafe


def short(message):
    return message.full_name.removeprefix("onnx.").removesuffix("Proto")


def test_every_way_to_a_tensor_or_a_node_is_searched():
    messages, pending = {}, [onnx.ModelProto.DESCRIPTOR]
    while pending:
        message = pending.pop()
        if (name := short(message)) not in messages:
            children = {f.number: f.message_type for f in message.fields if f.message_type}
            messages[name] = {n: short(one) for n, one in children.items()}
            pending += children.values()
    leading = {"Tensor", "Node"}
    for _ in messages:
        leading |= {name for name, found in messages.items() if leading & set(found.values())}
    expected = {
        name: {number: child for number, child in messages[name].items() if child in leading}
        for name in leading
    }
    assert expected == CHILDREN


def test_outside_weights_are_found_in_a_subgraph(tmp_path):
    model = onnx.ModelProto()
    tensor = model.graph.node.add().attribute.add().g.sparse_initializer.add().values
    tensor.data_location = onnx.TensorProto.DEFAULT
    refuse_unsafe(model.SerializeToString(), tmp_path)
    tensor.data_location = onnx.TensorProto.EXTERNAL
    with pytest.raises(UserError, match="other files"):
        refuse_unsafe(model.SerializeToString(), tmp_path)
    with pytest.raises(UserError, match="damaged"):
        refuse_unsafe(model.SerializeToString()[:-1], tmp_path)
