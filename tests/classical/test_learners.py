"""Every classifier with every target, against scikit-learn, through storage and through export."""

from functools import partial

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch
from scipy.special import expit
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import f1_score
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR, LinearSVR

from fer.classical import svm
from fer.classical.base import Classifier
from fer.classical.catalog import CLASSIFIERS
from fer.classical.chain import SequenceClassifier
from fer.classical.hmm import HMM
from fer.classical.id3 import ID3
from fer.classical.knn import KNN
from fer.classical.learners import for_target
from fer.classical.points import Points
from fer.classical.prototypes import LVQ
from fer.classical.svm import SVM
from fer.core.errors import UserError
from fer.core.targets import Classes, Continuous, MultiLabel
from fer.core.targets.multilabel import best_thresholds
from fer.methods.pair_module import ScoringHead

CLASSES, UNITS = Classes(names=tuple("abcd")), MultiLabel.of_units([1, 2, 4])
NUMBERS = Continuous(names=("valence", "age"))
TRAIN, TEST = np.arange(120), np.arange(120, 180)
GROUPS = TRAIN // 6
logistic = partial(LogisticRegression, max_iter=1000)

BUILT_IN = [SVM("rbf", C=[1, 10]), SVM("poly"), SVM("chi2"), SVM(pca=8), KNN([3, 9], pca=0.9)]
CASES = [
    *((make(), target) for make in CLASSIFIERS.values() for target in (CLASSES, UNITS, NUMBERS)),
    *((variant, target) for variant in BUILT_IN for target in (CLASSES, UNITS, NUMBERS)),
    (HMM(pca=4), UNITS),
    (logistic(), CLASSES),
    (logistic(), UNITS),
    (KNN(metric="chi2"), NUMBERS),
    (Ridge(), NUMBERS),
]
each_case = pytest.mark.parametrize(
    ("classifier", "target"), CASES, ids=lambda value: getattr(value, "kind", repr(value))
)


def data(target):
    """Return positive (rows, 2, 15) features that mix three causes, and labels of those causes."""
    random = np.random.default_rng(0)
    causes = random.normal(size=(180, 3))
    rows = causes @ random.normal(size=(3, 30)) + 0.7 * random.normal(size=(180, 30))
    labels = {
        "classes": np.array([0, 1, 3])[causes.argmax(1)],  # one class never occurs
        "action-units": (causes > [0, 0.5, 1]).astype(np.int64),
        "numbers": causes[:, :2] * [0.3, 12] + [0, 40],
    }
    return (rows - rows.min()).reshape(180, 2, 15).astype(np.float32), labels[target.kind]


def fit(classifier, target, rows, labels):
    """Return the fitted learner, and its scores on the test rows."""
    learner = for_target(classifier, target)
    points = Points.of(rows).tabulated(learner.shared_metric)
    fitted = learner.fit_points(points[TRAIN], labels[TRAIN], GROUPS, seed=3)
    return fitted, fitted.score_points(points[TEST])


def unit_variance(rows):
    rows = rows.reshape(len(rows), -1).astype(np.float64)
    return (rows - rows[TRAIN].mean(0)) / rows[TRAIN].var(0).sum() ** 0.5


@each_case
def test_learns_and_scores_alike_from_storage_and_in_torch(classifier, target):
    rows, labels = data(target)
    fitted, scores = fit(classifier, target, rows, labels)
    assert scores.shape == (60, len(target.names))
    assert target.quality(labels[TEST], scores) > 0.7

    built_in = classifier if isinstance(classifier, Classifier) else None
    restored = for_target(built_in, target).restore(fitted.state())
    assert restored.chosen == fitted.chosen
    np.testing.assert_allclose(restored.score_points(Points.of(rows[TEST])), scores, atol=1e-4)

    if isinstance(classifier, SequenceClassifier | ID3):
        with pytest.raises(UserError, match="no ONNX form"):
            ScoringHead(fitted)
    else:
        in_torch = ScoringHead(fitted)(torch.tensor(rows[TEST]).flatten(1))
        np.testing.assert_allclose(in_torch, scores, atol=2e-4, rtol=1e-4)


