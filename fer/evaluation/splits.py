"""Which samples train and which test."""

from collections.abc import Iterator
from dataclasses import InitVar, dataclass

import numpy as np

from fer.core.errors import UserError, unknown
from fer.core.samples import Samples

SPLITS = {
    "loso": "leave one subject out",
    "kfold:K": "K folds of whole subjects",
    "holdout:FRACTION": "test on that share of the subjects",
    "cross-dataset": "leave one source corpus out",
    "official": "the corpus's own training and test parts, or its own folds",
    "sample-holdout:FRACTION": "test on that share of the samples; a person is on both sides",
    "leave-one-video-out": "leave one sample out; a person is on both sides",
}
_MIXING = ("sample-holdout", "leave-one-video-out")


@dataclass(frozen=True)
class Split:
    """One fold's rows. Given each row's `people`, it can't be built with one on both sides."""

    name: str
    train: np.ndarray
    test: np.ndarray
    people: InitVar[np.ndarray | None]

    def __post_init__(self, people: np.ndarray | None) -> None:
        if not len(self.train) or not len(self.test):
            side = "test" if len(self.train) else "train"
            raise UserError(f"fold '{self.name}' has nothing to {side} on", "Choose another split.")
        if people is not None:
            both = sorted(set(people[self.train].tolist()) & set(people[self.test].tolist()) - {""})
            if both:
                raise UserError(
                    f"fold '{self.name}' has subjects on both sides: {', '.join(both[:10])}",
                    "Put each subject in one part, or pass --split loso.",
                )


@dataclass(frozen=True)
class Scheme:
    """A split as the user names it, such as `kfold:5`."""

    kind: str
    number: float | None = None

    def __str__(self) -> str:
        return self.kind if self.number is None else f"{self.kind}:{self.number:g}"

    @classmethod
    def parse(cls, text: str | None, samples: Samples) -> "Scheme":
        if (text := text or samples.default_split) is None:
            if samples.has_subjects:
                return cls("loso")
            if has_official_split(samples):
                return cls("official")
            raise UserError(
                f"{samples.name} has neither subject ids nor an official split",
                "Give a table with a subject column, so that no person is on both sides, or choose "
                "explicitly with --split sample-holdout:0.2.",
            )
        kind, _, argument = text.strip().lower().partition(":")
        forms = {form.partition(":")[0]: form for form in SPLITS}
        if kind not in forms:
            raise unknown("split", text, SPLITS)
        if forms[kind] == kind and not argument:
            return cls(kind)
        try:
            number = float(argument)
        except ValueError:
            number = -1.0
        fits = number.is_integer() and number >= 2 if kind == "kfold" else 0 < number < 1
        if forms[kind] == kind or not fits:
            raise UserError(
                f"the split '{text}' should read {forms[kind]}",
                "K is a whole number from 2, and FRACTION the test share, between 0 and 1.",
            )
        return cls(kind, number)

    def shares_subjects(self, samples: Samples) -> bool:
        """Tell whether a person is, or for want of ids may be, on both sides."""
        unknown_people = self.kind in ("kfold", "holdout") and not samples.has_subjects
        return self.kind in _MIXING or unknown_people

    def splits(self, samples: Samples, rows: np.ndarray, seed: int) -> list[Split]:
        """Return the folds over `rows`. The seed matters only where the split is random."""
        people = None if self.kind in _MIXING else samples.people
        if self.kind == "official" and not has_official_folds(samples):
            return [Split("test", *official_rows(samples, rows), people)]
        tests = self._tests(samples, rows, np.random.default_rng(seed))
        return [Split(name, rows[~test], rows[test], people) for name, test in tests]

    def _tests(
        self, samples: Samples, rows: np.ndarray, random: np.random.Generator
    ) -> Iterator[tuple[str, np.ndarray]]:
        if self.kind == "official":
            folds = np.array([samples.rows[row].fold for row in rows])
            yield from ((str(name), folds == name) for name in np.unique(folds) if name)
            return
        if self.kind in ("loso", "cross-dataset", "leave-one-video-out"):
            yield from self._leave_one_out(samples, rows)
            return
        assert self.number is not None
        if self.shares_subjects(samples):
            # Shuffled within each class and dealt out evenly, so that every part has every class.
            order = np.lexsort((random.random(len(rows)), samples.strata[rows]))
            place = order.argsort()
        else:
            names, group = np.unique(samples.people[rows], return_inverse=True)
            place = random.permutation(len(names))[group]
        units = place.max() + 1
        if units < (self.number if self.kind == "kfold" else 2):
            what = "samples" if self.shares_subjects(samples) else "subjects"
            raise UserError(f"{self} needs more {what} than the {units} of {samples.name}")
        if self.kind == "kfold":
            yield from ((str(k), place % self.number == k) for k in range(int(self.number)))
        else:
            tested = np.clip(round(self.number * units), 1, units - 1)
            yield "test", (place + 1) * tested // units > place * tested // units

    def _leave_one_out(
        self, samples: Samples, rows: np.ndarray
    ) -> Iterator[tuple[str, np.ndarray]]:
        chosen = [samples.rows[row] for row in rows]
        if self.kind == "cross-dataset":
            what, names = "source corpora", [sample.dataset for sample in chosen]
        elif self.kind == "leave-one-video-out":
            what, names = "samples", [sample.id for sample in chosen]
        elif not samples.has_subjects:
            raise UserError(
                f"loso needs subject ids, and {samples.name} has none",
                "Give a table with a subject column, or choose another --split.",
            )
        else:
            one_corpus = len({sample.dataset for sample in chosen}) == 1
            what, names = "subjects", [s.subject if one_corpus else s.person for s in chosen]
        unique, group = np.unique(names, return_inverse=True)
        if len(unique) < 2:
            raise UserError(
                f"{self} needs at least two {what}, and {samples.name} has one",
                "Add more, or choose another --split.",
            )
        yield from ((str(name), group == index) for index, name in enumerate(unique))


def has_official_split(samples: Samples) -> bool:
    return any(sample.split in ("test", "validation") for sample in samples)


def has_official_folds(samples: Samples) -> bool:
    return any(sample.fold for sample in samples)


def official_rows(samples: Samples, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the training and test rows."""
    if not has_official_split(samples):
        raise UserError(f"{samples.name} has no official split", "Choose another --split.")
    return rows_of_part(samples, rows, "train"), rows[is_official_test(samples, rows)]


def is_official_test(samples: Samples, rows: np.ndarray) -> np.ndarray:
    """Mark the test part among `rows`. Without one, the validation part is the test."""
    parts = np.array([sample.split for sample in samples])
    return parts[rows] == ("test" if "test" in parts else "validation")


def rows_of_part(samples: Samples, rows: np.ndarray, part: str) -> np.ndarray:
    return rows[np.array([samples.rows[row].split == part for row in rows], bool)]
