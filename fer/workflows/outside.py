"""Outside predictions as the rows of a run's tables."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd

from fer.core.errors import UserError
from fer.core.run import MethodInfo
from fer.core.samples import Samples
from fer.core.targets import Target
from fer.core.wording import some
from fer.datasets.outside import Answers, FromFile, read_answers
from fer.evaluation.jobs import Job
from fer.evaluation.results import truth_table

OneSeed = TypeVar("OneSeed", bound=FromFile)


def by_method(read: Iterable[OneSeed], taken: Collection[str]) -> dict[str, list[OneSeed]]:
    """Return each method's seeds.

    Args:
        taken: The names of the methods that the run trains. An outside namesake gets a suffix.
    """
    methods: dict[str, list[OneSeed]] = {}
    for one in read:
        name = f"{one.method} (outside)" if one.method in taken else one.method
        for other in methods.setdefault(name, []):
            if other.seed == one.seed:
                raise UserError(
                    f"{other.file} and {one.file} both hold '{one.method}'",
                    "Tell them apart in a `method` or `seed` column.",
                )
        methods[name].append(one)
    return methods


def outside_infos(methods: Mapping[str, Sequence[FromFile]]) -> dict[str, MethodInfo]:
    return {
        name: MethodInfo(
            settings={"predictions": seeds[0].file.name}, seconds=0, ms_per_sample=0, outside=True
        )
        for name, seeds in methods.items()
    }


class Outside:
    """The methods in some files of predictions, named as `by_method` names them."""

    def __init__(
        self, files: Sequence[Path], samples: Samples, target: Target, taken: Collection[str]
    ) -> None:
        self.samples, self.target = samples, target
        read = (one for file in dict.fromkeys(files) for one in read_answers(file, samples, target))
        self.methods = by_method(read, taken)

    def tables(self, folds: Sequence[Job], counted: np.ndarray) -> list[pd.DataFrame]:
        """Return the rows of `predictions.csv`. Each file must answer exactly the test samples.

        Args:
            counted: The rows that the split divides. Predictions for any others are left out.
        """
        return [
            self._table(name, one, folds, counted)
            for name, all_ in self.methods.items()
            for one in all_
        ]

    def _table(
        self, name: str, answers: Answers, folds: Sequence[Job], counted: np.ndarray
    ) -> pd.DataFrame:
        given = np.intersect1d(answers.rows, counted)
        # Its seeds may be those of its training alone, all on the split of our first seed.
        for seed in (answers.seed, folds[0].seed):
            jobs = [replace(job, seed=answers.seed) for job in folds if job.seed == seed]
            tested = np.concatenate([given[:0], *(job.tested for job in jobs)])
            if np.array_equal(np.sort(tested), given):
                break
        else:
            raise self._mismatch(answers, given, tested)
        order = pd.Index(answers.rows).get_indexer(tested)
        columns = pd.DataFrame({key: values[order] for key, values in answers.columns.items()})
        table = pd.concat([truth_table(self.samples, self.target, jobs), columns], axis=1)
        table.insert(0, "method", name)
        return table

    def _mismatch(self, answers: Answers, given: np.ndarray, tested: np.ndarray) -> UserError:
        missing, extra = np.setdiff1d(tested, given), np.setdiff1d(given, tested)
        what = (
            f"lacks {len(missing)} test samples"
            if len(missing)
            else f"has {len(extra)} samples that aren't tested"
        )
        names = some(self.samples.rows[row].id for row in (missing if len(missing) else extra))
        return UserError(
            f"{answers.title} {what}: {names}",
            "Predict exactly the samples to which `fer check --out FILE.csv` gives a fold.",
        )
