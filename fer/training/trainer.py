"""The trainer: one fold or many stacked, with data and augmentation on the device.

Folds share nothing but the step count, so stacked and separate training agree.
"""

from collections.abc import Iterator, Sequence
from itertools import starmap
from typing import Any

import torch
from torch import Tensor, distributed
from torch.nn.parallel import DistributedDataParallel
from torch.optim.lr_scheduler import ReduceLROnPlateau

from fer.models.spec import spec_of
from fer.training.batch import Batch
from fer.training.capture import Replayed
from fer.training.cluster import share_statistics
from fer.training.feed import Feed
from fer.training.optimisers import can_be_captured, make_optimizer, make_scheduler
from fer.training.stack import Stack
from fer.training.step import TrainingStep, autocast, diverged


class FoldTrainer:
    """Trains each step's network on its fold of the feed, in place.

    Args:
        capture: Whether a CUDA graph may be used, where the settings allow one.

    Attributes:
        seen: If set to a list, it receives the labels and outputs of each step of the first fold.
    """

    def __init__(self, steps: Sequence[TrainingStep], feed: Feed, capture: bool = True) -> None:
        self.stack, self.feed, self.config = Stack(steps), feed, feed.config
        settings, epochs = self.config.optimisation, self.config.budget.epochs
        if feed.cluster.size > 1:
            # A step that a graph could replay uses the same weights each time.
            static = self.config.execution.cuda_graph
            self.stack.single = DistributedDataParallel(
                steps[0], static_graph=static, find_unused_parameters=not static
            )
        captured = (
            capture
            and self.config.execution.cuda_graph
            and feed.device.type == "cuda"
            and feed.cluster.size == 1
            and can_be_captured(settings)
        )
        backbone = spec_of(steps[0].network).backbone
        weights = self.stack.parameters.items()
        self.optimizer = make_optimizer(weights, settings, backbone, capturable=captured)
        self.scheduler = make_scheduler(self.optimizer, settings, epochs * feed.steps, epochs)
        self.seen: list[tuple[Tensor, Tensor]] | None = None
        self._captured, self._autocast = captured, autocast(self.config.execution, feed.device)
        self._total = torch.zeros(len(steps), device=feed.device)

    def _whole_step(self, *planned: Tensor) -> tuple[Tensor, Tensor]:
        """Gather, augment and train, so that a CUDA graph holds all three."""
        (batch,) = self.feed.batches(self.stack.first, *planned)
        return self._step(batch)

    def _step(self, batch: Batch) -> tuple[Tensor, Tensor]:
        results = []

        def gradients() -> Any:
            with self._autocast:
                outputs, losses = self.stack(batch)
            results.append((outputs, losses.detach()))
            self.optimizer.zero_grad()
            loss = losses.sum()  # a mean would make each fold's gradient depend on the stack's size
            loss.backward()
            if limit := self.config.budget.clip_gradient:
                self.stack.clip_gradients(limit)
            return loss.detach()

        self.optimizer.step(gradients)  # as a closure, which L-BFGS and SAM call several times
        self._total.add_(results[0][1])
        return batch.labels, results[0][0]

    def epochs(self, start: int = 0) -> Iterator[tuple[int, Tensor]]:
        """Train, and yield each epoch with its folds' mean losses, which may still be computing."""
        replayed = Replayed(self._whole_step, self.feed.device) if self._captured else None
        by_step = self.config.optimisation.schedule_interval == "step"
        losses = None
        for epoch in range(start, self.config.budget.epochs):
            if replayed:
                steps: Iterator[tuple[Tensor, Tensor]] = starmap(replayed, self.feed.epoch(epoch))
            else:
                steps = map(self._step, self.feed.each_batch(self.stack.first, epoch))
            # Checked here, a GPU works through the last epoch while the CPU plans this one.
            if losses is not None and not losses.isfinite().all():
                raise diverged(epoch - 1)
            self.feed.seed_dropout(epoch)
            for labels, outputs in steps:
                if self.seen is not None:
                    self.seen.append((labels[0].clone(), outputs[0].clone()))
                if by_step:
                    self.scheduler.step()
            losses = self._epoch_losses()
            if isinstance(self.scheduler, ReduceLROnPlateau):
                self.scheduler.step(float(losses[0]))
            elif not by_step:
                self.scheduler.step()
            yield epoch, losses
        if losses is not None and not losses.isfinite().all():
            raise diverged(self.config.budget.epochs - 1)

    def _epoch_losses(self) -> Tensor:
        losses = self._total / (self.feed.steps * self.feed.cluster.size)
        self._total.zero_()
        if self.feed.cluster.size > 1:  # so that every process takes the same decisions
            distributed.all_reduce(losses)
        share_statistics(self.stack.first, self.feed.cluster)
        return losses

    def state_dict(self) -> dict[str, Any]:
        """Return what resuming needs, apart from the network."""
        return {
            "optimizer_states": [self.optimizer.state_dict()],
            "lr_schedulers": [self.scheduler.state_dict()],
            "loss": {k: v for k, v in self.stack.first.state_dict().items() if "network." not in k},
        }

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        (optimizer,), groups = saved["optimizer_states"], self.optimizer.param_groups
        for old, new in zip(optimizer["param_groups"], groups, strict=True):
            # Whether the step is captured is decided afresh, and its rate must be on the device.
            old["lr"] = new["lr"].fill_(float(old["lr"])) if self._captured else float(old["lr"])
            old |= {key: new[key] for key in ("capturable", "fused") if key in new}
        self.optimizer.load_state_dict(optimizer)
        self.scheduler.load_state_dict(saved["lr_schedulers"][0])
        self.stack.first.load_state_dict(saved["loss"], strict=False)
