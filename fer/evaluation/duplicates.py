"""The same image under two names."""

import numpy as np

from fer.core.samples import Problem, Samples


def same_image_groups(digests: np.ndarray) -> np.ndarray:
    """Return a number for each row, equal for rows that share any of their digests."""
    values = np.unique(digests, return_inverse=True)[1].reshape(digests.shape)
    group = np.arange(len(digests))
    while True:
        lowest = np.full(values.max() + 1, len(digests))
        np.minimum.at(lowest, values, group[:, None])
        joined = lowest[values].min(1)
        if (joined == group).all():
            return group
        group = joined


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
