"""Spreading independent work over cores, GPUs, a Ray cluster or the shards of a Slurm array."""

import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

import joblib

from fer.core.errors import UserError
from fer.evaluation.local_workers import ATTEMPTS, Finished, LocalWorkers
from fer.evaluation.shared_function import SharedFunction
from fer.evaluation.worker import run_task, single_threaded, visible_gpus

Item = TypeVar("Item")

_WORTH_STARTING_WORKERS = 8.0  # seconds of work; each worker first spends about 3 on imports
_WORTH_USING_WORKERS = 1.0
_WARM_UP = 2.0  # seconds that a first item may spend on imports, which the others won't


@dataclass
class WorkerPool:
    """Where work runs. On one kind of device, the results don't depend on it.

    Attributes:
        workers: Local processes. By default a process per core or GPU, once the work is worth it.
        shard: (i, n): do only every n-th item, from the i-th.
        gpus: How many GPUs the work may use; 0 on a CPU.
        device: With `cuda:N`, all work for a GPU goes to that one.
    """

    backend: Literal["local", "ray"] = "local"
    workers: int | None = None
    shard: tuple[int, int] = (0, 1)
    gpus: int = 0
    device: str = "cuda"
    _seconds_of_work: float = field(default=0.0, init=False)

    def own_share(self, items: Sequence[Item], offset: int = 0) -> Sequence[Item]:
        """Return this shard's items. `offset` rotates the deal, so that short lists spread too."""
        index, count = self.shard
        return items[(index + offset) % count :: count]

    def map(
        self,
        function: Callable[[Item], Any],
        items: Sequence[Item],
        one_thread: bool,
        needs_gpu: bool = True,
    ) -> Finished:
        """Yield each item's position and result as it finishes.

        Args:
            one_thread: On a CPU, run each item on one thread, so that sums round the same in any
                process. Otherwise an item gets every core, and local items run in turn.
            needs_gpu: If not, the work goes to CPU workers even where there are GPUs.
        """
        device = self.device if needs_gpu and self.gpus else "cpu"
        one_thread = one_thread and device == "cpu"
        waiting = dict(enumerate(items))
        if self.backend == "ray":
            yield from _on_ray(function, waiting, one_thread, device)
            return
        if device == "cpu":
            workers = (self.workers or joblib.cpu_count()) if one_thread else 1
        else:
            workers = self.workers or self.gpus
        if workers == 1 or len(items) == 1:
            with single_threaded(one_thread):
                yield from enumerate(map(function, items))
            return
        gpus = visible_gpus(self.gpus) if device == "cuda" else ()
        # Workers without an item would only shrink the others' share of a GPU.
        count = workers if device == "cpu" else min(workers, len(waiting))
        with LocalWorkers(function, waiting, one_thread, count, device, gpus) as local:
            if device == "cpu" and not self.workers:
                yield from self._while_little_is_left(function, waiting, local)
            yield from local.results()

    def _while_little_is_left(
        self, function: Callable[[Item], Any], waiting: dict[int, Item], workers: LocalWorkers
    ) -> Finished:
        """Do items in this process, taking them from `waiting`, until workers would be quicker.

        They start as soon as an item has run long enough to show that, and not only when it ends.
        """
        # A run of many short methods is long too, and then their workers start only once.
        long_run = self._seconds_of_work > _WORTH_STARTING_WORKERS
        worth = _WORTH_USING_WORKERS if long_run else _WORTH_STARTING_WORKERS
        for position in list(waiting):
            item, started = waiting.pop(position), time.perf_counter()
            warm_up = 0 if position or long_run else _WARM_UP
            patience = max(worth / len(waiting), warm_up) if len(waiting) > 1 else None
            with single_threaded(True), workers.starting_after(patience):
                result = function(item)
            took = time.perf_counter() - started
            self._seconds_of_work += took
            yield position, result
            if workers.started or (patience and took > patience):
                self._seconds_of_work += took * len(waiting)
                return


def _on_ray(
    function: Callable[[Item], Any], waiting: dict[int, Item], one_thread: bool, device: str
) -> Finished:
    if device not in ("cpu", "cuda", "cuda:0"):
        raise UserError(
            f"--backend ray can't use '{device}', because Ray chooses each task's GPU",
            "Pass --device cuda.",
        )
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
    shared = ray.put(SharedFunction(function, to_cpu=device == "cpu", other_machines=True))
    # Ray itself runs a lost worker's tasks again.
    task = ray.remote(num_gpus=int(device != "cpu"), max_retries=ATTEMPTS)(run_task)
    running = [task.remote(shared, *pair, one_thread) for pair in waiting.items()]
    while running:
        (done,), running = ray.wait(running)
        try:
            yield ray.get(done)
        except ray.exceptions.RayTaskError as error:
            raise error.cause from None
