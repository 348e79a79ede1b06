"""The contract that every classifier keeps."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.utils.estimator_checks import check_estimator

from fer.classical.catalog import CLASSIFIERS
from fer.classical.hmm import HMM
from fer.classical.id3 import ID3
from fer.classical.knn import KNN
from fer.classical.points import Points
from fer.classical.prototypes import LVQ
from fer.classical.svm import SVM

VARIANTS = [
    *(make() for make in CLASSIFIERS.values()),
    SVM("rbf", C=[1, 10], gamma=[0.5, 2]),
    SVM("poly"),
    SVM("chi2"),
    SVM(pca=0.9),
    KNN([1, 3], "chi2"),
    KNN(pca=5),
    ID3(discriminant=False, pca=None),
    LVQ(prototypes=2),
    HMM(states=2, covariance="full", pca=4),
]
each_variant = pytest.mark.parametrize("variant", VARIANTS, ids=repr)


def wide_rows(rows=60, seed=0):
    """Three classes in (rows, 4, 50) histograms: more dimensions than rows."""
    random = np.random.default_rng(seed)
    labels = np.arange(rows) % 3
    centres = np.random.default_rng(99).random((3, 4, 50))
    return (centres[labels] + random.random((rows, 4, 50))).astype(np.float32), labels


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("name", CLASSIFIERS)
def test_passes_scikit_learns_checks(name):
    check_estimator(CLASSIFIERS[name]())


@each_variant
def test_learns_wide_rows_and_survives_storage(variant):
    (rows, labels), (unseen, truth) = wide_rows(), wide_rows(seed=1)
    fitted = clone(variant).fit(rows, labels)
    scores = fitted.predict_proba(unseen)
    assert (scores.argmax(1) == truth).mean() > 0.75
    np.testing.assert_allclose(scores.sum(1), 1)

    state = fitted.state()
    assert all(array.dtype.kind in "if" for array in state.values())
    restored = clone(variant).restore(state)
    np.testing.assert_allclose(restored.score_points(Points.of(unseen)), scores, atol=1e-6)


@each_variant
def test_a_shared_table_changes_nothing_and_leaks_nothing(variant):
    rows, labels = wide_rows()
    train, test = np.arange(48), np.arange(48, 60)

    def fit(features):
        points = Points.of(features).tabulated(variant.shared_metric)
        fitted = clone(variant).fit_points(points[train], labels[train], train // 6)
        return fitted.state(), fitted.score_points(points[test])

    state, scores = fit(rows)
    alone = clone(variant).fit(rows[train], labels[train], groups=train // 6)
    np.testing.assert_allclose(scores, alone.predict_proba(rows[test]), atol=2e-3)

    rows[test] = 50 * wide_rows(12, seed=5)[0]
    changed, _ = fit(rows)
    assert {k: v.tobytes() for k, v in state.items()} == {
        k: v.tobytes() for k, v in changed.items()
    }


@each_variant
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("labels", [[2], [2, 2, 2], [0, 2], [0, 0, 0, 0, 1, 2]], ids=str)
@pytest.mark.parametrize("constant", [False, True])
def test_takes_awkward_training_sets(variant, labels, constant):
    rows = wide_rows()[0]
    training = np.ones_like(rows[: len(labels)]) if constant else rows[: len(labels)]
    scores = clone(variant).fit(training, labels).predict_proba(rows)
    assert scores.shape == (60, len(set(labels)))
    np.testing.assert_allclose(scores.sum(1), 1)


def test_a_linear_svm_stores_no_training_row():
    state = SVM().fit(*wide_rows()).state()
    assert not any(60 in array.shape for array in state.values())
    assert not SVM().holds_training_data
    assert SVM("rbf").holds_training_data
