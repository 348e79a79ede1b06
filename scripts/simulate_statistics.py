"""Measure the coverage of the report's intervals and the error rates of its paired tests."""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from numpy.random import Generator

from fer.core.targets import Classes, Continuous, MultiLabel, Target
from fer.evaluation.statistics import ALPHA, Answers, Jackknife

METHODS = 5


@dataclass(frozen=True)
class Study:
    """A population of subjects whose samples have classes, on which all methods are equally good.

    Attributes:
        size: Mean samples per subject.
        shares: How common each class or action unit is.
        uneven: Whether subjects differ in their number of samples and their mix of labels.
        skill: The log-odds of a right answer, on average.
        luck: The spread of `skill` over seeds, which affects all subjects alike.
        rivals: The `seeds` and `luck` of every method but the first, if they differ.
    """

    name: str
    subjects: int
    size: int
    shares: tuple[float, ...] = (0.57, 0.24, 0.19)
    uneven: bool = False
    skill: float = 1.2
    seeds: int = 1
    luck: float = 0.0
    rivals: tuple[int, float] | None = None

    @property
    def target(self) -> Target:
        return Classes(names=tuple(map(str, range(len(self.shares)))))

    def labels(self, random: Generator, unit: np.ndarray) -> np.ndarray:
        mixes = np.tile(self.shares, (self.subjects, 1))
        if self.uneven:
            mixes = random.dirichlet(4 * mixes[0], self.subjects)
        return (random.random((len(unit), 1)) > mixes.cumsum(1)[unit, :-1]).sum(1)

    def predictions(self, random: Generator, labels: np.ndarray, odds: np.ndarray) -> np.ndarray:
        wrong = (labels + random.integers(1, len(self.shares), odds.shape)) % len(self.shares)
        return np.where(random.logistic(size=odds.shape) < odds, labels, wrong)

    def draw(self, random: Generator, gains: Sequence[float]) -> list[Answers]:
        """Return the answers of methods whose skill is raised by `gains`, on new subjects."""
        sizes = np.full(self.subjects, self.size)
        if self.uneven:
            sizes = np.ceil(sizes * random.lognormal(-0.4, 0.9, self.subjects)).astype(int)
        unit = np.repeat(np.arange(self.subjects), sizes)
        labels, target = self.labels(random, unit), self.target
        # Some subjects and samples are hard for every method, and some for one method only.
        ease = random.normal(0, 0.8, self.subjects)[unit] + random.normal(0, 1, len(unit))
        answers = []
        for at, gain in enumerate(gains):
            seeds, luck = self.rivals if self.rivals and at else (self.seeds, self.luck)
            seed, row = np.indices((seeds, len(unit))).reshape(2, -1)
            odds = (self.skill + gain + ease + random.normal(0, 0.4, self.subjects)[unit])[row]
            # With one seed, an interval is for that training: the truth has the first's luck.
            odds += random.normal(0, luck if seeds > 1 or at else 0, seeds)[seed]
            predicted = self.predictions(random, labels[row], odds)
            is_random = seeds > 1 or luck > 0
            answers.append(
                Answers(target, seed, unit[row], labels[row], predicted, seeds, is_random)
            )
        return answers


class UnitStudy(Study):
    """Action units. Most errors are misses, as with real detectors."""

    @property
    def target(self) -> Target:
        return MultiLabel.of_units(range(len(self.shares)))

    def labels(self, random: Generator, unit: np.ndarray) -> np.ndarray:
        shares = np.array(self.shares)
        habits = random.beta(6 * shares, 6 * (1 - shares), (self.subjects, len(shares)))
        return (random.random((len(unit), len(shares))) < habits[unit]).astype(int)

    def predictions(self, random: Generator, labels: np.ndarray, odds: np.ndarray) -> np.ndarray:
        return labels ^ (random.logistic(size=labels.shape) > odds[:, None] + 2.5 - 3.5 * labels)


