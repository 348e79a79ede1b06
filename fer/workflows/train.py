"""`fer train`: fit one method on a whole corpus and write a model file."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from fer.core.errors import UserError
from fer.core.files import refuse_existing
from fer.core.method import Session, Task
from fer.core.progress import log
from fer.core.samples import Input
from fer.evaluation.jobs import Annotations, Job
from fer.evaluation.splits import Scheme, rows_of_part
from fer.evaluation.validation import Validation
from fer.methods.calibration import fit_temperature
from fer.methods.catalog import build_method
from fer.methods.devices import resolve_device
from fer.methods.documents import plain
from fer.prepare.sources import source_digests
from fer.training.cluster import launch
from fer.training.loggers import require_logger
from fer.workflows.experiment import Experiment, MethodLike
from fer.workflows.keys import experiment_key, samples_key
from fer.workflows.provenance import possibly_seen
from fer.workflows.setup import Setup, build_methods


def train(
    dataset: str | None = None,
    *roots: Path | str,
    out: Path | str,
    method: MethodLike | None = None,
    settings: Mapping[str, Any] | None = None,
    protocol: str | None = None,
    input: Input | None = None,
    target: str | list[str] | None = None,
    subject: str | None = None,
    start_from: Path | str | None = None,
    validation: float | None = None,
    split: str | None = None,
    seed: int | None = None,
    skip_unusable: bool | None = None,
    licence: str | None = None,
    allow_training_data: bool | None = None,
    logger: Any = None,
    device: str | None = None,
    devices: int | None = None,
    nodes: int | None = None,
    config: Path | str | None = None,
    overwrite: bool = False,
) -> Path:
    """Fit one method on a corpus, calibrate it on the validation part, and write a model file.

    The same call carries on after a kill. An official test part is never trained on. Validation
    uses only people and images that neither this model nor one that it starts from was trained on.
    A network keeps the weights that were validated; any other method is fitted again on everything.
    An argument that is None takes its value from `config`, or else its default.

    Args:
        dataset: A reader, such as `casme2` or `table`.
        roots: The corpus's folders, or a table.
        out: The `.safetensors` file to write.
        method: A preset, `FEATURES+CLASSIFIER`, a YAML file, a dict of keys, a network or an
            estimator. The default is the recommended method, or `finetune` with `start_from`.
        settings: Its keys, as `--set` takes them.
        protocol: Which samples and classes. The default is the dataset's first.
        input: `photos` (find the face), `faces` (already cropped) or `flow` (ready maps).
        target: `label`, `action-units`, or the names of numeric columns.
        subject: The header of a table's subject column, or `none` if it has none.
        start_from: A model, a checkpoint or a state dict to start from.
        validation: The share of subjects to validate on; 0.1 by default, and 0 trains on all.
        split: Validate on the first fold of this split instead.
        seed: 0 by default.
        skip_unusable: Leave out samples that are damaged or show no face.
        licence: The terms to record in the file.
        allow_training_data: Write a classifier even if it stores its training features.
        logger: `csv` (the default), `tensorboard`, `mlflow`, `wandb`, a class path or a Lightning
            logger.
        device: `auto`, `cpu`, `cuda` or `cuda:N`.
        devices: GPUs, or CPU processes, on each node.
        nodes: Machines that train together.
        config: An experiment's YAML file, or the name of a shipped one.
        overwrite: Replace the file if it exists.

    Returns:
        The path of the model file.

    Raises:
        UserError: A file or a setting is wrong. The message names the cause and the remedy.
    """
    flags = {
        name: value
        for name, value in locals().items()
        if name not in ("out", "config", "overwrite")
    }
    out = Path(out)
    if out.suffix != ".safetensors":
        raise UserError(f"a model is a .safetensors file, and {out} isn't named as one")
    refuse_existing(out, overwrite)
    experiment = Experiment.gather(config, flags)
    require_logger(experiment.logger)
    samples = experiment.read_samples()
    if len(names := experiment.documents(samples.kind)) > 1:
        raise UserError(f"train takes one method, not {', '.join(names)}", "Pass --method.")
    task = Task.of(samples, resolve_device(experiment.device))
    ((name, built),) = build_methods(experiment, task).items()
    sources = source_digests(samples)
    setup = Setup(experiment, samples, sources, {name: built})
    job, whole = _plan(setup)
    samples.require_learnable(job.train)
    spread = experiment.devices * experiment.nodes > 1
    if not built.trains_in_epochs and (spread or experiment.logger):
        log.warning("warning: %s has no network, so it uses one process and logs no epochs", name)
    elif spread:
        # Before anything is computed on a GPU, so that each process uses only its own.
        own_device, cluster = launch(task.device, experiment.devices, experiment.nodes)
        task = replace(task, device=own_device, cluster=cluster)
        built = build_method(name, built.config, task)
    out.parent.mkdir(parents=True, exist_ok=True)

    annotations, inputs = Annotations.of(samples), built.encode(setup.prepared)
    describe = partial(setup.describe, name, rows=whole, seed=experiment.seed)
    key = experiment_key(experiment, samples, samples_key(samples, sources))
    folder = out.with_name(f"{out.stem}-training") / key[:8]
    watched = annotations.fold(replace(job, train=job.test)) if len(job.test) else None
    session = Session(folder, experiment.logger or "csv", watched, describe)
    (model,) = built.fit(inputs, [replace(annotations.fold(job), session=session)])
    if task.cluster.rank:
        return out
    model.require_shareable(name, experiment.allow_training_data)
    found: dict[str, Any] = {}
    temperature = 1.0
    if len(job.test):
        scores = model.scores(inputs, job.test)
        temperature = fit_temperature(samples.labels[job.test], scores, samples.target)
        scores = np.vstack([scores, np.full((len(job.unanswered), scores.shape[1]), np.nan)])
        measured = samples.target.measure(samples.labels[job.tested], scores)
        found = {"validation": {"samples": len(job.tested), **measured}}
        if not built.trains_in_epochs:
            (model,) = built.fit(inputs, [annotations.fold(replace(job, train=whole))])
    if model.details.chosen:
        found["chosen"] = plain(model.details.chosen)
    file = describe(model.config, **found)
    refuse_existing(out, overwrite)  # training may have taken hours
    info = file.info.model_copy(update={"temperature": temperature})
    replace(file, info=info, state=model.state()).save(out)
    return out


def _plan(setup: Setup) -> tuple[Job, np.ndarray]:
    """Return the training and validation rows, and all the rows that the model may see."""
    experiment, corpus = setup.experiment, setup.corpus
    samples, seed = corpus.samples, experiment.seed
    seen = possibly_seen(setup.trained_models.values(), corpus)
    plan = Validation(samples, setup.groups, corpus.faceless, seen)
    rows = corpus.counted(experiment.skip_unusable)
    tested, held = (rows_of_part(samples, rows, part) for part in ("test", "validation"))
    if len(tested):
        log.info("the %d samples of the official test part are left out", len(tested))
    rows = np.setdiff1d(rows, tested)
    train = np.setdiff1d(rows, held)
    if not len(np.intersect1d(train, corpus.usable)):
        raise UserError(f"{samples.name} has no training part", "Add samples to train on.")
    if not any(sample.split == "test" for sample in samples) and experiment.validation:
        rows = train  # `fer evaluate` will test on the validation part
    if experiment.split not in (None, "official"):
        scheme = Scheme.parse(str(experiment.split), samples)
        job, how = plan.first_fold(scheme, rows, seed), f"the first fold of {scheme}"
    elif len(held) and experiment.validation:
        job, how = plan.official(train, held, seed), "the official part"
        if repeated := len(held) - len(job.tested):
            how += f", less {repeated} whose image or person is trained on"
    else:
        job, how = plan.drawn(rows, experiment.validation, seed), "whole subjects"
        if not samples.has_subjects:
            how = "a stratified part, for want of subject ids"
    if len(seen):
        log.info("the base model saw %d of these samples, so they can't validate", len(seen))
    log.info(
        "training on %d samples; %s",
        len(job.train),
        f"validating on {len(job.tested)} ({how})"
        if len(job.test)
        else "none is left to validate on",
    )
    return job, np.intersect1d(rows, corpus.usable)
