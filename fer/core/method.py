"""What the fold loop knows about a method. Classical and deep methods look the same to it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from fer.core.arrays import Arrays
from fer.core.config import CorpusConfig, MethodConfig
from fer.core.errors import UserError
from fer.core.intervals import Footage, Interval
from fer.core.recipe import Recipe
from fer.core.samples import Input, Kind, Samples
from fer.core.targets import Target

if TYPE_CHECKING:
    from torch import nn

    from fer.core.modelfile import ModelFile

State = dict[str, np.ndarray]


@dataclass(frozen=True)
class Cluster:
    """The processes that train one network together, and this one's place among them."""

    devices: int = 1
    nodes: int = 1
    rank: int = 0

    @property
    def size(self) -> int:
        return self.devices * self.nodes


@dataclass(frozen=True)
class Task:
    """What a method is built for.

    Attributes:
        samples: The size of the corpus.
        view_names: The further inputs that the samples have.
        restoring: The method comes from a model file, so it must fetch and open nothing: all its
            weights arrive through `Method.restore`.
    """

    kind: Kind
    input: Input
    target: Target
    device: str = "cpu"
    samples: int = 0
    view_names: tuple[str, ...] = ()
    restoring: bool = False
    cluster: Cluster = Cluster()

    @classmethod
    def of(cls, samples: Samples, device: str = "cpu") -> Self:
        facts = (len(samples), samples.view_names)
        return cls(samples.kind, samples.input, samples.target, device, *facts)


@dataclass(frozen=True)
class Session:
    """Where `fer train` keeps a network's logs and its checkpoint. It changes no weight.

    Attributes:
        watched: Scored after each epoch, for the logs only.
        describe: Returns the model file of a method, without weights, to go into a checkpoint.
    """

    folder: Path
    logger: Any
    watched: "Fold | None"
    describe: Callable[[MethodConfig], "ModelFile"]


@dataclass(frozen=True)
class Fold:
    """All that a method may learn from: training rows, and nothing about the others.

    Attributes:
        rows: Positions in the prepared arrays.
        labels: Those of each row, as the target lays them out. A class may be absent.
        subjects: A group for each row, for inner splits; a group per row where none are known.
        epoch_size: Samples per epoch: the split's largest training set, so that every fold gets
            the same budget and folds can be stacked.
        votes: Soft labels, shaped (rows, classes), where the corpus has them.
        action_units: (rows, units) flags where the corpus has them; -1 in a row that lacks them.
        run_seed: The seed that the user gave, from which each fold's own `seed` is drawn.
        events: The true events of each row, for spotting.
    """

    rows: np.ndarray
    labels: np.ndarray
    subjects: np.ndarray
    seed: int
    epoch_size: int
    votes: np.ndarray | None = None
    action_units: np.ndarray | None = None
    run_seed: int = 0
    session: Session | None = None
    events: Sequence[Sequence[Interval]] = ()

    def subset(self, positions: np.ndarray) -> "Fold":
        """Return the fold made of these positions of this one, for an inner split."""
        return replace(
            self,
            rows=self.rows[positions],
            labels=self.labels[positions],
            subjects=self.subjects[positions],
            votes=None if self.votes is None else self.votes[positions],
            action_units=None if self.action_units is None else self.action_units[positions],
            session=None,
            events=[self.events[at] for at in positions] if self.events else (),
        )


@dataclass(frozen=True)
class Prepared:
    """The pixels of all samples, and no label.

    Attributes:
        people: Whose face each row shows, for a baseline. It is empty for an unusable row.
        in_baseline: Marks the rows that make up a person's baseline, if not all of theirs do.
        second_corpora: Those that the methods pretrain on.
        videos: For spotting, in place of arrays. One that can't be read is None.
    """

    arrays: Mapping[Recipe, Arrays]
    people: np.ndarray | None = None
    in_baseline: np.ndarray | None = None
    second_corpora: Mapping[CorpusConfig, "SecondCorpus"] = field(default_factory=dict)
    videos: Sequence[Footage | None] = ()

    def __getitem__(self, recipe: Recipe) -> Arrays:
        return self.arrays[recipe]

    def first(self, count: int) -> "Prepared":
        """Return the first rows alone, without their cache keys."""
        arrays = {recipe: Arrays(one.data[:count], recipe) for recipe, one in self.arrays.items()}
        people = None if self.people is None else self.people[:count]
        in_baseline = None if people is None else np.ones(len(people), bool)
        return Prepared(arrays, people, in_baseline, videos=self.videos[:count])


