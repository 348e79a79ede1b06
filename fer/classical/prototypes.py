"""Classifiers that answer with the class of the nearest prototype: k-means and LVQ."""

import warnings

import numpy as np
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.special import expit
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from fer.classical.base import Classifier, Components, Count
from fer.classical.layers import Distances, Layer, NearestOfEachClass, softmax
from fer.classical.points import Points
from fer.core.balance import balancing_weights

_CLUSTERS_PER_CLASS = 4
_STEEPNESS = 4.0


def _cluster(rows: np.ndarray, count: int, starts: int, random: np.random.RandomState) -> KMeans:
    with warnings.catch_warnings():  # repeated rows leave a cluster empty, which does no harm
        warnings.simplefilter("ignore", ConvergenceWarning)
        return KMeans(min(count, len(rows)), n_init=starts, random_state=random).fit(rows)


class NearestPrototype(Classifier):
    """Scores a class by the squared distance to its nearest prototype, in units of `spread_`."""

    stored = ("prototypes", "owners", "spread")

    @property
    def holds_training_data(self) -> bool:
        return True  # a prototype may be a single training row

    def _keep(self, rows: np.ndarray, prototypes: np.ndarray, owners: np.ndarray) -> None:
        self.prototypes_, self.owners_ = prototypes, owners
        self.spread_ = np.array(float(rows.var(0).sum()) / 4 or 1.0)

    def _layers(self) -> list[Layer]:
        barred = np.where(self.owners_ == np.arange(len(self.classes_))[:, None], 0, 1e30)
        nearest = NearestOfEachClass(barred, self.spread_.item())
        return [Distances(Points.of(self.prototypes_), "euclidean"), nearest, softmax]


class KMeansClassifier(NearestPrototype):
    """Clusters the rows without their labels, then names each cluster by its members' vote.

    Args:
        clusters: The number of clusters; by default four for each class.
    """

    def __init__(
        self, clusters: Count | None = None, pca: Components = 40, random_state: int | None = 0
    ) -> None:
        self.clusters = clusters
        self.pca = pca
        self.random_state = random_state

    def _learn(self, points: Points, labels: np.ndarray) -> None:
        rows, classes = points.vectors(), len(self.classes_)
        count = self.clusters or _CLUSTERS_PER_CLASS * classes
        found = _cluster(rows, count, 3, check_random_state(self.random_state))
        votes = np.zeros((found.n_clusters, classes))
        np.add.at(votes, (found.labels_, labels), balancing_weights(labels))
        used = votes.any(1)
        self._keep(rows, found.cluster_centers_[used], votes[used].argmax(1))


def glvq_loss(
    prototypes: np.ndarray, owners: np.ndarray, rows: np.ndarray, labels: np.ndarray
) -> tuple[float, np.ndarray]:
    """Return the class-balanced GLVQ cost and its gradient.

    A row costs sigmoid((right - wrong) / (right + wrong)), from its squared distances to the
    nearest prototype of its own class and of any other.
    """
    distances, own = cdist(rows, prototypes, "sqeuclidean"), labels[:, None] == owners
    each = np.arange(len(rows))
    friend = np.where(own, distances, np.inf).argmin(1)
    rival = np.where(own, np.inf, distances).argmin(1)
    right, wrong = distances[each, friend], distances[each, rival]
    both = right + wrong + 1e-12
    cost, weights = expit(_STEEPNESS * (right - wrong) / both), balancing_weights(labels)
    slope = weights * 4 * _STEEPNESS * cost * (1 - cost) / both**2
    pull = np.zeros_like(distances)
    pull[each, friend], pull[each, rival] = slope * wrong, -slope * right
    return weights @ cost, pull.sum(0)[:, None] * prototypes - pull.T @ rows


class LVQ(NearestPrototype):
    """Generalised learning vector quantisation (Sato and Yamada, 1996), started from k-means.

    Args:
        prototypes: The number of prototypes for each class.
        iterations: The number of training iterations.
    """

    def __init__(
        self,
        prototypes: Count = 1,
        iterations: Count = 20,
        pca: Components = 40,
        random_state: int | None = 0,
    ) -> None:
        self.prototypes = prototypes
        self.iterations = iterations
        self.pca = pca
        self.random_state = random_state

    def _learn(self, points: Points, labels: np.ndarray) -> None:
        rows, random = points.vectors().astype(np.float64), check_random_state(self.random_state)
        centres = [
            _cluster(rows[labels == label], self.prototypes, 1, random).cluster_centers_
            for label in range(len(self.classes_))
        ]
        owners = np.repeat(np.arange(len(centres)), [len(own) for own in centres])
        self._keep(rows, np.vstack(centres), owners)
        if len(centres) == 1:
            return
        unit, shape = np.sqrt(self.spread_), self.prototypes_.shape
        scaled = rows / unit

        def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
            value, gradient = glvq_loss(flat.reshape(shape), owners, scaled, labels)
            return value, gradient.ravel()

        start, options = self.prototypes_.ravel() / unit, {"maxiter": self.iterations}
        found = minimize(loss, start, jac=True, method="L-BFGS-B", options=options)
        self.prototypes_ = found.x.reshape(shape) * unit
