"""Any network method as a Lightning module, for a stock `Trainer`."""

from pathlib import Path
from typing import Any

import numpy as np

from fer.core.errors import UserError
from fer.core.method import Task
from fer.evaluation.jobs import NO_ROWS, Annotations
from fer.methods.bases import base_models
from fer.methods.catalog import configure, resolve
from fer.methods.configs import NetworkConfig
from fer.methods.documents import documents_of, with_absolute_files
from fer.methods.inputs import input_keys_of
from fer.methods.network import NetworkMethod
from fer.methods.network_model import NetworkInputs
from fer.workflows.datamodules import CorpusDataModule
from fer.workflows.describe import describe
from fer.workflows.experiment import MethodLike
from fer.workflows.expression_module import ExpressionModule
from fer.workflows.provenance import possibly_seen, refuse_seen


def lightning_module(
    method: MethodLike,
    data: CorpusDataModule,
    start_from: Path | str | None = None,
    **settings: Any,
) -> ExpressionModule:
    """Build a network method as a Lightning module, for one fold.

    The scaling of its features and its class weights are fitted on that fold's training samples.

    Args:
        method: A network's preset name, YAML file, dict or factory.
        data: Decides the fold, the target and how inputs are prepared.
        start_from: A model, a checkpoint or a state dict to start from.
        settings: Its `--set` keys. The Trainer decides the epochs and the precision.
    """
    samples, corpus, first = data.samples, data.corpus, data.inputs.first
    settings = with_absolute_files(settings | ({"from": start_from} if start_from else {}), Path())
    preparation = input_keys_of(data.inputs) | {"clip": first.clip, "detector": first.detector}
    documents = documents_of([method], samples.kind, Path())
    (name, document), *_ = configure(documents, settings | preparation).items()
    config = resolve(name, document, task := Task.of(samples))
    if not isinstance(config, NetworkConfig):
        raise UserError(f"{name} is not one network", "Run it with fer.evaluate or fer.train.")
    _require_fit_for_a_trainer(config, data)
    bases = base_models(config)
    for base_name, base in bases.items():
        official = data.job.train if data.scheme.kind == "official" else NO_ROWS
        refuse_seen(base, base_name, corpus, data.job.test, official)
        data.seen_by_base = np.union1d(data.seen_by_base, possibly_seen([base], corpus))
    fold = Annotations.of(samples).fold(data.inner_job)
    trainee = NetworkMethod(config, task, whole=True).start(NetworkInputs(data.sources), fold)
    balanced = config.training.budget.balance != "none"
    return ExpressionModule(
        trainee.network,
        samples.target,
        config.training,
        label_weights=_label_weights(fold.labels, len(samples.classes)) if balanced else None,
        score_map=trainee.score_map,
        file=describe(name, config, corpus, data.job.train, list(bases.values())),
    )


def _require_fit_for_a_trainer(config: NetworkConfig, data: CorpusDataModule) -> None:
    training = config.training
    unsupported = {
        "albumentations": training.augmentation.albumentations,
        "pretrain": config.start.pretrain,
        "keep, patience or holdout": training.stopping.holdout,
        "a baseline on fixed branches": config.baselines and config.has_fixed_branches,
    }
    for what in (what for what, given in unsupported.items() if given):
        raise UserError(f"{what} runs in fer.train and fer.evaluate, not under a stock Trainer")
    if training.own_steps:
        raise UserError(
            "that network is a Lightning module already", "Give it to the Trainer itself."
        )
    if config.inputs != data.inputs:
        raise UserError(
            f"the network reads {', '.join(config.inputs.views)}, and the datamodule doesn't",
            f"Pass views={list(config.inputs.views)} to the datamodule.",
        )


def _label_weights(labels: np.ndarray, outputs: int) -> np.ndarray:
    if labels.ndim > 1:
        return np.stack([_label_weights(unit, 2) for unit in labels.T])
    counts = np.bincount(labels, minlength=outputs)
    return len(labels) / (np.count_nonzero(counts) * np.maximum(counts, 1))
