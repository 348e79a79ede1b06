"""Intervals and paired tests for any target, from a jackknife over subjects and from seeds.

A *unit* is what gets left out in turn: a subject, or a sample whose subject is unknown. A bootstrap
would find too little variance where a few subjects hold most of a rare class or action unit.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import stdtr, stdtrit

from fer.core.targets import Target

ALPHA = 0.05
_MOST_UNITS = 2000
_LEAST_P = 1e-12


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


@dataclass(frozen=True)
class _Estimate:
    """A value whose variance has two parts, each known with its own degrees of freedom.

    Their t quantiles are averaged by variance (Cochran and Cox, 1950). Welch's approximation finds
    too many differences with two or three seeds, which often agree by chance.
    """

    value: float
    variances: np.ndarray
    freedoms: np.ndarray

    @property
    def error(self) -> float:
        return float(np.sqrt(self.variances.sum()))

    def critical(self, alpha: float = ALPHA) -> float:
        """Return how many standard errors are significant at this two-sided level."""
        return -float(stdtrit(self.freedoms, alpha / 2) @ self.variances / self.variances.sum())

    def p(self) -> float:
        """Return the level at which the value just differs from 0."""
        ratio = abs(self.value) / self.error
        if not self.variances[1]:
            return 2 * float(stdtr(self.freedoms[0], -ratio))
        if ratio >= self.critical(_LEAST_P):
            return _LEAST_P
        from scipy.optimize import brentq  # slow to load, and only seeds need it

        exponent = brentq(lambda x: self.critical(10**x) - ratio, np.log10(_LEAST_P), 0, xtol=1e-6)
        return 10**exponent


class Jackknife:
    """The joint uncertainty of several methods' scores on the same two or more units.

    A score is the mean over seeds of the pooled score. A method gets the same interval whichever
    others it is listed with.
    """

    def __init__(self, methods: Sequence[Answers]):
        self._methods, self._target = methods, methods[0].target
        random = np.random.default_rng(0)
        part = np.arange(max(method.unit.max() for method in methods) + 1)
        if len(part) > _MOST_UNITS:
            # Random bundles of independent units are independent too, and bound time and memory.
            part = random.permutation(part) % _MOST_UNITS
        weights = self._target.weights(methods[0].labels)
        sizes = np.bincount(part[methods[0].unit], weights) / methods[0].seeds
        self._samples = sizes.sum()
        # Kish's effective number: a few large subjects carry less evidence than many equal ones.
        self._freedom = max(self._samples**2 / (sizes**2).sum() - 1, 1)

        keys = random.random(methods[0].total.shape[-1])
        without_each, self._signatures = [], []
        for method in methods:
            tallies = method.tallies(part)
            without_each.append(self._target.metrics(tallies.sum(0) - tallies))
            self._signatures.append(tallies.mean(1) @ keys)  # equal where two methods do alike
        self._scores_without = {
            name: np.stack([scores[name].mean(1) for scores in without_each])
            for name in without_each[0]
        }

    def interval(self, metric: str, method: int) -> tuple[float, float]:
        """Return a method's 95% interval, which stays within the metric's bounds."""
        estimate = self._contrast(metric, [method], [1])
        score, error, critical = estimate.value, estimate.error, estimate.critical()
        if metric in self._target.bounds:
            low, high = _bounded_interval(score, critical * error, *self._target.bounds[metric])
        else:
            low, high = _wilson_interval(score, error**2, critical, self._samples)
        return min(float(low), score), max(float(high), score)

    def differences(self, metric: str, pairs: Iterable[tuple[int, int]]) -> list[Difference]:
        """Return a two-sided paired t-test of each pair, with Holm's correction over them."""
        tests = [self._difference(metric, *pair) for pair in pairs]
        corrected = holm(np.array([test.uncorrected_p for test in tests])).tolist()
        return [replace(test, p=p) for test, p in zip(tests, corrected, strict=True)]

    def _difference(self, metric: str, first: int, second: int) -> Difference:
        estimate = self._contrast(metric, [first, second], [1, -1])
        difference, margin = estimate.value, estimate.critical() * estimate.error
        both = self._methods[first], self._methods[second]
        if any(method.random and not method.luck_is_measured for method in both):
            return Difference(first, second, difference)
        differing = int((abs(self._signatures[first] - self._signatures[second]) > 1e-9).sum())
        return Difference(
            first,
            second,
            difference,
            (difference - margin, difference + margin),
            max(estimate.p(), least_p(differing)),
            conclusive=all(method.luck_is_measured for method in both),
        )

    def _contrast(self, metric: str, methods: list[int], signs: list[int]) -> _Estimate:
        """Return a signed sum of scores.

        Seeds that differ unit by unit show in both variances. That share is counted twice, because
        a few seeds can't tell it from the luck that lifts or sinks a whole training.
        """
        without = signs @ self._scores_without[metric][methods]
        over_units = max((len(without) - 1) * without.var(), 1e-24)
        per_seed = [self._methods[at].scores[metric] for at in methods]
        varying = [scores for scores in per_seed if np.ptp(scores)]
        over_seeds = np.array([scores.var(ddof=1) / len(scores) for scores in varying])
        freedoms = np.array([len(scores) - 1 for scores in varying])
        # Satterthwaite's rule, on standard errors: the variances of so few seeds differ by chance.
        errors = np.sqrt(over_seeds)
        seed_freedom = errors.sum() ** 2 / (over_seeds / freedoms).sum() if varying else 1
        return _Estimate(
            float(np.dot([scores.mean() for scores in per_seed], signs)),
            np.array([over_units, over_seeds.sum()]),
            np.array([self._freedom, seed_freedom]),
        )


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
