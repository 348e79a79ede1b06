"""The fast fold trainer: one fold, or many stacked, with data and augmentation on the device.

Folds share nothing but the step count, so stacked and separate training agree.
"""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from fer.core.method import Fold
from fer.training.augment import augment, network_input
from fer.training.batches import RowSource, batch_shape, epoch_plan
from fer.training.objective import (
    diverged,
    losses,
    make_optimizer,
    rate_factor,
    targets_of,
    uses_bfloat16,
)
from fer.training.settings import TrainSettings
from fer.training.stack import Stack


def train_folds(
    networks: Sequence[nn.Module],
    folds: Sequence[Fold],
    source: RowSource,
    settings: TrainSettings,
    classes: int,
    flow: bool,
) -> np.ndarray:
    """Train each network on its fold, in place, and return the (folds, epochs) losses.

    The folds have one `epoch_size`, and the networks are on the source's device.
    """
    stack, device = Stack(networks), source.device
    dtype = next(iter(stack.parameters.values()), torch.empty(0)).dtype
    graphed = settings.cuda_graph and source.resident is not None
    optimizer = make_optimizer(stack.parameters.items(), settings, capturable=graphed)
    autocast = torch.autocast(
        device.type, torch.bfloat16, uses_bfloat16(settings, device), cache_enabled=False
    )
    # All folds' rows and targets lie end to end, so that one index serves a whole stacked batch.
    starts = np.cumsum([0, *(len(fold.rows) for fold in folds[:-1])])
    rows = torch.from_numpy(np.concatenate([fold.rows for fold in folds])).to(device)
    shares = np.concatenate([targets_of(fold, classes, settings) for fold in folds])
    targets = torch.from_numpy(shares).to(device, dtype)
    total = torch.zeros(len(folds), device=device)

    def step(positions: Tensor, noise: Tensor) -> None:
        batch = network_input(source.fetch(rows[positions], noise)).to(dtype)
        inputs = augment(batch, noise.flatten(0, 1), settings, flow).unflatten(0, positions.shape)
        with autocast:
            outputs = stack(inputs)
        loss = losses(outputs, targets[positions], settings).mean(-1)
        optimizer.zero_grad()
        loss.sum().backward()  # a mean would make each fold's gradient depend on the stack's size
        if settings.clip_gradient:
            stack.clip_gradients(settings.clip_gradient)
        optimizer.step()
        total.add_(loss.detach())

    run = _Replayed(step) if graphed else step
    steps = batch_shape(folds[0], settings)[0]
    history: list[Tensor] = []
    for epoch in range(settings.epochs):
        plans = [epoch_plan(fold, epoch, settings) for fold in folds]
        order = np.stack([plan[0] + start for plan, start in zip(plans, starts, strict=True)], 1)
        positions = torch.from_numpy(order).to(device)
        noise = torch.from_numpy(np.stack([plan[1] for plan in plans], 1)).to(device, dtype)
        # Checked here, a GPU works through the last epoch while the CPU plans this one.
        if history and not history[-1].isfinite().all():
            raise diverged(epoch - 1)
        for index in range(steps):
            factor = rate_factor(epoch * steps + index, settings.epochs * steps, settings)
            for group in optimizer.param_groups:
                if graphed:
                    group["lr"].fill_(group["full_lr"] * factor)
                else:
                    group["lr"] = group["full_lr"] * factor
            run(positions[index], noise[index])
        history.append(total / steps)
        total.zero_()
    if not history[-1].isfinite().all():
        raise diverged(settings.epochs - 1)
    optimizer.zero_grad()
    stack.unstack()
    return torch.stack(history, 1).cpu().numpy()


class _Replayed:
    """Runs a step as a CUDA graph: a small network otherwise waits on kernel launches."""

    _EAGER_STEPS = 3  # these create the optimiser's state and pick kernels, which capture forbids

    def __init__(self, step: Callable[..., None]) -> None:
        self.step, self.calls = step, 0
        self.stream, self.graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        self.slots: list[Tensor] = []

    def __call__(self, *arguments: Tensor) -> None:
        self.calls += 1
        if self.calls <= self._EAGER_STEPS:
            self.stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self.stream):
                self.step(*arguments)
            torch.cuda.current_stream().wait_stream(self.stream)
            return
        if not self.slots:
            self.slots = [argument.clone() for argument in arguments]
            with torch.cuda.graph(self.graph, stream=self.stream):
                self.step(*self.slots)
        for slot, argument in zip(self.slots, arguments, strict=True):
            slot.copy_(argument)
        self.graph.replay()
