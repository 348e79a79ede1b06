"""One class for each sample."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

import numpy as np

from fer.core.targets.base import NO_ANSWER, Columns, Target

if TYPE_CHECKING:
    import pandas as pd

    from fer.core.samples import Sample


class Classes(Target):
    """Labels are class indices, and a row of scores sums to 1.

    UF1 and UAR are means over the classes that have test samples.
    """

    kind: Literal["classes"] = "classes"

    headings = {"accuracy": "Accuracy", "uf1": "UF1", "uar": "UAR"}
    main_metric = "uf1"
    link = "softmax"
    default_loss = "cross-entropy"
    baseline_name = "Majority class"

    def labels(self, samples: Sequence["Sample"]) -> np.ndarray:
        index = {name: position for position, name in enumerate(self.names)}
        return np.array([index[sample.label] for sample in samples], dtype=np.int64)

    def decide(self, scores: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(scores[..., 0]), NO_ANSWER, scores.argmax(-1))

    def baseline(self, labels: np.ndarray) -> np.ndarray:
        return np.full_like(labels, np.bincount(labels).argmax())

    def strata(self, labels: np.ndarray) -> np.ndarray:
        return labels

    def tally_by(
        self, labels: np.ndarray, predicted: np.ndarray, groups: np.ndarray, count: int
    ) -> np.ndarray:
        columns = len(self.names) + 1
        width = len(self.names) * columns
        cells = groups * width + labels * columns + predicted % columns
        return np.bincount(cells, minlength=count * width).reshape(count, width)

    def confusion(self, tallies: np.ndarray) -> np.ndarray:
        """Return counts with a row for each true class. The last column counts `NO_ANSWER`."""
        return tallies.reshape(*tallies.shape[:-1], len(self.names), -1)

    def per_output(self, tallies: np.ndarray) -> Columns:
        counts = self.confusion(tallies)
        hits = np.diagonal(counts, axis1=-2, axis2=-1)
        return binary_scores(hits, counts.sum(-1), counts.sum(-2)[..., :-1])

    def metrics(self, tallies: np.ndarray) -> Columns:
        each = self.per_output(tallies)
        support = each["support"]
        total, present = np.maximum(support.sum(-1), 1), np.maximum((support > 0).sum(-1), 1)
        return {
            "accuracy": np.trace(self.confusion(tallies), axis1=-2, axis2=-1) / total,
            "uf1": each["f1"].sum(-1) / present,
            "uar": each["recall"].sum(-1) / present,
            "weighted_f1": (each["f1"] * support).sum(-1) / total,
        }

    def label_columns(self, labels: np.ndarray) -> Columns:
        return {"label": np.array(self.names, object)[labels]}

    def prediction_columns(self, scores: np.ndarray) -> Columns:
        predicted = np.array([*self.names, ""], object)[self.decide(scores)]
        return {"predicted": predicted, **self._columns("score", scores)}

    def read_columns(self, table: "pd.DataFrame") -> tuple[np.ndarray, np.ndarray]:
        import pandas as pd

        names = pd.Index(self.names)
        labels, predicted = (names.get_indexer(table[key]) for key in ("label", "predicted"))
        if (labels < 0).any() or (table["predicted"][predicted < 0].fillna("") != "").any():
            raise ValueError(f"a class is none of {', '.join(self.names)}")
        return labels, predicted

    def why_unlearnable(self, labels: np.ndarray) -> str | None:
        if len(np.unique(labels)) > 1:
            return None
        return f"only one class to train on, '{self.names[labels[0]]}'; a classifier needs two"


def binary_scores(hits: np.ndarray, support: np.ndarray, claimed: np.ndarray) -> Columns:
    """Return precision, recall and F1 from counts of correct, true and predicted positives."""
    return {
        "precision": hits / np.maximum(claimed, 1),
        "recall": hits / np.maximum(support, 1),
        "f1": 2 * hits / np.maximum(support + claimed, 1),
        "support": support,
    }
