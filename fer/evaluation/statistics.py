"""Intervals and paired tests from a bootstrap over subjects.

A *unit* is what gets resampled: a subject, or a sample whose subject is unknown. The bootstrap
supplies variances rather than percentiles, which are too narrow for a few subjects of unequal size
and can't resolve the small p-values that many pairs need. Only NumPy is imported, because every
evaluation ends here.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from fer.evaluation.metrics import METRICS, confusion, scores

ALPHA = 0.05
RESAMPLES = 2000
_BLOCK_VALUES = 2**23


@dataclass(frozen=True)
class Answers:
    """One method's predictions as indices from 0, a row for each seed and test sample."""

    seed: np.ndarray
    unit: np.ndarray
    label: np.ndarray
    predicted: np.ndarray

    @property
    def seeds(self) -> int:
        return int(self.seed.max()) + 1

    def counts(self, classes: int, where: np.ndarray | bool = True) -> np.ndarray:
        """Return a confusion matrix for each seed, of the rows that `where` selects."""
        masks = ((self.seed == seed) & where for seed in range(self.seeds))
        return np.stack([confusion(self.label[m], self.predicted[m], classes) for m in masks])


@dataclass(frozen=True)
class Difference:
    """A paired test of two methods, given by position. `p` is corrected for all pairs."""

    first: int
    second: int
    difference: float
    uncorrected_p: float
    p: float

    @property
    def significant(self) -> bool:
        return self.p < ALPHA


