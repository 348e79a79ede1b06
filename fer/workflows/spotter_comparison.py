"""An evaluation of spotters on long videos."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from joblib import cpu_count

from fer.core.errors import UnusableSample, UserError
from fer.core.intervals import Candidate, Footage
from fer.core.method import Model, Prepared, Task
from fer.core.progress import log, progress
from fer.core.run import MethodInfo, Run, RunInfo
from fer.core.samples import Problem, Samples
from fer.core.targets import Intervals
from fer.core.threads import map_ahead
from fer.core.wording import some
from fer.datasets.labels import canonical
from fer.datasets.outside_events import SpottedEvents, read_events
from fer.evaluation.jobs import NO_ROWS, Job, plan_jobs
from fer.evaluation.loop import Extras, Outcome
from fer.evaluation.results import method_info
from fer.evaluation.splits import Scheme
from fer.methods.documents import plain
from fer.methods.spotter import SpotterMethod, build_spotters
from fer.spotting.candidates import Found, Search, candidates
from fer.spotting.settings import SpotSettings
from fer.workflows.caveats import video_caveats
from fer.workflows.evaluation import Evaluation
from fer.workflows.experiment import Experiment
from fer.workflows.keys import samples_key
from fer.workflows.outside import by_method, outside_infos
from fer.workflows.run_folder import RunFolder
from fer.workflows.spotting_tables import Spotted, spotting_metrics, spotting_tables


class SpotterComparison(Evaluation):
    """Every video is searched before the folds are planned, which finds the unreadable ones.

    Args:
        workers: How many videos are searched at once.
    """

    methods: dict[str, SpotterMethod]
    target: Intervals

    def __init__(
        self, experiment: Experiment, samples: Samples, sources: list[str], workers: int | None
    ) -> None:
        super().__init__(experiment, samples)
        self.methods = self._build()
        numbered = experiment.dataset != "table"
        files = dict.fromkeys(experiment.predictions)
        read = (one for file in files for one in read_events(file, samples, self.target, numbered))
        self.outside = by_method(read, self.methods)
        self._check_against(self.outside)
        self._plan(np.arange(len(samples)))  # to refuse a split before the slow step

        self.problems += samples.problems
        self.seconds = dict.fromkeys(self.methods, 0.0)
        videos = [Footage(s.path, s.fps, key) for s, key in zip(samples, sources, strict=True)]
        # Each search keeps two cores busy already: one decodes, and one measures.
        usable = self._search(videos, workers or (cpu_count() + 1) // 2)
        kept = [video if ok else None for video, ok in zip(videos, usable, strict=True)]
        self.prepared = Prepared({}, videos=kept)
        self.rows = np.flatnonzero(usable)
        self.scheme, self.folds = self._plan(self.rows)
        self.jobs = self.folds
        self.outside_spotted = {name: self._spotted(each) for name, each in self.outside.items()}
        for problem in self.problems:
            if problem.kind != "corrected":  # CAS(ME)2 has dozens, which the report lists
                log.warning("%s", problem)
        self.caveats = video_caveats(self.problems)
        # Without the videos' contents, so that predictions scored without them can be merged.
        counted = replace(samples, rows=tuple(samples.rows[row] for row in self.rows))
        self.samples_key = samples_key(counted, [""] * len(counted))

    def _build(self) -> dict[str, SpotterMethod]:
        experiment = self.experiment
        documents = experiment.documents(self.samples.kind)
        defaults = {"input": experiment.input} if experiment.input else {}
        return build_spotters(documents, defaults, experiment.set, Task.of(self.samples))

    def _plan(self, rows: np.ndarray) -> tuple[Scheme, list[Job]]:
        samples = self.samples
        fitted = [name for name, one in self.methods.items() if not one.config.is_fixed]
        if self.split in (None, "loso") and len(set(samples.people[rows])) < 2:
            if fitted:
                raise UserError(
                    f"{samples.name}: thresholds are chosen on other subjects, so each video needs "
                    "a subject, and there must be two or more",
                    f"Fill the `subject` column, or give {some(fitted)} a threshold, as in "
                    f"--set motion.threshold={SpotSettings.parse({}).threshold}",
                )
            return Scheme("none"), [Job(0, samples.rows[0].subject or "test", NO_ROWS, rows, 0)]
        if fitted:
            samples.require_learnable(rows)
        scheme, seeds = Scheme.parse(self.split, samples), self.experiment.seed_list
        return scheme, plan_jobs(scheme, samples, rows, seeds, np.arange(len(samples)))

    def _search(self, videos: list[Footage], at_once: int) -> np.ndarray:
        """Fill the cache with every method's candidates, and mark the videos that can be read."""
        searches = [method.search for method in self.methods.values()]
        usable = np.ones(len(videos), bool)
        self._require_usable(self.experiment.skip_unusable)
        if not searches:
            return usable

        def search(video: Footage) -> dict[Search, Found] | UnusableSample:
            try:
                return candidates(video, searches)
            except UnusableSample as error:
                return error

        with progress("spotting", len(videos), "video") as bar:
            for row, found in enumerate(map_ahead(search, videos, at_once)):
                if isinstance(found, UnusableSample):
                    name, usable[row] = self.samples.rows[row].id, False
                    self.problems.append(Problem("unusable", "; ".join(found.args), name))
                else:
                    for name, method in self.methods.items():
                        self.seconds[name] += found[method.search].seconds
                        for event in found[method.search].events:
                            self._in_corpus_words(name, event)  # to refuse an emotion at once
                bar.update()
        self._require_usable(self.experiment.skip_unusable and bool(usable.any()))
        return usable

    def _require_usable(self, may_skip: bool) -> None:
        unusable = [problem for problem in self.problems if problem.kind == "unusable"]
        if unusable and not may_skip:
            raise UserError(
                f"{self.samples.name}: {len(unusable)} of the videos can't be read",
                *unusable,
                "Restore those files, or pass --skip-unusable to go on without them.",
            )

    def _in_corpus_words(self, method: str, event: Candidate) -> Candidate:
        """Spell the event's emotion as the corpus does."""
        emotions = self.target.emotions
        if not event.label or not emotions or event.label in emotions:
            return event
        for name in (name for name in emotions if canonical(name) == canonical(event.label)):
            return event._replace(label=name)
        raise UserError(
            f"{method} predicts '{event.label}', which no true event has",
            f"Predict one of: {some(emotions, 30)}. An empty label counts as wrong.",
        )

    def _spotted(self, seeds: list[SpottedEvents]) -> Spotted:
        """Lay a file's events over the folds. A video that it doesn't name has none."""
        jobs, events = [], []
        for one in seeds:
            # Its seeds may be those of its training alone, all on the split of our first seed.
            seed = one.seed if any(j.seed == one.seed for j in self.folds) else self.folds[0].seed
            own = [replace(job, seed=one.seed) for job in self.folds if job.seed == seed]
            tested = np.concatenate([job.tested for job in own])
            if len(extra := np.setdiff1d(np.intersect1d(list(one.events), self.rows), tested)):
                names = some(self.samples.rows[int(row)].id for row in extra)
                raise UserError(
                    f"{one.file} has events in {len(extra)} videos that aren't tested: {names}",
                    "Spot in the videos to which `fer check --out FILE.csv` gives a fold.",
                )
            jobs += own
            events += [one.events.get(row, []) for row in tested]
        return jobs, events

    def _extras(self, name: str, folder: RunFolder) -> Extras:
        def threshold(model: Model, _: np.ndarray) -> dict[str, Any]:
            return {"threshold": float(model.state()["threshold"])}

        return Extras(make_probe=lambda _: threshold)

    def _method_infos(self, outcomes: Mapping[str, Outcome]) -> dict[str, MethodInfo]:
        infos = {}
        for name, outcome in outcomes.items():
            method, seconds = self.methods[name], self.seconds[name]
            # The loop timed only the reading of cached candidates.
            outcome = Outcome(outcome.results, seconds / len(self.rows), outcome.seconds + seconds)
            infos[name] = method_info(method, plain(method.config.stored), self.jobs, outcome)
            infos[name].caveats += [Intervals.fixed_threshold] * method.config.is_fixed
        return infos | outside_infos(self.outside)

    def _assemble(self, info: RunInfo, path: Path, outcomes: Mapping[str, Outcome]) -> Run:
        spotted: dict[str, Spotted] = {}
        for name, outcome in outcomes.items():
            videos = (video for result in outcome.results for video in result.scores)
            found = [[self._in_corpus_words(name, Candidate(*e)) for e in one] for one in videos]
            spotted[name] = self.jobs, found
        events, counts = spotting_tables(self.samples, self.target, spotted | self.outside_spotted)
        metrics = spotting_metrics(counts, self.target)
        for name, outcome in outcomes.items():
            metrics[name]["thresholds"] = {
                job.name + f" (seed {job.seed})" * (job.seed != info.seeds[0]): r.probe["threshold"]
                for job, r in zip(self.jobs, outcome.results, strict=True)
            }
            metrics[name]["threshold_fixed"] = self.methods[name].config.is_fixed
        return Run(path, info, events, metrics, videos=counts)
