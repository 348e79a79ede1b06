"""Sending a function, with the arrays that it holds, to other processes."""

import io
import pickle
import sys
from collections.abc import Callable
from functools import cached_property
from typing import Any

import cloudpickle
import numpy as np

from fer.core.arrays import StoredRows

_LARGE_BYTES = 1 << 20


class _Pickler(cloudpickle.Pickler):
    """Keeps large arrays out of the pickle, and can move tensors off the GPU."""

    def __init__(self, file: io.BytesIO, to_cpu: bool) -> None:
        super().__init__(file)
        self.to_cpu = to_cpu
        self.arrays: dict[int, Any] = {}

    def persistent_id(self, value: object) -> int | None:
        large = isinstance(value, np.ndarray) and value.nbytes > _LARGE_BYTES
        if large or isinstance(value, StoredRows):
            self.arrays[id(value)] = value
            return id(value)
        return None

    def reducer_override(self, value: Any) -> Any:
        import torch

        # A parameter pickles itself as a plain tensor, which then comes here too.
        plain = isinstance(value, torch.Tensor) and not isinstance(value, torch.nn.Parameter)
        if self.to_cpu and plain and value.is_cuda:
            return value.detach().cpu().__reduce_ex__(pickle.HIGHEST_PROTOCOL)
        return super().reducer_override(value)


class _Unpickler(pickle.Unpickler):
    """Not a local class, which would keep the arrays alive until a garbage collection.

    After the last task, joblib waits up to a second for its workers to let go of them.
    """

    def __init__(self, file: io.BytesIO, arrays: dict[int, Any]) -> None:
        super().__init__(file)
        self.arrays = arrays

    def persistent_load(self, key: int) -> Any:
        return self.arrays[key]


class SharedFunction:
    """A function that is pickled once, however many tasks call it.

    Its large arrays travel beside the pickle, so that joblib and Ray put them in shared memory.
    A worker unpickles it at the first call, after learning where the user's modules lie.

    Args:
        to_cpu: The workers have no GPU, so tensors that are on one arrive on the CPU.
        other_machines: The workers can't open this machine's files, so memory maps are copied.
    """

    def __init__(self, function: Callable[[Any], Any], to_cpu: bool, other_machines: bool) -> None:
        file = io.BytesIO()
        pickler = _Pickler(file, to_cpu)
        pickler.dump(function)
        self.pickled = np.frombuffer(file.getvalue(), np.uint8)
        self.arrays = {
            key: np.asarray(array) if other_machines else array
            for key, array in pickler.arrays.items()
        }
        self.import_path = list(sys.path)

    @cached_property
    def function(self) -> Callable[[Any], Any]:
        sys.path.extend(folder for folder in self.import_path if folder not in sys.path)
        return _Unpickler(io.BytesIO(self.pickled.data), self.arrays).load()
