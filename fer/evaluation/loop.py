"""The one fold loop. It knows no particular method, and stores each fold as it finishes."""

import math
import time
import timeit
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from fer.core.cache import read_checked, write_checked
from fer.core.config import MethodConfig
from fer.core.errors import UserError
from fer.core.method import Method, Model, Prepared, State
from fer.core.progress import progress
from fer.evaluation.jobs import Annotations, Job
from fer.evaluation.pool import WorkerPool
from fer.evaluation.worker import single_threaded

Probe = Callable[[Model, np.ndarray], dict[str, Any]]
_TIMED_ROWS = 8


@dataclass(frozen=True)
class Result:
    """What one job found, as plain values.

    Attributes:
        scores: For each test row, its numbers or its spotted events.
        fitting, scoring: Seconds.
        epochs, chosen: As in `Details`.
    """

    scores: list[list[Any]]
    fitting: float
    scoring: float
    epochs: list[dict[str, float]]
    chosen: dict[str, str]
    probe: dict[str, Any]


@dataclass(frozen=True)
class Fitted:
    """A job's model, in the form that a model file holds."""

    config: MethodConfig
    state: State


@dataclass(frozen=True)
class Extras:
    """What is done with a method's folds, besides scoring them.

    Attributes:
        make_probe: Given the encoded inputs, returns what else to measure on each fitted model.
        keep: Returns what is kept of a model. Like a probe, it runs where the model was fitted.
        finished: Is told of each job before its result is stored, with what `keep` returned.
    """

    make_probe: Callable[[Any], Probe] | None = None
    keep: Callable[[Model], Fitted] | None = None
    finished: Callable[[Job, Result, Fitted | None], None] | None = None


@dataclass(frozen=True)
class _Fitter:
    """All that a worker needs to do jobs."""

    method: Method
    inputs: Any
    annotations: Annotations
    probe: Probe | None
    keep: Callable[[Model], Fitted] | None

    def __call__(self, jobs: Sequence[Job]) -> list[tuple[Result, Fitted | None]]:
        started = time.perf_counter()
        models = self.method.fit(self.inputs, [self.annotations.fold(job) for job in jobs])
        fitting = (time.perf_counter() - started) / len(jobs)
        results = []
        for job, model in zip(jobs, models, strict=True):
            started = time.perf_counter()
            scores = model.scores(self.inputs, job.test)
            scoring = time.perf_counter() - started
            if self.method.task.target.diverged(scores):
                raise UserError(
                    f"the scores of fold '{job.name}' are not numbers; training may have diverged",
                    "For a network, lower the rate with --set learning_rate=...",
                )
            chosen = {key: str(value) for key, value in model.details.chosen.items()}
            probe = self.probe(model, job.test) if self.probe else {}
            result = Result(scores.tolist(), fitting, scoring, model.details.epochs, chosen, probe)
            results.append((result, self.keep(model) if self.keep else None))
        return results


@dataclass(frozen=True)
class Outcome:
    """A method's results, one for each job.

    Attributes:
        encoding_per_sample: Seconds that features take for one sample, without the cache.
        seconds: All the work, with each fit counted once.
    """

    results: list[Result]
    encoding_per_sample: float
    seconds: float


def _encoding_per_sample(method: Method, prepared: Prepared, rows: int) -> float:
    few = prepared.first(_TIMED_ROWS)
    warm = min(timeit.repeat(lambda: method.encode(few), number=1, repeat=2))
    return warm / min(rows, _TIMED_ROWS)


def run_method(
    name: str,
    method: Method,
    prepared: Prepared,
    annotations: Annotations,
    jobs: Sequence[Job],
    store: Path,
    pool: WorkerPool,
    extras: Extras,
) -> None:
    """Fit and score the jobs that `store` lacks and that fall to this shard."""
    keys = {id(job): job.key(method.random) for job in jobs}
    distinct = list({keys[id(job)]: job for job in reversed(jobs)}.values())[::-1]
    lacking = {key for key in set(keys.values()) if read_checked(store / f"{key}.json") is None}
    if not lacking and read_checked(store / "encoding.json"):
        return
    started = time.perf_counter()
    inputs = method.encode(prepared)
    # Groups are cut from all the jobs, so a fold has the same neighbours after a resume or a shard.
    at_once = method.folds_at_once(inputs, annotations.fold(jobs[0])) if len(distinct) > 1 else 1
    size = math.ceil(len(distinct) / math.ceil(len(distinct) / at_once))
    offset = zlib.crc32(name.encode())
    groups = [distinct[at : at + size] for at in range(0, len(distinct), size)]
    groups = [
        g for g in pool.own_share(groups, offset) if any(keys[id(job)] in lacking for job in g)
    ]
    one_thread = method.uses_threads and len({job.name for job in jobs}) > 1
    with single_threaded(one_thread and not method.fits_on_gpu):
        for job in chain.from_iterable(groups):
            method.fit_shared(inputs, annotations.fold(job))
    shared = time.perf_counter() - started
    if read_checked(store / "encoding.json") is None:
        each = _encoding_per_sample(method, prepared, len(annotations.labels))
        write_checked(store / "encoding.json", {"whole": shared, "each": each})
    probe = extras.make_probe(inputs) if extras.make_probe else None
    fitter = _Fitter(method, inputs, annotations, probe, extras.keep)
    with progress(name, sum(map(len, groups)), "fold") as bar:
        for index, results in pool.map(fitter, groups, one_thread, method.fits_on_gpu):
            for job, (result, fitted) in zip(groups[index], results, strict=True):
                if extras.finished:
                    extras.finished(job, result, fitted)
                write_checked(store / f"{keys[id(job)]}.json", vars(result))
            bar.update(len(results))


def stored_outcome(method: Method, jobs: Sequence[Job], store: Path) -> Outcome | None:
    """Return a method's results, or None while some are lacking."""
    keys = [job.key(method.random) for job in jobs]
    results = {key: read_checked(store / f"{key}.json") for key in set(keys)}
    encoding = read_checked(store / "encoding.json")
    if encoding is None or None in results.values():
        return None
    seconds = encoding["whole"] + sum(r["fitting"] + r["scoring"] for r in results.values())
    return Outcome([Result(**results[key]) for key in keys], encoding["each"], seconds)
