"""Intervals and paired tests for any target, from a bootstrap over subjects.

A *unit* is what gets resampled: a subject, or a sample whose subject is unknown. The bootstrap
supplies variances rather than percentiles, which are too narrow for a few subjects of unequal size
and can't resolve the small p-values that many pairs need.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import stdtr, stdtrit

from fer.core.targets import Target

ALPHA = 0.05
RESAMPLES = 2000
_MOST_UNITS = 2000


@dataclass(frozen=True, eq=False)
class Answers:
    """One method's rows of a predictions table. Everything else works on their tallies.

    Attributes:
        seed, unit: Each row's seed and unit, as indices from 0.
        seeds: How many seeds there are.
        random: Whether the seed changes the method's predictions; None if that is unknown.
    """

    target: Target
    seed: np.ndarray
    unit: np.ndarray
    labels: np.ndarray
    predicted: np.ndarray
    seeds: int
    random: bool | None = False

    @property
    def luck_is_measured(self) -> bool:
        """Whether these rows show how much another training would change the score."""
        return self.seeds > 1 or self.random is False

    def tallies(self, part_of_unit: np.ndarray) -> np.ndarray:
        """Return the sums (parts, seeds, width), given the part that each unit belongs to."""
        parts = int(part_of_unit.max()) + 1
        groups = part_of_unit[self.unit] * self.seeds + self.seed
        sums = self.target.tally_by(self.labels, self.predicted, groups, parts * self.seeds)
        return sums.reshape(parts, self.seeds, -1)

    @cached_property
    def total(self) -> np.ndarray:
        """The sums (seeds, width) over all units."""
        return self.target.tally_by(self.labels, self.predicted, self.seed, self.seeds)

    @cached_property
    def scores(self) -> dict[str, np.ndarray]:
        """Each metric, for each seed."""
        return self.target.metrics(self.total)

    @cached_property
    def per_output(self) -> dict[str, np.ndarray]:
        """Each output's own metrics, as means over seeds."""
        return {name: each.mean(0) for name, each in self.target.per_output(self.total).items()}

    def within(self, units: np.ndarray) -> Self:
        """Return the rows of the units that a mask selects."""
        rows = units[self.unit]
        columns = ("seed", "unit", "labels", "predicted")
        return replace(self, **{name: getattr(self, name)[rows] for name in columns})

    def baseline(self) -> Self:
        """Return the same rows with the target's constant predictions."""
        return replace(self, predicted=self.target.baseline(self.labels))


@dataclass(frozen=True)
class Difference:
    """A paired test of two methods, given by position.

    Attributes:
        interval: 95%, for this pair alone. It is NaN, like both p-values, if a method that is
            known to depend on its seed has only one.
        p: Corrected for all the pairs that were tested together.
        conclusive: Whether the test covers both methods' luck in training.
    """

    first: int
    second: int
    difference: float
    interval: tuple[float, float] = (np.nan, np.nan)
    uncorrected_p: float = np.nan
    p: float = np.nan
    conclusive: bool = False

    @property
    def significant(self) -> bool:
        return self.conclusive and self.p < ALPHA


