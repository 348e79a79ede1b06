import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from fer.core.targets import Classes, Continuous, MultiLabel
from fer.core.targets.multilabel import best_thresholds


def example(target, seed=0, rows=200):
    random, width = np.random.default_rng(seed), len(target.names)
    noise = random.normal(size=(rows, width))
    if isinstance(target, Classes):
        labels = random.integers(width, size=rows)
        scores = np.exp(noise + np.eye(width)[labels])
        return labels, scores / scores.sum(1, keepdims=True)
    if isinstance(target, MultiLabel):
        labels = (random.random((rows, width)) < 0.2).astype(int)
        return labels, 1 / (1 + np.exp(1 - noise - 2 * labels))
    labels = random.normal(3, 2, (rows, width))
    return labels, 0.6 * labels + noise


CLASSES, UNITS = Classes(names=tuple("abc")), MultiLabel.of_units([4, 12, 17])
NUMBERS = Continuous(names=("valence", "arousal"))


def test_class_metrics_match_scikit_learn():
    labels, scores = example(CLASSES)
    scores[:9] = np.nan  # no answer, which counts as an error
    said = np.where(np.arange(200) < 9, -1, scores.argmax(1))
    known = {"labels": [0, 1, 2]}
    assert CLASSES.measure(labels, scores) == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(labels, said),
            "uf1": metrics.f1_score(labels, said, average="macro", **known),
            "uar": metrics.recall_score(labels, said, average="macro", **known),
            "weighted_f1": metrics.f1_score(labels, said, average="weighted", **known),
        }
    )


def test_action_unit_f1_matches_scikit_learn():
    labels, scores = example(UNITS)
    expected = metrics.f1_score(labels, scores >= 0.5, average="macro")
    assert UNITS.measure(labels, scores)["f1"] == pytest.approx(expected)


def test_ccc_and_rmse_match_torchmetrics_and_scikit_learn():
    import torch
    from torchmetrics.functional import concordance_corrcoef

    labels, scores = example(NUMBERS, rows=20_000)  # its variances divide by n - 1, and Lin's by n
    ccc = concordance_corrcoef(torch.tensor(scores), torch.tensor(labels)).mean().item()
    rmse = metrics.root_mean_squared_error(labels, scores)
    assert NUMBERS.measure(labels, scores) == pytest.approx({"ccc": ccc, "rmse": rmse}, abs=2e-5)
    assert NUMBERS.measure(labels, labels) == pytest.approx({"ccc": 1, "rmse": 0})
    assert NUMBERS.measure(labels, NUMBERS.baseline(labels))["ccc"] == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("target", [CLASSES, UNITS, NUMBERS], ids=lambda target: target.kind)
def test_tallies_add_up_and_columns_read_back(target):
    labels, scores = example(target)
    predicted = target.decide(scores)
    by_group = target.tally_by(labels, predicted, np.arange(200) % 7, 7)
    assert by_group.sum(0) == pytest.approx(target.tally(labels, predicted))
    table = pd.DataFrame(target.label_columns(labels) | target.prediction_columns(scores))
    for found, expected in zip(target.read_columns(table), (labels, predicted), strict=True):
        assert np.array_equal(found, expected)


@pytest.mark.parametrize("seed", range(3))
def test_thresholds_reach_the_best_f1_of_the_precision_recall_curve(seed):
    labels, scores = example(UNITS, seed)
    scores = scores.round(1)  # with ties
    for truth, margins, threshold in zip(
        labels.T, scores.T, best_thresholds(labels, scores), strict=True
    ):
        precision, recall, _ = metrics.precision_recall_curve(truth, margins)
        best = (2 * precision * recall / (precision + recall + 1e-12)).max()
        assert metrics.f1_score(truth, margins >= threshold) == pytest.approx(best)
