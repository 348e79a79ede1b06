"""An exported model's accuracy and speed on real samples, before and after its precision drops."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from fer.core.errors import UserError
from fer.core.modelfile import ModelInfo
from fer.core.progress import log, progress
from fer.core.samples import Input, Samples
from fer.core.targets import Classes, MultiLabel
from fer.datasets.catalog import ACTION_UNITS, LABEL, read
from fer.datasets.labels import canonical
from fer.datasets.subjects import NONE
from fer.deploy.baselines import MOST_ROWS, Rows, evenly_chosen
from fer.deploy.onnx_model import OnnxModel
from fer.deploy.preparing import DetectorChoice, Preparer
from fer.deploy.scoring import BATCH
from fer.prepare.corpus import PreparedCorpus, prepare_corpus, require_usable

MOST_LOSS = 0.01
_MOST_CALIBRATED, _MOST_SCORED = 256, 10_000
_TIMED = 30


class Measured(BaseModel):
    """One precision's score on the checked samples, and what it costs."""

    precision: str
    score: float
    milliseconds: float
    megabytes: float


class Comparison(BaseModel):
    """The result of `--check`. An exported file keeps it in its metadata.

    Attributes:
        agreement: The share of predictions that stay the same; None for numbers.
    """

    dataset: str
    samples: int
    metric: str
    before: Measured
    after: Measured
    agreement: float | None

    @property
    def loss(self) -> float:
        return round(self.before.score - self.after.score, 9)

    def __str__(self) -> str:
        sides = {side.precision: side for side in (self.before, self.after)}
        lines = [f"{self.metric} on {self.samples} samples of {self.dataset}"] + [
            f"{name:8} {side.score:.4f}  {side.milliseconds:6.2f} ms  {side.megabytes:5.1f} MB"
            for name, side in sides.items()
        ]
        if len(sides) > 1 and self.agreement is not None:
            lines.append(f"{self.agreement:.1%} of the predictions stay the same")
        return "\n".join(lines)