class Bootstrap:
    """The joint uncertainty of several methods' scores on the same two or more units.

    A score is the mean over seeds of the pooled score. The resamples are fixed, so a method gets
    the same interval whichever others it is listed with.
    """

    def __init__(self, methods: Sequence[Answers], resamples: int = RESAMPLES):
        self._methods, self._target = methods, methods[0].target
        random = np.random.default_rng(0)
        part = np.arange(max(method.unit.max() for method in methods) + 1)
        if len(part) > _MOST_UNITS:
            # Random bundles of independent units are independent too, and bound time and memory.
            part = random.permutation(part) % _MOST_UNITS
        parts = int(part.max()) + 1
        sizes = np.bincount(part[methods[0].unit]) / methods[0].seeds
        self._samples = sizes.sum()
        # Kish's effective number: a few large subjects carry less evidence than many equal ones.
        self._freedom = max(self._samples**2 / (sizes**2).sum() - 1, 1)

        drawn = random.integers(parts, size=(resamples, parts))
        drawn += parts * np.arange(resamples)[:, None]
        times = np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape).astype(float)
        keys = random.random(methods[0].total.shape[-1])
        draws, self._signatures = [], []
        for method in methods:
            tallies = method.tallies(part)
            draws.append([self._target.metrics(times @ each) for each in tallies.swapaxes(0, 1)])
            self._signatures.append(tallies.mean(1) @ keys)  # equal where two methods do alike

        self._over_units, self._over_seeds = {}, {}
        for name in self._target.headings:
            scores = [np.stack([seed[name] for seed in draw], 1) for draw in draws]
            covariance = np.atleast_2d(np.cov([each.mean(1) for each in scores]))
            self._over_units[name] = covariance * parts / (parts - 1)
            self._over_seeds[name] = np.array(
                [_seed_variance(m.scores[name], s) for m, s in zip(methods, scores, strict=True)]
            )

    def interval(self, metric: str, method: int) -> tuple[float, float]:
        """Return a method's 95% interval, which stays within the metric's bounds."""
        score, variance, freedom = self._contrast(metric, [method], [1])
        critical = stdtrit(freedom, 1 - ALPHA / 2)
        if metric in self._target.bounds:
            margin = critical * np.sqrt(variance)
            low, high = _bounded_interval(score, margin, *self._target.bounds[metric])
        else:
            low, high = _wilson_interval(score, variance, critical, self._samples)
        return min(float(low), score), max(float(high), score)

    def differences(self, metric: str, pairs: Iterable[tuple[int, int]]) -> list[Difference]:
        """Return a two-sided paired t-test of each pair, with Holm's correction over them."""
        tests = [self._difference(metric, *pair) for pair in pairs]
        corrected = holm(np.array([test.uncorrected_p for test in tests])).tolist()
        return [replace(test, p=p) for test, p in zip(tests, corrected, strict=True)]

    def _difference(self, metric: str, first: int, second: int) -> Difference:
        difference, variance, freedom = self._contrast(metric, [first, second], [1, -1])
        both = self._methods[first], self._methods[second]
        if any(method.random and not method.luck_is_measured for method in both):
            return Difference(first, second, difference)
        error = np.sqrt(variance)
        margin = float(stdtrit(freedom, 1 - ALPHA / 2) * error)
        differing = int((abs(self._signatures[first] - self._signatures[second]) > 1e-9).sum())
        return Difference(
            first,
            second,
            difference,
            (difference - margin, difference + margin),
            max(2 * float(stdtr(freedom, -abs(difference) / error)), least_p(differing)),
            conclusive=all(method.luck_is_measured for method in both),
        )

    def _contrast(
        self, metric: str, methods: list[int], signs: list[int]
    ) -> tuple[float, float, float]:
        """Return a signed sum of scores, its variance and Satterthwaite's degrees of freedom."""
        over_units = max(signs @ self._over_units[metric][np.ix_(methods, methods)] @ signs, 1e-24)
        over_seeds, lucky = self._over_seeds[metric][methods].T
        variance, luck = over_units + over_seeds.sum(), lucky.sum()
        seeds = np.array([self._methods[at].seeds for at in methods])
        seed_freedom = max((seeds - 1) @ (over_seeds > 0), 1)
        freedom = variance**2 / ((variance - luck) ** 2 / self._freedom + luck**2 / seed_freedom)
        score = np.dot([self._methods[at].scores[metric].mean() for at in methods], signs)
        return float(score), variance, min(max(freedom, 1), self._freedom)


def least_p(units: int) -> float:
    """Return the sign test's smallest p. No test may claim more, however alike the differences."""
    return min(2 * 0.5**units, 1)


def holm(p_values: np.ndarray) -> np.ndarray:
    """Return p-values adjusted by Holm's step-down method. NaN is no test, and stays NaN."""
    order = np.argsort(p_values)[: np.isfinite(p_values).sum()]
    adjusted = np.full(len(p_values), np.nan)
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)


def _wilson_interval(share: float, variance: float, critical: float, samples: float) -> np.ndarray:
    """Return Wilson's interval for as many independent samples as would give this variance.

    That is never more than there are, so even a perfect score has a width.
    """
    binomial = share * (1 - share)
    spread = critical**2 * max(variance / max(binomial, 1e-12), 1 / samples)
    centre, half = share + spread / 2, np.sqrt(spread * binomial + spread**2 / 4)
    return np.clip(np.array([centre - half, centre + half]) / (1 + spread), 0, 1)


def _bounded_interval(score: float, margin: float, lowest: float, highest: float) -> np.ndarray:
    """Return an interval that is symmetric on the log scale, or with two bounds on Fisher's z."""
    above, below = max(score - lowest, 1e-12), max(highest - score, 1e-12)
    stretch = np.exp(np.array([-1, 1]) * min(margin * (1 / above + 1 / below), 50))
    if np.isinf(highest):
        return lowest + above * stretch
    return highest - (highest - lowest) / (1 + above / below * stretch)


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
