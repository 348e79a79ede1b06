"""ReLU, batch norm and max pooling as one layer, for training small networks on a CPU.

With positive gains, normalising commutes with taking a maximum. So only the pooled map need be
normalised, and the large one is read a few times less in each direction.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

aten = torch.ops.aten


def relu_norm_pool(maps: Tensor, norm: nn.BatchNorm2d, size: int, padding: int) -> Tensor:
    """Return `max_pool2d(norm(relu(maps)), size, size, padding)`, and overwrite `maps`."""
    is_plain = (
        maps.is_cpu and maps.dtype == norm.weight.dtype and isinstance(norm.weight, nn.Parameter)
    )
    if norm.training and is_plain and bool((norm.weight > 0).all()):
        return _Fused.apply(
            maps, norm.weight, norm.bias, norm, ([size] * 2, [size] * 2, [padding] * 2)
        )
    return functional.max_pool2d(norm(maps.relu_()), size, size, padding)


def _by_channel(maps: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    """Return `maps * scale + shift`. Whole rows at a time vectorise better than a few channels."""
    rows, width = maps.permute(0, 2, 3, 1), maps.shape[3]
    changed = torch.addcmul(shift.repeat(width), rows.flatten(2), scale.repeat(width))
    return changed.view(rows.shape).permute(0, 3, 1, 2)


def _channel_sums(maps: Tensor) -> Tensor:
    return maps.permute(0, 2, 3, 1).flatten(2).sum((0, 1)).view(-1, maps.shape[1]).sum(0)


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, maps: Tensor, gain: Tensor, bias: Tensor, norm: Any, window: Any
    ) -> Tensor:
        maps = maps.data.relu_()  # a convolution's gradient doesn't need its output
        mean, variance = torch.batch_norm_update_stats(
            maps, norm.running_mean, norm.running_var, norm.momentum
        )
        norm.num_batches_tracked += 1
        pooled, places = aten.max_pool2d_with_indices(maps, *window)
        inverse = (variance + norm.eps).rsqrt()
        scale = gain * inverse
        ctx.window, ctx.tensors = window, (maps, pooled, places, mean, inverse, scale)
        return _by_channel(pooled, scale, bias - mean * scale)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor, None, None]:
        maps, pooled, places, mean, inverse, scale = ctx.tensors
        of_bias = _channel_sums(gradient)
        of_gain = (_channel_sums(gradient * pooled) - mean * of_bias) * inverse
        # Every value moves the batch's mean and variance; only the maxima also reach the output.
        share = scale * (-maps.shape[1] / maps.numel())
        slope = share * of_gain * inverse
        of_maps = _by_channel(maps, slope, share * of_bias - slope * mean)
        direct = _by_channel(gradient, scale, torch.zeros_like(scale))
        as_rows = [one.flatten(2).mT for one in (of_maps, places, direct)]
        as_rows[0].scatter_add_(1, *as_rows[1:])
        aten.threshold_backward.grad_input(of_maps, maps, 0, grad_input=of_maps)
        return of_maps, of_gain, of_bias, None, None
