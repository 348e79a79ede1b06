from functools import partial

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import make_circles, make_classification
from sklearn.decomposition import PCA
from sklearn.metrics import f1_score
from sklearn.metrics.pairwise import additive_chi2_kernel, chi2_kernel
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC, LinearSVC

from fer.classical import svm
from fer.classical.layers import run_layers
from fer.classical.pca import principal_components
from fer.classical.points import Points
from fer.classical.svm import SVM


def problem(classes=3, width=30):
    rows, labels = make_classification(
        150,
        width,
        n_informative=6,
        n_classes=classes,
        weights=[0.6, 0.2][: classes - 1],
        random_state=0,
    )
    return rows - rows.min(), labels


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly", "chi2"])
def test_equals_balanced_one_versus_rest_libsvm(kernel, classes):
    rows, labels = problem(classes)
    train, test = rows[:100], rows[100:]
    ours = SVM(kernel, C=3, gamma=0.7).fit(train, labels[:100]).decision_function(test)

    if kernel == "chi2":
        gamma = 0.7 / -additive_chi2_kernel(train).mean()
        train, test = (chi2_kernel(part, train, gamma=gamma) for part in (train, test))
        reference = SVC(kernel="precomputed")
    else:
        train, test = ((part - train.mean(0)) / train.var(0).sum() ** 0.5 for part in (train, test))
        reference = SVC(kernel=kernel, gamma=0.35 if kernel == "rbf" else 0.7, coef0=1)
    reference = OneVsRestClassifier(reference.set_params(C=3, class_weight="balanced"))
    expected = reference.fit(train, labels[:100]).decision_function(test)
    np.testing.assert_allclose(ours, expected, atol=5e-3)


def test_the_search_picks_the_best_pooled_uf1_over_subject_folds():
    rows, labels = problem()
    groups, folds = np.arange(150) // 5, GroupKFold(5)
    scores = {
        (gamma, C): partial(f1_score, average="macro")(
            labels, cross_val_predict(SVM("rbf", C, gamma), rows, labels, groups=groups, cv=folds)
        )
        for gamma in (20, 0.5)
        for C in (0.1, 10, 1000)
    }
    found = SVM("rbf", [0.1, 10, 1000], [20, 0.5]).fit(rows, labels, groups).chosen_
    assert len(set(scores.values())) > 2
    assert (found["gamma"], found["C"]) == max(scores, key=scores.get)


def test_too_many_rows_for_a_table_give_liblinears_solution(monkeypatch):
    monkeypatch.setattr(svm, "MAX_TABLE_ROWS", 50)
    rows, labels = problem()
    scaled = (rows - rows.mean(0)) / rows.var(0).sum() ** 0.5
    reference = LinearSVC(C=2, class_weight="balanced", intercept_scaling=100, tol=1e-8)
    expected = OneVsRestClassifier(reference).fit(scaled, labels).decision_function(scaled)
    np.testing.assert_allclose(
        SVM(C=2).fit(rows, labels).decision_function(rows), expected, atol=0.05
    )


def test_too_many_rows_for_a_kernel_matrix_use_landmarks_and_say_so(monkeypatch, caplog):
    monkeypatch.setattr(svm, "MAX_TABLE_ROWS", 50)
    monkeypatch.setattr(svm, "LANDMARKS", 30)
    rows, labels = make_circles(400, noise=0.05, factor=0.5, random_state=0)
    with caplog.at_level("INFO", "fer"):
        fitted = SVM("rbf").fit(rows[:300], labels[:300])
    assert fitted.score(rows[300:], labels[300:]) > 0.97
    assert fitted.state()["reference"].shape == (30, 2)
    assert "approximating" in caplog.text


@pytest.mark.parametrize("size", [5, 0.8])
@pytest.mark.parametrize("width", [30, 400])
def test_pca_equals_scikit_learns_up_to_sign(size, width):
    rows, _ = problem(width=width)
    points = Points.of(rows).tabulated("euclidean")
    ours = run_layers(principal_components(points[:100], size).layers(), points[100:])
    expected = PCA(size, svd_solver="full").fit(rows[:100]).transform(rows[100:])
    np.testing.assert_allclose(abs(ours), abs(expected), atol=1e-7)


def test_tables_equal_their_definitions():
    rows = np.random.default_rng(0).random((150, 1100))
    points = Points.of(rows)
    np.testing.assert_allclose(points.tabulated("euclidean").table, cdist(rows, rows) ** 2)
    np.testing.assert_allclose(points.tabulated("chi2").table, -additive_chi2_kernel(rows))
