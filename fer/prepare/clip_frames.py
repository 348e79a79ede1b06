"""Which frames of a clip are read, given its annotation and the frames that really exist."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fer.core.frames import Span
from fer.core.recipe import Recipe
from fer.core.samples import Problem, Sample

MAX_FRAMES = 256  # a longer clip is thinned evenly, which bounds time and memory
_APEX_PROBES = 25  # finer steps than a 24th of the clip are lost in the noise at the peak


@dataclass(frozen=True)
class Selection:
    """The frames to read, from the onset on.

    Attributes:
        apex: One of `numbers`; None where it is to be estimated, or isn't needed.
    """

    numbers: list[int]
    apex: int | None
    problems: list[Problem]


def select_frames(sample: Sample, recipe: Recipe, stored: Sequence[int]) -> Selection:
    """Choose as few of the `stored` frame numbers as the recipe allows.

    The nearest frame stands in for a missing one, within a tenth of the clip's length.

    Raises:
        UnusableSample: Too much of the clip is missing.
    """
    span = Span(sample.path, stored, sample.onset, sample.offset)
    onset, offset, present = span.onset, span.offset, span.present
    span.require(1 if recipe.clip == "apex" and recipe.magnify == 1 else 2)
    problems = []

    def stand_in(role: str, number: int) -> int:
        nearest = span.nearest(role, number)
        if nearest != number:
            message = f"the {role}, frame {number}, is missing; frame {nearest} stands in"
            problems.append(Problem("corrected", message, sample.id))
        return nearest

    if len(present) == 1:
        only = int(present[0]) if sample.apex is None else stand_in("apex", sample.apex)
        return Selection([only], only, problems)
    first, apex = stand_in("onset", onset), None
    if recipe.clip != "sequence" and sample.apex is not None and onset < sample.apex <= offset:
        apex = stand_in("apex", sample.apex)
    if apex is not None and recipe.magnify == 1:
        return Selection([first, apex], apex, problems)

    stand_in("offset", offset)
    if missing := span.count_gaps():
        message = f"{missing} frames between {onset} and {offset} are missing, and are bridged"
        problems.append(Problem("note", message, sample.id))
    whole = recipe.clip == "sequence" or recipe.magnify > 1
    count = min(len(present), MAX_FRAMES if whole else _APEX_PROBES)
    chosen = set(present[np.linspace(0, len(present) - 1, count).round().astype(int)].tolist())
    return Selection(sorted(chosen if apex is None else chosen | {apex}), apex, problems)