@each_case
def test_state_ignores_the_test_rows(classifier, target):
    rows, labels = data(target)
    before = fit(classifier, target, rows, labels)[0].state()
    rows[TEST] *= 7
    after = fit(classifier, target, rows, labels)[0].state()
    assert all(before[key].tobytes() == after[key].tobytes() for key in before)


@pytest.mark.parametrize(("classifier", "target"), [(LVQ(), NUMBERS), (KNN(), UNITS)], ids=repr)
def test_onnx_gives_the_same_scores(classifier, target):
    rows, labels = data(target)
    fitted, scores = fit(classifier, target, rows, labels)
    vectors = rows[TEST].reshape(60, -1)
    example, shapes = (torch.tensor(vectors[:2]),), [{0: "rows"}]
    exported = torch.onnx.export(ScoringHead(fitted).eval(), example, dynamic_shapes=shapes)
    session = onnxruntime.InferenceSession(exported.model_proto.SerializeToString())
    (found,) = session.run(None, {session.get_inputs()[0].name: vectors})
    np.testing.assert_allclose(found, scores, atol=2e-4, rtol=1e-4)


@pytest.mark.parametrize("ours", [SVM(C=2), logistic()], ids=repr)
def test_units_equal_balanced_machines_with_thresholds_from_subject_folds(ours):
    rows, labels = data(UNITS)
    reference = logistic(class_weight="balanced")
    vectors, folds = rows.reshape(180, -1), GroupKFold(5)
    if isinstance(ours, SVM):
        reference = make_pipeline(
            UnitVariance(), SVC(C=2, kernel="linear", class_weight="balanced")
        )
    inner = {"groups": GROUPS, "cv": folds, "method": "decision_function"}
    held, margins = [], []
    for unit in labels[TRAIN].T:
        held.append(cross_val_predict(reference, vectors[TRAIN], unit, **inner))
        margins.append(reference.fit(vectors[TRAIN], unit).decision_function(vectors[TEST]))
    thresholds = best_thresholds(labels[TRAIN], np.transpose(held))
    assert abs(thresholds).max() > 0.1
    expected = expit(np.transpose(margins) - thresholds)
    np.testing.assert_allclose(fit(ours, UNITS, rows, labels)[1], expected, atol=0.02)


class UnitVariance(StandardScaler):
    def transform(self, rows):
        return (rows - self.mean_) / self.var_.sum() ** 0.5


def test_the_search_for_units_takes_the_best_mean_f1():
    rows, labels = data(UNITS)
    vectors, truth, f1 = rows.reshape(180, -1)[TRAIN], labels[TRAIN], {}
    for k in (1, 12, 90):
        neighbours = KNeighborsRegressor(k, weights="distance")
        held = cross_val_predict(neighbours, vectors, truth, groups=GROUPS, cv=GroupKFold(5))
        f1[k] = f1_score(truth, held >= best_thresholds(truth, held), average="macro")
    assert max(f1, key=f1.get) != 1
    assert fit(KNN(list(f1)), UNITS, rows, labels)[0].chosen == {"k": max(f1, key=f1.get)}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("classifier", [*CLASSIFIERS.values(), logistic])
@pytest.mark.parametrize("groups", [GROUPS, 0 * GROUPS], ids=["subjects", "one subject"])
def test_a_unit_that_never_or_always_occurs_is_predicted_so(classifier, groups):
    rows, labels = data(UNITS)
    labels[:, 0], labels[:, 1], labels[1:, 2], labels[0, 2] = 0, 1, 0, 1
    points = Points.of(rows)
    fitted = for_target(classifier(), UNITS).fit_points(points[TRAIN], labels[TRAIN], groups)
    assert (UNITS.decide(fitted.score_points(points[TEST]))[:, :2] == [0, 1]).all()


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_svm_on_numbers_is_support_vector_regression(kernel):
    rows, labels = data(NUMBERS)
    vectors, mean, scale = unit_variance(rows), labels[TRAIN].mean(0), labels[TRAIN].std(0)
    reference = SVR(kernel=kernel, C=3, gamma=0.5, epsilon=0.2)
    standard = (labels[TRAIN] - mean) / scale
    expected = [reference.fit(vectors[TRAIN], one).predict(vectors[TEST]) for one in standard.T]
    scores = fit(SVM(kernel, C=3, epsilon=0.2), NUMBERS, rows, labels)[1]
    np.testing.assert_allclose((scores - mean) / scale, np.transpose(expected), atol=5e-3)


