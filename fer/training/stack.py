"""Several copies of a training step as one, each with its own weights, statistics and batch."""

import warnings
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.func import functional_call, stack_module_state, vmap
from torch.nn.attention import SDPBackend, sdpa_kernel

from fer.models.spec import spec_of
from fer.training.batch import Batch
from fer.training.losses import is_built_in
from fer.training.stacked_layers import StackedLayers
from fer.training.step import TrainingStep


class Stack:
    """Maps a batch with a leading axis over the copies to each copy's outputs and loss.

    Attributes:
        single: What runs when there is one copy: the step itself, or its DDP wrapper.
    """

    def __init__(self, steps: Sequence[TrainingStep]) -> None:
        self.steps, self.first = steps, steps[0]
        self.single: nn.Module = self.first
        self.buffers: dict[str, Tensor] = {}
        for step in steps:
            step.train()
        if len(steps) == 1:
            self.parameters: dict[str, Tensor] = dict(self.first.named_parameters())
        else:
            self.parameters, self.buffers = stack_module_state(list(steps))
            # vmap loops over the copies where it has no rule, and asks the user to report that.
            warnings.filterwarnings("ignore", "There is a performance drop")

    def __call__(self, batch: Batch) -> tuple[Tensor, Tensor]:
        first = self.first
        if len(self.steps) == 1:
            outputs, loss = self.single(batch.map(lambda values: values[0]))
            return outputs[None], loss[None]

        def run(state: dict[str, Tensor], tensors: dict[str, Any]) -> tuple[Tensor, Tensor]:
            return functional_call(first, state, (Batch(**tensors),))

        state, loss = self.parameters | self.buffers, first.config.objective.loss
        if spec_of(first.network).stacks_itself and is_built_in(loss, first.target):
            return run(state, batch.tensors())
        # Under vmap, CUDA's fused attention doesn't keep what its backward pass needs.
        with StackedLayers(), sdpa_kernel(SDPBackend.MATH):
            return vmap(run, randomness="different")(state, batch.tensors())

    def clip_gradients(self, limit: float) -> None:
        """Limit each copy's gradient norm. One norm over all would let the folds see each other."""
        copies = len(self.steps)
        gradients = [p.grad for p in self.parameters.values() if p.grad is not None]
        norms = torch.stack([gradient.reshape(copies, -1).norm(dim=1) for gradient in gradients])
        factors = (limit / (norms.norm(dim=0) + 1e-6)).clamp(max=1)
        for gradient in gradients:
            gradient.mul_(
                factors.view(-1, *[1] * (gradient.ndim - 1)) if copies > 1 else factors[0]
            )

    @torch.no_grad()
    def unstack(self) -> None:
        """Write the trained values back into the plain networks."""
        if len(self.steps) > 1:
            stacked = self.parameters | self.buffers
            for index, step in enumerate(self.steps):
                for name, tensor in (*step.named_parameters(), *step.named_buffers()):
                    tensor.copy_(stacked[name][index])
