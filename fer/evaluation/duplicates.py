"""The same image under two names: byte for byte, or resized or recompressed."""

import numpy as np

from fer.core.samples import Problem, Samples
from fer.evaluation.hash_search import Pairs, close_pairs, distance
from fer.prepare.corpus import PreparedCorpus
from fer.prepare.hashes import FACE, PICTURE

# Distances between hashes, in bits of 255. A copy is nearly always within `COPY` of its original,
# and real faces of different people lie beyond `POSSIBLE_COPY`, which serves where a miss would do
# harm and a false match little.
COPY, POSSIBLE_COPY = 24, 35
_JITTER = 52  # how far a detector's unsteadiness moves the hash of the face in a copy


def near_copies(
    hashes: np.ndarray, known: np.ndarray, radius: int = COPY, ranks: np.ndarray | None = None
) -> Pairs:
    """Yield blocks of rows of `hashes` and rows of `known` that show the same image.

    A photo matches by its whole picture, which no detector bears on, or by its face, which a
    cropped copy shares. Photos of two people from one studio can be alike but for their faces, so
    the less alike two pictures are, the more alike their faces must be.

    Args:
        ranks: For each row, as in `close_pairs`.
    """
    (rows, kinds), (known_rows, known_kinds) = (np.nonzero(h.any(-1)) for h in (hashes, known))
    asked, stored = hashes[rows, kinds], known[known_rows, known_kinds]
    for first, second in close_pairs(asked, stored, radius, None if ranks is None else ranks[rows]):
        row, other = rows[first], known_rows[second]
        own, theirs = hashes[row], known[other]
        apart = distance(own, theirs)
        allowed = np.minimum(_JITTER, _JITTER + radius - 2 * apart[:, PICTURE])
        strangers = (kinds[first] == PICTURE) & (known_kinds[second] == PICTURE)
        strangers &= own[:, FACE].any(-1) & theirs[:, FACE].any(-1) & (apart[:, FACE] > allowed)
        yield row[~strangers], other[~strangers]


def same_image_groups(corpus: PreparedCorpus) -> np.ndarray:
    """Return a number for each sample, equal for copies of one image.

    One person's expressions can be as close as copies. So a near match counts only between
    different subjects; or, where those are unknown, between official parts or stills with the
    same label.
    """
    samples, digests = corpus.samples, corpus.digests
    _, first, which = np.unique(digests, return_index=True, return_inverse=True)
    every = np.arange(len(samples))
    groups = _joined(
        every, every.repeat(digests.shape[1]), first[which.ravel()] // digests.shape[1]
    )
    sides = samples.people if samples.has_subjects else [sample.split for sample in samples]
    side = np.unique(sides, return_inverse=True)[1]
    by_label = not samples.has_subjects and samples.kind == "still"
    label = np.unique(samples.labels, axis=0, return_inverse=True)[1].ravel()
    for row, other in near_copies(corpus.hashes, corpus.hashes, ranks=every if by_label else side):
        counts = (side[row] != side[other]) | (by_label & (label[row] == label[other]))
        groups = _joined(groups, row[counts], other[counts])
    return groups


def _joined(groups: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Merge the groups of each pair of rows. A group's number is its lowest row."""
    while (apart := groups[first] != groups[second]).any():
        first, second = first[apart], second[apart]
        ends, groups = np.sort([groups[first], groups[second]], axis=0), groups.copy()
        np.minimum.at(groups, ends[1], ends[0])
        while (groups[groups] != groups).any():
            groups = groups[groups]
    return groups


def _across(
    samples: Samples, groups: np.ndarray, rows: np.ndarray, sides: np.ndarray, what: str
) -> list[Problem]:
    """Name each of `rows` whose image an earlier row on another side has too.

    Args:
        sides: For every sample, such as its subject or its part of the official split.
    """
    first: dict[int, dict[str, int]] = {}
    problems = []
    for row, group, side in zip(
        rows.tolist(), groups[rows].tolist(), sides[rows].tolist(), strict=True
    ):
        seen = first.setdefault(group, {})
        other = next((at for name, at in seen.items() if name != side), None)
        if other is not None:
            message = f"the same image as {samples.rows[other].id}, {what}"
            problems.append(Problem("duplicate", message, samples.rows[row].id))
        seen.setdefault(side, row)
    return problems


def find_duplicates(samples: Samples, groups: np.ndarray, rows: np.ndarray) -> list[Problem]:
    """Return the duplicates across subjects or, without those, across the official parts."""
    if samples.has_subjects:
        return _across(samples, groups, rows, samples.people, "of another subject")
    parts = np.array([sample.split or sample.id for sample in samples])
    what = "in another part of the split" if samples.rows[0].split else "listed separately"
    return _across(samples, groups, rows, parts, what)
