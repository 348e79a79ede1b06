"""Numbers for each sample, such as valence and arousal."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

import numpy as np

from fer.core.targets.base import Columns, Target, sums_by_group

if TYPE_CHECKING:
    import pandas as pd

    from fer.core.samples import Sample


class Continuous(Target):
    """Labels, scores and predictions are all (rows, columns) values in the table's own units.

    CCC is the concordance correlation coefficient of Lin (1989). Both metrics are means over the
    columns. A sample without an answer is scored as if the answer had been 0.
    """

    kind: Literal["numbers"] = "numbers"

    headings = {"ccc": "CCC", "rmse": "RMSE"}
    main_metric = "ccc"
    bounds = {"ccc": (-1.0, 1.0), "rmse": (0.0, np.inf)}
    lower_is_better = frozenset({"rmse"})
    link = "identity"
    default_loss = "ccc"
    baseline_name = "Always the mean"

    def labels(self, samples: Sequence["Sample"]) -> np.ndarray:
        values = np.array([sample.values for sample in samples], np.float64)
        return values.reshape(len(samples), len(self.names))

    def decide(self, scores: np.ndarray) -> np.ndarray:
        return scores

    def baseline(self, labels: np.ndarray) -> np.ndarray:
        return np.broadcast_to(labels.mean(0), labels.shape)

    def tally_by(
        self, labels: np.ndarray, predicted: np.ndarray, groups: np.ndarray, count: int
    ) -> np.ndarray:
        true, said = labels, np.nan_to_num(predicted.astype(np.float64))
        moments = [np.ones_like(true), true, said, true * said, np.square(true - said)]
        return sums_by_group(np.hstack(moments), groups, count)

    def per_output(self, tallies: np.ndarray) -> Columns:
        count, *sums = np.split(tallies, 5, axis=-1)
        true, said, product, squared_error = (total / np.maximum(count, 1) for total in sums)
        agreement = 2 * (product - true * said)
        # The two variances and the squared gap between the means add up to this denominator.
        ccc = agreement / np.maximum(agreement + squared_error, 1e-30)
        return {"ccc": ccc, "rmse": np.sqrt(squared_error)}

    def metrics(self, tallies: np.ndarray) -> Columns:
        return {name: values.mean(-1) for name, values in self.per_output(tallies).items()}

    def label_columns(self, labels: np.ndarray) -> Columns:
        return self._columns("label", labels)

    def prediction_columns(self, scores: np.ndarray) -> Columns:
        return self._columns("predicted", scores)

    def read_columns(self, table: "pd.DataFrame") -> tuple[np.ndarray, np.ndarray]:
        return self._read(table, "label"), self._read(table, "predicted")

    def why_unlearnable(self, labels: np.ndarray) -> str | None:
        constant = np.array(self.names)[np.ptp(labels, axis=0) == 0]
        return f"only one value of {', '.join(constant)} to train on" if len(constant) else None
