"""Quinlan's ID3 decision tree, on features cut into a few ranges."""

from collections import deque
from typing import Annotated

import numpy as np
from pydantic import Field
from scipy.special import xlogy

from fer.classical.base import Classifier, Components, Count
from fer.classical.points import Points

LEAF = -1
_MOST_ROWS_FOR_CUTS = 2000


def range_cuts(rows: np.ndarray, ranges: int) -> np.ndarray:
    """Return the (ranges - 1, features) upper ends of equally filled ranges.

    A feature with no more values than ranges is a category, and gets a range for each value.
    """
    ordered = np.sort(np.ascontiguousarray(rows.T), axis=1)
    ends = np.tile((len(rows) * np.arange(1, ranges) - 1) // ranges, (len(ordered), 1))
    rises = ordered[:, 1:] > ordered[:, :-1]
    categories = np.flatnonzero(rises.sum(1) < ranges)
    ranks = rises[categories].cumsum(1)
    for branch in range(ranges - 1):
        ends[categories, branch] = (ranks <= branch).sum(1)
    return np.take_along_axis(ordered, ends, 1).T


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


class ID3(Classifier):
    """Splits many ways on the feature with the most information gain.

    Among thousands of features, many tie in a small node; the best of them at the root wins.

    Args:
        ranges: How many each feature is cut into, and so the branches of a node.
        min_rows: A node with fewer rows is a leaf.
    """

    stored = ("feature", "cuts", "first_child", "shares")

    def __init__(
        self,
        ranges: Annotated[int, Field(ge=2, le=255)] = 3,
        min_rows: Count = 5,
        max_depth: Count | None = None,
        pca: Components = None,
    ) -> None:
        self.ranges = ranges
        self.min_rows = min_rows
        self.max_depth = max_depth
        self.pca = pca

    def _learn(self, points: Points, labels: np.ndarray) -> None:
        rows = points.vectors()
        cuts = range_cuts(rows[:: -(-len(rows) // _MOST_ROWS_FOR_CUTS)], self.ranges)
        codes = np.zeros(rows.shape, np.uint8)
        for cut in np.ascontiguousarray(cuts):
            codes += rows > cut
        root_gain = information_gain(codes, labels, self.ranges)

        nodes: list[tuple[int, int, np.ndarray]] = []
        waiting = deque([(np.arange(len(rows)), 0, np.zeros(len(self.classes_)))])
        while waiting:
            members, depth, shares = waiting.popleft()
            if len(members):  # an empty branch answers as its parent does
                shares = np.bincount(labels[members], minlength=len(shares)) / len(members)
            best = LEAF
            if len(members) >= self.min_rows and shares.max() < 1 and depth != self.max_depth:
                gain = (
                    information_gain(codes[members], labels[members], self.ranges)
                    if depth
                    else root_gain
                )
                if gain.max() > 1e-9:
                    best = int(np.where(gain > gain.max() - 1e-9, root_gain, -1).argmax())
            nodes.append((best, len(nodes) + len(waiting) + 1, shares))
            for branch in range(self.ranges if best != LEAF else 0):
                waiting.append((members[codes[members, best] == branch], depth + 1, shares))

        self.feature_, self.first_child_, self.shares_ = map(np.array, zip(*nodes, strict=True))
        self.cuts_ = np.where(self.feature_ == LEAF, 0, cuts[:, self.feature_]).T

    def _scores(self, points: Points) -> np.ndarray:
        rows, node = points.vectors(), np.zeros(len(points), np.int64)
        for _ in self.feature_:  # bounded, so that a damaged file with a cycle can't hang
            moving = np.flatnonzero(self.feature_[node] != LEAF)
            if not len(moving):
                break
            at = node[moving]
            branch = (rows[moving, self.feature_[at], None] > self.cuts_[at]).sum(1)
            node[moving] = self.first_child_[at] + branch
        return self.shares_[node]
