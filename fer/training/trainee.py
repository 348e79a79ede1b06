"""One fold's network while it trains, with all that is measured on the way."""

from dataclasses import dataclass, field

import torch
from torch import nn

from fer.core.method import Details, Fold
from fer.models.calling import call_network, scored_output
from fer.training.batch import Batch
from fer.training.feed import labelled, on_device
from fer.training.score_map import ScoreMap
from fer.training.sources import Sources, scoring_batches
from fer.training.step import TrainingStep
from fer.training.stopping import BestEpoch


@dataclass
class Trainee:
    """A network with the rows that it trains and validates on.

    Attributes:
        network: The whole network. The step holds only its head, if the rest was computed once.
        held: The subjects held out inside the fold.
        epochs: What was measured in each epoch so far.
    """

    network: nn.Module
    step: TrainingStep
    score_map: ScoreMap
    sources: Sources
    fold: Fold
    held: Fold | None = None
    best: BestEpoch | None = None
    epochs: list[dict[str, float]] = field(default_factory=list)

    @property
    def stopped(self) -> bool:
        return self.best is not None and self.best.stopped

    @torch.no_grad()
    def measure(self, fold: Fold) -> dict[str, float]:
        """Return the metrics and the built-in loss on rows that it doesn't train on."""
        step, device = self.step.eval(), self.score_map.scale.device
        # Forked, because a network that draws numbers here would otherwise train differently.
        with torch.random.fork_rng([]):
            batches = scoring_batches(self.sources, fold.rows, device)
            outputs = torch.cat([scored_output(call_network(step.network, b)) for b in batches])
        step.train()
        fields = labelled(fold, self.score_map, step.config)
        batch = Batch.of({}, {k: on_device(v, device, outputs.dtype) for k, v in fields.items()})
        metrics = step.target.measure(fold.labels, self.score_map(outputs).cpu().numpy())
        return {"loss": float(step.default_loss(outputs, batch)), **metrics}

    def end_epoch(self, measured: dict[str, float]) -> None:
        """Record an epoch, and judge it on the held-out subjects. One that has stopped stays so."""
        if self.stopped:
            return
        self.epochs.append(measured)
        if self.held is not None:
            found = self.measure(self.held)
            measured |= {f"holdout_{name}": value for name, value in found.items()}
            if self.best is not None:
                self.best.update(len(self.epochs) - 1, found, self.step.network)

    def finish(self) -> Details:
        """Give the network the weights that are kept, and return what was found."""
        if self.best is None:
            return Details(self.epochs)
        self.step.network.load_state_dict(self.best.weights)
        return Details(self.epochs, {"epoch": self.best.kept + 1})