def test_too_many_rows_for_a_table_give_liblinears_regression(monkeypatch):
    monkeypatch.setattr(svm, "MAX_TABLE_ROWS", 50)
    rows, labels = data(NUMBERS)
    vectors, labels = unit_variance(rows), (labels - labels[TRAIN].mean(0)) / labels[TRAIN].std(0)
    reference = LinearSVR(
        C=2, epsilon=0.1, loss="squared_epsilon_insensitive", dual=False, intercept_scaling=100
    )
    expected = reference.set_params(tol=1e-8).fit(vectors[TRAIN], labels[TRAIN, 1])
    scores = fit(SVM(C=2), NUMBERS, rows, labels)[1]
    np.testing.assert_allclose(scores[:, 1], expected.predict(vectors[TEST]), atol=0.02)


@pytest.mark.parametrize(
    ("ours", "reference"),
    [(KNN(7), KNeighborsRegressor(7, weights="distance")), (Ridge(30), Ridge(30))],
    ids=["knn", "a user's"],
)
def test_other_regressions_equal_scikit_learns(ours, reference):
    rows, labels = data(NUMBERS)
    vectors = rows.reshape(180, -1)
    expected = reference.fit(vectors[TRAIN], labels[TRAIN]).predict(vectors[TEST])
    np.testing.assert_allclose(fit(ours, NUMBERS, rows, labels)[1], expected, atol=1e-3)


def test_a_classifier_gives_numbers_through_quintiles_with_the_labels_mean_and_spread():
    rows, labels = data(NUMBERS)
    age, vectors = labels[TRAIN, 1], rows.reshape(180, -1)
    quintiles = pd.qcut(age, 5, labels=False)
    means = pd.Series(age).groupby(quintiles).mean().to_numpy()
    answers = LVQ(pca=None).fit(vectors[TRAIN], quintiles).predict_proba(vectors) @ means
    expected = (answers - answers[TRAIN].mean()) / answers[TRAIN].std() * age.std() + age.mean()
    scores = fit(LVQ(pca=None, random_state=3), NUMBERS, rows, labels)[1]
    np.testing.assert_allclose(scores[:, 1], expected[TEST], atol=0.05)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("classifier", CLASSIFIERS.values())
def test_a_constant_column_and_one_that_is_mostly_zero(classifier):
    rows, labels = data(NUMBERS)
    labels = np.column_stack([np.full(180, 7.0), (labels[:, 1] - 50).clip(0)])
    scores = fit(classifier(), NUMBERS, rows, labels)[1]
    np.testing.assert_allclose(scores[:, 0], 7)
    assert np.corrcoef(scores[:, 1], labels[TEST, 1])[0, 1] > 0.4


def test_the_search_for_numbers_takes_the_best_ccc_and_ignores_balance():
    fitted, _ = fit(SVM(C=[0.001, 3, 0.01], balanced=[1, 0]), NUMBERS, *data(NUMBERS))
    assert fitted.chosen == {"C": 3}


@pytest.mark.parametrize(
    ("classifier", "target", "message"),
    [
        (logistic(), NUMBERS, "Use a regressor"),
        (make_pipeline(StandardScaler(), Ridge()), UNITS, "Use a classifier"),
    ],
)
def test_a_pair_that_makes_no_sense_is_refused(classifier, target, message):
    with pytest.raises(UserError, match=message):
        for_target(classifier, target)


def test_a_forest_of_regressions_is_evaluated_but_not_saved():
    fitted, _ = fit(RandomForestRegressor(3), NUMBERS, *data(NUMBERS))
    with pytest.raises(UserError, match="evaluated but not saved"):
        fitted.state()
