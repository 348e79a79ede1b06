"""The one batch feed: the rows of some folds, with their labels, as `Batch`es on the device."""

from collections.abc import Iterator, Sequence
from operator import itemgetter

import numpy as np
import torch
from torch import Tensor

from fer.core.balance import balancing_weights
from fer.core.errors import UserError
from fer.core.method import Cluster, Fold
from fer.training.batch import Batch
from fer.training.plan import batch_shape, epoch_plan
from fer.training.score_map import ScoreMap
from fer.training.settings import TrainingConfig
from fer.training.sources import Fetcher, values_per_row
from fer.training.step import TrainingStep

# A CPU prepares small batches several at a time, since each call then costs more than its work.
_VALUES_AT_ONCE = 1 << 19


def labelled(fold: Fold, scores: ScoreMap, config: TrainingConfig) -> dict[str, np.ndarray]:
    """Return every field of a `Batch` but the inputs, for all rows of a fold."""
    labels, balanced = fold.labels, config.budget.balance == "weights"
    weights = np.ones(len(labels))
    if scores.link == "softmax":
        soft = config.objective.soft_labels and fold.votes is not None
        targets = np.asarray(fold.votes) if soft else np.eye(len(scores.scale))[labels]
        weights = balancing_weights(labels) if balanced else weights
    elif scores.link == "sigmoid":
        weights = np.stack([balancing_weights(unit, balanced) for unit in labels.T], 1)
        labels = targets = labels.astype(float)
    else:
        targets = scores.in_output_units(labels)
    return {"labels": labels, "targets": targets, "weights": weights} | annotations_of(fold)


def annotations_of(fold: Fold) -> dict[str, np.ndarray]:
    """Return the fields of a `Batch` that only a network's own loss reads."""
    fields: dict[str, np.ndarray] = {"subjects": np.unique(fold.subjects, return_inverse=True)[1]}
    if fold.action_units is not None:
        fields["action_units"] = fold.action_units.clip(0).astype(np.float32)
        fields["has_action_units"] = fold.action_units[:, 0] >= 0
    return fields


def on_device(values: np.ndarray, device: torch.device, dtype: torch.dtype) -> Tensor:
    """Return a tensor on the device, with floats in the network's own type."""
    tensor = torch.from_numpy(np.ascontiguousarray(values))
    return (tensor.to(dtype) if tensor.is_floating_point() else tensor).to(device)


class Feed:
    """Serves folds that have one `epoch_size`. Each batch has a leading axis over them."""

    def __init__(
        self,
        fetcher: Fetcher,
        folds: Sequence[Fold],
        score_maps: Sequence[ScoreMap],
        config: TrainingConfig,
        cluster: Cluster,
        dtype: torch.dtype = torch.float32,
    ) -> None:
        self.fetcher, self.folds, self.config, self.cluster = fetcher, folds, config, cluster
        self.device, self.dtype = fetcher.device, dtype
        self.steps, size = batch_shape(folds[0], config)
        if size < 2 * cluster.size:  # batch norm needs two samples
            raise UserError(
                f"a batch of {size} is too small to divide among {cluster.size} processes",
                f"Pass --set batch_size={2 * cluster.size} or more, or use fewer devices.",
            )
        per_step = values_per_row(fetcher.sources) * size * len(folds)
        self._at_once = max(1, _VALUES_AT_ONCE // per_step) if self.device.type == "cpu" else 1
        # All folds' rows lie end to end, so that one index serves a whole stacked batch.
        self._starts = np.cumsum([0, *(len(fold.rows) for fold in folds[:-1])])
        self._host_rows = np.concatenate([fold.rows for fold in folds])
        self._rows = self._place(self._host_rows)
        parts = [labelled(fold, one, config) for fold, one in zip(folds, score_maps, strict=True)]
        self._fields = {k: self._place(np.concatenate([p[k] for p in parts])) for k in parts[0]}

    def _place(self, values: np.ndarray) -> Tensor:
        return on_device(values, self.device, self.dtype)

    def epoch(self, epoch: int) -> Iterator[tuple[Tensor, ...]]:
        """Plan an epoch now, and return the arguments of `batches` for this process, in order."""
        plans = [epoch_plan(fold, epoch, self.config) for fold in self.folds]
        positions = np.stack(
            [p[0] + start for p, start in zip(plans, self._starts, strict=True)], 1
        )
        share = slice(self.cluster.rank, None, self.cluster.size)
        noise = np.stack([plan[1] for plan in plans], 1)
        positions, noise = positions[:, :, share], noise[:, :, share]
        rows, placed = self._host_rows[positions], (self._place(positions), self._place(noise))
        runs = (slice(at, at + self._at_once) for at in range(0, self.steps, self._at_once))
        return (
            (*(one[run] for one in placed), *self.fetcher.stream(rows[run], noise[run]))
            for run in runs
        )

    def seed_dropout(self, epoch: int) -> None:
        """Seed torch by the epoch, so that a resumed run ends as an unbroken one does."""
        seed = hash((self.folds[0].seed, epoch, self.cluster.rank)) % 2**32
        if self.device.type == "cuda":
            torch.manual_seed(seed)
        else:  # without CUDA, seeding every device costs a stack trace each time
            torch.default_generator.manual_seed(seed)

    def batches(
        self, step: TrainingStep, positions: Tensor, noise: Tensor, *streamed: Tensor
    ) -> list[Batch]:
        """Return the augmented batches of one or more steps. On a GPU it is always one."""
        inputs = self.fetcher.inputs(self._rows[positions], noise, streamed)
        fields = {name: values[positions] for name, values in self._fields.items()}
        plain = Batch.of({name: values.to(self.dtype) for name, values in inputs.items()}, fields)
        augmented = step.augment(plain, noise)
        return [augmented.map(itemgetter(index)) for index in range(len(positions))]

    def each_batch(self, step: TrainingStep, epoch: int) -> Iterator[Batch]:
        return (batch for run in self.epoch(epoch) for batch in self.batches(step, *run))
