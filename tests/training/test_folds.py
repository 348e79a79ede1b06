import copy
from collections import OrderedDict

import numpy as np
import pytest
import torch
from scipy import ndimage
from sklearn.metrics import hinge_loss
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy
from torch.optim import lr_scheduler
from torchvision.ops import sigmoid_focal_loss

from fer import UserError
from fer.core.method import Cluster, Fold
from fer.core.targets import Classes, Continuous, MultiLabel
from fer.core.views import FLOW, FRAME
from fer.models.networks.ststnet import STSTNet
from fer.training.albumentations import Albumentations
from fer.training.augment import MIXUP, augment
from fer.training.batch import Batch
from fer.training.groups import copies_that_fit, train_together
from fer.training.losses import built_in_loss
from fer.training.optimisers import make_optimizer, make_scheduler
from fer.training.plan import epoch_plan
from fer.training.score_map import ScoreMap
from fer.training.settings import Augmentation, Objective, TrainingConfig
from fer.training.sources import Fetcher, Source
from fer.training.step import TrainingStep
from fer.training.trainee import Trainee

CLASSES = Classes(names=("a", "b", "c"))
MAPS = np.random.default_rng(0).normal(size=(30, 28, 28, 3))


def config(**keys):
    groups = {name: field.annotation for name, field in TrainingConfig.model_fields.items()}
    del groups["own_steps"]
    return TrainingConfig(**{name: group.pick(keys) for name, group in groups.items()})


def fold(rows, seed=0):
    return Fold(rows, rows % 3, rows % 4, seed, epoch_size=24)


def any_network():
    layers = [nn.Conv2d(3, 4, 5, stride=4), nn.ReLU(), nn.BatchNorm2d(4), nn.Flatten()]
    return nn.Sequential(*layers, nn.Linear(144, 3))


class OwnLoss(nn.Sequential):
    def __init__(self):
        super().__init__(*any_network())

    def loss(self, outputs, batch):
        same = batch.subjects[:, None] == batch.subjects
        return batch.default_loss(outputs) + (same * (outputs @ outputs.T)).square().mean()


def trainee(network, fold, settings, data=MAPS):
    step = TrainingStep(network, {"flow": FLOW}, CLASSES, settings)
    return Trainee(network, step, ScoreMap(CLASSES), {"flow": Source(data, FLOW)}, fold)


def train(networks, folds, settings, data=MAPS):
    trainees = [trainee(*pair, settings, data) for pair in zip(networks, folds, strict=True)]
    fetcher = Fetcher(trainees[0].sources, settings.augmentation, torch.device("cpu"))
    train_together(trainees, fetcher, Cluster())
    return [[epoch["train_loss"] for epoch in one.epochs] for one in trainees]


@pytest.mark.parametrize("make", [lambda: STSTNet(3, dropout=0), any_network, OwnLoss])
@pytest.mark.parametrize(
    "options",
    [
        {"rotate": 10, "shift": 0.1, "erase": 0.5},
        {"loss": "hinge", "optimizer": "sgd", "balance": "weights", "clip_gradient": 0.1},
        {"loss": "focal", "mixup": 0.4, "optimizer": "torch.optim.RAdam"},
        {"loss": "torch.nn.CrossEntropyLoss", "schedule": "OneCycleLR", "warmup": 0},
    ],
)
def test_stacked_and_separate_training_agree(make, options):
    settings = config(
        epochs=3, batch_size=7, **options | ({"loss": "network"} if make is OwnLoss else {})
    )
    folds = [fold(np.arange(24)), fold(np.arange(9, 30), 1), fold(np.arange(0, 30, 2), 2)]
    untrained = [make().double() for _ in folds]
    stacked, separate = copy.deepcopy(untrained), copy.deepcopy(untrained)
    history = train(stacked, folds, settings)
    for index, network in enumerate(separate):
        assert train([network], [folds[index]], settings)[0] == pytest.approx(history[index])
        for name, value in network.state_dict().items():
            if value.is_floating_point():
                assert not value.equal(untrained[index].state_dict()[name])
                assert (value - stacked[index].state_dict()[name]).abs().max() < 1e-9


