"""Measure the coverage of the report's intervals and the error rates of its paired tests."""

import argparse
from dataclasses import dataclass

import numpy as np

from fer.evaluation.metrics import scores
from fer.evaluation.statistics import Answers, Bootstrap

SHOWN = ("accuracy", "uf1", "uar")
METHODS = 5


@dataclass(frozen=True)
class Study:
    """A population of subjects, on which all methods are equally good.

    Attributes:
        size: Mean samples per subject.
        uneven: Whether subjects differ in their number of samples and their mix of classes.
        skill: The log-odds of a right answer, on average.
        luck: The spread of `skill` over seeds, which affects all subjects alike.
    """

    name: str
    subjects: int
    size: int
    shares: tuple[float, ...]
    uneven: bool = False
    skill: float = 1.2
    seeds: int = 1
    luck: float = 0.0

    def draw(self, random: np.random.Generator, subjects: int, gains: np.ndarray) -> list[Answers]:
        """Return the answers of methods whose skill is raised by `gains`, on new subjects."""
        classes, shares = len(self.shares), np.array(self.shares)
        sizes, mixes = np.full(subjects, self.size), np.tile(shares, (subjects, 1))
        if self.uneven:
            sizes = np.ceil(self.size * random.lognormal(-0.4, 0.9, subjects)).astype(int)
            mixes = random.dirichlet(4 * shares, subjects)
        unit = np.repeat(np.arange(subjects), sizes)
        label = (random.random((len(unit), 1)) > mixes.cumsum(1)[unit, :-1]).sum(1)
        # Some subjects and samples are hard for every method, and some for one method only.
        ease = random.normal(0, 0.8, subjects)[unit] + random.normal(0, 1, len(unit))
        answers = []
        for gain in gains:
            odds = self.skill + gain + ease + random.normal(0, 0.4, subjects)[unit]
            odds = odds + random.normal(0, self.luck, (self.seeds, 1))
            wrong = (label + random.integers(1, classes, odds.shape)) % classes
            predicted = np.where(random.logistic(size=odds.shape) < odds, label, wrong)
            columns = np.broadcast_arrays(np.arange(self.seeds)[:, None], unit, label, predicted)
            answers.append(Answers(*(column.ravel() for column in columns)))
        return answers


THREE = (0.57, 0.24, 0.19)
STUDIES = (
    Study("68 uneven subjects, 3 classes, 3 seeds", 68, 6, THREE, uneven=True, seeds=3),
    Study("16 uneven subjects, 3 classes", 16, 10, THREE, uneven=True),
    Study("6 uneven subjects, 3 classes", 6, 10, THREE, uneven=True),
    Study("20 subjects of 8 samples, 4 classes", 20, 8, (0.25,) * 4, skill=0),
    Study("51 subjects of 2 samples, 95% right", 51, 2, (0.5, 0.5), skill=3.7),
    Study("500 samples without subjects", 500, 1, THREE),
    Study("The same, 5 seeds of unequal luck", 500, 1, THREE, seeds=5, luck=0.2),
    Study("The same, 3 seeds", 500, 1, THREE, seeds=3, luck=0.2),
    Study("The same, 1 seed", 500, 1, THREE, luck=0.2),
)


def simulate(study: Study, trials: int, resamples: int = 500) -> dict[str, float]:
    """Return the share of trials in which each event happened."""
    random, classes = np.random.default_rng(1), len(study.shares)
    population = [study.draw(random, 500, np.zeros(1))[0].counts(classes) for _ in range(400)]
    truth = scores(np.sum(population, axis=(0, 1)))
    events = []
    for _ in range(trials):
        *equals, better = study.draw(random, study.subjects, np.array([0] * METHODS + [1]))
        bootstrap = Bootstrap(equals, classes, resamples)
        tests = bootstrap.differences("uf1")
        (real,) = Bootstrap([better, equals[0]], classes, resamples).differences("uf1")
        bounds = {name: bootstrap.interval(name, 0) for name in SHOWN}
        events.append(
            {name: low <= truth[name] <= high for name, (low, high) in bounds.items()}
            | {
                "false, 2 methods": tests[0].uncorrected_p < 0.05,
                f"false, {METHODS} methods": any(test.significant for test in tests),
                "found": real.significant,
            }
        )
    return {name: sum(bool(event[name]) for event in events) / trials for name in events[0]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    trials = parser.parse_args().trials
    for study in STUDIES:
        rates = simulate(study, trials)
        print(study.name, *(f"{name} {rate:.1%}" for name, rate in rates.items()), sep=" | ")


if __name__ == "__main__":
    main()
