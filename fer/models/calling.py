"""How any network is called, and what is read from its answer."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from fer.core.errors import UserError
from fer.models.spec import spec_of


def call_network(network: Callable[..., Any], inputs: Mapping[str, Tensor]) -> Any:
    """Pass one input by position, and several by name."""
    return network(*inputs.values()) if len(inputs) == 1 else network(**inputs)


def scored_output(outputs: Any) -> Tensor:
    """Return the output itself, or the first item of a tuple, list or dict."""
    if isinstance(outputs, Mapping):
        return next(iter(outputs.values()))
    return outputs[0] if isinstance(outputs, tuple | list) else outputs


def has_own_loss(kind: type) -> bool:
    """Tell whether a class defines `loss`. A criterion stored under that name doesn't count."""
    return callable(getattr(kind, "loss", None))


def lightning_base(kind: type) -> type | None:
    """Return the `LightningModule` class that this one derives from, without importing it."""
    bases = [base for base in kind.__mro__ if base.__module__.endswith(".core.module")]
    return next((base for base in bases if base.__name__ == "LightningModule"), None)


def overrides(kind: type, hook: str) -> bool:
    """Tell whether this is a Lightning module with such a method of its own."""
    base = lightning_base(kind)
    return base is not None and getattr(kind, hook) is not getattr(base, hook)


def trains_itself(kind: type) -> bool:
    return overrides(kind, "training_step") or overrides(kind, "configure_optimizers")


def find_classifier(network: nn.Module, inputs: Mapping[str, Tensor]) -> str | None:
    """Return the name of the last layer on the way to the scored output that has a row per output.

    The order of registration says nothing about that when a network has an auxiliary head.
    """
    if name := spec_of(network).classifier:
        if name not in dict(network.named_modules()):
            raise UserError(f"the network's spec names the classifier '{name}', which it lacks")
        return name
    called: list[tuple[str, Tensor]] = []
    layers = {
        name: weight
        for name, module in network.named_modules()
        if isinstance(weight := module._parameters.get("weight"), Tensor) and weight.ndim > 1
    }
    trained = {name: weight.requires_grad for name, weight in layers.items()}

    def note(name: str, weight: Tensor, *_: Any) -> None:
        called.append((name, weight))

    hooks = [
        network.get_submodule(name).register_forward_hook(
            partial(note, name, weight.requires_grad_())
        )
        for name, weight in layers.items()
    ]
    try:
        with torch.enable_grad():
            output = scored_output(call_network(network.eval(), inputs))
            fitting = [(name, weight) for name, weight in called if len(weight) == output.shape[1]]
            weights = [weight for _, weight in fitting]
            found = torch.autograd.grad(output.sum(), weights, allow_unused=True) if weights else ()
    finally:
        for hook, (name, weight) in zip(hooks, layers.items(), strict=True):
            hook.remove()
            weight.requires_grad_(trained[name])
    used = [
        name for (name, _), gradient in zip(fitting, found, strict=True) if gradient is not None
    ]
    return used[-1] if used else None
