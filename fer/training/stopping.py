"""Keeping the best epoch and stopping early, judged on subjects held out inside the fold."""

from dataclasses import dataclass, field, replace
from math import ceil

import numpy as np
from torch import Tensor, nn

from fer.core.errors import UserError
from fer.core.method import Fold
from fer.core.targets import Target
from fer.training.settings import Stopping

_DRAWS = 20


def hold_out(fold: Fold, share: float, target: Target) -> tuple[Fold, Fold]:
    """Divide a fold by subject into training and validation.

    Of several draws, it takes the first that leaves every class on both sides, or else the nearest.
    """
    names, subject = np.unique(fold.subjects, return_inverse=True)
    if len(names) < 2:
        raise UserError(
            "a fold has one training subject, so none can be held out to choose an epoch on",
            "Leave out keep, patience and holdout.",
        )
    random, strata = np.random.default_rng(fold.seed), target.strata(fold.labels)
    count = np.clip(round(share * len(names)), 1, len(names) - 1)
    draws = [random.permutation(len(names))[subject] < count for _ in range(_DRAWS)]
    held = max(draws, key=lambda out: (len(set(strata[~out])), len(set(strata[out]))))
    train, size = fold.subset(np.flatnonzero(~held)), ceil(fold.epoch_size * (1 - share))
    return replace(train, epoch_size=size, session=fold.session), fold.subset(np.flatnonzero(held))


@dataclass
class BestEpoch:
    """One fold's best score so far, and the weights that it will end with.

    Attributes:
        epoch: That of the best score, from 0.
        kept: That of `weights`.
    """

    settings: Stopping
    lower_is_better: bool
    score: tuple[float, float] = (-np.inf, -np.inf)
    epoch: int = 0
    kept: int = 0
    stopped: bool = False
    weights: dict[str, Tensor] = field(default_factory=dict)

    @classmethod
    def of(cls, settings: Stopping, target: Target) -> "BestEpoch":
        return cls(settings, settings.monitor in {"loss", *target.lower_is_better})

    def update(self, epoch: int, measured: dict[str, float], network: nn.Module) -> None:
        """Take an epoch's validation metrics. The loss decides between equal ones."""
        value = measured[self.settings.monitor]
        score = (-value if self.lower_is_better else value, -measured["loss"])
        if score > self.score:
            self.score, self.epoch = score, epoch
        patience = self.settings.patience
        self.stopped = patience is not None and epoch - self.epoch >= patience
        if self.epoch == epoch if self.settings.keep == "best" else True:
            self.weights = {key: value.clone() for key, value in network.state_dict().items()}
            self.kept = epoch

    def state_dict(self) -> dict[str, object]:
        return {key: value for key, value in vars(self).items() if key != "settings"}
