"""Replaying a step as a CUDA graph. A small network otherwise waits on kernel launches."""

import warnings
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tag, Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from fer.core.progress import log

aten = torch.ops.aten
_EAGER_STEPS = 3  # these create the optimiser's state and pick kernels, which capture forbids
_INDEXING = (aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_)


class CaptureFailed(Exception):
    """CUDA refused to record the step. The weights may be half updated, so training restarts."""


def is_out_of_memory(error: Exception) -> bool:
    """Only torch's allocator raises `OutOfMemoryError`; CUDA, cuBLAS and cuDNN say it in words."""
    words = ("CUDA error: out of memory", "_ALLOC_FAILED", "_ALLOCATION_FAILED")
    return isinstance(error, torch.OutOfMemoryError) or any(one in str(error) for one in words)


class _HostWatch(TorchDispatchMode):
    """Notes an operation that waits for the host or copies from it, which no graph can hold."""

    found: str | None = None

    def __torch_dispatch__(self, op: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = op(*args, **kwargs or {})
        tensors = [t for t in tree_leaves((args, kwargs, result)) if isinstance(t, Tensor)]
        if any(tensor.is_cuda for tensor in tensors):
            copies = op.overloadpacket in (aten.copy_, aten._to_copy)
            crosses = any(tensor.is_cpu and (tensor.ndim or copies) for tensor in tensors)
            if op.overloadpacket in _INDEXING:
                waits = any(index is not None and index.dtype == torch.bool for index in args[1])
            else:
                waits = Tag.data_dependent_output in op.tags or Tag.dynamic_output_shape in op.tags
            if crosses or waits or op.overloadpacket is aten.lift_fresh:
                self.found = self.found or str(op)
        return result


class Replayed:
    """Runs a step eagerly at first, and from then on as a graph, if those steps show that it can.

    The step's result lies in the same memory after each replay, so copy what you keep.
    """

    def __init__(self, step: Callable[..., Any], device: torch.device) -> None:
        self.step, self.device, self.calls = step, device, 0
        self.stream, self.graph = torch.cuda.Stream(device), torch.cuda.CUDAGraph()
        self.slots: list[Tensor] = []
        self.result: Any = None
        self.can_capture = True
        # The optimiser would warn of the eager steps, and advise a setting that isn't the user's.
        warnings.filterwarnings("ignore", "This instance was constructed with capturable=True")

    def __call__(self, *arguments: Tensor) -> Any:
        self.calls += 1
        if not self.can_capture:
            return self.step(*arguments)
        with torch.cuda.device(self.device):
            if self.calls <= _EAGER_STEPS:
                return self._warm_up(arguments)
            if not self.slots:
                self._capture(arguments)
            for slot, argument in zip(self.slots, arguments, strict=True):
                slot.copy_(argument)
            self.graph.replay()
        return self.result

    def _warm_up(self, arguments: tuple[Tensor, ...]) -> Any:
        watch, current = _HostWatch(), torch.cuda.current_stream(self.device)
        self.stream.wait_stream(current)
        with torch.cuda.stream(self.stream), watch if self.calls == _EAGER_STEPS else nullcontext():
            result = self.step(*arguments)
        current.wait_stream(self.stream)
        if watch.found:
            self.can_capture = False
            log.info("training without a CUDA graph, because %s needs the host", watch.found)
        return result

    def _capture(self, arguments: tuple[Tensor, ...]) -> None:
        self.slots = [argument.clone() for argument in arguments]
        # The outer context restores the stream, which a failed capture leaves switched.
        with torch.cuda.stream(torch.cuda.current_stream(self.device)):
            try:
                with torch.cuda.graph(self.graph, stream=self.stream):
                    self.result = self.step(*self.slots)
            except RuntimeError as error:
                # A failed capture leaves the random generator waiting for one to end.
                with torch.cuda.graph(torch.cuda.CUDAGraph(), stream=self.stream):
                    self.slots[0].zero_()
                if is_out_of_memory(error):
                    raise
                raise CaptureFailed(str(error).strip().partition("\n")[0]) from None
