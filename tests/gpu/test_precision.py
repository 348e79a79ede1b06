"""Mixed precision reaches the layers that learn, and nothing else."""

import numpy as np
import pytest
import torch
from lightning import Trainer
from torch.backends import cudnn

import fer
from fer.features.catalog import FEATURES
from fer.models.backbone import Backbone
from fer.models.branched import Branches

TRANSFORMS = ["dct", "wavelet", "lbp", "gabor", "hog", "distances", "pixels"]
KEYS = {"size": 32, "shift": 0.02, "binarise": "otsu"}


@pytest.fixture
def transformed(monkeypatch):
    """Each fixed transform that ran under autocast, with its inputs and its outputs."""
    seen, each = [], Branches.each

    def noting(branches, only):
        found = each(branches, only)
        if torch.is_autocast_enabled("cuda"):
            seen.extend(
                (branch, only.cpu(), values.cpu())
                for branch, values in zip(branches.values(), found, strict=True)
            )
        return found

    monkeypatch.setattr(Branches, "each", noting)
    return seen


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("trainer", ["ours", "stock"])
def test_fixed_transforms_are_exact_under_autocast(train, stills, transformed, trainer):
    method = {"network": "branched", "branches": TRANSFORMS, **KEYS}
    if trainer == "ours":
        train(method | {"epochs": 1})
    else:
        data = fer.CorpusDataModule("table", stills, input="faces", size=32, validation=0)
        stock = Trainer(accelerator="cuda", devices=1, precision="bf16-mixed", fast_dev_run=True)
        stock.fit(fer.lightning_module(method, data), data)
    assert [type(branch) for branch, *_ in transformed] == [FEATURES[name] for name in TRANSFORMS]
    for branch, inputs, found in transformed:
        assert inputs.dtype == torch.float32 and inputs.min() >= 0 and inputs.max() <= 1
        torch.testing.assert_close(found, branch(inputs).flatten(1), atol=1e-4, rtol=1e-4)


def test_fixed_transforms_are_stacked_and_captured(gpu, evaluate, clips):
    method = {"network": "branched", "branches": TRANSFORMS, "epochs": 5, "stack": 2, **KEYS}
    captured = evaluate(method, clips)
    assert gpu.stacks == [2] and gpu.replays == 2
    assert captured == pytest.approx(evaluate(method, clips, device="cpu"), abs=0.02)


@pytest.mark.parametrize("freeze", ["all", "none"])
def test_cudnn_neither_rounds_float32_nor_sums_in_any_order(evaluate, clips, monkeypatch, freeze):
    seen, forward = set(), Backbone.forward

    def noting(backbone, images):
        if images.is_cuda and images.amax(dim=(1, 2, 3)).any():  # blanks only probe shapes
            seen.add((cudnn.deterministic, cudnn.allow_tf32))
        return forward(backbone, images)

    monkeypatch.setattr(Backbone, "forward", noting)
    method = {"extends": "timm-softmax", "backbone": "test_resnet", "weights": "none", "epochs": 1}
    evaluate(method | {"freeze": freeze, "size": 32, "resolution": 32, "stack": 1}, clips)
    assert seen == {(True, False)}
    assert (cudnn.deterministic, cudnn.allow_tf32) == (False, True)


def test_a_seed_decides_the_result(evaluate, clips):
    method = {"extends": "ststnet", "epochs": 6}
    assert np.array_equal(evaluate(method, clips), evaluate(method, clips))
