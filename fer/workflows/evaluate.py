"""`fer evaluate`: compare methods on held-out subjects, or score a finished model."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from fer.core.errors import UserError
from fer.core.files import write_text
from fer.core.progress import log
from fer.core.run import Run
from fer.core.samples import Input, Samples
from fer.evaluation.pool import WorkerPool
from fer.evaluation.splits import Scheme
from fer.prepare.sources import source_digests
from fer.workflows.experiment import Experiment, MethodLike
from fer.workflows.keys import experiment_key, samples_key
from fer.workflows.run_folder import RunFolder, default_folder, safe_name

if TYPE_CHECKING:
    from fer.workflows.evaluation import Evaluation


def evaluate(
    dataset: str | None = None,
    *roots: Path | str,
    methods: Sequence[MethodLike] | Mapping[str, MethodLike] | None = None,
    method: MethodLike | None = None,
    settings: Mapping[str, Any] | None = None,
    protocol: str | None = None,
    input: Input | None = None,
    target: str | Sequence[str] | None = None,
    subject: str | None = None,
    split: str | Sequence[str] | None = None,
    seeds: int | Sequence[int] | None = None,
    seed: int | None = None,
    start_from: Path | str | None = None,
    model: Path | str | None = None,
    restrict: bool | None = None,
    predictions: Path | str | Sequence[Path | str] | None = None,
    against: str | None = None,
    explain: bool | None = None,
    skip_unusable: bool | None = None,
    logger: Any = None,
    keep_weights: bool | None = None,
    allow_training_data: bool | None = None,
    device: str | None = None,
    config: Path | str | None = None,
    out: Path | str | None = None,
    overwrite: bool = False,
    workers: int | None = None,
    backend: Literal["local", "ray"] = "local",
    shard: tuple[int, int] = (0, 1),
) -> Run:
    """Compare methods on held-out subjects, and write the run's folder.

    The same call carries on after a kill, and reopens a finished run. An argument that is None
    takes its value from `config`, or else its default.

    Args:
        dataset: A reader, such as `casme2` or `table`.
        roots: The corpus's folders, or a table.
        methods: Presets, `FEATURES+CLASSIFIER`, YAML files, dicts of keys, networks or estimators;
            as a mapping, by the name to show. The default is the recommended method. For
            spotting they are spotters, and by default `motion` and `lbp`.
        method: A single one of those.
        settings: Keys for every method that has them, or `METHOD.KEY` for one, as `--set` takes.
        protocol: Which samples and classes. The default is the dataset's first.
        input: `photos` (find the face), `faces` (already cropped) or `flow` (ready maps).
        target: `label`, `action-units`, or the names of numeric columns.
        subject: The header of a table's subject column, or `none` if it has none.
        split: Such as `loso`, `kfold:5` or `official`. A list makes a run for each.
        seeds: How many seeds to run, or the seeds themselves.
        seed: The first seed; 0 by default.
        start_from: A model, a checkpoint or a state dict that every fold starts from.
        model: A finished model to score. Nothing is trained.
        restrict: Let that model choose only among the corpus's classes.
        predictions: Files of predictions that other code made, to score beside the methods. Alone,
            they need no image.
        against: The one method that is planned to be tested against each of the others.
        explain: Add the accuracy with each face segment hidden, and Grad-CAM.
        skip_unusable: Leave out samples that are damaged or show no face, and say so in each table.
        logger: `csv`, `tensorboard`, `mlflow`, `wandb`, a class path or a Lightning logger, which
            receives each fold's training.
        keep_weights: Write each fold's model under `weights/`.
        allow_training_data: Do so even for a classifier that stores its training features.
        device: `auto`, `cpu`, `cuda` or `cuda:N`.
        config: An experiment's YAML file, or the name of a shipped one.
        out: The run's folder; by default one under `runs/`.
        overwrite: Replace the results that the folder holds.
        workers: Local processes; by default one for each core or GPU.
        backend: `ray` runs the folds on a Ray cluster.
        shard: `(i, n)` does only the i-th of n parts of the work.

    Returns:
        The run. For a list of splits, its `parts` are the runs of each.

    Raises:
        UserError: A file or a setting is wrong. The message names the cause and the remedy.
    """
    flags = dict(locals())
    for name in ("config", "out", "overwrite", "workers", "backend", "shard"):
        del flags[name]
    if method is not None and methods is not None:
        raise UserError("pass either method or methods")
    experiment = Experiment.gather(config, flags)
    folder = None if out is None else Path(out)
    place = WorkerPool(backend, workers, shard)
    if experiment.is_spotting:
        _refuse_for_spotting(experiment, place)
    if overwrite and shard[1] > 1:
        raise UserError(
            "with --overwrite, shards would erase each other's work", "Use a new --out."
        )
    samples = experiment.read_videos() if experiment.is_spotting else experiment.read_samples()
    unread = experiment.is_spotting and experiment.only_outside
    sources = [""] * len(samples) if unread else source_digests(samples)
    if not isinstance(experiment.split, list):
        return _one_run(experiment, samples, sources, folder, overwrite, place)

    from fer.reporting.page import write_report

    schemes = [str(Scheme.parse(split, samples)) for split in experiment.split]
    key = experiment_key(experiment, samples, samples_key(samples, sources))
    folder = folder or default_folder(samples.name, list(experiment.documents(samples.kind)), key)
    with RunFolder(folder, key).claim(overwrite):
        runs = []
        for scheme in schemes:
            part, inner = (
                experiment.model_copy(update={"split": scheme}),
                folder / safe_name(scheme),
            )
            runs.append(_one_run(part, samples, sources, inner, overwrite, place))
        if all(run.finished for run in runs):
            write_text(folder / "config.yaml", experiment.as_yaml(samples.kind))
            write_report(runs, folder / "report.html")
    return Run.of_splits(folder, runs)


def _one_run(
    experiment: Experiment,
    samples: Samples,
    sources: list[str],
    out: Path | None,
    overwrite: bool,
    place: WorkerPool,
) -> Run:
    key = experiment_key(experiment, samples, samples_key(samples, sources))
    names = (
        [Path(experiment.model).stem] if experiment.model else experiment.documents(samples.kind)
    )
    folder = RunFolder(out or default_folder(samples.name, list(names), key), key)
    if not overwrite and folder.is_finished():
        log.info("%s is already finished", folder.path)
        return Run.open(folder.path)
    folder.refuse_if_taken(overwrite)
    evaluation = _evaluation(experiment, samples, sources, place.workers)
    with folder.claim(overwrite):
        write_text(folder.path / "config.yaml", experiment.as_yaml(samples.kind))
        return evaluation.run(folder, place)


def _evaluation(
    experiment: Experiment, samples: Samples, sources: list[str], workers: int | None
) -> "Evaluation":
    """Imported late, since neither a finished run nor spotting needs torch."""
    if samples.kind == "video":
        from fer.workflows.spotter_comparison import SpotterComparison

        return SpotterComparison(experiment, samples, sources, workers)
    from fer.workflows.comparison import Comparison

    return Comparison(experiment, samples, sources)


def _refuse_for_spotting(experiment: Experiment, place: WorkerPool) -> None:
    given = {
        "--model": experiment.model,
        "--from": "from" in experiment.set,
        "--explain": experiment.explain,
        "--keep-weights": experiment.keep_weights,
        "--logger": experiment.logger,
        "--shard": place.shard[1] > 1,
        "--backend": place.backend != "local",
    }
    if flags := [flag for flag, is_given in given.items() if is_given]:
        raise UserError(f"spotting takes no {' or '.join(flags)}", "Leave it out.")