class Bootstrap:
    """The joint uncertainty of several methods' scores on the same two or more units.

    A score is the mean over seeds of the pooled score. The resamples are fixed, so a method gets
    the same interval whichever others it is listed with.
    """

    def __init__(self, methods: Sequence[Answers], classes: int, resamples: int = RESAMPLES):
        sizes = np.bincount(methods[0].unit) / methods[0].seeds
        units = len(sizes)
        self._samples = sizes.sum()
        # Kish's effective number: a few large subjects carry less evidence than many equal ones.
        self._freedom = max(self._samples**2 / (sizes**2).sum() - 1, 1)
        self._seeds = np.array([method.seeds for method in methods])
        self._signatures = np.stack([_signatures(m, classes, units) for m in methods])

        at_once = max(_BLOCK_VALUES // max(units, self._seeds.max() * classes**2), 1)
        blocks = [
            [scores(_weighted_counts(method, weights, classes)) for method in methods]
            for weights in _draw_weights(units, resamples, at_once)
        ]
        observed = [scores(method.counts(classes)) for method in methods]
        self._means, self._over_units, self._over_seeds = {}, {}, {}
        for name in METRICS:
            draws = [np.concatenate([b[at][name] for b in blocks]) for at in range(len(methods))]
            covariance = np.atleast_2d(np.cov([draw.mean(1) for draw in draws]))
            self._means[name] = np.array([values[name].mean() for values in observed])
            self._over_units[name] = covariance * units / (units - 1)
            self._over_seeds[name] = np.array(
                [_seed_variance(o[name], draw) for o, draw in zip(observed, draws, strict=True)]
            )

    def interval(self, metric: str, method: int) -> tuple[float, float]:
        """Return a method's 95% interval.

        It is Wilson's interval for as many independent samples as would give the bootstrap's
        variance, and never more than there are, so even a perfect score has a width.
        """
        score, variance, freedom = self._contrast(metric, [method], [1])
        binomial = score * (1 - score)
        per_sample = max(variance / max(binomial, 1e-12), 1 / self._samples)
        statistics, tails = t_table(freedom)
        spread = np.interp(ALPHA, tails[::-1], statistics[::-1]) ** 2 * per_sample
        centre, half = score + spread / 2, np.sqrt(spread * binomial + spread**2 / 4)
        low, high = np.clip(np.array([centre - half, centre + half]) / (1 + spread), 0, 1)
        return min(float(low), score), max(float(high), score)

    def differences(self, metric: str) -> list[Difference]:
        """Return a two-sided paired t-test of every pair, with Holm's correction."""
        tests = []
        for a, b in combinations(range(len(self._seeds)), 2):
            difference, variance, freedom = self._contrast(metric, [a, b], [1, -1])
            p = float(np.interp(abs(difference) / np.sqrt(variance), *t_table(freedom)))
            differing = int((abs(self._signatures[a] - self._signatures[b]) > 1e-9).sum())
            tests.append((a, b, difference, max(p, least_p(differing))))
        corrected = holm(np.array([test[-1] for test in tests])).tolist()
        return [Difference(*test, p) for test, p in zip(tests, corrected, strict=True)]

    def _contrast(
        self, metric: str, methods: list[int], signs: list[int]
    ) -> tuple[float, float, float]:
        """Return a signed sum of scores, its variance and Satterthwaite's degrees of freedom."""
        over_units = max(signs @ self._over_units[metric][np.ix_(methods, methods)] @ signs, 1e-24)
        over_seeds, lucky = self._over_seeds[metric][methods].T
        variance, luck = over_units + over_seeds.sum(), lucky.sum()
        seed_freedom = max((self._seeds[methods] - 1) @ (over_seeds > 0), 1)
        freedom = variance**2 / ((variance - luck) ** 2 / self._freedom + luck**2 / seed_freedom)
        score = float(self._means[metric][methods] @ signs)
        return score, variance, np.clip(freedom, 1, self._freedom)


def least_p(units: int) -> float:
    """Return the sign test's smallest p. No test may claim more, however alike the differences."""
    return min(2 * 0.5**units, 1)


def holm(p_values: np.ndarray) -> np.ndarray:
    """Return p-values adjusted by Holm's step-down method, in their given order."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)


def t_table(freedom: float) -> tuple[np.ndarray, np.ndarray]:
    """Return rising values of Student's t, and the two-sided tail probability of each."""
    # With t = sqrt(freedom) tan(angle), the density of the angle is cos(angle) ** (freedom - 1).
    edges = np.linspace(0, np.pi / 2 * min(10 / np.sqrt(freedom), 1), 4001)
    density = np.cos((edges[:-1] + edges[1:]) / 2) ** (freedom - 1)
    tails = np.cumsum(density[::-1])[::-1]
    return np.sqrt(freedom) * np.tan(edges[:-1]), tails / tails[0]


def _draw_weights(units: int, resamples: int, block: int) -> Iterator[np.ndarray]:
    """Yield how often each unit is drawn, shaped (units, at most `block` resamples)."""
    random = np.random.default_rng(0)
    for start in range(0, resamples, block):
        size = min(block, resamples - start)
        drawn = random.integers(units, size=(size, units)) + units * np.arange(size)[:, None]
        times = np.bincount(drawn.ravel(), minlength=size * units).reshape(size, units)
        yield np.ascontiguousarray(times.T, np.float32)


def _weighted_counts(answers: Answers, weights: np.ndarray, classes: int) -> np.ndarray:
    """Return (resamples, seeds, classes, classes) confusion matrices."""
    width = answers.seeds * classes
    counts = np.zeros((classes, width, weights.shape[1]), np.float32)
    for label in range(classes):  # by true class, so that a unit of one sample is visited once
        rows = answers.label == label
        units, position = np.unique(answers.unit[rows], return_inverse=True)
        cells = position * width + answers.seed[rows] * classes + answers.predicted[rows]
        tally = np.bincount(cells, minlength=len(units) * width).reshape(len(units), width)
        counts[label] = tally.T.astype(np.float32) @ weights[units]
    return counts.reshape(classes, answers.seeds, classes, -1).transpose(3, 1, 0, 2)


def _seed_variance(observed: np.ndarray, draws: np.ndarray) -> tuple[float, float]:
    """Return the variance of a mean over seeds, and the part that is a seed's overall luck.

    The other part, from seeds that differ unit by unit, shows in the bootstrap too. It is counted
    twice, because subtracting it gives too many false positives when seeds are few.
    """
    seeds = len(observed)
    if not np.ptp(observed):
        return 0.0, 0.0
    total = observed.var(ddof=1)
    by_unit = (draws - draws.mean(1, keepdims=True)).var(0).sum() / (seeds - 1)
    return total / seeds, max(total - by_unit, 0) / seeds


def _signatures(answers: Answers, classes: int, units: int) -> np.ndarray:
    """Return a number per unit that is equal for methods with the same mean confusion on it."""
    keys = np.random.default_rng(0).random((classes, classes))
    return np.bincount(answers.unit, keys[answers.label, answers.predicted], units) / answers.seeds
