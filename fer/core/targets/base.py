"""What every target provides to the fold loop, the trainers, prediction and the report."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np

from fer.core.settings import Settings

if TYPE_CHECKING:
    import pandas as pd

    from fer.core.samples import Sample

NO_ANSWER = -1  # the predicted class of a sample in which no face was found
Columns = dict[str, np.ndarray]
Link = Literal["softmax", "sigmoid", "identity"]


class Target(Settings):
    """The outputs of a model, and how they are read, decided and scored.

    Three kinds of array pass through a target, each with a row per sample. *Labels* are the truth.
    *Scores* are what a model returns, shaped (rows, outputs), and a row of NaN means that it could
    not answer. *Predictions* are decided from the scores, and are laid out like labels.

    Every metric is a function of sums over samples, which `tally` returns. Pooling folds and
    resampling subjects are therefore both additions.

    Attributes:
        names: The outputs, in the order of the scores.
        headings: The metrics that tables show, each with its column heading.
        main_metric: Ranks methods and decides inner searches. Higher is better.
        bounds: The lowest and highest value of each metric that is not a share from 0 to 1.
        lower_is_better: The metrics that measure an error.
        link: Turns a network's outputs into scores.
        default_loss: The loss of a network with a softmax head.
        baseline_name: What `baseline` does, as a table names it.
    """

    kind: str
    names: tuple[str, ...]

    headings: ClassVar[Mapping[str, str]]
    main_metric: ClassVar[str]
    bounds: ClassVar[Mapping[str, tuple[float, float]]] = {}
    lower_is_better: ClassVar[frozenset[str]] = frozenset()
    link: ClassVar[Link]
    default_loss: ClassVar[str]
    baseline_name: ClassVar[str]

    @abstractmethod
    def labels(self, samples: Sequence["Sample"]) -> np.ndarray:
        """Return the labels of these samples."""

    @abstractmethod
    def decide(self, scores: np.ndarray) -> np.ndarray:
        """Return the predictions that these scores stand for."""

    @abstractmethod
    def baseline(self, labels: np.ndarray) -> np.ndarray:
        """Return the constant predictions that any method should beat."""

    @abstractmethod
    def tally_by(
        self, labels: np.ndarray, predicted: np.ndarray, groups: np.ndarray, count: int
    ) -> np.ndarray:
        """Return (count, width) sums, given each row's group as an index below `count`."""

    @abstractmethod
    def metrics(self, tallies: np.ndarray) -> Columns:
        """Return each metric, shaped (...), from tallies shaped (..., width)."""

    @abstractmethod
    def per_output(self, tallies: np.ndarray) -> Columns:
        """Return each output's own metrics, shaped (..., outputs)."""

    @abstractmethod
    def label_columns(self, labels: np.ndarray) -> Columns:
        """Return the columns that hold the truth in a table."""

    @abstractmethod
    def prediction_columns(self, scores: np.ndarray) -> Columns:
        """Return the columns that hold predictions and scores in a table."""

    @abstractmethod
    def read_columns(self, table: "pd.DataFrame") -> tuple[np.ndarray, np.ndarray]:
        """Return the labels and the predictions of a table that has both kinds of column.

        Raises:
            KeyError, ValueError: A column is missing, or holds something else.
        """

    @abstractmethod
    def why_unlearnable(self, labels: np.ndarray) -> str | None:
        """Say what these training labels lack, if no model can be fitted to them."""

    def strata(self, labels: np.ndarray) -> np.ndarray:
        """Return an index per row that splits should spread evenly and sampling may balance."""
        return np.zeros(len(labels), np.int64)

    def weights(self, labels: np.ndarray) -> np.ndarray:
        """Return how many cases each row is worth, which limits how narrow an interval may be."""
        return np.ones(len(labels))

    def diverged(self, scores: np.ndarray) -> bool:
        """Tell whether a model returned something other than scores."""
        return not np.isfinite(scores).all()

    def tally(self, labels: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """Return the sums over all these rows."""
        return self.tally_by(labels, predicted, np.zeros(len(labels), np.int64), 1)[0]

    def measure(self, labels: np.ndarray, scores: np.ndarray) -> dict[str, float]:
        """Return every metric of these scores."""
        found = self.metrics(self.tally(labels, self.decide(scores)))
        return {name: float(value) for name, value in found.items()}

    def quality(self, labels: np.ndarray, scores: np.ndarray) -> float:
        """Return the main metric, rounded so that equal candidates tie."""
        return round(self.measure(labels, scores)[self.main_metric], 12)

    def _columns(self, prefix: str, values: np.ndarray) -> Columns:
        return {f"{prefix}_{name}": values[:, at] for at, name in enumerate(self.names)}

    def _read(self, table: "pd.DataFrame", prefix: str) -> np.ndarray:
        cells: Any = table[[f"{prefix}_{name}" for name in self.names]]
        return cells.replace("", np.nan).to_numpy(float, na_value=np.nan)


def sums_by_group(values: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
    """Add up the rows of (rows, width) values within each group."""
    return np.stack([np.bincount(groups, column, count) for column in values.T], 1)
