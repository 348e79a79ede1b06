"""Any network preset as a Lightning module, for a stock `Trainer`."""

from pathlib import Path
from typing import Any

import numpy as np

from fer.core.errors import UserError
from fer.core.method import Task
from fer.evaluation.jobs import NO_ROWS, Annotations
from fer.methods.catalog import build_method, configure
from fer.methods.documents import documents_of, with_absolute_files
from fer.methods.network import NetworkMethod
from fer.methods.network_model import NetworkInputs
from fer.methods.transfer import open_model
from fer.training.datamodules import CorpusDataModule
from fer.training.module import ExpressionModule
from fer.workflows.describe import describe
from fer.workflows.provenance import possibly_seen, refuse_seen


def lightning_module(
    method: Any, data: CorpusDataModule, start_from: Path | str | None = None, **settings: Any
) -> ExpressionModule:
    """Return a network, scaled and class-balanced on the training rows of `data`'s fold.

    Args:
        method: A network's preset name, YAML file, dict or factory.
        settings: Its `--set` keys. The datamodule decides preparation, and the Trainer the epochs.
    """
    samples, corpus = data.samples, data.corpus
    settings = with_absolute_files(settings | ({"from": start_from} if start_from else {}), Path())
    preparation = data.recipe.model_dump(exclude={"input", "source"})
    documents = documents_of([method], samples.kind, Path())
    (name, document), *_ = configure(documents, settings | preparation).items()
    task = Task(samples.kind, samples.input, samples.classes)
    built = build_method(name, document, task)
    if not isinstance(built, NetworkMethod):
        raise UserError(f"{name} is not a network", "Run it with fer.evaluate or fer.train.")
    if built.settings.albumentations:
        raise UserError("albumentations runs in fer.train and fer.evaluate, not in a datamodule")
    if "from" in document:
        base, job = open_model(document["from"]), data.job
        official = job.train if data.scheme.kind == "official" else NO_ROWS
        refuse_seen(base, document["from"], corpus, job.test, official)
        data.seen_by_base = np.union1d(data.seen_by_base, possibly_seen([base], corpus))
    inputs = NetworkInputs(corpus.arrays[data.recipe].data)
    fold = Annotations.of(samples).fold(data.inner_job)
    counts = np.bincount(fold.labels, minlength=len(samples.classes))
    weights = len(fold.labels) / (np.count_nonzero(counts) * np.maximum(counts, 1))
    return ExpressionModule(
        built.start(inputs, fold),
        samples.classes,
        built.settings_for(inputs),
        built.flow,
        None if built.settings.balance == "none" else weights,
        *describe(name, document, built.recipes, corpus, data.job.train),
    )
