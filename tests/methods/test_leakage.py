"""Change a held-out subject's pixels and labels: that fold's fitted state must stay identical."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from lightning import LightningModule
from torch import nn

from fer.classical.catalog import CLASSIFIERS
from fer.core.arrays import Arrays
from fer.core.method import Prepared, SecondCorpus, Task
from fer.core.targets import Classes, Continuous, MultiLabel
from fer.evaluation.jobs import Annotations, Job
from fer.features.catalog import FEATURES
from fer.methods.catalog import configure, keys_of, method_for
from fer.methods.documents import documents_of, presets

SUBJECTS = np.repeat(np.arange(4), 6)
CLASSES = Classes(names=("a", "b", "c"))


class TwoStream(nn.Module):
    def __init__(self, num_classes):
        super().__init__()
        self.onset, self.flow = (nn.Conv2d(3, 2, 4, stride=4) for _ in range(2))
        self.output, self.units = nn.Linear(4, num_classes), nn.Linear(4, 2)

    def forward(self, onset, flow):
        embedding = torch.cat([self.onset(onset).amax((2, 3)), self.flow(flow).amax((2, 3))], 1)
        return self.output(embedding), embedding

    def loss(self, outputs, batch):
        logits, embedding = outputs
        same = (batch.subjects[:, None] == batch.subjects).float()
        units = (self.units(embedding) - batch.action_units).square().mean()
        return batch.default_loss(logits) + units + (same * (embedding @ embedding.T)).mean()


class OwnSteps(LightningModule):
    def __init__(self, num_classes):
        super().__init__()
        self.layers = nn.Sequential(
            nn.AdaptiveAvgPool2d(2), nn.Flatten(), nn.Linear(12, num_classes)
        )

    def forward(self, inputs):
        return self.layers(inputs)

    def training_step(self, batch):
        return nn.functional.cross_entropy(self(batch[0]), batch[1])

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)


SEARCH = {"extends": "lbp+svm", "kernel": "rbf", "C": [1, 10], "gamma": [0.5, 2], "pca": 5}
METHODS = [
    *presets(),
    *(f"{features}+svm" for features in [*FEATURES, "alexnet", "ferplus"]),
    *(f"dct+{classifier}" for classifier in CLASSIFIERS if classifier != "svm"),
    SEARCH,
    {"members": ["hog+knn", "dct-hinge"]},
    {"extends": "dct-hinge", "kernel": "rbf", "fourier_features": 64, "stack": 2},
    {"extends": "fusion-softmax", "freeze": 3, "stack": 2, "clip_gradient": 0.1, "rotate": 5},
    {"extends": "ststnet", "stack": 2, "clip_gradient": 0.1},
    {"network": TwoStream, "stack": 2, "rotate": 5},
    {"network": OwnSteps, "keep": "best"},
    {"extends": "ststnet", "stack": 2, "mixup": 0.4, "loss": "focal", "optimizer": "radam"},
    {"extends": "ststnet", "stack": 2, "optimizer": "adafactor", "schedule": "ReduceLROnPlateau"},
    {"extends": "ststnet", "stack": 2, "search": {"learning_rate": [1e-4, 1e-2]}},
    {"extends": "ststnet", "stack": 2, "keep": "best", "patience": 1},
    {"extends": "ststnet", "stack": 2, "pretrain": "second.csv"},
    {"extends": "dct-hinge", "views": ["onset", "flow"], "baseline": "subject"},
    {"extends": "dct-hinge", "clip": "sequence", "temporal": "gru", "stack": 2},
    {"extends": "ststnet", "baseline": "subject"},
    {"extends": "dct+svm", "baseline": "subject", "mirror": True},
    {"extends": "dct+svm", "baseline": "reference"},
]
FOR_EVERY_TARGET = [
    "recommended-flow",
    "dct+knn",
    {"extends": "ststnet", "stack": 2},
    {"extends": "dct-hinge", "search": {"weight_decay": [1e-3, 0.1]}},
    {"members": ["flow+svm", "ststnet"], "inner_folds": 2},
]


def build(method, weights, target=CLASSES):
    (document,) = documents_of([method], "clip", Path()).values()
    small = {"epochs": 2, "size": 48, "resolution": 64, "frames": 7, "width": 16, "depth": 1}
    keys = keys_of(document)
    settings = {key: value for key, value in small.items() if key in keys}
    if method == "finetune":
        settings = {"from": "ferplus", "epochs": 1}
    elif method == "timm-softmax":
        settings |= {"weights": "none", "backbone": "resnet10t"}
    elif "weights" in keys and "weights" not in document:
        settings["weights"] = weights
    document = configure({"m": document}, settings)["m"]
    return method_for("m", document, Task("clip", "faces", target))


def states(method, held_out_seed):
    """Fit the folds of subjects 0 and 1 together, with subject 0's data drawn from this seed."""
    held_out, arrays, target = SUBJECTS == 0, {}, method.task.target
    for index, recipe in enumerate(method.recipes):
        rows, other = (
            np.random.default_rng([seed, index]).uniform(0, 255, (24, *recipe.shape))
            for seed in (0, held_out_seed)
        )
        rows[held_out] = other[held_out] / held_out_seed
        arrays[recipe] = Arrays(
            (rows if recipe.view.is_image else rows / 128 - 1).astype(recipe.dtype), recipe
        )
    classes = np.where(held_out, held_out_seed, np.arange(24) % 3)
    units = np.stack([classes == 1, classes > 0], 1).astype(int)
    labels = {"softmax": classes, "sigmoid": units, "identity": units * 0.7}[target.link]
    annotations = Annotations(labels, SUBJECTS.astype(str), action_units=units)
    jobs = [
        Job(0, str(s), np.flatnonzero(s != SUBJECTS), np.flatnonzero(s == SUBJECTS), 18)
        for s in (0, 1)
    ]
    # The corpus to pretrain on is the main one again, so it has every test subject.
    prepared = Prepared(arrays, annotations.subjects)
    whole = annotations.fold(Job(0, "all", np.arange(24), np.arange(0), 24))
    second = SecondCorpus(method.task, prepared, whole, [(job.test, job.test) for job in jobs])
    prepared = replace(prepared, second_corpora={method.config.second_corpus: second})
    models = method.fit(method.encode(prepared), [annotations.fold(job) for job in jobs])
    return [{key: value.copy() for key, value in model.state().items()} for model in models]


def same(first, second):
    return first.keys() == second.keys() and all(np.array_equal(first[k], second[k]) for k in first)


@pytest.mark.parametrize("method", METHODS, ids=lambda method: str(method).replace(" ", ""))
def test_a_fold_learns_nothing_from_its_test_subject(method, random_alexnet):
    before, after = (states(build(method, random_alexnet), seed) for seed in (1, 2))
    assert same(before[0], after[0])
    assert not same(before[1], after[1])  # the fold that trains on that subject does change


@pytest.mark.parametrize("method", FOR_EVERY_TARGET, ids=str)
@pytest.mark.parametrize(
    "target", [MultiLabel.of_units([4, 12]), Continuous(names=("v", "a"))], ids=lambda t: t.kind
)
def test_the_same_holds_for_units_and_numbers(method, target):
    before, after = (states(build(method, None, target), seed) for seed in (1, 2))
    assert same(before[0], after[0])
    assert not same(before[1], after[1])
