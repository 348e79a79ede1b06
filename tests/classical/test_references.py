"""kNN, k-means, LVQ and ID3 against independent references and worked cases."""

import numpy as np
import pytest
from scipy.optimize import check_grad
from sklearn.datasets import make_classification
from sklearn.neighbors import KNeighborsClassifier, NearestCentroid

from fer.classical.id3 import ID3, LEAF, information_gain
from fer.classical.knn import KNN
from fer.classical.prototypes import LVQ, KMeansClassifier, glvq_loss

# Quinlan's 14 Saturdays: outlook (sunny, overcast, rain), temperature, humidity, wind; play.
SATURDAYS = np.array(
    [
        [int(digit) for digit in day]
        for day in "00000 00010 10001 21001 22101 22110 12111 "  # noqa: SIM905
        "01000 02101 21101 01111 11011 10101 21010".split()
    ]
)


def test_id3_gains_are_quinlans():
    gains = information_gain(SATURDAYS[:, :4], SATURDAYS[:, 4], 3)
    np.testing.assert_allclose(gains, [0.246, 0.029, 0.151, 0.048], atol=1e-3)


def test_id3_grows_quinlans_tree():
    tree = ID3(min_rows=2, discriminant=False, pca=None).fit(SATURDAYS[:, :4], SATURDAYS[:, 4])
    assert tree.feature_[:4].tolist() == [0, 2, LEAF, 3]  # outlook; then humidity, yes, wind
    assert tree.score(SATURDAYS[:, :4], SATURDAYS[:, 4]) == 1
    assert len(tree.set_params(max_depth=1).fit(SATURDAYS[:, :4], SATURDAYS[:, 4]).feature_) == 4


@pytest.mark.parametrize("k", [1, 4, 7])
def test_knn_equals_scikit_learns(k):
    rows, labels = make_classification(90, n_informative=5, n_classes=3, random_state=0)
    reference = KNeighborsClassifier(k, weights="distance").fit(rows[:60], labels[:60])
    ours = KNN(k).fit(rows[:60], labels[:60])
    np.testing.assert_allclose(ours.predict_proba(rows[60:]), reference.predict_proba(rows[60:]))


def test_knn_searches_over_subjects_not_over_near_copies():
    random = np.random.default_rng(0)
    labels = np.arange(120) % 2
    rows = random.normal(size=(120, 2)) + labels[:, None] * 1.2
    twins = np.repeat(rows, 3, 0), np.repeat(labels, 3)
    assert KNN([1, 45]).fit(*twins).chosen_["k"] == 1
    assert KNN([1, 45]).fit(*twins, groups=np.arange(360) // 3).chosen_["k"] == 45


def test_kmeans_places_centres_without_labels_and_names_them_by_vote():
    rows = np.array([[0.0], [1], [2], [10], [11], [12]])
    fitted = KMeansClassifier(clusters=2, pca=None).fit(rows, list("aabbba"))
    assert sorted(fitted.prototypes_.ravel()) == [1, 11]
    assert fitted.predict([[5.9], [6.1]]).tolist() == ["a", "b"]


def test_glvq_gradient_matches_finite_differences():
    random = np.random.default_rng(0)
    problem = np.array([0, 0, 1, 2]), random.normal(size=(20, 3)), np.arange(20) % 3
    error = check_grad(
        lambda flat: glvq_loss(flat.reshape(4, 3), *problem)[0],
        lambda flat: glvq_loss(flat.reshape(4, 3), *problem)[1].ravel(),
        random.normal(size=12),
    )
    assert error < 1e-5


def test_lvq_beats_class_means_where_noise_is_slanted():
    random = np.random.default_rng(0)
    labels = np.arange(400) % 2
    rows = random.normal(size=(400, 2)) @ [[2, 2], [0.2, -0.2]] + labels[:, None] * [2, 0]
    train, test = (rows[:200], labels[:200]), (rows[200:], labels[200:])
    assert LVQ().fit(*train).score(*test) > NearestCentroid().fit(*train).score(*test) + 0.15
