"""The description that goes into a model file or a checkpoint."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fer.core.modelfile import ModelFile, ModelInfo
from fer.core.recipe import Recipe
from fer.core.settings import Document
from fer.core.version import __version__
from fer.methods.documents import leaves
from fer.methods.stored import portable, portable_detector
from fer.methods.transfer import open_model
from fer.prepare.corpus import PreparedCorpus
from fer.workflows.provenance import seen_record


def base_models(document: Document) -> list[ModelFile]:
    """Return the trained models that a method starts from, or uses as features."""
    return [open_model(leaf["from"]) for leaf in leaves(document) if "from" in leaf]


def describe(
    name: str,
    document: Document,
    recipes: Sequence[Recipe],
    corpus: PreparedCorpus,
    rows: np.ndarray,
    licence: str = "",
    **training: Any,
) -> tuple[ModelInfo, np.ndarray]:
    """Return a model's description and the record of all that it saw, through its bases too."""
    samples = corpus.samples
    bases = base_models(document)
    subjects = set(samples.people[rows].tolist()).union(*(b.info.training_subjects for b in bases))
    terms = [licence or f"The terms of its training data, {samples.name}, apply."]
    terms += [f"It builds on a model under these terms: {base.info.licence}" for base in bases]
    info = ModelInfo(
        name=name,
        architecture=portable(document),
        target=samples.target,
        kind=samples.kind,
        input=samples.input,
        preparation=[
            recipe.model_copy(update={"detector": portable_detector(recipe.detector)})
            for recipe in recipes
        ],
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
    return info, seen_record(corpus, rows, bases)
