import copy

import numpy as np
import pytest
import torch
from scipy import ndimage
from sklearn.metrics import hinge_loss
from torch import nn

from fer import UserError
from fer.core.method import Fold
from fer.models.flow_networks import STSTNet
from fer.training.albumentations import Albumentations
from fer.training.augment import NOISE_WIDTH, augment
from fer.training.batches import RowSource, epoch_plan
from fer.training.folds import train_folds
from fer.training.objective import losses
from fer.training.settings import TrainSettings
from fer.training.stack import copies_that_fit

FLOW = np.random.default_rng(0).normal(size=(30, 28, 28, 3))


def fold(rows, seed=0):
    return Fold(rows, rows % 3, rows, seed, epoch_size=24)


def any_network():
    layers = [nn.Conv2d(3, 4, 5, stride=4), nn.ReLU(), nn.BatchNorm2d(4), nn.Flatten()]
    return nn.Sequential(*layers, nn.Linear(144, 3))


def train(networks, folds, settings, data=FLOW, resident=False):
    source = RowSource(data, settings, torch.device("cpu"))
    source.resident = torch.from_numpy(data) if resident else None
    return train_folds(networks, folds, source, settings, classes=3, flow=True)


@pytest.mark.parametrize("make", [lambda: STSTNet(3, dropout=0), any_network])
@pytest.mark.parametrize(
    "options",
    [
        {"rotate": 10, "shift": 0.1, "erase": 0.5},
        {"head": "hinge", "optimizer": "sgd", "balance": "weights", "clip_gradient": 0.1},
    ],
)
def test_stacked_and_separate_training_agree(make, options):
    settings = TrainSettings(epochs=3, batch_size=7, cuda_graph=False, **options)
    folds = [fold(np.arange(24)), fold(np.arange(9, 30), 1), fold(np.arange(0, 30, 2), 2)]
    untrained = [make().double() for _ in folds]
    stacked, separate = copy.deepcopy(untrained), copy.deepcopy(untrained)
    history = train(stacked, folds, settings, resident=True)
    for index, network in enumerate(separate):
        assert train([network], [folds[index]], settings)[0] == pytest.approx(history[index])
        for name, value in network.state_dict().items():
            if value.is_floating_point():
                assert not value.equal(untrained[index].state_dict()[name])
                assert (value - stacked[index].state_dict()[name]).abs().max() < 1e-9


def test_the_stack_fits_the_memory_and_refuses_what_vmap_cannot_run():
    class Branching(nn.Linear):
        def forward(self, rows):
            return super().forward(rows if rows.sum() > 0 else -rows)

    batch = torch.randn(32, 3, 28, 28)
    for network in (STSTNet(3), any_network()):
        few, many = (copies_that_fit(network, batch, memory) for memory in (2**27, 2**30))
        assert 1 < few < 2**27 / batch.nbytes / 8 and 8 * few <= many < 8 * (few + 1)
    assert copies_that_fit(Branching(28, 3), batch, 2**30) == 1


def test_a_loss_that_turns_nan_stops_training():
    with pytest.raises(UserError, match="diverged"):
        train([any_network().double()], [fold(np.arange(24))], TrainSettings(), FLOW * np.nan)


def test_batches_are_full_and_balanced():
    labels = np.repeat([0, 1, 2], [50, 10, 5])
    uneven = Fold(np.arange(65), labels, labels, 0, 65)
    positions, _ = epoch_plan(uneven, 0, TrainSettings(batch_size=32))
    assert positions.shape == (3, 32)
    assert np.abs(np.bincount(labels[positions.ravel()]) - 32).max() <= 6
    positions, _ = epoch_plan(uneven, 0, TrainSettings(batch_size=32, balance="none"))
    assert set(positions.ravel()) == set(range(65))


def test_the_losses_equal_the_references():
    outputs, labels = torch.randn(20, 3), torch.arange(20) % 3
    targets = torch.eye(3)[labels]
    torch.testing.assert_close(
        losses(outputs, targets, TrainSettings(label_smoothing=0.1)).mean(),
        nn.functional.cross_entropy(outputs, labels, label_smoothing=0.1),
    )
    one_versus_all = sum(hinge_loss(labels == c, outputs[:, c]) for c in range(3))
    assert losses(outputs, targets, TrainSettings(head="hinge")).mean() == pytest.approx(
        one_versus_all
    )


@pytest.mark.parametrize("warp", [{}, {"zoom": 0.1}])
def test_mirroring_flow_negates_its_horizontal_part(warp):
    flow, noise = torch.randn(2, 3, 8, 8), torch.zeros(2, NOISE_WIDTH)
    noise[:, 0] = torch.tensor([-1, 1])
    found = augment(flow, noise, TrainSettings(**warp), flow=True)
    mirrored = flow[0].flip(-1) * torch.tensor([-1, 1, 1])[:, None, None]
    torch.testing.assert_close(found, torch.stack([mirrored, flow[1]]))


def test_rotated_flow_is_the_flow_of_the_rotated_picture():
    height = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(16, 16)), 2)

    def slope(picture):
        down, across = np.gradient(picture)
        return torch.tensor(np.stack([across, down, picture])[None])

    noise = torch.zeros(1, NOISE_WIDTH).double()
    noise[0, 1] = 1
    found = augment(slope(height), noise, TrainSettings(rotate=90), flow=True)
    torch.testing.assert_close(found, slope(np.rot90(height)))


def test_albumentations_is_seeded_and_checked():
    images = np.random.default_rng(0).integers(0, 255, (2, 16, 16, 3), np.uint8)
    noisy = Albumentations([{"OneOf": {"transforms": [{"GaussNoise": None}], "p": 1}}])
    assert np.array_equal(noisy(images, 1), noisy(images, 1))
    assert not np.array_equal(noisy(images, 1), noisy(images, 2))
    with pytest.raises(UserError, match="Did you mean 'blur_limit'"):
        Albumentations([{"Blur": {"blur_limt": 3}}])