@dataclass(frozen=True)
class CheckSet:
    """Labelled samples, prepared for one model. No sample both calibrates it and is scored."""

    info: ModelInfo
    corpus: PreparedCorpus
    preparer: Preparer
    calibration: np.ndarray
    scored: np.ndarray

    @classmethod
    def read(
        cls,
        info: ModelInfo,
        dataset: str,
        roots: list[Path],
        protocol: str | None,
        input: Input | None,
        calibrates: bool,
    ) -> "CheckSet":
        samples = _read_for(info, dataset, roots, protocol, input)
        order = np.random.default_rng(0).permutation(len(samples))
        splits = np.array([sample.split for sample in samples])[order]
        training, others = order[splits == "train"], order[splits != "train"]
        if not (len(training) and len(others)):
            training, others = np.split(
                order, [calibrates * min(-(-len(order) // 4), _MOST_CALIBRATED)]
            )
        training, others = training[: _MOST_CALIBRATED * calibrates], others[:_MOST_SCORED]
        samples = replace(samples, rows=tuple(samples.rows[at] for at in [*training, *others]))
        preparer = Preparer.of(info, samples.input, DetectorChoice(), samples.kind == "clip")
        corpus = prepare_corpus(samples, preparer.recipes.values())
        require_usable(corpus, skip_unusable=False)
        calibration, scored = np.split(corpus.usable, [int(np.sum(corpus.usable < len(training)))])
        if not len(scored) or (calibrates and not len(calibration)):
            raise UserError(f"{samples.name} has too few samples to check on", "Name a larger set.")
        return cls(info, corpus, preparer, calibration, scored)

    def batches(self, rows: np.ndarray) -> Iterator[tuple[np.ndarray, Rows, Rows | None]]:
        """Yield some of these rows at a time, with their inputs and their person's baseline."""
        people, usable = self.corpus.samples.people, self.corpus.usable
        for person in np.unique(people[rows]) if self.info.subject_baseline else [None]:
            own, baseline = rows, None
            if person is not None:
                own = rows[people[rows] == person]
                theirs = usable[people[usable] == person].tolist()
                baseline = self._inputs(np.array(evenly_chosen(theirs, MOST_ROWS)))
            for part in np.array_split(own, -(-len(own) // BATCH)):
                yield part, self._inputs(part), baseline

    def compare(self, before: Path, after: Path, precision: str) -> Comparison:
        """Score a float32 file and its form in another precision, which may be the same file."""
        target, samples = self.info.target, self.corpus.samples
        metric = "accuracy" if isinstance(target, Classes) else target.main_metric
        labels = samples.labels[self.scored]
        models = {path: OnnxModel(path) for path in (before, after)}
        scores = {path: self._scores(model) for path, model in models.items()}
        times = dict(zip(models, self._milliseconds(list(models.values())), strict=True))
        first, second = (
            Measured(
                precision=name,
                score=target.measure(labels, scores[path])[metric],
                milliseconds=times[path],
                megabytes=path.stat().st_size / 1e6,
            )
            for name, path in (("float32", before), (precision, after))
        )
        same = target.decide(scores[before]) == target.decide(scores[after])
        return Comparison(
            dataset=samples.name,
            samples=len(labels),
            metric=target.headings[metric],
            before=first,
            after=second,
            agreement=None if target.link == "identity" else float(same.mean()),
        )

    def _inputs(self, rows: np.ndarray) -> Rows:
        arrays = self.corpus.arrays
        return {
            key: np.asarray(arrays[now].data[rows]) for key, now in self.preparer.recipes.items()
        }

    def _scores(self, model: OnnxModel) -> np.ndarray:
        scores = np.zeros((len(self.corpus.samples), len(self.info.target.names)))
        with progress("checking", len(self.scored), "sample") as bar:
            for rows, inputs, baseline in self.batches(self.scored):
                scores[rows] = model.scores(inputs, baseline)
                bar.update(len(rows))
        if not np.isfinite(scores).all():
            raise UserError("the exported model gives scores that are not numbers", "Keep float32.")
        return scores[self.scored]

    def _milliseconds(self, models: list[OnnxModel]) -> list[float]:
        """Time one sample at a time. The best of many turns is the one least disturbed."""
        _, inputs, baseline = next(self.batches(self.scored[:1]))
        seconds = np.zeros((_TIMED, len(models)))
        for turn, at in np.ndindex(seconds.shape):
            start = time.perf_counter()
            models[at].scores(inputs, baseline)
            seconds[turn, at] = time.perf_counter() - start
        return (1000 * seconds.min(axis=0)).tolist()


def _read_for(
    info: ModelInfo, dataset: str, roots: list[Path], protocol: str | None, input: Input | None
) -> Samples:
    """Read a corpus with the model's own target."""
    target = info.target
    is_units = isinstance(target, MultiLabel)
    name = (
        LABEL
        if isinstance(target, Classes)
        else ACTION_UNITS
        if is_units
        else ",".join(target.names)
    )
    samples = read(
        dataset,
        roots,
        protocol,
        input or ("flow" if info.input == "flow" and dataset in ("table", "folder") else None),
        target=name,
        action_units=target.units if isinstance(target, MultiLabel) else None,
        subject=NONE if dataset == "table" and not info.subject_baseline else None,
    )
    views = {recipe.clip for recipe in info.preparation}
    if samples.kind != "clip" and views != {"apex" if samples.kind == "still" else "flow"}:
        raise UserError(
            f"the model reads {', '.join(sorted(views))}, which {samples.name} doesn't give",
            "Check on the kind of samples that it was trained on.",
        )
    if info.subject_baseline and not samples.has_subjects:
        raise UserError(f"the model needs each person's baseline, but {samples.name} names nobody")
    if not isinstance(target, Classes):
        return samples
    own = {canonical(name): name for name in target.names}
    rows = tuple(
        replace(sample, label=own[canonical(sample.label)], votes=None)
        for sample in samples
        if canonical(sample.label) in own
    )
    if not rows:
        raise UserError(
            f"the model and {samples.name} have no class in common",
            f"model: {', '.join(target.names)}",
            f"corpus: {', '.join(samples.classes)}",
        )
    if left_out := len(samples) - len(rows):
        log.warning("warning: %d samples are left out, as the model lacks their class", left_out)
    return replace(samples, target=target, rows=rows)
