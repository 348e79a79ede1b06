"""The path of each patch of the face through time, in overlapping windows."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fer.prepare.regions import IS_EYE, patch_motion
from fer.prepare.registration import SIDE
from fer.spotting.following import Step

_WINDOW_SECONDS = 30


class Reading(NamedTuple):
    """What is kept of a step; see `Window`. `patches` and `head` are changes since the last."""

    number: int
    time: float
    patches: np.ndarray
    head: np.ndarray
    eyes: np.ndarray


@dataclass(frozen=True)
class Window:
    """A stretch in which the face was followed, on an even grid of times. Lengths are crop pixels.

    Attributes:
        frames: The video's frame number at each time; fractional between two.
        patches: (times, patches, [x, y]): where each lies, once the head's motion is removed.
        head: (times, 2, 2): the head's shift, and what its growth and turn do at the crop's edge.
        eyes: (times, eye patches, [x, y]): the log of their contrast, which closing lids change.
        own: The times that this window answers for; the rest is context shared with neighbours.
    """

    times: np.ndarray
    frames: np.ndarray
    patches: np.ndarray
    head: np.ndarray
    eyes: np.ndarray
    own: tuple[float, float]

    @property
    def step(self) -> float:
        return float(self.times[1] - self.times[0])


def _read(step: Step) -> Reading:
    before = step.before or step.pose
    patches, contrast = patch_motion(before, step.pose)
    old, new = before.face, step.pose.face
    shift = np.subtract(new.centre, old.centre) / old.side
    head = SIDE * np.array([shift, [(new.side / old.side - 1) / 2, (new.angle - old.angle) / 2]])
    eyes = np.log((contrast[IS_EYE] + 1e-3) / (contrast[~IS_EYE].mean() + 1e-3))
    return Reading(step.number, step.time, patches, head, eyes)


def windows(steps: Iterable[Step], context: float) -> Iterator[Window]:
    """Yield windows that cover each stretch with a face, with `context` seconds on both sides."""
    held: list[Reading] = []
    start = -np.inf
    for step in steps:
        if step.before is None:
            yield from _window(held, start, np.inf)
            held, start = [], -np.inf
        held.append(_read(step))
        if step.time - held[0].time > _WINDOW_SECONDS + 2 * context:
            yield from _window(held, start, step.time - context)
            start = step.time - context
            held = [reading for reading in held if reading.time >= start - context]
    yield from _window(held, start, np.inf)


def _window(readings: list[Reading], start: float, end: float) -> Iterator[Window]:
    if len(readings) < 5:
        return
    numbers, times, patches, head, eyes = map(np.array, zip(*readings, strict=True))
    count = round((times[-1] - times[0]) / np.median(np.diff(times))) + 1
    even = np.linspace(times[0], times[-1], count)

    def resampled(values: np.ndarray) -> np.ndarray:
        columns = [np.interp(even, times, column) for column in values.reshape(len(times), -1).T]
        return np.stack(columns, axis=1).reshape(count, *values.shape[1:])

    patches, head = (resampled(np.cumsum(changes, axis=0)) for changes in (patches, head))
    yield Window(even, resampled(numbers), patches, head, resampled(eyes), (start, end))
