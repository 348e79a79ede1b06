"""When a GPU refuses a graph or runs out of memory, the user loses time and never the run."""

import gc
import weakref

import pytest
import torch
from torch import nn

import fer
from fer.training.stack import Stack

HEAD = {"extends": "dct-softmax", "size": 32, "epochs": 6, "shift": 0.05, "precision": "float32"}


@pytest.fixture
def refuse(monkeypatch):
    """Return a function that makes the training steps that meet a condition raise an error."""

    def install(condition, error):
        call = Stack.__call__

        def failing(stack, batch):
            found = call(stack, batch)
            if condition(stack):
                raise error()
            return found

        monkeypatch.setattr(Stack, "__call__", failing)

    return install


def test_a_failed_capture_costs_only_the_graph(gpu, evaluate, monkeypatch, caplog):
    expected, call = evaluate(HEAD), Stack.__call__

    def unseen_wait(stack, batch):
        if torch.cuda.is_current_stream_capturing():
            if gpu.simulator:
                raise RuntimeError("operation not permitted when stream is capturing")
            torch.cuda.synchronize()
        return call(stack, batch)

    monkeypatch.setattr(Stack, "__call__", unseen_wait)
    assert evaluate(HEAD) == pytest.approx(expected, abs=1e-4)
    assert gpu.replays == 3 and "training again without a CUDA graph" in caplog.text
    assert torch.rand(2, device="cuda").isfinite().all()  # the generator has left the capture


@pytest.mark.parametrize(
    "error",
    [torch.OutOfMemoryError, lambda: RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED")],
    ids=["allocator", "cublas"],
)
def test_a_group_that_does_not_fit_is_halved(gpu, evaluate, refuse, caplog, error):
    expected = evaluate(HEAD)
    refuse(lambda stack: len(stack.steps) > 2, error)
    assert evaluate(HEAD) == pytest.approx(expected, abs=1e-4)
    assert gpu.stacks == [3, 3, 1, 1, 1] and "out of GPU memory" in caplog.text


def test_one_fold_that_does_not_fit_streams_its_data(gpu, evaluate, refuse, caplog):
    method = HEAD | {"stack": 1, "epochs": 4}
    expected = evaluate(method)
    refuse(lambda _: torch.cuda.is_current_stream_capturing(), torch.OutOfMemoryError)
    assert evaluate(method) == pytest.approx(expected, abs=1e-4)
    assert "streaming the data" in caplog.text
    refuse(lambda _: True, torch.OutOfMemoryError)
    with pytest.raises(fer.UserError, match="Lower --set batch_size"):
        evaluate(method)


def test_another_error_is_not_taken_for_want_of_memory(gpu, evaluate, refuse):
    refuse(lambda _: True, lambda: RuntimeError("shapes don't match"))
    with pytest.raises(RuntimeError, match="shapes"):
        evaluate(HEAD | {"stack": 1})
    assert gpu.stacks == [1]


def test_a_trial_that_runs_out_of_memory_frees_its_activations(gpu, evaluate, monkeypatch, caplog):
    call, kept = Stack.__call__, []

    def failing_trial(stack, batch):
        outputs, losses = call(stack, batch)
        if len(stack.steps) == 1:
            return outputs, losses
        activation = losses.exp()  # an operation that saves its own output for the backward pass
        kept.append(weakref.ref(activation))
        raise torch.OutOfMemoryError

    monkeypatch.setattr(Stack, "__call__", failing_trial)
    evaluate(HEAD | {"epochs": 1})
    gc.collect()
    assert gpu.stacks == [1, 1, 1] and "two copies don't fit" in caplog.text
    assert [reference() for reference in kept] == [None]


def test_the_trial_runs_at_the_precision_of_training(evaluate):
    seen = []

    class Watching(nn.Linear):
        def forward(self, faces):
            outputs = super().forward(faces.flatten(1))
            if self.training:
                seen.append(outputs.dtype)
            return outputs

    evaluate({"network": lambda classes: Watching(3 * 32 * 32, classes), "size": 32, "epochs": 1})
    assert seen == [torch.bfloat16] * 2  # the trial, and one step


def test_no_stack_makes_a_tensor_too_large_to_index(gpu, evaluate, monkeypatch):
    monkeypatch.setattr("fer.training.groups._MOST_VALUES", 2 * 12 * 3 * 32 * 32)

    def network(classes):
        return nn.Sequential(nn.Flatten(), nn.Linear(3 * 32 * 32, classes))

    evaluate({"network": network, "size": 32, "epochs": 1})
    assert gpu.stacks == [2, 1]


def test_streamed_data_is_captured_too_and_never_read_back(gpu, evaluate, monkeypatch):
    expected = evaluate(HEAD)
    monkeypatch.setattr("fer.training.sources.device_memory", lambda _: 0)
    assert evaluate(HEAD) == pytest.approx(expected, abs=1e-4)
    assert gpu.replays == 2 * 3
    evaluate(HEAD | {"albumentations": [{"Blur": None}], "stack": 3})
    assert gpu.replays == 3 * 3


@pytest.mark.parametrize("streamed", [False, True])
def test_a_step_waits_for_the_host_only_to_get_streamed_rows(gpu, train, monkeypatch, streamed):
    if streamed:
        monkeypatch.setattr("fer.training.sources.device_memory", lambda _: 0)
    waits = []
    for batch_size in (6, 6, 2):  # the first also uploads the transform's constants
        before = gpu.syncs.total()
        train(HEAD | {"epochs": 1, "batch_size": batch_size}, overwrite=True, seed=len(waits))
        waits.append(gpu.syncs.total() - before)
    assert waits[2] - waits[1] == (6 - 2) * streamed
