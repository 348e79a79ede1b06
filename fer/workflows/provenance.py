"""What a model has seen, and refusing to test it on that."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from fer.core.cache import digest
from fer.core.errors import UserError
from fer.core.modelfile import ModelFile
from fer.core.recipe import Recipe
from fer.core.samples import Samples
from fer.datasets.labels import subject_key
from fer.evaluation.duplicates import COPY, POSSIBLE_COPY, near_copies
from fer.evaluation.jobs import NO_ROWS
from fer.prepare.corpus import PreparedCorpus
from fer.prepare.hashes import FACE, HASHES_SHAPE, PICTURE

_WITH_HASHES = int.from_bytes(b"fer-seen")
_THINNING = 64


@dataclass(frozen=True)
class Seen:
    """The record of a model's training data. `ModelFile.seen` holds it as one uint64 array.

    That array is `_WITH_HASHES`, the number of digests, the number of hashes without a face, and
    then the digests, those hashes, and the pairs of picture and face hashes. In a model file of
    format 1 it is the digests alone.

    Attributes:
        digests: Of the files, the prepared rows and the people.
        hashes: The perceptual hashes of the images.
    """

    digests: np.ndarray
    hashes: np.ndarray

    @classmethod
    def unpack(cls, array: np.ndarray) -> "Seen":
        if len(array) < 3 or array[0] != _WITH_HASHES:
            return cls(array, np.empty((0, *HASHES_SHAPE), np.uint64))
        ends = np.cumsum([int(array[1]), int(array[2]) * HASHES_SHAPE[1]])
        digests, pictures, pairs = np.split(array[3:], ends)
        try:
            alone = np.zeros((len(pictures) // HASHES_SHAPE[1], *HASHES_SHAPE), np.uint64)
            alone[:, PICTURE] = pictures.reshape(int(array[2]), HASHES_SHAPE[1])
            return cls(digests, np.concatenate([alone, pairs.reshape(-1, *HASHES_SHAPE)]))
        except ValueError:
            raise UserError(
                "a model file's record of its training data is damaged", "Copy the file again."
            ) from None

    def pack(self) -> np.ndarray:
        # Sorted, so that the record doesn't tell which hash goes with which row of a table.
        digests = np.unique(self.digests)
        hashes = np.unique(self.hashes[self.hashes.any((1, 2))], axis=0)
        has_face = hashes[:, FACE].any(-1)
        header = np.array([_WITH_HASHES, len(digests), (~has_face).sum()], np.uint64)
        parts = [header, digests, hashes[~has_face, PICTURE], hashes[has_face]]
        return np.concatenate([part.ravel() for part in parts])

    def images(self, corpus: PreparedCorpus, rows: np.ndarray, radius: int = COPY) -> np.ndarray:
        """Return those of `rows` whose image was seen."""
        found = np.asarray(np.isin(corpus.digests[rows], self.digests).any(1))
        # A video frame is close to thousands of others, and a few of those settle it.
        for known in (self.hashes[::_THINNING], self.hashes):
            rest = np.flatnonzero(~found)
            for at, _ in near_copies(corpus.hashes[rows[rest]], known, radius):
                found[rest[at]] = True
        return rows[found]

    def people(self, samples: Samples, rows: np.ndarray) -> np.ndarray:
        """Return those of `rows` whose subject was seen."""
        known = set(self.digests.tolist())
        names = _people(samples, rows)
        return rows[np.array([not known.isdisjoint(one.matching) for one in names], bool)]


@dataclass(frozen=True)
class _Names:
    """The digests under which a person is recorded, and those that a record may know them by."""

    recorded: tuple[int, ...] = ()
    matching: tuple[int, ...] = ()


def _people(samples: Samples, rows: np.ndarray) -> list[_Names]:
    """Say who each row is. A subject id counts within a named corpus, or within one folder.

    The folder doesn't count when both tables name their corpora, which may well share it.
    """

    @cache
    def names(folder: Path, dataset: str, subject: str) -> _Names:
        key = subject_key(re.sub(r"(?i)^s(ub)?(?=\d)", "", subject))
        places = (folder.resolve(), [folder.resolve(), "named"], dataset.lower())
        in_folder, named_in_folder, in_corpus = (int(digest(p, key)[:16], 16) for p in places)
        if samples.named:
            return _Names((in_corpus, named_in_folder), (in_corpus, in_folder))
        return _Names((in_folder,), (in_folder, named_in_folder))

    chosen = (samples.rows[row] for row in rows)
    return [names(s.path.parent, s.dataset, s.subject) if s.subject else _Names() for s in chosen]


def seen_record(corpus: PreparedCorpus, rows: np.ndarray, bases: Iterable[ModelFile]) -> np.ndarray:
    """Return `ModelFile.seen` for a model that starts from `bases` and trains on these rows."""
    people = [name for one in set(_people(corpus.samples, rows)) for name in one.recorded]
    inherited = [Seen.unpack(base.seen) for base in bases]
    own = [corpus.digests[rows].ravel(), np.array(people, np.uint64)]
    return Seen(
        np.concatenate([*own, *(seen.digests for seen in inherited)]),
        np.concatenate([corpus.hashes[rows], *(seen.hashes for seen in inherited)]),
    ).pack()


def recipes_to_recognise(models: Iterable[ModelFile], samples: Samples) -> list[Recipe]:
    """Return the crop sizes at which models without perceptual hashes know their training faces.

    Only for ready crops, where that costs a resize: FER2013's CSV holds the pixels of FER+'s PNGs.
    """
    if (samples.input, samples.kind) != ("faces", "still"):
        return []
    exact = [model for model in models if not len(Seen.unpack(model.seen).hashes)]
    return [Recipe(input="faces", size=model.info.preparation[0].size) for model in exact]


def possibly_seen(models: Iterable[ModelFile], corpus: PreparedCorpus) -> np.ndarray:
    """Return the rows that must not validate a model that starts from these.

    Once any image is known, it errs towards too many. Otherwise, in a recompressed copy of the
    training set, the few images that escaped recognition would be the very ones to validate on.
    """
    rows, found = np.arange(len(corpus.samples)), NO_ROWS
    for seen in (Seen.unpack(model.seen) for model in models):
        if len(images := seen.images(corpus, rows)):
            images = np.union1d(
                images, seen.images(corpus, np.setdiff1d(rows, images), POSSIBLE_COPY)
            )
        found = np.union1d(found, np.union1d(images, seen.people(corpus.samples, rows)))
    return found


def refuse_seen(
    model: ModelFile,
    name: str,
    corpus: PreparedCorpus,
    tested: np.ndarray,
    official_training: np.ndarray = NO_ROWS,
) -> np.ndarray:
    """Stop if a model was trained on a test image or a test subject.

    Args:
        official_training: The training part of an official split. That split stays as published,
            so a test image that it has in this part too is excused.

    Returns:
        The test rows that the model has seen, and that are excused.
    """
    samples, seen = corpus.samples, Seen.unpack(model.seen)
    found = seen.images(corpus, tested)
    published = Seen(corpus.digests[official_training].ravel(), corpus.hashes[official_training])
    excused = published.images(corpus, found, POSSIBLE_COPY)
    images = [samples.rows[row].id for row in np.setdiff1d(found, excused)]
    people = {samples.rows[row].person for row in seen.people(samples, tested)}
    details = []
    if people:
        details.append(f"{len(people)} test subjects, such as {', '.join(sorted(people)[:5])}")
    if images:
        details.append(f"{len(images)} test images, such as {', '.join(images[:5])}")
    if details:
        remedies = [
            "Leave those out of the table, or use a model that was trained on other people.",
            "A method such as `--method lbp+svm` starts from no trained model.",
        ]
        if people and not images:
            remedies.append(
                "If they are other people with the same ids, name each table's corpus in a "
                "`dataset` column."
            )
        raise UserError(
            f"{name} was trained on test data, so its score here would be inflated",
            *(f"it saw {detail}" for detail in details),
            *remedies,
        )
    return excused
