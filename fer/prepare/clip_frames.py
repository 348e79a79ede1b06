"""Which frames of a clip are read, given its annotation and the frames that really exist."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fer.core.errors import UnusableSample
from fer.core.recipe import Recipe
from fer.core.samples import Problem, Sample

MAX_FRAMES = 256  # a longer clip is thinned evenly, which bounds time and memory
_APEX_PROBES = 25  # finer steps than a 24th of the clip are lost in the noise at the peak
_REMEDY = "Restore the missing frames, or correct the annotation."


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
    if not stored:
        raise UnusableSample(f"{sample.path} holds no frames", "Copy it again.")
    onset = stored[0] if sample.onset is None else sample.onset
    offset = stored[-1] if sample.offset is None else sample.offset
    present = np.array(stored[bisect_left(stored, onset) : bisect_right(stored, offset)])
    lone_frame_will_do = recipe.clip == "apex" and recipe.magnify == 1
    if len(present) < (1 if lone_frame_will_do else 2):
        raise UnusableSample(
            f"{sample.path} has {len(present)} of the frames {onset} to {offset}, too few to show "
            f"motion; it holds {stored[0]} to {stored[-1]}",
            _REMEDY,
        )
    problems = []

    def stand_in(role: str, number: int, among: np.ndarray = present) -> int:
        nearest = int(among[np.abs(among - number).argmin()])
        if abs(nearest - number) > max(1, (offset - onset) / 10):
            raise UnusableSample(
                f"{sample.path} lacks its {role}, frame {number}; the nearest is {nearest}", _REMEDY
            )
        if nearest != number:
            message = f"the {role}, frame {number}, is missing; frame {nearest} stands in"
            problems.append(Problem("corrected", message, sample.id))
        return nearest

    if len(present) == 1:
        only = int(present[0]) if sample.apex is None else stand_in("apex", sample.apex)
        return Selection([only], only, problems)
    first, apex = stand_in("onset", onset), None
    if recipe.clip != "sequence" and sample.apex is not None and onset < sample.apex <= offset:
        apex = stand_in("apex", sample.apex, present[1:])
    if apex is not None and recipe.magnify == 1:
        return Selection([first, apex], apex, problems)

    stand_in("offset", offset)
    steps = np.diff(present)
    usual, widest = int(np.sort(steps)[(len(steps) - 1) // 2]), steps.argmax()
    if steps[widest] - usual > (offset - onset) / 4 and len(present) > 3:
        raise UnusableSample(
            f"{sample.path} has no frames between {present[widest]} and {present[widest + 1]}, "
            "over a quarter of the clip",
            _REMEDY,
        )
    if missing := int(np.maximum(np.round(steps / usual) - 1, 0).sum()):
        message = f"{missing} frames between {onset} and {offset} are missing, and are bridged"
        problems.append(Problem("note", message, sample.id))
    whole = recipe.clip == "sequence" or recipe.magnify > 1
    count = min(len(present), MAX_FRAMES if whole else _APEX_PROBES)
    chosen = set(present[np.linspace(0, len(present) - 1, count).round().astype(int)].tolist())
    return Selection(sorted(chosen if apex is None else chosen | {apex}), apex, problems)
