"""Change a held-out subject's pixels and labels: that fold's fitted state must stay identical."""

from pathlib import Path

import numpy as np
import pytest

from fer.classical.catalog import CLASSIFIERS
from fer.core.arrays import Arrays
from fer.core.method import Task
from fer.evaluation.jobs import Annotations, Job
from fer.features.catalog import FEATURES
from fer.methods.catalog import build_method, configure, keys_of
from fer.methods.documents import documents_of, presets

SUBJECTS = np.repeat(np.arange(4), 6)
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
]


def build(method, weights):
    (document,) = documents_of([method], "clip", Path()).values()
    small = {"epochs": 2, "size": 48, "resolution": 64, "frames": 7}
    keys = keys_of(document)
    settings = {key: value for key, value in small.items() if key in keys}
    if method == "finetune":
        settings = {"from": "ferplus", "epochs": 1}
    elif method == "timm-softmax":
        settings |= {"weights": "none", "backbone": "resnet10t"}
    elif "weights" in keys and "weights" not in document:
        settings["weights"] = weights
    document = configure({"m": document}, settings)["m"]
    return build_method("m", document, Task("clip", "faces", ("a", "b", "c")))


def states(method, held_out_seed):
    """Fit the folds of subjects 0 and 1 together, with subject 0's data drawn from this seed."""
    held_out, prepared = SUBJECTS == 0, {}
    for recipe in method.recipes:
        rows, other = (
            np.random.default_rng(seed).uniform(0, 255, (24, *recipe.shape))
            for seed in (0, held_out_seed)
        )
        rows[held_out] = other[held_out] / held_out_seed
        prepared[recipe] = Arrays(
            (rows / 128 - 1 if recipe.clip == "flow" else rows).astype(recipe.dtype), recipe
        )
    labels = np.where(held_out, held_out_seed, np.arange(24) % 3)
    annotations = Annotations(labels, SUBJECTS.astype(str), None)
    jobs = [
        Job(0, str(s), np.flatnonzero(s != SUBJECTS), np.flatnonzero(s == SUBJECTS), 18)
        for s in (0, 1)
    ]
    models = method.fit(method.encode(prepared), [annotations.fold(job) for job in jobs])
    return [{key: value.copy() for key, value in model.state().items()} for model in models]


def same(first, second):
    return first.keys() == second.keys() and all(np.array_equal(first[k], second[k]) for k in first)


@pytest.mark.parametrize("method", METHODS, ids=str)
def test_a_fold_learns_nothing_from_its_test_subject(method, random_alexnet):
    before, after = (states(build(method, random_alexnet), seed) for seed in (1, 2))
    assert same(before[0], after[0])
    assert not same(before[1], after[1])  # the fold that trains on that subject does change
