"""`fer evaluate`: compare methods on held-out subjects, or score a finished model."""

from pathlib import Path
from typing import Any, Literal

from fer.core.errors import UserError
from fer.core.files import write_text
from fer.core.progress import log
from fer.core.run import Run
from fer.core.samples import Samples
from fer.datasets.catalog import SPOTTING, choose_protocol
from fer.evaluation.splits import Scheme
from fer.prepare.sources import source_digests
from fer.workflows.experiment import Experiment
from fer.workflows.keys import experiment_key, samples_key
from fer.workflows.run_folder import RunFolder, default_folder, safe_name


def evaluate(
    dataset: str | None = None,
    *roots: Path | str,
    config: Path | str | None = None,
    out: Path | str | None = None,
    overwrite: bool = False,
    workers: int | None = None,
    backend: Literal["local", "ray"] = "local",
    shard: tuple[int, int] = (0, 1),
    **options: Any,
) -> Any:
    """Run an experiment, or finish or reopen it, and write its folder.

    Args:
        options: Those of `Experiment`, such as `methods`, `seeds`, `split`, `protocol`, `input`,
            `device`, `settings`, `start_from` and `model`. They override `config`.
        workers, backend, shard: Where the folds run, which doesn't change the results.

    Returns:
        The `Run`; a list of them for a list of splits; the scores of the `spotting` protocol; or
        None from a shard that finishes while others still work.
    """
    experiment = Experiment.gather(config, {"dataset": dataset, "roots": roots, **options})
    folder = None if out is None else Path(out)
    if choose_protocol(experiment.dataset, experiment.protocol) == SPOTTING:
        if experiment.model or experiment.explain or shard[1] > 1 or backend != "local":
            raise UserError("spotting takes no --model, --explain, --shard or --backend")
        return _spotting(experiment, folder, overwrite)
    if overwrite and shard[1] > 1:
        raise UserError(
            "with --overwrite, shards would erase each other's work", "Use a new --out."
        )
    samples = experiment.read_samples()
    sources = source_digests(samples)
    place = {"workers": workers, "backend": backend, "shard": shard}
    if not isinstance(experiment.split, list):
        return _one_run(experiment, samples, sources, folder, overwrite, place)

    from fer.reporting.page import write_report

    schemes = [str(Scheme.parse(split, samples)) for split in experiment.split]
    key = experiment_key(experiment, samples, samples_key(samples, sources))
    folder = folder or default_folder(samples.name, list(experiment.documents(samples.kind)), key)
    with RunFolder(folder, key).claim(overwrite):
        runs = []
        for split in schemes:
            part, inner = experiment.model_copy(update={"split": split}), folder / safe_name(split)
            runs.append(_one_run(part, samples, sources, inner, overwrite, place))
        if None in runs:
            return None
        write_text(folder / "config.yaml", experiment.as_yaml(samples.kind))
        write_report([run for run in runs if run], folder / "report.html")
    return runs


def _one_run(
    experiment: Experiment,
    samples: Samples,
    sources: list[str],
    out: Path | None,
    overwrite: bool,
    place: dict[str, Any],
) -> Run | None:
    contents = samples_key(samples, sources)
    key = experiment_key(experiment, samples, contents)
    names = (
        [Path(experiment.model).stem] if experiment.model else experiment.documents(samples.kind)
    )
    folder = RunFolder(out or default_folder(samples.name, list(names), key), key)
    if not overwrite and folder.is_finished():
        log.info("%s is already finished", folder.path)
        return Run.open(folder.path)

    from fer.workflows.comparison import Comparison  # torch, which a finished run doesn't need

    folder.refuse_if_taken(overwrite)
    comparison = Comparison(experiment, samples, sources)
    with folder.claim(overwrite):
        write_text(folder.path / "config.yaml", experiment.as_yaml(samples.kind))
        return comparison.run(folder, contents, **place)


def _spotting(experiment: Experiment, out: Path | None, overwrite: bool) -> Any:
    from fer.workflows.evaluate_spotting import evaluate_spotting

    if isinstance(experiment.split, list):
        raise UserError("spotting takes one split")
    return evaluate_spotting(
        experiment.dataset,
        experiment.roots,
        methods=experiment.methods,
        settings=experiment.set | ({"input": experiment.input} if experiment.input else {}),
        skip_unusable=experiment.skip_unusable,
        split=experiment.split,
        out=out,
        overwrite=overwrite,
    )
