import copy

import pytest
import torch
from sklearn.metrics.pairwise import rbf_kernel
from torch import nn

from fer import UserError
from fer.core.views import FRAME
from fer.models.alexnet import AlexNet
from fer.models.backbone import Backbone, BackboneSettings
from fer.models.head import Balance, FourierFeatures
from fer.models.networks.ststnet import STSTNet, _quick_dropout
from fer.models.pooled_norm import convolve_norm_pool


def backbone(name, **settings):
    return Backbone(name, BackboneSettings(**settings), FRAME, load=True)


def test_alexnet_equals_torchvisions_from_its_own_file(tmp_path):
    from torchvision.models import alexnet
    from torchvision.transforms.functional import normalize

    reference = alexnet().eval()
    reference.classifier = nn.Linear(2, 2)  # extra tensors, as in the real file, but small
    torch.save(reference.state_dict(), tmp_path / "alexnet.pth")
    images = torch.rand(2, 3, 224, 224)
    expected = reference.features(normalize(images, [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]))
    found = backbone("alexnet", weights=str(tmp_path / "alexnet.pth"))(images)
    torch.testing.assert_close(found, expected.permute(0, 2, 3, 1).flatten(2))


def test_the_download_address_is_torchvisions():
    from torchvision.models import AlexNet_Weights

    from fer.models.weights import _ALEXNET_URL

    assert AlexNet_Weights.IMAGENET1K_V1.url == _ALEXNET_URL


def test_the_2012_network_has_its_published_size_and_normalisation():
    network = AlexNet(original=True)
    assert network(torch.rand(1, 3, 224, 224)).numel() == 9216
    assert sum(weight.numel() for weight in network.parameters()) == 2_334_080
    maps = torch.rand(1, 9, 1, 1) * 100
    by_the_paper = maps[0, 4] / (2 + 1e-4 * maps[0, 2:7].square().sum()) ** 0.75
    torch.testing.assert_close(network.features[2](maps)[0, 4], by_the_paper)


def test_weights_that_cannot_be_had_are_never_replaced_by_random_ones(monkeypatch, tmp_path):
    def offline(*_, **__):
        raise OSError("no route")

    monkeypatch.setattr(torch.hub, "load_state_dict_from_url", offline)
    with pytest.raises(UserError, match="--set weights=FILE"):
        backbone("alexnet")
    torch.save({"other": torch.zeros(1)}, tmp_path / "other.pth")
    with pytest.raises(UserError, match="doesn't hold weights for alexnet"):
        backbone("alexnet", weights=str(tmp_path / "other.pth"))


@pytest.mark.parametrize("name", ["hf-hub:someone/model", "local-dir:/tmp", "resnet18.nothing"])
def test_only_timms_own_names_are_built(name):
    with pytest.raises(UserError, match="unknown backbone"):
        backbone(name, weights="none")


def test_frozen_stages_keep_their_statistics_too():
    network = backbone("resnet10t", weights="none", resolution=32)
    network.freeze(2)
    before = {key: value.clone() for key, value in network.state_dict().items()}
    network.train()(torch.rand(4, 3, 32, 32)).sum().backward()
    changed = {key for key, value in network.state_dict().items() if not value.equal(before[key])}
    assert {key.split(".")[1] for key in changed} == {"layer2", "layer3", "layer4"}
    assert network.body.layer1[0].conv1.weight.grad is None


