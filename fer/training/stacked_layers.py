"""Layers that `vmap` gets wrong under mixed precision, computed for stacked networks."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_map_only

_WITH_BIAS = (functional.linear, functional.conv1d, functional.conv2d, functional.conv3d)


class StackedLayers(TorchFunctionMode):
    """Within this context, the usual layers work under `vmap` as they do outside it."""

    def __torch_function__(
        self, function: Callable[..., Any], _: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if function is functional.batch_norm:
            return _batch_norm(*args, **kwargs or {})
        if function in _WITH_BIAS and torch.is_autocast_enabled(kind := args[0].device.type):
            # vmap takes the bias apart from the product, and so autocast never converts it.
            dtype = torch.get_autocast_dtype(kind)
            args, kwargs = tree_map_only(Tensor, lambda value: value.to(dtype), (args, kwargs))
        if function is Tensor.contiguous:  # vmap knows no other memory format
            return args[0].contiguous()
        return function(*args, **kwargs or {})


def _batch_norm(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    return _BatchNorm.apply(input, running_mean, running_var, weight, bias, training, momentum, eps)


class _BatchNorm(torch.autograd.Function):
    """One ordinary batch norm over the channels of all copies.

    vmap's own rule mixes bfloat16 with float32 in a way that CUDA's kernel forbids, and it fails on
    channels-last memory.
    """

    @staticmethod
    def forward(*_: Any) -> Tensor:
        raise RuntimeError("a batch norm has neither stacked inputs nor stacked weights")

    @staticmethod
    def setup_context(*_: Any, **__: Any) -> None:
        """Nothing is saved, because autograd records the operations of `vmap` itself."""

    @staticmethod
    def vmap(info: Any, axes: tuple[int | None, ...], *arguments: Any) -> tuple[Tensor, int]:
        def copies_first(values: Tensor, axis: int | None) -> Tensor:
            if axis is None:
                return values.expand(info.batch_size, *values.shape)
            return values.movedim(axis, 0)

        inputs, *per_channel = (
            None if values is None else copies_first(values, axis)
            for values, axis in zip(arguments[:5], axes, strict=False)
        )
        assert inputs is not None
        mean, variance, gain, shift = (v if v is None else v.flatten() for v in per_channel)
        joined = inputs.transpose(0, 1).flatten(1, 2)
        outputs = functional.batch_norm(joined, mean, variance, gain, shift, *arguments[5:])
        return outputs.unflatten(1, (info.batch_size, -1)), 1
