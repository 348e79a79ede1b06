"""What runs inside a worker process."""

import io
import os
import pickle
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any

import cloudpickle
import numpy as np
from filelock import FileLock, Timeout
from threadpoolctl import threadpool_limits

from fer.core.memory import keep_freed_memory

_LARGE_BYTES = 1 << 20
_held: list[FileLock] = []
_gpu_share = 1.0


def gpu_share() -> float:
    """Return the part of its GPU's memory that this process may plan to use."""
    return _gpu_share


@dataclass(frozen=True)
class Parcel:
    """A function for workers. It is unpickled only after they know where users' modules lie.

    Its large arrays travel beside the pickle, so that joblib and Ray put them in shared memory.
    """

    pickled: np.ndarray
    arrays: list[np.ndarray]
    import_path: list[str]
    one_thread: bool
    parent: int | None

    @classmethod
    def of(cls, function: object, one_thread: bool, parent: int | None = None) -> "Parcel":
        arrays: dict[int, tuple[int, np.ndarray]] = {}

        class Pickler(cloudpickle.Pickler):
            def persistent_id(self, value: object) -> int | None:
                if isinstance(value, np.ndarray) and value.nbytes > _LARGE_BYTES:
                    return arrays.setdefault(id(value), (len(arrays), value))[0]
                return None

        file = io.BytesIO()
        Pickler(file).dump(function)
        # Another machine can't open this one's cache, so for a cluster a mapping becomes plain.
        large = [array if parent else np.asarray(array) for _, array in arrays.values()]
        return cls(np.frombuffer(file.getvalue(), np.uint8), large, sys.path, one_thread, parent)

    def open(self) -> Callable[[Any], Any]:
        sys.path.extend(folder for folder in self.import_path if folder not in sys.path)
        arrays = self.arrays

        class Unpickler(pickle.Unpickler):
            def persistent_load(self, position: int) -> np.ndarray:
                return arrays[position]

        return Unpickler(io.BytesIO(self.pickled.data)).load()


@contextmanager
def single_threaded(wanted: bool) -> Iterator[None]:
    import torch

    if not wanted:
        yield
        return
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with threadpool_limits(1):
            yield
    finally:
        torch.set_num_threads(threads)


@cache
def _end_with(parent: int) -> None:
    """Leave when the parent is killed; a worker would otherwise idle on for minutes."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    if os.getppid() == parent:  # not so under a joblib backend that the user chose
        threading.Thread(target=watch, daemon=True).start()


def claim_gpu(folder: str, gpus: int) -> None:
    """Give this process one GPU that no other worker holds, before CUDA starts in it."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    names = visible.split(",") if visible else [str(index) for index in range(gpus)]
    slot = 0
    while not _held:
        lock = FileLock(os.path.join(folder, str(slot)), thread_local=False)  # noqa: PTH118
        try:
            lock.acquire(timeout=0)
        except Timeout:
            slot += 1
        else:
            _held.append(lock)
            os.environ["CUDA_VISIBLE_DEVICES"] = names[slot % gpus]


def run_in_worker(
    parcel: Parcel, items: Sequence[tuple[int, Any]], gpus: tuple[str, int] | None = None
) -> list[tuple[int, Any]]:
    keep_freed_memory()
    if parcel.parent:
        _end_with(parcel.parent)
    if gpus:
        claim_gpu(*gpus)
    function = parcel.open()
    with single_threaded(parcel.one_thread):
        return [(position, function(item)) for position, item in items]
