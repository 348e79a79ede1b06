"""A corpus to pretrain on, and whom it shares with the main one."""

import re
from collections import defaultdict
from collections.abc import Hashable

import numpy as np

from fer.core.method import Prepared, SecondCorpus, Task
from fer.core.samples import Sample
from fer.datasets.labels import subject_key
from fer.datasets.sheets import plain
from fer.evaluation.duplicates import POSSIBLE_COPY, near_copies
from fer.evaluation.jobs import NO_ROWS, Annotations, Job
from fer.evaluation.splits import rows_of_part
from fer.prepare.corpus import PreparedCorpus

Overlaps = list[tuple[np.ndarray, np.ndarray]]


def second_corpus(second: PreparedCorpus, prepared: Prepared, main: PreparedCorpus) -> SecondCorpus:
    """Return all its usable rows outside an official test part."""
    samples = second.samples
    rows = np.setdiff1d(second.usable, rows_of_part(samples, second.usable, "test"))
    whole = Annotations.of(samples).fold(Job(0, "pretraining", rows, NO_ROWS, len(rows)))
    overlaps = _same_people(second, rows, main) + _same_images(second, rows, main, whole.subjects)
    return SecondCorpus(Task.of(samples), prepared, whole, overlaps)


def _id_of(sample: Sample) -> Hashable:
    return subject_key(re.sub(r"(?i)^s(ub(ject)?)?[ _-]?(?=\d)", "", sample.subject))


def _corpus_of(sample: Sample) -> str:
    """Return the same for `CASME II` and `casme2`."""
    return re.sub("ii$", "2", re.sub("iii$", "3", plain(sample.dataset)))


def _same_people(second: PreparedCorpus, rows: np.ndarray, main: PreparedCorpus) -> Overlaps:
    """Equal subject ids are one person, unless both sides name their corpora and those differ.

    Taking two people for one only costs a fold a few samples to pretrain on.
    """
    named = second.samples.named and main.samples.named

    def by_person(corpus: PreparedCorpus, chosen: np.ndarray) -> dict[Hashable, list[int]]:
        found: dict[Hashable, list[int]] = defaultdict(list)
        for position, row in enumerate(chosen):
            if (sample := corpus.samples.rows[row]).subject:
                found[named and _corpus_of(sample), _id_of(sample)].append(position)
        return found

    own, theirs = by_person(second, rows), by_person(main, main.usable)
    return [(np.array(own[key]), main.usable[theirs[key]]) for key in own if key in theirs]


def _same_images(
    second: PreparedCorpus, rows: np.ndarray, main: PreparedCorpus, subjects: np.ndarray
) -> Overlaps:
    """A shared image also gives away that the subjects who have it are one person."""
    owners = defaultdict(set)
    for row in main.usable.tolist():
        for digest in main.digests[row].tolist():
            owners[digest].add(row)
    shared: dict[str, set[int]] = defaultdict(set)
    for subject, digests in zip(subjects.tolist(), second.digests[rows].tolist(), strict=True):
        shared[subject].update(*(owners.get(digest, ()) for digest in digests))
    for positions, others in near_copies(second.hashes[rows], main.hashes, POSSIBLE_COPY):
        for position, row in zip(positions.tolist(), others.tolist(), strict=True):
            shared[str(subjects[position])].add(row)
    people, overlaps = main.samples.people, []
    for subject, copies in ((subject, sorted(found)) for subject, found in shared.items() if found):
        theirs = np.isin(people[main.usable], [name for name in people[copies] if name])
        overlaps.append(
            (np.flatnonzero(subjects == subject), np.union1d(copies, main.usable[theirs]))
        )
    return overlaps
