"""Several action units for each sample, each present or absent."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Literal, Self

import numpy as np

from fer.core.targets.base import Columns, Target, sums_by_group
from fer.core.targets.classes import binary_scores

if TYPE_CHECKING:
    import pandas as pd

    from fer.core.samples import Sample

CD6ME_UNITS = (1, 2, 4, 5, 6, 7, 9, 10, 12, 14, 15, 17)


class MultiLabel(Target):
    """Labels are (rows, units) flags, and each score lies from 0 to 1.

    A unit is predicted where its score reaches 0.5. A model that chooses other thresholds shifts
    its scores instead, so the same rule holds in every table and in ONNX. The mean F1 is taken over
    the units that occur in the test samples.
    """

    kind: Literal["action-units"] = "action-units"

    headings = {"f1": "F1"}
    main_metric = "f1"
    link = "sigmoid"
    default_loss = "cross-entropy"
    baseline_name = "Always yes"

    @classmethod
    def of_units(cls, units: Iterable[int] = CD6ME_UNITS) -> Self:
        return cls(names=tuple(f"AU{unit}" for unit in units))

    @property
    def units(self) -> list[int]:
        return [int(name.removeprefix("AU")) for name in self.names]

    def labels(self, samples: Sequence["Sample"]) -> np.ndarray:
        units = self.units
        flags = [[unit in (sample.units or ()) for unit in units] for sample in samples]
        return np.array(flags, np.int64).reshape(len(samples), len(units))

    def decide(self, scores: np.ndarray) -> np.ndarray:
        return (scores >= 0.5).astype(np.int64)

    def baseline(self, labels: np.ndarray) -> np.ndarray:
        return np.ones_like(labels)

    def tally_by(
        self, labels: np.ndarray, predicted: np.ndarray, groups: np.ndarray, count: int
    ) -> np.ndarray:
        return sums_by_group(np.hstack([labels * predicted, labels, predicted]), groups, count)

    def per_output(self, tallies: np.ndarray) -> Columns:
        return binary_scores(*np.split(tallies, 3, axis=-1))

    def metrics(self, tallies: np.ndarray) -> Columns:
        each = self.per_output(tallies)
        return {"f1": each["f1"].sum(-1) / np.maximum((each["support"] > 0).sum(-1), 1)}

    def label_columns(self, labels: np.ndarray) -> Columns:
        return self._columns("label", labels)

    def prediction_columns(self, scores: np.ndarray) -> Columns:
        return self._columns("predicted", self.decide(scores)) | self._columns("score", scores)

    def read_columns(self, table: "pd.DataFrame") -> tuple[np.ndarray, np.ndarray]:
        labels, predicted = self._read(table, "label"), self._read(table, "predicted")
        if not np.isin([labels, predicted], (0, 1)).all():
            raise ValueError("an action unit's flag is neither 0 nor 1")
        return labels.astype(np.int64), predicted.astype(np.int64)

    def why_unlearnable(self, labels: np.ndarray) -> str | None:
        if np.ptp(labels, axis=0).any():
            return None
        return f"no action unit among {', '.join(self.names)} that some samples have and some lack"


def best_thresholds(labels: np.ndarray, margins: np.ndarray) -> np.ndarray:
    """Return, for each unit, the threshold on held-out margins that gives the best F1.

    It lies midway between two margins. A unit that never occurs, or always does, keeps 0.

    Args:
        margins: Logits or decision values, shaped (rows, units) like the labels.
    """
    order = np.argsort(-margins, axis=0, kind="stable")
    ranked = np.take_along_axis(margins, order, 0)
    hits = np.take_along_axis(labels, order, 0).cumsum(0)
    f1 = hits / (labels.sum(0) + np.arange(1, len(labels) + 1)[:, None])
    below = np.vstack([ranked[1:], ranked[-1:] - 1])
    best = np.where(ranked > below, f1, -1).argmax(0)[None]  # equal margins stay together
    middle = np.take_along_axis((ranked + below) / 2, best, 0)[0]
    return np.where(np.ptp(labels, axis=0) > 0, middle, 0.0)