def test_the_stack_fits_the_memory_and_refuses_what_vmap_cannot_run():
    class Branching(nn.Sequential):
        def forward(self, rows):
            return super().forward(rows if rows.sum() > 0 else -rows)

    whole = Fold(np.arange(30), np.arange(30) % 3, np.arange(30), 0, 32)
    batch_bytes = 32 * 3 * 28 * 28 * 4
    for network in (STSTNet(3), any_network()):
        few, many = (copies_that_fit(trainee(network, whole, config()), m) for m in (2**27, 2**30))
        assert 1 < few < 2**27 / batch_bytes / 8 and 8 * few <= many < 8 * (few + 1)
    assert copies_that_fit(trainee(Branching(*any_network()), whole, config(stack=4))) == 1


def test_a_loss_that_turns_nan_stops_training():
    with pytest.raises(UserError, match="diverged"):
        train([any_network().double()], [fold(np.arange(24))], config(), MAPS * np.nan)


def test_batches_are_full_and_balanced():
    labels = np.repeat([0, 1, 2], [50, 10, 5])
    uneven = Fold(np.arange(65), labels, labels, 0, 65)
    positions, _ = epoch_plan(uneven, 0, config(batch_size=32))
    assert positions.shape == (3, 32)
    assert np.abs(np.bincount(labels[positions.ravel()]) - 32).max() <= 6
    positions, _ = epoch_plan(uneven, 0, config(batch_size=32, balance="none"))
    assert set(positions.ravel()) == set(range(65))


def loss_of(outputs, targets, target=CLASSES, **keys):
    batch = Batch({}, targets, targets, torch.ones(len(targets)))
    return built_in_loss(Objective(**keys), target)(outputs, batch)


def test_the_losses_equal_the_references():
    outputs, labels = torch.randn(20, 3), torch.arange(20) % 3
    targets, close = torch.eye(3)[labels], torch.testing.assert_close
    close(
        loss_of(outputs, targets, label_smoothing=0.1),
        cross_entropy(outputs, labels, label_smoothing=0.1),
    )
    one_versus_all = sum(hinge_loss(labels == c, outputs[:, c]) for c in range(3))
    assert loss_of(outputs, targets, loss="hinge") == pytest.approx(one_versus_all)
    each = cross_entropy(outputs, labels, reduction="none")
    close(loss_of(outputs, targets, loss="focal"), ((1 - (-each).exp()) ** 2 * each).mean())

    units, flags = MultiLabel.of_units([1, 2, 4]), (torch.rand(20, 3) < 0.3).float()
    close(loss_of(outputs, flags, units), 3 * binary_cross_entropy_with_logits(outputs, flags))
    close(
        loss_of(outputs, flags, units, loss="focal"),
        3 * sigmoid_focal_loss(outputs, flags, -1, 2, "mean"),
    )

    numbers, values = Continuous(names=("a", "b", "c")), 2 * outputs + torch.randn(20, 3) + 1
    x, y = outputs.numpy(), values.numpy()
    lin = [
        2 * np.cov(a, b, bias=True)[0, 1] / (a.var() + b.var() + (a.mean() - b.mean()) ** 2)
        for a, b in zip(x.T, y.T, strict=True)
    ]
    assert loss_of(outputs, values, numbers, loss="ccc") == pytest.approx(3 - sum(lin), abs=1e-5)


def test_soft_labels_are_the_votes_unless_turned_off():
    votes = np.tile([0.6, 0.4, 0.0], (30, 1))
    voted = Fold(np.arange(30), np.zeros(30, int), np.arange(30), 0, 30, votes)
    for soft, expected in ((True, votes[0]), (False, [1, 0, 0])):
        network = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(3, 3)).double()
        train([network], [voted], config(soft_labels=soft, epochs=150, learning_rate=0.3), MAPS * 0)
        assert network[2].bias.softmax(0).tolist() == pytest.approx(expected, abs=0.02)


def test_mixup_mixes_inputs_and_losses_by_the_same_share():
    network, settings = any_network().eval(), config(mixup=1, mirror=False)
    step, labels, inputs = (
        TrainingStep(network, {"flow": FLOW}, CLASSES, settings),
        torch.arange(6) % 3,
        torch.randn(6, 3, 28, 28),
    )
    noise = torch.full((6, MIXUP + 1), 0.3)
    outputs, loss = step(
        step.augment(Batch({"flow": inputs}, labels, torch.eye(3)[labels], torch.ones(6)), noise)
    )
    torch.testing.assert_close(outputs, network(0.3 * inputs + 0.7 * inputs.roll(1, 0)))
    torch.testing.assert_close(
        loss, 0.3 * cross_entropy(outputs, labels) + 0.7 * cross_entropy(outputs, labels.roll(1))
    )


