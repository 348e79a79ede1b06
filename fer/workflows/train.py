"""`fer train`: fit one method on a whole corpus and write a model file."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fer.core.errors import UserError
from fer.core.files import refuse_existing
from fer.core.method import Fold, Model, Task
from fer.core.modelfile import ModelFile, ModelInfo
from fer.core.progress import log
from fer.core.samples import Samples
from fer.evaluation.duplicates import same_image_groups
from fer.evaluation.jobs import Annotations, Job, plan_jobs, validation_job
from fer.evaluation.metrics import confusion, scores
from fer.evaluation.splits import Scheme, is_official_test
from fer.methods.catalog import build_method, configure
from fer.methods.devices import gpu_count, resolve_device
from fer.methods.network import NetworkMethod
from fer.methods.network_model import NetworkInputs, NetworkModel
from fer.prepare.corpus import PreparedCorpus, prepare_corpus, require_usable
from fer.prepare.sources import source_digests
from fer.workflows.describe import describe
from fer.workflows.experiment import Experiment
from fer.workflows.keys import experiment_key, samples_key


def train(
    dataset: str | None = None,
    *roots: Path | str,
    out: Path | str,
    config: Path | str | None = None,
    overwrite: bool = False,
    **options: Any,
) -> Path:
    """Train, or carry on training, and return the path of the model file.

    An official test part is never trained on. A network keeps the weights that were validated; any
    other method is cheap, so it is then fitted again on everything.

    Args:
        options: Those of `Experiment`, such as `method`, `seed`, `validation`, `settings` and
            `start_from`. They override `config`.
    """
    out = Path(out)
    if out.suffix != ".safetensors":
        raise UserError(f"a model is a .safetensors file, and {out} isn't named as one")
    refuse_existing(out, overwrite)
    experiment = Experiment.gather(config, {"dataset": dataset, "roots": roots, **options})
    samples = experiment.read_samples()
    documents = configure(experiment.documents(samples.kind), experiment.set)
    if len(documents) > 1:
        raise UserError(f"train takes one method, not {', '.join(documents)}", "Pass --method.")
    ((name, document),) = documents.items()
    device = resolve_device(experiment.device)
    method = build_method(
        name, document, Task(samples.kind, samples.input, samples.classes, device)
    )
    sources = source_digests(samples)
    corpus = prepare_corpus(samples, method.recipes, sources)
    require_usable(corpus, experiment.skip_unusable)
    out.parent.mkdir(parents=True, exist_ok=True)

    job, whole = _plan(experiment, corpus)
    samples.require_learnable(job.train)
    annotations, inputs = Annotations.of(samples), method.encode(corpus.arrays)
    fold = annotations.fold(job)
    info, seen = describe(
        name, document, method.recipes, corpus, whole, experiment.licence, seed=experiment.seed
    )
    model: Model | None
    if isinstance(method, NetworkMethod):
        key = experiment_key(experiment, samples, samples_key(samples, sources))
        folder = out.with_name(f"{out.stem}-training") / key[:8]
        held = annotations.fold(replace(job, train=job.test))
        model = _fit_network(method, inputs, fold, held, folder, experiment, info, seen)
        if model is None:
            return out
    else:
        (model,) = method.fit(inputs, [fold])
    model.require_shareable(name, experiment.allow_training_data)
    if len(job.test):
        predicted = model.scores(inputs, job.test).argmax(1)
        found = scores(confusion(samples.labels[job.test], predicted, len(samples.classes)))
        info.training["validation"] = {"samples": len(job.test)} | {
            metric: float(value) for metric, value in found.items()
        }
        if not isinstance(method, NetworkMethod):
            (model,) = method.fit(inputs, [annotations.fold(replace(job, train=whole))])
    refuse_existing(out, overwrite)  # training may have taken hours
    ModelFile(info, model.state(), seen).save(out)
    return out


def _plan(experiment: Experiment, corpus: PreparedCorpus) -> tuple[Job, np.ndarray]:
    """Return the training and validation rows, and all the rows that the model may see."""
    samples, groups = corpus.samples, same_image_groups(corpus.digests)
    rows = _without_official_test(samples, corpus.usable)
    parts = np.array([samples.rows[row].split for row in rows])
    if experiment.split not in (None, "official"):
        scheme = Scheme.parse(str(experiment.split), samples)
        job = plan_jobs(scheme, samples, rows, [experiment.seed], groups)[0]
        how = f"the first fold of {scheme}"
    elif "validation" in parts and experiment.validation:
        train, held = rows[parts != "validation"], rows[parts == "validation"]
        job, how = Job(experiment.seed, "official", train, held, len(train)), "the official part"
    else:
        job = validation_job(samples, rows, experiment.validation, experiment.seed, groups)
        how = (
            "whole subjects"
            if samples.has_subjects
            else "a stratified part, for want of subject ids"
        )
    log.info(
        "training on %d samples; %s",
        len(job.train),
        f"validating on {len(job.test)} ({how})"
        if len(job.test)
        else "none is left to validate on",
    )
    return job, rows


def _without_official_test(samples: Samples, rows: np.ndarray) -> np.ndarray:
    tested = is_official_test(samples, rows)
    if tested.all():
        raise UserError(f"{samples.name} has only a test part", "Add samples to train on.")
    if tested.any():
        log.info("the %d samples of the official test part are left out", tested.sum())
    return rows[~tested]


def _fit_network(
    method: NetworkMethod,
    inputs: NetworkInputs,
    fold: Fold,
    held: Fold,
    folder: Path,
    experiment: Experiment,
    info: ModelInfo,
    seen: np.ndarray,
) -> Model | None:
    """Return the trained model; None in a DDP process other than the first."""
    from fer.training.fit import fit_with_lightning  # Lightning takes seconds to import
    from fer.training.module import ExpressionModule

    task, network = method.task, method.start(inputs, fold)
    if 0 < gpu_count(task.device) < experiment.devices:
        raise UserError(f"--devices {experiment.devices} is more GPUs than '{task.device}' has")
    settings = method.settings_for(inputs)
    module = ExpressionModule(network, task.classes, settings, method.flow, None, info, seen)
    place = experiment.model_dump(include={"devices", "nodes", "logger"})
    if not fit_with_lightning(module, inputs.data, fold, held, folder, device=task.device, **place):
        return None
    log.info("logs and the checkpoint are in %s", folder)
    return NetworkModel(network.to(task.device), task.device, inputs.features is not None)
