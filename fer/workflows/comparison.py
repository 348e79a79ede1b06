"""An evaluation of methods that answer for each still, clip or flow map."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from fer.core.cache import digest
from fer.core.errors import UserError, unknown
from fer.core.method import Method, Task
from fer.core.run import MethodInfo, Run, RunInfo
from fer.core.samples import Samples
from fer.core.targets import Classes
from fer.evaluation.duplicates import find_duplicates
from fer.evaluation.jobs import NO_ROWS, Job, plan_jobs
from fer.evaluation.loop import Extras, Outcome
from fer.evaluation.metrics import summarise
from fer.evaluation.pool import WorkerPool
from fer.evaluation.results import method_info, prediction_tables
from fer.evaluation.splits import Scheme, has_official_folds, has_official_split, official_rows
from fer.methods.bases import open_model
from fer.methods.configs import stored_form
from fer.methods.devices import gpu_count, resolve_device
from fer.methods.explain import Explainer, explanations
from fer.methods.inputs import RECIPE_KEYS
from fer.methods.stored import Finished, StoredModel
from fer.training.loggers import require_logger
from fer.workflows.caveats import caveats
from fer.workflows.evaluation import Evaluation
from fer.workflows.experiment import Experiment
from fer.workflows.fold_records import FoldRecords
from fer.workflows.keys import samples_key
from fer.workflows.outside import Outside, outside_infos
from fer.workflows.provenance import refuse_seen
from fer.workflows.run_folder import RunFolder
from fer.workflows.setup import Setup, build_methods


class Comparison(Evaluation):
    """It trains networks and classifiers, or scores a finished model, and audits for leaks."""

    def __init__(self, experiment: Experiment, samples: Samples, sources: list[str]) -> None:
        super().__init__(experiment, samples)
        self.device = resolve_device(experiment.device)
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
        self._check_against(self.outside.methods)
        scored = {experiment.model: open_model(experiment.model)} if experiment.model else None
        self.setup = Setup(experiment, samples, sources, self.methods, scored)
        self.corpus, self.groups = self.setup.corpus, self.setup.groups
        self.prepared, self.rows = (
            self.setup.prepared,
            self.corpus.counted(experiment.skip_unusable),
        )
        ids = sorted(samples.rows[row].id for row in self.rows)
        self.samples_key = digest(samples_key(samples, sources), ids)
        self.scheme, self.folds = self._plan()
        self.jobs = [job for job in self.folds if len(job.test)]
        if not self.jobs:
            raise UserError(
                f"{samples.name} has no test sample with a face", "Run `fer check` to see why."
            )
        self.outside_tables = self.outside.tables(self.folds, self.rows)
        self._audit()
        self.problems[:0] = self.corpus.problems
        self.caveats[:0] = caveats(self.corpus, self.folds, experiment.skip_unusable)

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

    def run(self, folder: RunFolder, pool: WorkerPool) -> Run:
        return super().run(folder, replace(pool, gpus=gpu_count(self.device), device=self.device))

    def _extras(self, name: str, folder: RunFolder) -> Extras:
        method = self.methods[name]
        extras = FoldRecords(name, stored_form(method.config), self.setup, folder).extras
        if not self.experiment.explain:
            return extras
        explainer = partial(Explainer, method, self.prepared, self.samples.labels)
        return replace(extras, make_probe=explainer)

    def _method_infos(self, outcomes: Mapping[str, Outcome]) -> dict[str, MethodInfo]:
        return {
            name: method_info(method, stored_form(method.config), self.jobs, outcomes[name])
            for name, method in self.methods.items()
            if name in outcomes
        } | outside_infos(self.outside.methods)

    def _assemble(self, info: RunInfo, path: Path, outcomes: Mapping[str, Outcome]) -> Run:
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
