"""What every evaluation does once its folds are planned: the fold loop, and writing the run."""

import platform
import shlex
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from importlib.metadata import version
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from fer.core.errors import UserError, unknown
from fer.core.method import Method, Prepared
from fer.core.progress import log
from fer.core.run import MethodInfo, Run, RunInfo
from fer.core.samples import Problem, Samples
from fer.core.version import __version__
from fer.evaluation.jobs import Annotations, Job
from fer.evaluation.loop import Extras, Outcome, run_method, stored_outcome
from fer.evaluation.pool import WorkerPool
from fer.evaluation.results import fold_infos
from fer.evaluation.splits import Scheme
from fer.reporting.page import write_report
from fer.workflows.experiment import Experiment
from fer.workflows.run_folder import RunFolder

_LIBRARIES = ("torch", "timm", "scikit-learn", "scikit-image", "numpy")


class Evaluation(ABC):
    """Built methods, prepared data and planned folds. Building it finds the user's mistakes.

    Attributes:
        folds: Every fold of every seed.
        jobs: Those that have something to score.
        problems, caveats, samples_key: As in `RunInfo`.
    """

    methods: Mapping[str, Method]
    prepared: Prepared
    scheme: Scheme
    folds: list[Job]
    jobs: list[Job]
    samples_key: str
    device = "cpu"

    def __init__(self, experiment: Experiment, samples: Samples) -> None:
        self.experiment, self.samples, self.target = experiment, samples, samples.target
        self.split = None if experiment.split is None else str(experiment.split)
        self.problems, self.caveats = list[Problem](), list[str]()

    @abstractmethod
    def _extras(self, name: str, folder: RunFolder) -> Extras:
        """Return what is done with a method's folds, besides scoring them."""

    @abstractmethod
    def _method_infos(self, outcomes: Mapping[str, Outcome]) -> dict[str, MethodInfo]:
        """Describe the finished methods, and those whose predictions came from files."""

    @abstractmethod
    def _assemble(self, info: RunInfo, path: Path, outcomes: Mapping[str, Outcome]) -> Run:
        """Return the run with its predictions and metrics."""

    def _check_against(self, outside: Collection[str]) -> None:
        if self.experiment.against not in (None, *self.methods, *outside):
            raise unknown("method in --against", self.experiment.against, [*self.methods, *outside])

    def _warn(self, message: str) -> None:
        log.warning("warning: %s", message)
        self.problems.append(Problem("note", message))

    def run(self, folder: RunFolder, pool: WorkerPool) -> Run:
        """Do this process's folds; then, if none is lacking, write the results."""
        annotations = Annotations.of(self.samples)
        stores = {name: folder.store(name, self.device) for name in self.methods}
        for name, method in self.methods.items():
            store, extras = stores[name], self._extras(name, folder)
            run_method(name, method, self.prepared, annotations, self.jobs, store, pool, extras)
        with folder.lock():
            stored = {n: stored_outcome(m, self.jobs, stores[n]) for n, m in self.methods.items()}
            outcomes = {name: outcome for name, outcome in stored.items() if outcome}
            if len(outcomes) < len(stored) and pool.shard[1] == 1:
                raise UserError(
                    f"finished folds were removed from {folder.path} while the run was going",
                    "Repeat the command to do them again.",
                )
            if len(outcomes) < len(stored):
                log.info("this shard is done; the last one to finish writes the results")
                return Run(folder.path, self._info(folder.path, {}), pd.DataFrame(), {})
            run = self._assemble(self._info(folder.path, outcomes), folder.path, outcomes)
            run.save()
            write_report([run], folder.path / "report.html")
            folder.mark_finished()
        return run

    def _info(self, path: Path, outcomes: Mapping[str, Outcome]) -> RunInfo:
        samples = self.samples
        used = np.unique(np.concatenate([rows for j in self.folds for rows in (j.train, j.tested)]))
        return RunInfo(
            dataset=samples.name,
            protocol=samples.protocol,
            split=str(self.scheme),
            input=samples.input,
            shares_subjects=self.scheme.shares_subjects(samples),
            synthetic=samples.synthetic,
            target=self.target,
            samples=len(used),
            subjects=len(set(samples.people[used].tolist()) - {""}),
            samples_key=self.samples_key,
            seeds=sorted({job.seed for job in self.folds}),
            device=self.device,
            command=shlex.join(["fer", "evaluate", "--config", str(path / "config.yaml")]),
            versions={
                "fer-lab": __version__,
                "python": platform.python_version(),
                "opencv": cv2.__version__,
            }
            | {name: version(name) for name in _LIBRARIES},
            folds=fold_infos(samples, self.folds),
            methods=self._method_infos(outcomes),
            problems=self.problems,
            caveats=self.caveats,
            against=self.experiment.against,
        )
