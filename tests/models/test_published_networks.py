"""One contract for every published network. `test_leakage.py` covers their presets."""

import copy
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, one_hot

from fer.core.method import Task
from fer.core.targets import Classes, Continuous, MultiLabel
from fer.methods.catalog import configure, keys_of, method_for
from fer.methods.documents import documents_of, presets
from fer.models.calling import call_network, scored_output
from fer.models.networks import NETWORKS, published_network
from fer.training.batch import Batch
from fer.training.stack import Stack
from fer.training.step import TrainingStep

CLASSES = Classes(names=("a", "b", "c"))
TARGETS = [CLASSES, MultiLabel.of_units([4, 12]), Continuous(names=("v", "a"))]
SMALL = {"width": 16, "depth": 1, "resolution": 32, "size": 48, "flow_size": 40, "dropout": 0}
PARAMETERS = {  # for three classes; as the papers state them, or as their code's layers add up
    "ststnet": pytest.approx(1670, rel=0.01),
    "offapexnet": pytest.approx(2.77e6, rel=0.05),
    "htnet": pytest.approx(140e6, rel=0.01),
    "sssnet": 76 * 32 + 289 * 64 + 2 * (32 + 64) + (81 * 64 + 1) * 256 + 257 * 3,
    "rcn-a": (76 + 65 + 577 + 3 * 2) * 64 + (49 * 64 + 1) * 3,
}


def build(name, target=CLASSES):
    documents = documents_of([name], "clip", Path())
    settings = {key: value for key, value in SMALL.items() if key in keys_of(documents[name])}
    return method_for(name, configure(documents, settings)[name], Task("clip", "faces", target))


def new_step(method):
    views = {name: recipe.view for name, recipe in method.config.inputs.views.items()}
    return TrainingStep(method.architecture(), views, method.task.target, method.config.training)


def random_batch(method, *leading):
    """Return a batch whose last leading axis is the samples', as in a stack of folds."""
    target, inputs = method.task.target, {}
    for name, recipe in method.config.inputs.views.items():
        inputs[name] = torch.rand(*leading, *recipe.shape).movedim(-1, -3)
    labels = torch.arange(np.prod(leading)).view(leading) % len(target.names)
    targets = one_hot(labels, len(target.names)).float()
    return Batch(inputs, labels if target is CLASSES else targets, targets, torch.ones(leading))


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("name", NETWORKS)
def test_a_network_has_a_preset_that_names_its_paper(name):
    author, *_, year = published_network(name).spec.paper.split()
    text = presets()[name].read_text("utf-8")
    assert f"network: {name}\n" in text
    assert author in text and year in text


@pytest.mark.parametrize("name", PARAMETERS)
def test_the_published_number_of_parameters(name):
    with torch.device("meta"):
        network = published_network(name)(3)
    assert sum(weight.numel() for weight in network.parameters()) == PARAMETERS[name]


@pytest.mark.parametrize("target", TARGETS, ids=lambda target: target.kind)
@pytest.mark.parametrize("name", NETWORKS)
def test_every_weight_takes_part_in_the_loss_of_every_target(name, target):
    method = build(name, target)
    step = new_step(method).train()
    outputs, loss = step(random_batch(method, 4))
    loss.backward()
    assert outputs.shape == (4, len(target.names))
    assert len(step.network.get_submodule(method.classifier).weight) == len(target.names)
    for key, weight in step.named_parameters():
        assert weight.grad.isfinite().all() and weight.grad.any(), key


@pytest.mark.parametrize("name", NETWORKS)
def test_a_step_needs_no_value_on_the_host_as_a_cuda_graph_requires(name):
    method = build(name)
    step = new_step(method).to("meta").train()  # such tensors have no values to read
    batch = random_batch(method, 4).map(lambda values: values.to("meta"))
    loss = step._loss(call_network(step.network, batch.inputs), batch)
    loss.backward()
    assert loss.is_meta and method.config.training.execution.cuda_graph


@pytest.mark.parametrize("name", NETWORKS)
def test_stacked_folds_get_the_gradients_and_statistics_of_separate_ones(name):
    method = build(name)
    separate = [new_step(method).double().train() for _ in range(2)]
    stack = Stack(copy.deepcopy(separate))
    batch = random_batch(method, 2, 4).map(lambda v: v.double() if v.is_floating_point() else v)
    stack(batch)[1].sum().backward()
    for at, step in enumerate(separate):
        step(batch.map(lambda values, at=at: values[at]))[1].backward()
        for key, weight in step.named_parameters():
            torch.testing.assert_close(stack.parameters[key].grad[at], weight.grad)
        for key, statistic in step.named_buffers():
            if statistic.is_floating_point():
                torch.testing.assert_close(stack.buffers[key][at], statistic)


@pytest.mark.parametrize("name", NETWORKS)
def test_onnx_runtime_agrees_at_another_batch_size(name):
    method = build(name)
    network = method.architecture().eval()
    example, inputs = (random_batch(method, count).inputs for count in (2, 3))
    program = torch.onnx.export(
        network,
        tuple(example.values()),
        input_names=list(example),
        dynamic_shapes=[{0: torch.export.Dim.DYNAMIC}] * len(example),
        verbose=False,
    )
    session = onnxruntime.InferenceSession(program.model_proto.SerializeToString())
    theirs = session.run(None, {key: values.numpy() for key, values in inputs.items()})[0]
    ours = scored_output(call_network(network, inputs)).detach()
    np.testing.assert_allclose(theirs, ours, atol=1e-4)


def test_featref_adds_a_binary_loss_for_each_class():
    method = build("featref")
    step, batch = new_step(method), random_batch(method, 4)
    logits, proposals = step.network(batch.inputs["flow"])
    binary = binary_cross_entropy_with_logits(proposals, batch.targets)
    torch.testing.assert_close(step(batch)[1], cross_entropy(logits, batch.labels) + 0.85 * binary)


def test_htnet_attends_within_blocks_and_not_across_them():
    level = published_network("htnet")(3, width=6, depth=1, block_side=2).levels[0]
    maps = torch.randn(1, 8, 8, 6)
    changed = maps.clone()
    changed[0, 2, 5, 0] += 1
    expected = torch.zeros(8, 8, dtype=torch.bool)
    expected[2:4, 4:6] = True
    assert torch.equal((level(maps) != level(changed)).any(3)[0], expected)