@pytest.mark.parametrize("training", [True, False])
def test_ststnet_equals_three_separate_streams(training):
    torch.manual_seed(0)
    network, flow = (
        STSTNet(3, dropout=0).double().train(training),
        torch.randn(5, 3, 28, 28).double(),
    )
    nn.init.normal_(network.norm.weight)  # negative gains too
    streams = []
    for part in (slice(0, 3), slice(3, 8), slice(8, 16)):
        weight, bias = network.convolution.weight[part], network.convolution.bias[part]
        maps = nn.functional.conv2d(flow, weight, bias, padding=2).relu()
        norm = [torch.zeros(16), torch.ones(16), network.norm.weight, network.norm.bias]
        maps = nn.functional.batch_norm(maps, *(v[part].double() for v in norm), training)
        streams.append(nn.functional.max_pool2d(maps, 3, 3, 1))
    expected = network.output(nn.functional.avg_pool2d(torch.cat(streams, 1), 2).flatten(1))
    found, weights = network(flow), list(network.parameters())
    torch.testing.assert_close(found, expected)
    if training:
        gradients = [torch.autograd.grad(out.square().sum(), weights) for out in (found, expected)]
        torch.testing.assert_close(*gradients)


def test_fourier_features_approximate_the_rbf_kernel():
    torch.manual_seed(0)
    rows = torch.randn(20, 10) / 3
    mapped = FourierFeatures(10, 16384, gamma=0.5)(rows)
    assert (mapped @ mapped.T).numpy() == pytest.approx(rbf_kernel(rows, gamma=0.5), abs=0.04)


def test_balance_gives_each_branch_the_same_share():
    features = torch.cat([torch.randn(50, 300) * 100 + 7, torch.randn(50, 4)], 1)
    balance = Balance([300, 4])
    balance.fit(features)
    shares = [part.square().sum(1).mean().item() for part in balance(features).split([300, 4], 1)]
    assert shares == pytest.approx([0.5, 0.5], abs=1e-4)


@pytest.mark.parametrize("name", ["alexnet", "test_vit"])
def test_a_resolution_that_cannot_work_is_refused(name):
    with pytest.raises(UserError, match="resolution of"):
        backbone(name, weights="none", resolution=32)


@pytest.mark.parametrize("grey", [False, True])
def test_a_standardising_backbone_ignores_exposure_and_contrast(grey):
    network = backbone("resnet10t", weights="none", resolution=32, grey=grey, standardise=True)
    images = torch.rand(2, 3, 32, 32, generator=torch.Generator().manual_seed(0))
    changed = images * torch.tensor([0.5, 0.7]).view(2, 1, 1, 1) + 0.2
    expected = network.eval()(images)
    assert (network(changed) - expected).norm() < 0.01 * expected.norm()


@pytest.mark.parametrize("least_gain", [0.1, -0.5])
def test_the_fused_layer_equals_the_four_that_it_stands_for(least_gain):
    norm = torch.nn.BatchNorm2d(4).double()
    norm.weight.data, norm.bias.data = (
        torch.linspace(least_gain, 2, 4).double(),
        torch.randn(4).double(),
    )
    layers = nn.Sequential(nn.Conv2d(3, 4, 3, padding=(2, 1)).double(), nn.ReLU(), norm)
    inputs = torch.randn(5, 3, 7, 12).double().contiguous(memory_format=torch.channels_last)
    found, weights = [], torch.randn(5, 4, 3, 4).double()
    for fused in (True, False):
        own, x = copy.deepcopy(layers), inputs.clone().requires_grad_()
        out = (
            convolve_norm_pool(x, own[0], own[2], 3, 1)
            if fused
            else torch.max_pool2d(own(x), 3, 3, 1)
        )
        gradients = torch.autograd.grad(out, [x, *own.parameters()], weights)
        found.append([out, gradients, own.state_dict()])
    torch.testing.assert_close(*found)


@pytest.mark.parametrize("chance", [0, 0.2, 0.5, 0.9])
def test_ststnets_own_dropout_zeroes_its_share_of_every_channel_and_keeps_the_mean(chance):
    torch.manual_seed(0)
    kept = _quick_dropout(torch.ones(200, 16, 10, 10), chance)
    assert ((kept == 0).float().mean((0, 2, 3)) - chance).abs().max() < 0.015
    assert kept.max() == pytest.approx(1 / (1 - chance))
