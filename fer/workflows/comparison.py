"""Running an experiment's methods through the fold loop, and assembling the run."""

import platform
import shlex
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from fer.core.cache import digest
from fer.core.errors import UserError, unknown
from fer.core.method import Method, Task
from fer.core.progress import log
from fer.core.run import Run, RunInfo
from fer.core.samples import Problem, Samples
from fer.core.targets import Classes
from fer.core.version import __version__
from fer.evaluation.duplicates import find_duplicates
from fer.evaluation.jobs import NO_ROWS, Annotations, Job, plan_jobs
from fer.evaluation.loop import Outcome, run_method, stored_outcome
from fer.evaluation.metrics import summarise
from fer.evaluation.pool import WorkerPool
from fer.evaluation.results import fold_infos, method_info, prediction_tables
from fer.evaluation.splits import Scheme, has_official_folds, has_official_split, official_rows
from fer.methods.bases import open_model
from fer.methods.configs import stored_form
from fer.methods.devices import gpu_count, resolve_device
from fer.methods.explain import Explainer, explanations
from fer.methods.inputs import RECIPE_KEYS
from fer.methods.stored import Finished, StoredModel
from fer.reporting.page import write_report
from fer.training.loggers import require_logger
from fer.workflows.caveats import caveats
from fer.workflows.experiment import Experiment
from fer.workflows.fold_records import FoldRecords
from fer.workflows.outside import Outside
from fer.workflows.provenance import refuse_seen
from fer.workflows.run_folder import RunFolder
from fer.workflows.setup import Setup, build_methods

_LIBRARIES = ("torch", "timm", "scikit-learn", "scikit-image", "numpy")


