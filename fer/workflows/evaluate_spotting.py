"""Score spotting on annotated long videos, with thresholds from the other subjects."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import yaml
from joblib import cpu_count

from fer.core.cache import digest
from fer.core.errors import UnusableSample, UserError, unknown
from fer.core.files import write_text
from fer.core.intervals import LongVideo, LongVideos
from fer.core.progress import log, progress
from fer.core.samples import Problem, Sample, Samples
from fer.core.spreadsheets import write_csv
from fer.core.targets import Classes
from fer.core.threads import map_ahead
from fer.core.version import __version__
from fer.datasets.catalog import read_long_videos
from fer.methods.fingerprint import fingerprint
from fer.prepare.sources import source_digests
from fer.reporting.spotting import spotting_table, write_spotting_report
from fer.reporting.terminal import as_text
from fer.spotting.candidates import LOWEST_THRESHOLD, METHODS, candidates
from fer.spotting.cross_validation import cross_validate
from fer.spotting.events import Event
from fer.spotting.settings import SpotSettings
from fer.workflows.run_folder import RunFolder, default_folder

_SHARED_KEYS = ("input", "detector", "fps", "rate")


@dataclass(frozen=True)
class SpottingRun:
    """The results of `fer evaluate --protocol spotting`.

    Attributes:
        predictions: The events that passed their fold's threshold, and whether each is a `hit`.
        metrics: By method: `f1`, `precision`, `recall` and the counts of both kinds pooled; the
            same under `micro`, `macro` and `any_kind`; and `thresholds` by held-out subject.
    """

    folder: Path
    corpus: LongVideos
    predictions: pd.DataFrame
    metrics: dict[str, dict[str, Any]]

    def table(self) -> str:
        return as_text(spotting_table(self.corpus, self.metrics))


def evaluate_spotting(
    dataset: str,
    roots: Sequence[Path | str],
    *,
    methods: Sequence[str] = (),
    settings: Mapping[str, Any] | None = None,
    split: str | None = None,
    out: Path | None = None,
    overwrite: bool = False,
    skip_unusable: bool = False,
) -> SpottingRun:
    """Run our spotter (`motion`) and the comparator (`lbp`), and score them by the MEGC rule."""
    methods = list(dict.fromkeys(methods or METHODS))
    for method in methods:
        if method not in METHODS:
            raise unknown("spotting method", method, METHODS)
    if split not in (None, "loso"):
        raise UserError(f"spotting is scored by loso, not {split}", "Leave out --split.")
    search, thresholds = _settings(methods, settings or {})
    paths = [Path(root).expanduser().absolute() for root in roots]
    corpus = read_long_videos(dataset, paths)
    subjects = {video.subject for video in corpus.videos}
    if len(thresholds) < len(methods) and ("" in subjects or len(subjects) < 2):
        raise UserError(
            f"{corpus.name}: thresholds are chosen on other subjects, so each video needs a "
            "subject, and there must be two or more",
            "Fill the `subject` column, or fix the thresholds: --set motion.threshold="
            f"{SpotSettings.parse({}).threshold} --set lbp.threshold=0.3",
        )
    key = digest(__version__, methods, fingerprint(settings or {}), _contents(corpus))
    folder = Path(out or default_folder(Path(corpus.name).stem, ["spotting"], key))
    config = {"dataset": dataset, "roots": paths, "protocol": "spotting", "methods": methods}
    plain = json.loads(json.dumps({**config, "set": dict(settings or {})}, default=str))
    config_text = yaml.safe_dump(plain, sort_keys=False, allow_unicode=True)
    RunFolder(folder, key).claim(overwrite)

    corpus, found = _search_all(corpus, methods, search, skip_unusable)
    tables, metrics = [], {}
    for method in methods:
        events = [by_method[method] for by_method in found]
        table, metrics[method] = cross_validate(corpus.videos, events, thresholds.get(method))
        table.insert(0, "method", method)
        tables.append(table)
    run = SpottingRun(folder, corpus, pd.concat(tables, ignore_index=True), metrics)
    write_text(folder / "config.yaml", config_text)
    write_csv(run.predictions, folder / "predictions.csv")
    write_text(folder / "metrics.json", json.dumps(metrics, indent=2) + "\n")
    write_spotting_report(corpus, metrics, config_text, folder / "report.html")
    return run


def _settings(
    methods: list[str], given: Mapping[str, Any]
) -> tuple[SpotSettings, dict[str, float]]:
    """Return the settings of the one search, and the thresholds that the user has fixed."""
    values, thresholds = {}, dict[str, float]()
    for name, value in sorted(given.items(), key=lambda item: "." in item[0]):
        target, _, key = name.rpartition(".")
        if target and target not in methods:
            raise unknown("method", target, methods)
        targets = [target] if target else methods
        if key == "threshold":
            thresholds |= dict.fromkeys(targets, SpotSettings.parse({key: value}).threshold)
        elif target and key in _SHARED_KEYS and len(methods) > 1:
            raise UserError(f"{name}: both methods read the same crops", f"Set plain `{key}`.")
        elif key in SpotSettings.model_fields.keys() - _SHARED_KEYS and "motion" not in targets:
            raise UserError(f"{name}: only the method `motion` has this setting")
        else:
            values[key] = value
    lowest = min(LOWEST_THRESHOLD, thresholds.get("motion", LOWEST_THRESHOLD))
    return SpotSettings.parse({**values, "threshold": lowest}), thresholds


def _contents(corpus: LongVideos) -> list[object]:
    """Return what identifies the videos and their annotations, wherever they lie."""
    clips = tuple(Sample(video.id, video.path, is_clip=True) for video in corpus.videos)
    sources = source_digests(
        Samples(corpus.name, "spotting", "photos", Classes(names=("",)), clips)
    )
    return [
        (source, video.id, video.subject, video.fps, [astuple(event) for event in video.events])
        for video, source in zip(corpus.videos, sources, strict=True)
    ]


def _search_all(
    corpus: LongVideos, methods: list[str], settings: SpotSettings, skip_unusable: bool
) -> tuple[LongVideos, list[dict[str, list[Event]]]]:
    """Return the corpus without the videos that can't be read, and the candidates in the rest."""

    def search(video: LongVideo) -> dict[str, list[Event]] | Problem:
        try:
            return candidates(video, methods, settings)
        except UnusableSample as error:
            return Problem("unusable", "; ".join(error.args), video.id)

    problems, videos, found = list(corpus.problems), [], []
    _require_usable(corpus.name, problems, skip_unusable)
    # Each search keeps two cores busy already: one decodes, and one measures.
    results = map_ahead(search, corpus.videos, (cpu_count() + 1) // 2)
    with progress("spotting", len(corpus.videos), "video") as bar:
        for result, video in zip(results, corpus.videos, strict=True):
            if isinstance(result, Problem):
                problems.append(result)
            else:
                videos.append(video)
                found.append(result)
            bar.update()
    _require_usable(corpus.name, problems, skip_unusable and bool(videos))
    for problem in problems:
        log.warning("%s", problem)
    return LongVideos(corpus.name, tuple(videos), tuple(problems), corpus.synthetic), found


def _require_usable(name: str, problems: list[Problem], skip_unusable: bool) -> None:
    unusable = [problem for problem in problems if problem.kind == "unusable"]
    if unusable and not skip_unusable:
        raise UserError(
            f"{name}: {len(unusable)} of the videos can't be read",
            *unusable,
            "Restore those files, or pass --skip-unusable to go on without them.",
        )
