"""What a model has seen, and refusing to test it on that."""

import re
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from fer.core.cache import digest
from fer.core.errors import UserError
from fer.core.modelfile import ModelFile
from fer.core.recipe import Recipe
from fer.core.samples import Sample, Samples
from fer.datasets.labels import subject_key
from fer.prepare.corpus import PreparedCorpus


def _person_digests(sample: Sample, named: bool) -> list[int]:
    """Return who this is: a subject id counts within a named corpus, or within one folder."""
    if not sample.subject:
        return []
    subject = subject_key(re.sub(r"(?i)^s(ub)?(?=\d)", "", sample.subject))
    places = [sample.path.parent.resolve(), *([sample.dataset.lower()] if named else [])]
    return [int(digest(place, subject)[:16], 16) for place in places]


def seen_digests(corpus: PreparedCorpus, rows: np.ndarray) -> np.ndarray:
    """Return the digests of these rows' images and people, for a model file."""
    samples = corpus.samples
    people = [d for row in rows for d in _person_digests(samples.rows[row], samples.named)]
    return np.unique(np.concatenate([corpus.digests[rows].ravel(), np.array(people, np.uint64)]))


def recipes_to_recognise(models: Iterable[ModelFile], samples: Samples) -> list[Recipe]:
    """Return the models' own crop sizes, at which a face matches in any lossless file format.

    Only for ready crops, where that costs a resize: FER2013's CSV holds the pixels of FER+'s PNGs.
    """
    if (samples.input, samples.kind) != ("faces", "still"):
        return []
    return [Recipe(input="faces", size=model.info.preparation[0].size) for model in models]


def refuse_seen(
    model: ModelFile, name: str, corpus: PreparedCorpus, tested: np.ndarray, excused: ArrayLike = ()
) -> None:
    """Stop if a model was trained on a test image or a test subject.

    Args:
        excused: Test rows that an official split itself has in its training part too.
    """
    samples, seen = corpus.samples, set(model.seen.tolist())
    images = [
        samples.rows[row].id
        for row in np.setdiff1d(tested, excused)
        if not seen.isdisjoint(corpus.digests[row].tolist())
    ]
    people = {
        samples.rows[row].person
        for row in tested
        if not seen.isdisjoint(_person_digests(samples.rows[row], samples.named))
    }
    details = []
    if people:
        details.append(f"{len(people)} test subjects, such as {', '.join(sorted(people)[:5])}")
    if images:
        details.append(f"{len(images)} test images, such as {', '.join(images[:5])}")
    if details:
        raise UserError(
            f"{name} was trained on test data, so its score here would be inflated",
            *(f"it saw {detail}" for detail in details),
            "Use a model that was trained on other people, or leave those out of the table.",
        )
