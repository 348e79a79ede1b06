"""Spreading independent work over cores, GPUs, a Ray cluster or the shards of a Slurm array."""

import os
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

import joblib
from joblib.externals.loky.process_executor import TerminatedWorkerError

from fer.core.errors import UserError
from fer.core.progress import log
from fer.evaluation.worker import Parcel, run_in_worker, single_threaded

Item = TypeVar("Item")
Finished = Iterator[tuple[int, Any]]

_WORTH_STARTING_WORKERS = 8.0  # seconds of work; each worker first spends about 3 on imports
_WORTH_USING_WORKERS = 1.0
_SECONDS_PER_TASK = 0.5
_ATTEMPTS = 3


@dataclass
class WorkerPool:
    """Where work runs. On one kind of device, the results don't depend on it.

    Attributes:
        workers: Local processes. By default a process per core or GPU, once the work is worth it.
        shard: (i, n): do only every n-th item, from the i-th.
        gpus: How many GPUs the work may use; 0 on a CPU.
    """

    backend: Literal["local", "ray"] = "local"
    workers: int | None = None
    shard: tuple[int, int] = (0, 1)
    gpus: int = 0
    _workers_started: bool = False

    def own_share(self, items: Sequence[Item], offset: int = 0) -> Sequence[Item]:
        """Return this shard's items. `offset` rotates the deal, so that short lists spread too."""
        index, count = self.shard
        return items[(index + offset) % count :: count]

    def map(
        self, function: Callable[[Item], Any], items: Sequence[Item], one_thread: bool
    ) -> Finished:
        """Yield each item's position and result as it finishes.

        Args:
            one_thread: Run each item on one CPU thread, so that sums round the same in any
                process. Otherwise an item gets every core, and local items run in turn.
        """
        if self.backend == "ray":
            yield from _on_ray(function, items, one_thread, self.gpus > 0)
            return
        workers = self.workers or self.gpus or joblib.cpu_count()
        if not self.gpus and not one_thread:
            workers = 1
        waiting, each = list(range(len(items))), 0.0
        with single_threaded(one_thread and not self.gpus):
            while waiting:
                worth = _WORTH_USING_WORKERS if self._workers_started else _WORTH_STARTING_WORKERS
                asked = self.workers or self.gpus
                if workers > 1 and len(waiting) > 1 and (asked or each * len(waiting) > worth):
                    break
                started = time.perf_counter()
                result = function(items[waiting[0]])
                took = time.perf_counter() - started
                # The first item also pays for warming up, so it counts only when it is slow.
                each = took if len(waiting) < len(items) or took > _SECONDS_PER_TASK * 4 else 0.0
                yield waiting.pop(0), result
        if waiting:
            per_task = max(1, int(_SECONDS_PER_TASK / each)) if each else 1
            per_task = min(per_task, -(-len(waiting) // workers))
            yield from self._on_workers(
                function, {at: items[at] for at in waiting}, workers, per_task
            )

    def _on_workers(
        self, function: Callable[[Item], Any], waiting: dict[int, Item], workers: int, per_task: int
    ) -> Finished:
        self._workers_started = True
        # After an error of ours, joblib would add advice about the tasks that it cancelled.
        warnings.filterwarnings("ignore", r"\d+ tasks ", UserWarning, "joblib")
        parcel = Parcel.of(function, one_thread=not self.gpus, parent=os.getpid())
        with tempfile.TemporaryDirectory() as claims:
            gpus = (claims, self.gpus) if self.gpus > 1 else None
            for _ in range(_ATTEMPTS):
                pairs = list(waiting.items())
                tasks = [pairs[at : at + per_task] for at in range(0, len(pairs), per_task)]
                pool = joblib.Parallel(workers, return_as="generator_unordered", batch_size=1)
                try:
                    for done in pool(joblib.delayed(run_in_worker)(parcel, t, gpus) for t in tasks):
                        for position, result in done:
                            del waiting[position]
                            yield position, result
                    return
                except TerminatedWorkerError:
                    log.warning("warning: a worker was lost; its unfinished folds run again")
        raise UserError(
            "workers keep being killed, probably for want of memory",
            "Repeat the command with --workers 1; finished folds are kept.",
        )


def _on_ray(
    function: Callable[[Item], Any], items: Sequence[Item], one_thread: bool, gpu: bool
) -> Finished:
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        import ray
    except ImportError:
        raise UserError("--backend ray needs Ray", "Install it with: pip install ray") from None
    if not ray.is_initialized():
        try:
            ray.init(os.environ.get("RAY_ADDRESS", "auto"), log_to_driver=False)
        except ConnectionError as error:
            raise UserError(
                f"no Ray cluster answers: {error}", "Run `ray start --head`, or set RAY_ADDRESS."
            ) from None
    parcel = ray.put(Parcel.of(function, one_thread=one_thread and not gpu))
    # Ray itself runs a lost worker's tasks again.
    task = ray.remote(num_gpus=int(gpu), max_retries=_ATTEMPTS)(run_in_worker)
    running = [task.remote(parcel, [pair]) for pair in enumerate(items)]
    while running:
        (done,), running = ray.wait(running)
        try:
            yield from ray.get(done)
        except ray.exceptions.RayTaskError as error:
            raise error.cause from None
