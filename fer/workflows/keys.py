"""Keys that tell whether stored work belongs to this experiment."""

from collections.abc import Iterator, Mapping
from dataclasses import astuple
from typing import Any

from fer.core.cache import code_version, digest
from fer.core.config import CorpusConfig
from fer.core.samples import Samples
from fer.methods.documents import plain
from fer.methods.fingerprint import fingerprint
from fer.prepare.sources import file_digests, source_digests
from fer.workflows.experiment import Experiment


def samples_key(samples: Samples, sources: list[str]) -> str:
    """Return what is equal for the same samples, labels and contents, in any order or place."""
    labels: list[Any] = (
        [s.label for s in samples] if samples.labels.ndim == 1 else samples.labels.tolist()
    )
    if samples.kind == "video":
        labels = [[astuple(event) for event in sample.events] for sample in samples]
    rows = zip(samples, labels, sources, strict=True)
    return digest(sorted((s.id, label, s.subject, source) for s, label, source in rows))


def experiment_key(experiment: Experiment, samples: Samples, contents: str) -> str:
    """Return what changes with anything that could change a result.

    Args:
        contents: The result of `samples_key`.
    """
    elsewhere = {"roots", "methods", "set", "protocol", "input", "target", "device", "logger"}
    settings = experiment.model_dump(exclude=elsewhere)
    if not experiment.model:
        settings["split"] = (
            experiment.split or samples.default_split or ("loso" if samples.has_subjects else None)
        )
    documents = (
        {} if experiment.model and not experiment.methods else experiment.documents(samples.kind)
    )
    seconds = [experiment.read_second(one) for one in _second_corpora([experiment.set, documents])]
    return digest(
        code_version(),
        fingerprint([settings, experiment.set, *documents.items()]),
        plain(experiment.logger),
        _all_facts(samples, contents),
        [_all_facts(one, samples_key(one, source_digests(one))) for one in seconds],
    )


def _all_facts(samples: Samples, contents: str) -> str:
    rows = [
        (
            s.id,
            s.dataset,
            s.split,
            s.fold,
            s.apex,
            s.fps,
            s.votes,
            None if s.units is None else sorted(s.units),
            list(s.views),
        )
        for s in samples
    ]
    views = file_digests([view for sample in samples for view in sample.views.values()])
    return digest(
        samples.protocol, samples.input, samples.target.model_dump(), contents, rows, views
    )


def _second_corpora(value: Any, key: str = "") -> Iterator[CorpusConfig]:
    if isinstance(value, Mapping) and key.rpartition(".")[2] == "pretrain":
        yield CorpusConfig.parse(value)
    elif isinstance(value, Mapping):
        yield from (one for name, item in value.items() for one in _second_corpora(item, str(name)))
    elif isinstance(value, list):
        yield from (one for item in value for one in _second_corpora(item, key))
