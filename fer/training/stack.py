"""Several copies of a network as one, each with its own weights, statistics and batch."""

import copy
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.func import functional_call, stack_module_state, vmap

from fer.core.progress import log


class Stack:
    """Maps (copies, batch, ...) inputs to (copies, batch, classes). One copy runs as it is."""

    def __init__(self, networks: Sequence[nn.Module]) -> None:
        self.networks = networks
        self.buffers: dict[str, Tensor] = {}
        for network in networks:
            network.train()
        if len(networks) == 1:
            self.parameters: dict[str, Tensor] = dict(networks[0].named_parameters())
        else:
            self.parameters, self.buffers = stack_module_state(list(networks))

    def __call__(self, inputs: Tensor) -> Tensor:
        first = self.networks[0]
        if len(self.networks) == 1:
            return first(inputs[0])[None]

        def run(state: dict[str, Tensor], batch: Tensor) -> Tensor:
            return functional_call(first, state, (batch,))

        state = self.parameters | self.buffers
        if getattr(first, "stacks_itself", False):
            return run(state, inputs)
        return vmap(run, randomness="different")(state, inputs)

    def clip_gradients(self, limit: float) -> None:
        """Limit each copy's gradient norm. One norm over all would let the folds see each other."""
        copies = len(self.networks)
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
        if len(self.networks) > 1:
            stacked = self.parameters | self.buffers
            for index, network in enumerate(self.networks):
                for name, tensor in (*network.named_parameters(), *network.named_buffers()):
                    tensor.copy_(stacked[name][index])


def copies_that_fit(network: nn.Module, batch: Tensor, memory: int) -> int:
    """Return how many copies can train at once in half of `memory`, by trying two."""
    saved = 0

    def count(tensor: Tensor) -> Tensor:
        nonlocal saved
        saved += tensor.nbytes
        return tensor

    stack = Stack([copy.deepcopy(network).to(batch.device) for _ in range(2)])
    try:
        with torch.autograd.graph.saved_tensors_hooks(count, lambda tensor: tensor):
            stack(torch.stack([batch, batch])).sum().backward()
    except RuntimeError as error:  # such as an LSTM, or branching on a tensor's value
        log.info("training one fold at a time; the network can't be stacked: %s", error)
        return 1
    weights = sum(tensor.nbytes for tensor in (stack.parameters | stack.buffers).values())
    # Weights have the plain networks, gradients and two moments beside them; activations double
    # in the backward pass.
    per_copy = (5 * weights + 2 * saved) // 2 + 4 * batch.nbytes
    return max(1, memory // 2 // per_copy)
