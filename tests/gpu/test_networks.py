"""Every kind of network trains on a GPU at the default precision, stacked and captured."""

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn
from torchvision.models import resnet18

import fer
from fer.models.networks import NETWORKS

# Five steps: three eager ones, the capture with its first replay, and one more replay.
FIVE_STEPS = {"size": 32, "epochs": 5, "batch_size": 2}
NARROWED = {"htnet": {"width": 8, "depth": 1}, "mmnet": {"resolution": 32, "width": 16}}


def timm_network(backbone, **keys):
    method = {"extends": "timm-softmax", "backbone": backbone, "weights": "none", "freeze": "none"}
    return method | {"resolution": 32, "rotate": 5} | FIVE_STEPS | keys


@pytest.mark.parametrize("name", NETWORKS)
def test_published_networks(gpu, evaluate, clips, name):
    evaluate({"extends": name, **FIVE_STEPS, **NARROWED.get(name, {})}, clips)
    assert gpu.stacks == [2] and gpu.replays == 2


@pytest.mark.parametrize(
    ("backbone", "keys"),
    [
        ("test_resnet", {}),
        ("test_efficientnet", {"stack": 2, "freeze": 2}),
        ("test_convnext", {}),
        ("test_vit", {"resolution": 160}),
    ],
)
def test_timm_backbones_with_batch_norm_layer_norm_or_attention(
    gpu, evaluate, clips, backbone, keys
):
    evaluate(timm_network(backbone, **keys), clips)
    assert gpu.stacks == [2] and gpu.replays == 2


def test_a_backbone_that_copies_from_the_host_is_not_captured(gpu, evaluate, clips, caplog):
    evaluate(timm_network("edgenext_xx_small", epochs=4, freeze=4), clips)
    assert gpu.stacks == [2] and not gpu.replays
    assert "without a CUDA graph, because" in caplog.text


@pytest.mark.parametrize("keys", [{}, {"stack": 2}])
def test_torchvisions_resnet_stacks_within_the_rules_of_batch_norm(gpu, evaluate, clips, keys):
    def network(num_classes):
        return resnet18(num_classes=num_classes)

    evaluate({"network": network, **FIVE_STEPS, "epochs": 1, **keys}, clips)
    assert gpu.stacks == [2]


def test_fused_branches_and_a_recurrent_head(gpu, evaluate, clips, random_alexnet):
    fused = {"extends": "fusion-hinge", "weights": random_alexnet, "resolution": 64, "layer": 2}
    evaluate(fused | FIVE_STEPS | {"freeze": 1, "kernel": "rbf", "fourier_features": 32}, clips)
    frames = {"clip": "sequence", "frames": 3, "temporal": "gru"}
    evaluate({"extends": "dct-softmax", **FIVE_STEPS, **frames}, clips)
    assert gpu.stacks == [2, 2] and gpu.replays == 4


class TwoViews(nn.Module):
    def __init__(self, num_classes):
        super().__init__()
        self.stream = nn.Sequential(nn.Conv2d(3, 4, 8, 8), nn.BatchNorm2d(4), nn.Flatten())
        self.output = nn.Linear(128, num_classes)

    def forward(self, apex, depth):
        features = torch.cat([self.stream(apex), self.stream(depth)], 1)
        return self.output(features), features

    def loss(self, outputs, batch):
        same = batch.subjects[:, None] == batch.subjects
        return batch.default_loss(outputs[0]) + 1e-3 * (same * (outputs[1] @ outputs[1].T)).mean()


def test_a_users_network_with_two_views_and_its_own_loss(gpu, evaluate, train, stills):
    method = {"network": TwoViews, "views": ["apex", "depth"], "size": 32, "epochs": 6}
    method |= {"learning_rate": 0.02, "mirror": False}
    eager = evaluate(method)
    assert gpu.stacks == [3] and not gpu.replays  # its Python code must run at each step
    assert (eager.argmax(1) == np.tile([0, 0, 1, 1, 2, 2], 3)).mean() > 0.7
    assert evaluate(method | {"cuda_graph": True}) == pytest.approx(eager, abs=0.02)
    assert gpu.replays == 3
    model = train(method)
    on_gpu, on_cpu = (
        fer.load(model, device=device, method=method).predict(stills, "faces")
        for device in ("cuda", "cpu")
    )
    pd.testing.assert_frame_equal(on_gpu, on_cpu, atol=1e-4)


def test_a_network_that_cannot_be_stacked_trains_fold_by_fold(gpu, evaluate, caplog):
    class Branching(nn.Linear):
        def __init__(self, classes):
            super().__init__(3 * 32 * 32, classes)

        def forward(self, faces):
            return super().forward(faces.flatten(1) * (1 if faces.sum() > 0 else -1))

    evaluate({"network": Branching, "size": 32, "epochs": 1, "stack": 3})
    assert gpu.stacks == [1, 1, 1] and "can't be stacked" in caplog.text
