"""Worker processes on this machine, which may start while their parent is busy."""

import os
import warnings
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache, cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event
from typing import Any, Self

import joblib
from joblib.externals.loky.process_executor import TerminatedWorkerError

from fer.core.errors import UserError
from fer.core.progress import log
from fer.evaluation.shared_function import SharedFunction
from fer.evaluation.worker import WorkerSetup, run_task, start_worker

Finished = Iterator[tuple[int, Any]]
_Running = Generator[tuple[int, Any], None, None]

ATTEMPTS = 3


@cache
def _lock_folder() -> TemporaryDirectory[str]:
    """Return a folder that lasts as long as this process, as its workers may."""
    return TemporaryDirectory(ignore_cleanup_errors=True)


class LocalWorkers:
    """Does the items that are in `waiting` when it starts. Leaving the context stops its work.

    Args:
        device, gpus: As in `WorkerSetup`.
    """

    def __init__(
        self,
        function: Callable[[Any], Any],
        waiting: dict[int, Any],
        one_thread: bool,
        count: int,
        device: str,
        gpus: tuple[str, ...],
    ) -> None:
        self.function, self.waiting, self.one_thread = function, waiting, one_thread
        self.setup = WorkerSetup(os.getpid(), count, device, gpus, Path(_lock_folder().name))
        self._running: _Running | None = None

    @property
    def started(self) -> bool:
        return self._running is not None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._running:
            with suppress(InterruptedError):  # joblib lets only the starting thread `close` it
                self._running.throw(InterruptedError())

    @cached_property
    def _shared(self) -> SharedFunction:
        to_cpu = self.setup.device == "cpu"
        return SharedFunction(self.function, to_cpu, other_machines=False)

    @cached_property
    def _can_be_sent(self) -> bool:
        """If not, work that is short enough still succeeds, and `results` raises the reason."""
        with suppress(Exception):
            return bool(self._shared)
        return False

    def _start(self) -> _Running:
        if self.setup.device != "cpu":
            import torch

            torch.cuda.empty_cache()  # what encoding left behind is the workers' to use
        # After an error of ours, joblib would add advice about the tasks that it cancelled.
        warnings.filterwarnings("ignore", r"\d+ tasks ", UserWarning, "joblib")
        parallel = joblib.Parallel(
            self.setup.workers,
            return_as="generator_unordered",
            initializer=start_worker,
            initargs=(self.setup,),
        )
        task = joblib.delayed(run_task)
        return parallel([task(self._shared, *one, self.one_thread) for one in self.waiting.items()])

    @contextmanager
    def starting_after(self, seconds: float | None) -> Iterator[None]:
        """Start in the background if the body takes longer than this. None means never."""
        # The function is pickled now, since it may change while the body runs it.
        if seconds is None or not self._can_be_sent:
            yield
            return
        ended = Event()
        # joblib has one set of processes, which an estimator's `n_jobs` would take from us.
        with ThreadPoolExecutor(1) as thread, joblib.parallel_config(backend="threading"):
            started = thread.submit(lambda: None if ended.wait(seconds) else self._start())
            try:
                yield
            finally:
                ended.set()
                self._running = started.result()

    def results(self) -> Finished:
        """Yield each item's position and result as it finishes, and take it from `waiting`."""
        for _ in range(ATTEMPTS):
            if not self.waiting:
                return
            try:
                self._running = self._running or self._start()
                for position, result in self._running:
                    del self.waiting[position]
                    yield position, result
                return
            except TerminatedWorkerError:
                self._running = None
                log.warning("warning: a worker was lost; its unfinished folds run again")
        raise UserError(
            "workers keep being killed, probably for want of memory",
            "Repeat the command with --workers 1; finished folds are kept.",
        )