@pytest.mark.parametrize(
    ("keys", "reference"),
    [
        ({"schedule": "cosine"}, lambda o: lr_scheduler.CosineAnnealingLR(o, 30)),
        ({"schedule": "linear"}, lambda o: lr_scheduler.LinearLR(o, 1, 0, 30)),
        ({"schedule": "step"}, lambda o: lr_scheduler.StepLR(o, 10)),
        ({"schedule": "constant", "warmup": 0.2}, lambda o: lr_scheduler.LinearLR(o, 1 / 6, 1, 5)),
        ({"schedule": "CosineAnnealingLR"}, lambda o: lr_scheduler.CosineAnnealingLR(o, 30)),
    ],
)
def test_schedules_equal_torchs(keys, reference):
    settings = config(**{"warmup": 0} | keys).optimisation
    ours, theirs = (
        make_optimizer(nn.Linear(1, 1).named_parameters(), settings, ()) for _ in range(2)
    )
    schedulers = make_scheduler(ours, settings, 30, 3), reference(theirs)
    for _ in range(30):
        assert ours.param_groups[0]["lr"] == pytest.approx(theirs.param_groups[0]["lr"])
        for scheduler in schedulers:
            scheduler.optimizer.step()
            scheduler.step()


def test_the_backbone_moves_at_its_own_rate():
    *layers, output = any_network()
    network = nn.Sequential(OrderedDict(backbone=nn.Sequential(*layers), output=output)).double()
    before = copy.deepcopy(network)
    keys = {"learning_rate": 1e-2, "backbone_learning_rate": 1e-4, "weight_decay": 0, "warmup": 0}
    train([network], [fold(np.arange(24))], config(epochs=1, batch_size=24, **keys))
    # Adam's first step moves each weight by the rate.
    for name, rate in (("backbone.0.weight", 1e-4), ("output.weight", 1e-2)):
        moved = (network.get_parameter(name) - before.get_parameter(name)).abs().median()
        assert moved.item() == pytest.approx(rate, rel=0.01)


@pytest.mark.parametrize("copies", [1, 2])
def test_bfloat16_rounds_the_arithmetic_and_still_learns(copies):
    untrained, folds = [any_network() for _ in range(copies)], [fold(np.arange(24))] * copies
    exact, rounded = (
        train(
            copy.deepcopy(untrained),
            folds,
            config(epochs=12, learning_rate=0.01, precision=one, mirror=False),
        )[0]
        for one in ("float32", "bfloat16")
    )
    assert rounded != exact and rounded == pytest.approx(exact, abs=0.05)
    assert rounded[-1] < rounded[0] / 2


def test_a_warp_keeps_an_image_from_0_to_1():
    edges, noise = (torch.rand(8, 3, 16, 16) < 0.5).float(), torch.rand(8, MIXUP) * 2 - 1
    warped = augment(edges, noise, Augmentation(shift=0.02), FRAME)
    assert (warped.min(), warped.max()) == (0, 1)


@pytest.mark.parametrize("warp", [{}, {"zoom": 0.1}])
def test_mirroring_flow_negates_its_horizontal_part(warp):
    flow, noise = torch.randn(2, 3, 8, 8), torch.zeros(2, MIXUP)
    noise[:, 0] = torch.tensor([-1, 1])
    found = augment(flow, noise, Augmentation(**warp), FLOW)
    mirrored = flow[0].flip(-1) * torch.tensor([-1, 1, 1])[:, None, None]
    torch.testing.assert_close(found, torch.stack([mirrored, flow[1]]))


def test_rotated_flow_is_the_flow_of_the_rotated_picture():
    height = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(16, 16)), 2)

    def slope(picture):
        down, across = np.gradient(picture)
        return torch.tensor(np.stack([across, down, picture])[None])

    noise = torch.zeros(1, MIXUP).double()
    noise[0, 1] = 1
    found = augment(slope(height), noise, Augmentation(rotate=90), FLOW)
    torch.testing.assert_close(found, slope(np.rot90(height)))


def test_albumentations_is_seeded_and_checked():
    images = np.random.default_rng(0).integers(0, 255, (2, 16, 16, 3), np.uint8)
    noisy = Albumentations([{"OneOf": {"transforms": [{"GaussNoise": None}], "p": 1}}])
    assert np.array_equal(noisy(images, [1, 2]), noisy(images, [1, 2]))
    assert not np.array_equal(noisy(images, [1, 2]), noisy(images, [2, 3]))
    with pytest.raises(UserError, match="Did you mean 'blur_limit'"):
        Albumentations([{"Blur": {"blur_limt": 3}}])
