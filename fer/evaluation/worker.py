"""What runs inside a worker process."""

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import cycle
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from threadpoolctl import ThreadpoolController

from fer.evaluation.allocator import keep_freed_memory
from fer.evaluation.shared_function import SharedFunction

_VISIBLE_GPUS = "CUDA_VISIBLE_DEVICES"
_held_locks: list[FileLock] = []
_gpu_share = 1.0


def gpu_share() -> float:
    """Return the part of its GPU's memory that this process may plan to use."""
    return _gpu_share


def visible_gpus(count: int) -> tuple[str, ...]:
    """Return the driver's names for the `count` GPUs that this process sees."""
    names = os.environ.get(_VISIBLE_GPUS)
    return tuple(names.split(",")[:count] if names else map(str, range(count)))


@dataclass(frozen=True)
class WorkerSetup:
    """How local workers start. joblib reuses them while this is equal, and else replaces them.

    Attributes:
        device: `cpu`, `cuda:N` for all workers on that GPU, or `cuda` to deal `gpus` among them.
        gpus: The driver's names for the GPUs that the parent process sees.
        lock_folder: Where each worker holds a numbered lock for as long as it lives.
    """

    parent: int
    workers: int
    device: str
    gpus: tuple[str, ...]
    lock_folder: Path


def start_worker(setup: WorkerSetup) -> None:
    """Prepare a new process. It runs before any task, and so before CUDA can start."""
    global _gpu_share
    keep_freed_memory()
    threading.Thread(target=_end_with, args=[setup.parent], daemon=True).start()
    if setup.device == "cpu":
        os.environ[_VISIBLE_GPUS] = "-1"  # Windows would drop an empty value
    elif setup.device == "cuda":
        gpu = _claim_number(setup) % len(setup.gpus)
        os.environ[_VISIBLE_GPUS] = setup.gpus[gpu]
        _gpu_share = 1 / len(range(gpu, setup.workers, len(setup.gpus)))
    else:
        import torch

        torch.cuda.set_device(setup.device)
        _gpu_share = 1 / setup.workers


def _end_with(parent: int) -> None:
    """Leave when the parent is killed; a worker would otherwise idle on for minutes."""
    if os.getppid() != parent:  # a launcher or a fork server stands in between
        return
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)


def _claim_number(setup: WorkerSetup) -> int:
    """Return a number that no living worker holds, waiting for any that is about to end."""
    numbers = cycle(range(setup.workers))
    while True:
        number = next(numbers)
        lock = FileLock(setup.lock_folder / str(number), thread_local=False)
        with suppress(Timeout):
            lock.acquire(timeout=0.01)
            _held_locks.append(lock)
            return number


@lru_cache(1)
def _thread_pools(imported_modules: int) -> ThreadpoolController:
    """Look for BLAS and OpenMP again only after an import: it takes as long as a small fold."""
    return ThreadpoolController()


@contextmanager
def single_threaded(wanted: bool) -> Iterator[None]:
    if not wanted:
        yield
        return
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with _thread_pools(len(sys.modules)).limit(limits=1):
            yield
    finally:
        torch.set_num_threads(threads)


def run_task(shared: SharedFunction, position: int, item: Any, one_thread: bool) -> tuple[int, Any]:
    function = shared.function  # first, so that the limit reaches the libraries that it imports
    with single_threaded(one_thread):
        return position, function(item)
