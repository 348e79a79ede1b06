"""The description that goes into a model file or a checkpoint."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fer.core.config import MethodConfig
from fer.core.modelfile import ModelFile, ModelInfo
from fer.core.version import __version__
from fer.methods.configs import stored_form, with_portable_detector
from fer.prepare.corpus import PreparedCorpus
from fer.workflows.provenance import seen_record


def describe(
    name: str,
    config: MethodConfig,
    corpus: PreparedCorpus,
    rows: np.ndarray,
    bases: Sequence[ModelFile] = (),
    licence: str = "",
    **training: Any,
) -> ModelFile:
    """Return a model file without weights. It records all that it saw, through its bases too."""
    samples = corpus.samples
    subjects = set(samples.people[rows].tolist()).union(*(b.info.training_subjects for b in bases))
    terms = [licence or f"The terms of its training data, {samples.name}, apply."]
    terms += [f"It builds on a model under these terms: {base.info.licence}" for base in bases]
    info = ModelInfo(
        name=name,
        architecture=stored_form(config),
        target=samples.target,
        kind=samples.kind,
        input=samples.input,
        preparation=list(config.with_recipes(with_portable_detector).recipes),
        subject_baseline="subject" in config.baselines,
        training_subjects=sorted(subjects - {""}),
        licence=" ".join(dict.fromkeys(terms)),
        training={
            "dataset": samples.name,
            "protocol": samples.protocol,
            "samples": len(rows),
            "synthetic": samples.synthetic,
            "release": __version__,
            **training,
        },
    )
    return ModelFile(info, {}, seen_record(corpus, rows, bases))
