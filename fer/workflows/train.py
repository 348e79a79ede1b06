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
from fer.evaluation.duplicates import same_image_groups
from fer.evaluation.jobs import Annotations, Job
from fer.evaluation.metrics import NO_ANSWER, confusion, scores
from fer.evaluation.splits import Scheme, rows_of_part
from fer.evaluation.validation import Validation
from fer.methods.catalog import build_method, configure
from fer.methods.devices import gpu_count, resolve_device
from fer.methods.network import NetworkMethod
from fer.methods.network_model import NetworkInputs, NetworkModel
from fer.prepare.corpus import PreparedCorpus, prepare_corpus, require_usable
from fer.prepare.sources import source_digests
from fer.workflows.describe import base_models, describe
from fer.workflows.experiment import Experiment
from fer.workflows.keys import experiment_key, samples_key
from fer.workflows.provenance import possibly_seen, recipes_to_recognise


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
    other method is cheap, so it is then fitted again on everything. Validation uses only
    people and images that neither this model nor one that it starts from was trained on.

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
    bases = base_models(document)
    recipes = [*method.recipes, *recipes_to_recognise(bases, samples)]
    corpus = prepare_corpus(samples, recipes, sources)
    require_usable(corpus, experiment.skip_unusable)
    out.parent.mkdir(parents=True, exist_ok=True)

    job, whole = _plan(experiment, corpus, possibly_seen(bases, corpus))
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
        predicted = np.append(predicted, np.full(len(job.unanswered), NO_ANSWER))
        found = scores(confusion(samples.labels[job.tested], predicted, len(samples.classes)))
        info.training["validation"] = {"samples": len(job.tested)} | {
            metric: float(value) for metric, value in found.items()
        }
        if not isinstance(method, NetworkMethod):
            (model,) = method.fit(inputs, [annotations.fold(replace(job, train=whole))])
    refuse_existing(out, overwrite)  # training may have taken hours
    ModelFile(info, model.state(), seen).save(out)
    return out


def _plan(
    experiment: Experiment, corpus: PreparedCorpus, seen: np.ndarray
) -> tuple[Job, np.ndarray]:
    """Return the training and validation rows, and all the rows that the model may see.

    Args:
        seen: The rows that a base model was trained on.
    """
    samples, seed = corpus.samples, experiment.seed
    plan = Validation(samples, same_image_groups(corpus), corpus.faceless, seen)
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