class Comparison:
    """Built methods, prepared data and planned folds. Building it finds the user's mistakes."""

    def __init__(self, experiment: Experiment, samples: Samples, sources: list[str]) -> None:
        self.experiment, self.samples = experiment, samples
        self.split = None if experiment.split is None else str(experiment.split)
        self.device = resolve_device(experiment.device)
        self.target, self.problems = samples.target, list[Problem]()
        self.caveats: list[str] = []
        if experiment.explain and not isinstance(self.target, Classes):
            raise UserError("--explain measures accuracy, so it needs classes", "Leave it out.")
        if experiment.explain and experiment.only_outside:
            raise UserError("--explain probes a model, and outside predictions have none")
        require_logger(experiment.logger)
        if experiment.model:
            self.methods = self._open_finished(experiment.model)
        else:
            Scheme.parse(self.split, samples)  # before the slow steps
            self.methods = build_methods(experiment, Task.of(samples, self.device))
        self.outside = Outside(experiment.predictions, samples, self.target, self.methods)
        if experiment.against not in (None, *self.methods, *self.outside.methods):
            raise unknown(
                "method in --against", experiment.against, [*self.methods, *self.outside.methods]
            )
        scored = {experiment.model: open_model(experiment.model)} if experiment.model else None
        self.setup = Setup(experiment, samples, sources, self.methods, scored)
        self.corpus, self.groups = self.setup.corpus, self.setup.groups
        self.rows = self.corpus.counted(experiment.skip_unusable)
        self.scheme, self.folds = self._plan()
        self.jobs = [job for job in self.folds if len(job.test)]
        if not self.jobs:
            raise UserError(
                f"{samples.name} has no test sample with a face", "Run `fer check` to see why."
            )
        self.outside_tables = self.outside.tables(self.folds, self.rows)
        self._audit()

    def _open_finished(self, model: str) -> dict[str, Method]:
        experiment, samples = self.experiment, self.samples
        for key in experiment.set.keys() - RECIPE_KEYS:
            raise unknown("setting for a finished model", key, RECIPE_KEYS)
        if experiment.keep_weights:
            raise UserError("--model trains nothing, so there are no weights to keep")
        own = experiment.methods[0] if experiment.methods else None
        stored = StoredModel(open_model(model), model, self.device, own, samples, experiment.set)
        finished = Finished(stored, samples.target, experiment.restrict)
        self.target = finished.target
        if finished.unknown:
            what = "classes" if isinstance(self.target, Classes) else "units"
            lacking = f"{what} {', '.join(finished.unknown)}"
            self._warn(f"the model lacks the {lacking}; their samples count as errors")
            self.caveats.append(f"The model lacks the {lacking}, whose samples count as errors.")
        return {Path(model).stem: finished}

    def _warn(self, message: str) -> None:
        log.warning("warning: %s", message)
        self.problems.append(Problem("note", message))

    def _plan(self) -> tuple[Scheme, list[Job]]:
        experiment, samples, rows = self.experiment, self.samples, self.rows
        split, faceless = self.split, self.corpus.faceless
        if experiment.model and split in (None, "official"):
            if (split or has_official_split(samples)) and not has_official_folds(samples):
                tested, scheme = official_rows(samples, rows)[1], Scheme("official")
            else:
                tested, scheme = rows, Scheme("none")
            return scheme, [Job(0, "test", rows[:0], tested, 0).without_faces(faceless)]
        if self.methods and not experiment.model:
            samples.require_learnable(self.corpus.usable)
        scheme = Scheme.parse(split, samples)
        seeds = experiment.seed_list
        return scheme, plan_jobs(scheme, samples, rows, seeds, self.groups, faceless)

    def _audit(self) -> None:
        """Refuse models that saw test data, and note what else bears on the scores."""
        samples, rows = self.samples, self.corpus.usable
        tested = np.unique(np.concatenate([job.test for job in self.jobs]))
        one_part = self.scheme.kind == "official" and not has_official_folds(samples)
        trained = official_rows(samples, rows)[0] if one_part else NO_ROWS
        self.copies = tested[np.isin(self.groups[tested], self.groups[trained])]
        for name, model in self.setup.trained_models.items():
            excused = refuse_seen(model, name, self.corpus, tested, trained)
            self.copies = np.union1d(self.copies, excused)
        duplicates = find_duplicates(samples, self.groups, rows)
        self.problems += duplicates
        if len(self.copies):
            self._warn(f"{len(self.copies)} test images also occur in the official training part")
        elif any(job.withheld for job in self.jobs):
            self._warn("some images are duplicates; no fold trains on a copy of its test images")
        elif duplicates:
            self._warn(f"{len(duplicates)} images are duplicates; `fer check` lists them")
        if self.methods and not self.experiment.model:
            labels = samples.strata
            unseen = {c for j in self.jobs for c in np.setdiff1d(labels[j.test], labels[j.train])}
            for name in (samples.classes[label] for label in sorted(unseen)):
                self._warn(f"a fold tests the class '{name}' and has none to train on")

    def run(self, folder: RunFolder, samples_key: str, place: WorkerPool) -> Run:
        """Do this process's folds; then, if none is lacking, write the results."""
        pool = replace(place, gpus=gpu_count(self.device), device=self.device)
        annotations, prepared = Annotations.of(self.samples), self.setup.prepared
        stores = {name: folder.store(name, self.device) for name in self.methods}
        for name, method in self.methods.items():
            extras = FoldRecords(name, stored_form(method.config), self.setup, folder).extras
            if self.experiment.explain:
                extras = replace(
                    extras, make_probe=partial(Explainer, method, prepared, self.samples.labels)
                )
            run_method(name, method, prepared, annotations, self.jobs, stores[name], pool, extras)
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
                return Run(
                    folder.path, self._info(folder.path, samples_key, {}), pd.DataFrame(), {}
                )
            run = self._assemble(
                self._info(folder.path, samples_key, outcomes), folder.path, outcomes
            )
            run.save()
            write_report([run], folder.path / "report.html")
            folder.mark_finished()
        return run

    def _assemble(self, info: RunInfo, path: Path, outcomes: dict[str, Outcome]) -> Run:
        samples, target = self.samples, self.target
        tables = prediction_tables(samples, target, self.folds, outcomes) + self.outside_tables
        predictions = pd.concat(tables, ignore_index=True)
        metrics = summarise(predictions, target)
        copies = predictions["sample"].isin([samples.rows[row].id for row in self.copies])
        if copies.any():
            for name, scores in summarise(predictions[~copies], target).items():
                metrics[name]["without_duplicates"] = scores
        if not self.experiment.explain:
            return Run(path, info, predictions, metrics)
        occlusion, attention = explanations(outcomes, self.jobs, samples.labels, len(target.names))
        # The probes saw only the samples that have a face.
        answered = (tables[0]["predicted"] != "").groupby(tables[0]["seed"]).mean()
        occlusion["accuracy"] *= occlusion["seed"].map(answered)
        return Run(path, info, predictions, metrics, occlusion, attention)

    def _info(self, path: Path, samples_key: str, outcomes: dict[str, Outcome]) -> RunInfo:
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
            samples_key=digest(samples_key, sorted(samples.rows[r].id for r in self.rows)),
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
            methods={
                name: method_info(method, stored_form(method.config), self.jobs, outcomes[name])
                for name, method in self.methods.items()
                if name in outcomes
            }
            | self.outside.infos(),
            problems=self.corpus.problems + self.problems,
            caveats=caveats(self.corpus, self.folds, self.experiment.skip_unusable) + self.caveats,
            against=self.experiment.against,
        )