@dataclass(frozen=True)
class SecondCorpus:
    """A corpus to pretrain on.

    Attributes:
        whole: All its usable rows.
        overlaps: For each person or image that the main corpus has too: the positions in `whole`,
            and the rows of the main corpus.
    """

    task: Task
    prepared: Prepared
    whole: Fold
    overlaps: Sequence[tuple[np.ndarray, np.ndarray]] = ()

    def allowed_for(self, training_rows: np.ndarray) -> np.ndarray:
        """Return the positions in `whole` that show nobody whom such a fold holds out."""
        allowed = np.ones(len(self.whole.rows), bool)
        for positions, rows in self.overlaps:
            if not np.isin(rows, training_rows).all():
                allowed[positions] = False
        return np.flatnonzero(allowed)


@dataclass(frozen=True)
class Details:
    """What fitting found, for the report and the logs.

    Attributes:
        epochs: For each epoch, `train_loss` and whatever else was measured.
        chosen: Plain values picked by an inner search.
    """

    epochs: list[dict[str, float]] = field(default_factory=list)
    chosen: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Size:
    """A network's weights, and the multiply-adds of its forward pass on one sample."""

    parameters: int
    multiply_adds: int


class Model(ABC):
    """One fitted model.

    Attributes:
        config: Builds the method that can restore it. A search has left its choices here.
    """

    config: MethodConfig
    details: Details = Details()

    @abstractmethod
    def scores(self, inputs: Any, rows: np.ndarray) -> np.ndarray:
        """Return (rows, outputs) scores, as the target defines them.

        `inputs` is any result of `Method.encode`, not only the one that the model was fitted on.
        """

    @abstractmethod
    def state(self) -> State:
        """Return all that was fitted, and any pretrained weights, as numeric arrays."""

    @abstractmethod
    def module(self) -> "nn.Module":
        """Return the whole model as one module, which gives `scores` and an embedding of each row.

        It is called with two mappings from recipe to tensor: the prepared rows, and under
        `baseline=subject` any number of rows of the same person.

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
    """A way to fit models. It is built from one config for one `Task`, and is picklable.

    Attributes:
        random: Whether the seed matters. If not, a fold is fitted once for all seeds.
        fits_on_gpu: Whether it uses the task's GPU. If not, its folds go to CPU workers.
        trains_in_epochs: Whether it holds a network, so that `fer train` keeps logs and
            checkpoints, and doesn't fit it a second time.
        uses_threads: Whether fitting uses threads, whose number can change how sums round.
    """

    config: MethodConfig
    task: Task
    random: bool = True
    fits_on_gpu: bool = False
    trains_in_epochs: bool = False
    uses_threads: bool = True

    @property
    def recipes(self) -> tuple[Recipe, ...]:
        """The prepared arrays that it reads."""
        return self.config.recipes

    @abstractmethod
    def encode(self, prepared: Prepared) -> Any:
        """Do the work that all folds share, such as features.

        It has no access to labels, and a row's result may depend on no other person's rows. The
        result is picklable, and its large parts are NumPy arrays, so that processes share them.
        """

    @abstractmethod
    def fit(self, inputs: Any, folds: Sequence[Fold]) -> list[Model]:
        """Return a fresh model for each fold."""

    @abstractmethod
    def restore(self, state: State) -> Model:
        """Rebuild a model from `Model.state`."""

    def folds_at_once(self, inputs: Any, example: Fold) -> int:
        """Return how many folds like this one `fit` should get in one call."""
        return 1

    def fit_shared(self, inputs: Any, fold: Fold) -> None:  # noqa: B027 (most methods have none)
        """Fit and keep what other folds may need too, before each worker gets its own copy."""

    def encodes_like(self, other: "Method") -> bool:
        """Tell whether it can use what the other's `encode` returned."""
        return False

    def size(self) -> Size | None:
        """Return the size of its network, if it is one."""
        return None

    def fit_each(self, inputs: Any, folds: Sequence[Fold]) -> Iterator[Model]:
        """Yield a model for each of many folds, without holding them all at once."""
        at_once = self.folds_at_once(inputs, folds[0]) if len(folds) > 1 else 1
        for start in range(0, len(folds), at_once):
            yield from self.fit(inputs, folds[start : start + at_once])
