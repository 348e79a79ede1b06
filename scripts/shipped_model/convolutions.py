"""The same convolutions by routes whose gradients are quicker on a CPU."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, linear


def _taps(side: int, kernel: int, stride: int) -> Tensor:
    """(input pixels x output pixels, taps): 1 where that tap of the kernel joins the two."""
    pixels, taps = (torch.eye(n * n).view(-1, 1, n, n) for n in (side, kernel))
    joined = conv2d(pixels, taps, stride=stride, padding=kernel // 2)
    return joined.flatten(2).transpose(1, 2).flatten(0, 1)


def _by_channel(maps: Tensor) -> Tensor:
    """(batch, channels, side, side) to (channels, batch, pixels)."""
    return maps.flatten(2).contiguous().transpose(0, 1)


class _Depthwise(torch.autograd.Function):
    """oneDNN has no fast weight gradient for 5x5 kernels. On small maps, matrix products do it."""

    @staticmethod
    def forward(context: Any, maps: Tensor, weight: Tensor, stride: int) -> Tensor:
        context.save_for_backward(maps, weight)
        context.stride = stride
        return conv2d(maps, weight, None, stride, weight.shape[-1] // 2, groups=len(weight))

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        maps, weight = context.saved_tensors
        kernel, stride = weight.shape[-1], context.stride
        products = _by_channel(maps).mT @ _by_channel(gradient)
        taps = _taps(maps.shape[-1], kernel, stride)
        of_weight = products.flatten(1) @ taps.to(maps.dtype)
        # With a stride, it has a fast gradient of the input only in float32.
        exact = torch.float32 if stride > 1 else maps.dtype
        geometry = [stride] * 2, [kernel // 2] * 2, [1, 1], False, [0, 0], len(weight)
        tensors = (tensor.to(exact) for tensor in (gradient, maps, weight))
        of_maps, *_ = torch.ops.aten.convolution_backward(
            *tensors, None, *geometry, [True, False, False]
        )
        return of_maps, of_weight.view_as(weight), None


def _depthwise(layer: nn.Conv2d, maps: Tensor) -> Tensor:
    return _Depthwise.apply(maps, layer.weight.to(maps.dtype), layer.stride[0])


def _strided(layer: nn.Conv2d, maps: Tensor) -> Tensor:
    with torch.autocast("cpu", enabled=not maps.requires_grad):
        exact = maps.float() if maps.requires_grad else maps
        return nn.Conv2d.forward(layer, exact).to(maps.dtype)


def _pointwise(layer: nn.Conv2d, maps: Tensor) -> Tensor:
    return linear(maps.permute(0, 2, 3, 1), layer.weight.flatten(1), layer.bias).permute(0, 3, 1, 2)


def speed_up(network: nn.Module) -> None:
    """Reroute a MobileNetV3's convolutions. Its weights and its outputs stay as they are."""
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d) and layer.kernel_size == (1, 1):
            layer.forward = partial(_pointwise, layer)  # type: ignore[method-assign]
        elif isinstance(layer, nn.Conv2d) and layer.kernel_size == (5, 5):
            layer.forward = partial(_depthwise, layer)  # type: ignore[method-assign]
        elif isinstance(layer, nn.Conv2d) and layer.groups > 1 and layer.stride != (1, 1):
            layer.forward = partial(_strided, layer)  # type: ignore[method-assign]
