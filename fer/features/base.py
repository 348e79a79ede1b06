"""What every feature promises."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from fer.core.views import FLOW_VIEWS, IMAGE_VIEWS, ViewName


class Feature(nn.Module):
    """A fixed transform. It is a network's branch, a classifier's input and part of an ONNX graph.

    `forward` takes the result of `View.to_input`, at any size: (batch, 3, height, width), or
    (batch, frames, 3, height, width) for a sequence. It returns float32 (batch, steps, width),
    where the steps run from the top of the face to the bottom, or through time. Vector classifiers
    flatten them, and sequence classifiers read them in order. A row depends on no other row.

    The constructor's annotated keyword arguments are the feature's `--set` keys. A feature that
    reads both images and flow takes `view: View`, which is filled in for it.

    Attributes:
        views: What it can read; the first is what it makes of a clip by default.
        histogram: Whether its values are never negative, which a chi-square kernel needs.
        exact: Whether it always runs in full precision. False for a network, and for a wrapper.
    """

    views: ClassVar[tuple[ViewName, ...]] = (*IMAGE_VIEWS, *FLOW_VIEWS, "sequence")
    histogram: ClassVar[bool] = False
    exact: ClassVar[bool] = True

    def __call__(self, inputs: Tensor, *arguments: Any) -> Tensor:
        if not self.exact:
            return super().__call__(inputs, *arguments)
        if inputs.is_mps:  # Apple's GPUs lack the float64 that decides ties in LBP and Otsu
            return self(inputs.cpu(), *arguments).to(inputs.device)
        with full_precision(inputs.device):
            return super().__call__(inputs, *arguments)


@contextmanager
def full_precision(device: torch.device) -> Iterator[None]:
    """Suspend autocast and TensorFloat-32, either of which would change a third of grey levels."""
    matmul = torch.backends.cuda.matmul
    before = matmul.fp32_precision if device.type == "cuda" else "ieee"
    if before != "tf32" and not torch.is_autocast_enabled(device.type):
        yield  # entering autocast even to disable it would leave a mark in an exported graph
        return
    try:
        if before == "tf32":
            matmul.fp32_precision = "ieee"
        with torch.autocast(device.type, enabled=False):
            yield
    finally:
        if before == "tf32":
            matmul.fp32_precision = before
