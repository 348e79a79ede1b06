"""Keys that tell whether stored work belongs to this experiment."""

from fer.core.cache import code_version, digest
from fer.core.samples import Samples
from fer.methods.fingerprint import fingerprint
from fer.workflows.experiment import Experiment


def samples_key(samples: Samples, sources: list[str]) -> str:
    """Return what is equal for the same samples, labels and contents, in any order or place."""
    rows = zip(samples, sources, strict=True)
    return digest(sorted((s.id, s.label, s.subject, source) for s, source in rows))


def experiment_key(experiment: Experiment, samples: Samples, contents: str) -> str:
    """Return what changes with anything that could change a result.

    Args:
        contents: The result of `samples_key`.
    """
    elsewhere = {"roots", "methods", "set", "protocol", "input", "device"}
    settings = experiment.model_dump(exclude=elsewhere)
    if samples.has_subjects and not experiment.model:
        settings["split"] = experiment.split or "loso"
    documents = (
        {} if experiment.model and not experiment.methods else experiment.documents(samples.kind)
    )
    return digest(
        code_version(),
        fingerprint([settings, experiment.set, *documents.items()]),
        (samples.protocol, samples.input, samples.classes, contents),
        [(s.id, s.dataset, s.split, s.fold, s.apex, s.fps, s.votes) for s in samples],
    )