class NumberStudy(Study):
    """Two numbers, whose errors shrink by a fifth with each unit of skill."""

    @property
    def target(self) -> Target:
        return Continuous(names=("valence", "arousal"))

    def labels(self, random: Generator, unit: np.ndarray) -> np.ndarray:
        return random.normal(0, 0.2, (self.subjects, 2))[unit] + random.normal(
            0, 0.35, (len(unit), 2)
        )

    def predictions(self, random: Generator, labels: np.ndarray, odds: np.ndarray) -> np.ndarray:
        return 0.7 * labels + 0.4 * 0.8 ** odds[:, None] * random.normal(size=labels.shape)


# The share of CD6ME's 2,031 clips that have each of its twelve units.
UNITS = tuple(np.array([304, 280, 708, 134, 60, 252, 117, 75, 176, 277, 52, 86]) / 2031)
STUDIES = (
    Study("68 uneven subjects, 3 classes, 3 seeds", 68, 6, uneven=True, seeds=3),
    Study("16 uneven subjects, 3 classes", 16, 10, uneven=True),
    Study("6 uneven subjects, 3 classes", 6, 10, uneven=True),
    Study("20 subjects of 8 samples, 4 classes", 20, 8, (0.25,) * 4, skill=0),
    Study("51 subjects of 2 samples, 95% right", 51, 2, (0.5, 0.5), skill=3.7),
    Study("500 samples without subjects", 500, 1),
    Study("The same, 5 seeds of unequal luck", 500, 1, seeds=5, luck=0.2),
    Study("The same, 3 seeds", 500, 1, seeds=3, luck=0.2),
    Study("The same, 3 seeds, twice the luck", 500, 1, seeds=3, luck=0.4),
    Study("The same, rivals with little luck", 500, 1, seeds=3, luck=0.4, rivals=(3, 0.05)),
    Study("The same, rivals without seeds", 500, 1, seeds=3, luck=0.2, rivals=(1, 0)),
    Study("The same, 2 seeds", 500, 1, seeds=2, luck=0.2),
    Study("The same, 1 seed", 500, 1, luck=0.2),
    UnitStudy("52 uneven subjects, 12 action units", 52, 5, UNITS, uneven=True),
    UnitStudy(
        "27 subjects of 30 samples, 12 action units, 3 seeds", 27, 30, UNITS, seeds=3, luck=0.1
    ),
    NumberStudy("20 uneven subjects, 2 numbers", 20, 10, uneven=True),
    NumberStudy("300 samples, 2 numbers, 3 seeds", 300, 1, seeds=3, luck=0.2),
)


def simulate(study: Study, trials: int) -> dict[str, float]:
    """Return the share of trials in which each event happened."""
    random, target = np.random.default_rng(1), study.target
    large = replace(study, subjects=1000 // study.size)
    truth = target.metrics(np.vstack([large.draw(random, [0])[0].total for _ in range(600)]).sum(0))
    pairs, events = list(combinations(range(METHODS), 2)), []
    for _ in range(trials):
        jackknife = Jackknife(study.draw(random, [0] * METHODS + [1]))
        tests = jackknife.differences(target.main_metric, pairs)
        (real,) = jackknife.differences(target.main_metric, [(METHODS, 0)])
        bounds = {name: jackknife.interval(name, 0) for name in target.headings}
        events.append(
            {name: low <= truth[name] <= high for name, (low, high) in bounds.items()}
            | {
                "false, 2 methods": tests[0].uncorrected_p < ALPHA,
                f"false, {METHODS} methods": any(test.significant for test in tests),
                "found": real.significant,
            }
        )
    return {name: sum(bool(event[name]) for event in events) / trials for name in events[0]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    trials = parser.parse_args().trials
    limit, failed = ALPHA + 2 * np.sqrt(ALPHA * (1 - ALPHA) / trials), []
    for study in STUDIES:
        rates = simulate(study, trials)
        shown = (f"{name} {rate:.1%}" for name, rate in rates.items())
        print(study.name, *shown, sep=" | ", flush=True)
        misses = [1 - rates[name] for name in study.target.headings]
        if max(misses + [rate for name, rate in rates.items() if name.startswith("false")]) > limit:
            failed.append(study.name)
    if failed:
        raise SystemExit(f"errors above {limit:.1%}, two standard errors too many: {failed}")


if __name__ == "__main__":
    main()
