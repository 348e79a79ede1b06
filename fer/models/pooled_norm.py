"""A convolution, ReLU, batch norm and max pooling as one layer, to train small networks on a CPU.

With positive gains, normalising commutes with taking a maximum. So only the pooled map need be
normalised, and the large one is read a few times less in each direction.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

aten = torch.ops.aten


def convolve_norm_pool(
    inputs: Tensor, convolution: nn.Conv2d, norm: nn.BatchNorm2d, size: int, padding: int
) -> Tensor:
    """Return `max_pool2d(norm(relu(convolution(inputs))), size, size, padding)`.

    The convolution must have a bias, a stride of 1 and one group.
    """
    gain = norm.weight
    is_plain = inputs.is_cpu and isinstance(gain, nn.Parameter)
    if norm.training and is_plain and not torch.is_autocast_enabled("cpu") and gain.min() > 0:
        rows, columns = map(int, convolution.padding)
        # Padding first is faster than the convolution's own padding.
        padded = functional.pad(inputs, [columns, columns, rows, rows])
        weights = convolution.weight, convolution.bias, gain, norm.bias
        return _Fused.apply(padded, *weights, norm, ([size] * 2, [size] * 2, [padding] * 2))
    return functional.max_pool2d(norm(convolution(inputs).relu_()), size, size, padding)


def _by_channel(maps: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    """Return `maps * scale + shift`. Whole rows at a time vectorise better than a few channels."""
    rows, width = maps.permute(0, 2, 3, 1), maps.shape[3]
    shift, scale = (values.expand(width, -1).flatten() for values in (shift, scale))
    return torch.addcmul(shift, rows.flatten(2), scale).view(rows.shape).permute(0, 3, 1, 2)


def _channel_sums(maps: Tensor) -> Tensor:
    return maps.permute(0, 2, 3, 1).flatten(2).sum((0, 1)).view(-1, maps.shape[1]).sum(0)


def _statistics(maps: Tensor, norm: Any) -> tuple[Tensor, Tensor]:
    """Return each channel's mean and variance, and update the running ones as batch norm does."""
    count = maps.numel() // maps.shape[1]
    mean = _channel_sums(maps) / count
    variance = (_channel_sums(maps * maps) / count - mean * mean).relu_()
    norm.running_mean.lerp_(mean, norm.momentum)
    norm.running_var.lerp_(variance * (count / (count - 1)), norm.momentum)
    norm.num_batches_tracked.add_(1)
    return mean, variance


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, filters: Tensor, *others: Any) -> Tensor:
        filter_bias, gain, bias, norm, window = others
        maps = functional.conv2d(inputs, filters, filter_bias).relu_()
        mean, variance = _statistics(maps, norm)
        pooled, places = aten.max_pool2d_with_indices(maps, *window)
        inverse = (variance + norm.eps).rsqrt()
        scale = gain * inverse
        ctx.tensors = inputs, filters, maps, pooled, places, mean, inverse, scale
        return _by_channel(pooled, scale, bias - mean * scale)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        inputs, filters, maps, pooled, places, mean, inverse, scale = ctx.tensors
        of_bias = _channel_sums(gradient)
        of_gain = (_channel_sums(gradient * pooled) - mean * of_bias) * inverse
        # Every value moves the batch's mean and variance; only the maxima also reach the output.
        share = scale * (-maps.shape[1] / maps.numel())
        slope = share * of_gain * inverse
        of_maps = _by_channel(maps, slope, share * of_bias - slope * mean)
        direct = gradient * scale[:, None, None]
        as_rows = [one.flatten(2).mT for one in (of_maps, places, direct)]
        as_rows[0].scatter_add_(1, *as_rows[1:])
        aten.threshold_backward.grad_input(of_maps, maps, 0, grad_input=of_maps)
        geometry = [1, 1], [0, 0], [1, 1], False, [0, 0], 1
        wanted = [*ctx.needs_input_grad[:2], False]  # torch sums the bias's gradient slowly
        of_inputs, of_filters, _ = aten.convolution_backward(
            of_maps, inputs, filters, None, *geometry, wanted
        )
        return of_inputs, of_filters, _channel_sums(of_maps), of_gain, of_bias, None, None
