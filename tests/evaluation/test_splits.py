from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from fer import UserError
from fer.core.samples import Sample, Samples
from fer.core.targets import Classes
from fer.evaluation.metrics import summarise
from fer.evaluation.splits import Scheme, Split


def corpus(seed=0, subjects=True, count=60):
    random = np.random.default_rng(seed)
    rows = tuple(
        Sample(
            str(index),
            Path(),
            "abc"[index % 3],
            str(random.integers(6)) if subjects else "",
            random.choice(["x", "y"]),
        )
        for index in range(count)
    )
    return Samples("test", "all", "faces", Classes(names=tuple("abc")), rows)


def splits(text, samples, seed=0):
    return Scheme.parse(text, samples).splits(samples, np.arange(len(samples)), seed)


@pytest.mark.parametrize("text", [None, "kfold:4", "holdout:0.25", "cross-dataset"])
@pytest.mark.parametrize("seed", range(5))
def test_no_person_is_on_both_sides(text, seed):
    samples = corpus(seed)
    folds = splits(text, samples, seed)
    for fold in folds:
        assert not set(samples.people[fold.train]) & set(samples.people[fold.test])
        assert sorted([*fold.train, *fold.test]) == list(range(60))
    tested = np.concatenate([fold.test for fold in folds])
    if text == "holdout:0.25":
        assert len(set(samples.people[tested])) == round(len(set(samples.people)) / 4)
    else:
        assert sorted(tested) == list(range(60))


def test_the_same_id_in_two_corpora_is_two_people():
    assert len(splits("loso", corpus())) == 12


def test_sample_holdout_is_stratified_marked_and_differs_by_seed():
    samples = corpus()
    (first,), (second,) = (splits("sample-holdout:0.6", samples, seed) for seed in (0, 1))
    assert np.bincount(samples.labels[first.test]).tolist() == [12, 12, 12]
    assert set(first.test) != set(second.test)
    assert Scheme("sample-holdout", 0.6).shares_subjects(samples)
    assert not Scheme("kfold", 3).shares_subjects(samples)
    assert Scheme("kfold", 3).shares_subjects(corpus(subjects=False))


def test_a_split_cannot_be_built_with_a_subject_on_two_sides():
    with pytest.raises(UserError, match="both sides: p"):
        Split("test", np.array([0]), np.array([1]), np.array(["p", "p"]))


@pytest.mark.parametrize(
    ("text", "subjects", "message"),
    [
        (None, False, "neither subject ids nor an official split"),
        ("loso", False, "needs subject ids"),
        ("kfold:50", True, "more subjects"),
        ("kfold:1", True, "should read kfold:K"),
        ("kfold:2.5", True, "should read kfold:K"),
        ("holdout:20", True, "should read holdout:FRACTION"),
        ("losso", True, "Did you mean 'loso'"),
        ("official", True, "no official split"),
    ],
)
def test_impossible_splits_are_explained(text, subjects, message):
    with pytest.raises(UserError, match=message):
        splits(text, corpus(subjects=subjects))


def test_pooled_scores_equal_scikit_learns():
    random = np.random.default_rng(0)
    columns = {key: random.choice(list("abc"), 90) for key in ("label", "predicted", "dataset")}
    table = pd.DataFrame(columns).assign(method="m", seed=0)
    found = summarise(table, Classes(names=tuple("abc")))["m"]
    for scores, rows in [(found, table), (found["per_dataset"]["b"], table[table.dataset == "b"])]:
        pair = rows["label"], rows["predicted"]
        assert scores["accuracy"] == pytest.approx(metrics.accuracy_score(*pair))
        assert scores["uf1"] == pytest.approx(metrics.f1_score(*pair, average="macro"))
        assert scores["uar"] == pytest.approx(metrics.balanced_accuracy_score(*pair))
        assert scores["weighted_f1"] == pytest.approx(metrics.f1_score(*pair, average="weighted"))
