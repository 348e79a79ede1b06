"""Which of cuDNN's kernels may run."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch.backends import cudnn


@contextmanager
def exact_kernels(device: torch.device | str) -> Iterator[None]:
    """Keep float32 as it is, and sum in a fixed order, so that a seed decides the result.

    By default cuDNN rounds float32 to the 10 bits of TensorFloat-32, and may add up gradients in
    the order in which threads finish.
    """
    if torch.device(device).type != "cuda":
        yield
        return
    fixed, rounds = cudnn.deterministic, cudnn.conv.fp32_precision == "tf32"  # type: ignore[attr-defined]
    cudnn.deterministic, cudnn.allow_tf32 = True, False
    try:
        yield
    finally:
        cudnn.deterministic, cudnn.allow_tf32 = fixed, rounds
