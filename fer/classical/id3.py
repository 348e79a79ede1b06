"""Quinlan's ID3 decision tree, on attributes cut into a few ranges."""

from collections import deque
from typing import Annotated

import numpy as np
from pydantic import Field
from scipy.special import xlogy
from sklearn.linear_model import Ridge

from fer.classical.base import Classifier, Components, Count
from fer.classical.points import Points

LEAF = -1
_MOST_ROWS_FOR_CUTS = 2000


def range_cuts(rows: np.ndarray, ranges: int) -> np.ndarray:
    """Return the (ranges - 1, features) borders between equally filled ranges.

    A feature with no more values than ranges is a category, and gets a range for each value.
    """
    ordered = np.sort(np.ascontiguousarray(rows.T), axis=1)
    ends = np.tile((len(rows) * np.arange(1, ranges) - 1) // ranges, (len(ordered), 1))
    rises = ordered[:, 1:] > ordered[:, :-1]
    categories = np.flatnonzero(rises.sum(1) < ranges)
    ranks = rises[categories].cumsum(1)
    for branch in range(ranges - 1):
        ends[categories, branch] = (ranks <= branch).sum(1)
    after = np.minimum(ends + 1, len(rows) - 1)
    return (np.take_along_axis(ordered, ends, 1) + np.take_along_axis(ordered, after, 1)).T / 2


def information_gain(codes: np.ndarray, labels: np.ndarray, ranges: int) -> np.ndarray:
    """Return, in bits, what each column of range numbers tells about the labels."""
    sizes = np.arange(len(labels) + 1)
    n_log_n = xlogy(sizes, sizes)
    by_class = [codes[labels == label] for label in np.unique(labels)]
    total = n_log_n[-1] - sum(n_log_n[len(members)] for members in by_class)
    gain = np.full(codes.shape[1], total)
    for branch in range(ranges):
        counts = np.array([(members == branch).sum(0, dtype=np.int32) for members in by_class])
        gain += n_log_n.take(counts).sum(0) - n_log_n.take(counts.sum(0))
    return gain / (len(labels) * np.log(2))


def _discriminant_axes(rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return a (dimensions, classes) direction for each class against the rest, by ridge."""
    penalty = len(rows) * float(rows.var(0).mean()) or 1.0
    ridge = Ridge(penalty).fit(rows, np.eye(labels.max() + 1)[labels])
    return np.ascontiguousarray(np.atleast_2d(ridge.coef_).T)


class ID3(Classifier):
    """Splits many ways on the attribute with the most information gain.

    Args:
        ranges: How many ranges a node cuts each attribute into, and so its branches.
        min_rows: A node with fewer rows is a leaf.
        discriminant: The attributes are one linear discriminant per class instead of the features.
            Among thousands of features and a hundred rows, the best single one is mostly luck.
        max_depth: The depth at which the tree stops growing.
    """

    stored = ("axes", "feature", "cuts", "first_child", "shares")

    def __init__(
        self,
        ranges: Annotated[int, Field(ge=2, le=255)] = 3,
        min_rows: Count = 10,
        max_depth: Count | None = None,
        discriminant: bool = True,
        pca: Components = 40,
    ) -> None:
        self.ranges = ranges
        self.min_rows = min_rows
        self.max_depth = max_depth
        self.discriminant = discriminant
        self.pca = pca

    def _attributes(self, points: Points) -> np.ndarray:
        return points.vectors() @ self.axes_ if self.discriminant else points.vectors()

    def _best_split(self, rows: np.ndarray, labels: np.ndarray) -> tuple[int, np.ndarray]:
        """Return the best attribute, or LEAF if none tells anything, and its cuts."""
        cuts = range_cuts(rows[:: -(-len(rows) // _MOST_ROWS_FOR_CUTS)], self.ranges)
        codes = np.zeros(rows.shape, np.uint8)
        for cut in np.ascontiguousarray(cuts):
            codes += rows > cut
        gain = information_gain(codes, labels, self.ranges)
        best = int(gain.round(12).argmax())
        return best if gain[best] > 1e-9 else LEAF, cuts[:, best]

    def _learn(self, points: Points, labels: np.ndarray) -> None:
        self.axes_ = (
            _discriminant_axes(points.vectors(), labels) if self.discriminant else np.empty(0)
        )
        rows = self._attributes(points)
        nodes: list[tuple[int, np.ndarray, int, np.ndarray]] = []
        waiting = deque([(np.arange(len(rows)), 0, np.zeros(len(self.classes_)))])
        while waiting:
            members, depth, shares = waiting.popleft()
            if len(members):  # an empty branch predicts as its parent does
                shares = np.bincount(labels[members], minlength=len(shares)) / len(members)
            best, cuts = LEAF, np.zeros(self.ranges - 1)
            if len(members) >= self.min_rows and shares.max() < 1 and depth != self.max_depth:
                best, cuts = self._best_split(rows[members], labels[members])
            nodes.append((best, cuts, len(nodes) + len(waiting) + 1, shares))
            if best != LEAF:
                branch = (rows[members, best, None] > cuts).sum(1)
                waiting += ((members[branch == at], depth + 1, shares) for at in range(self.ranges))
        columns = map(np.array, zip(*nodes, strict=True))
        self.feature_, self.cuts_, self.first_child_, self.shares_ = columns

    def _scores(self, points: Points) -> np.ndarray:
        rows, node = self._attributes(points), np.zeros(len(points), np.int64)
        for _ in self.feature_:  # bounded, so that a damaged file with a cycle can't hang
            moving = np.flatnonzero(self.feature_[node] != LEAF)
            if not len(moving):
                break
            at = node[moving]
            branch = (rows[moving, self.feature_[at], None] > self.cuts_[at]).sum(1)
            node[moving] = self.first_child_[at] + branch
        return self.shares_[node]
