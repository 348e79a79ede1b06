"""What the fold loop knows about a method. Classical and deep methods look the same to it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from fer.core.arrays import Arrays
from fer.core.errors import UserError
from fer.core.recipe import Recipe
from fer.core.samples import Input, Kind

if TYPE_CHECKING:
    from torch import nn

Prepared = Mapping[Recipe, Arrays]
State = dict[str, np.ndarray]


@dataclass(frozen=True)
class Task:
    """What a method is built for.

    Attributes:
        restoring: The method comes from a model file, so it must fetch and open nothing: all its
            weights arrive through `Method.restore`.
    """

    kind: Kind
    input: Input
    classes: tuple[str, ...]
    device: str = "cpu"
    restoring: bool = False


@dataclass(frozen=True)
class Fold:
    """All that a method may learn from: training rows, and nothing about the others.

    Attributes:
        rows: Positions in the prepared arrays.
        labels: The class index of each row. A class may be absent.
        subjects: A group for each row, for inner splits; a group per row where none are known.
        epoch_size: Samples per epoch: the split's largest training set, so that every fold gets
            the same budget and folds can be stacked.
        votes: Soft labels, shaped (rows, classes), where the corpus has them.
    """

    rows: np.ndarray
    labels: np.ndarray
    subjects: np.ndarray
    seed: int
    epoch_size: int
    votes: np.ndarray | None = None

    def subset(self, positions: np.ndarray) -> "Fold":
        """Return the fold made of these positions of this one, for an inner search."""
        return replace(
            self,
            rows=self.rows[positions],
            labels=self.labels[positions],
            subjects=self.subjects[positions],
            votes=None if self.votes is None else self.votes[positions],
        )


@dataclass(frozen=True)
class Details:
    """What fitting found, for the report.

    Attributes:
        loss: The training loss of each epoch.
        chosen: Plain values picked by an inner search.
    """

    loss: list[float] = field(default_factory=list)
    chosen: dict[str, Any] = field(default_factory=dict)


class Model(ABC):
    """One fitted model."""

    details: Details = Details()

    @abstractmethod
    def scores(self, inputs: Any, rows: np.ndarray) -> np.ndarray:
        """Return (rows, classes) scores that sum to 1; the highest is the prediction.

        `inputs` is any result of `Method.encode`, not only the one that the model was fitted on.
        """

    @abstractmethod
    def state(self) -> State:
        """Return all that was fitted, and any pretrained weights, as numeric arrays."""

    @abstractmethod
    def module(self) -> "nn.Module":
        """Return the whole model as one module: prepared rows in, `scores` out.

        Raises:
            UserError: The model has no ONNX form.
        """

    @property
    def holds_training_data(self) -> bool:
        """Whether `state` has training features, from which licensed faces could be rebuilt."""
        return False

    def require_shareable(self, name: str, allow_training_data: bool) -> None:
        """Refuse to write training features into a file unasked."""
        if self.holds_training_data and not allow_training_data:
            raise UserError(
                f"{name} stores its training features, from which licensed faces could be rebuilt",
                "Choose a network or a linear SVM, or pass --allow-training-data.",
            )


class Method(ABC):
    """A way to fit models. It is built for one `Task`, and is picklable.

    Attributes:
        recipes: The prepared arrays that it reads.
        random: Whether the seed matters. If not, a fold is fitted once for all seeds.
        fits_on_gpu: Whether `fit` uses the task's GPU. If not, its folds go to CPU workers.
    """

    recipes: tuple[Recipe, ...]
    random: bool = True
    fits_on_gpu: bool = False

    @abstractmethod
    def encode(self, prepared: Prepared) -> Any:
        """Do the work that all folds share, such as features.

        No label is in reach, and a row's result may depend on no other row. The result is
        picklable, and its large parts are NumPy arrays, so that processes share them.
        """

    @abstractmethod
    def fit(self, inputs: Any, folds: Sequence[Fold]) -> list[Model]:
        """Return a fresh model for each fold."""

    @abstractmethod
    def restore(self, state: State) -> Model:
        """Rebuild a model from `Model.state`."""

    def folds_at_once(self, inputs: Any) -> int:
        """Return how many folds `fit` should get in one call."""
        return 1
