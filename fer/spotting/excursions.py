"""Finding events in a window: a patch of the face leaves its place, and comes back."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np

from fer.prepare.blinks import BLINK_SECONDS, NEAR_EYES, running_median, without_blinks
from fer.prepare.regions import IS_EYE, REGION_OF, head_share
from fer.spotting.events import Event
from fer.spotting.settings import SpotSettings
from fer.spotting.signals import Window

_SMOOTHING = 0.35  # in lags
_PATCHES_SCORED = 4
_RESTLESS_SECONDS = 0.6  # a shorter event must also stand out from its surroundings
_HEAD_LEAK = 0.001  # pixels that a flat registration leaves, per squared pixel of head motion
_PASSING_LEAK = 0.35  # the share of a lasting change elsewhere in the face that counts as noise


@dataclass(frozen=True)
class _Scale:
    """The search at one duration.

    Attributes:
        lag: Half that duration, in steps.
        scores: (times, patches): the excursion in units of the patch's noise.
        noise: (patches, [x, y]), in pixels.
    """

    lag: int
    scores: np.ndarray
    noise: np.ndarray


def _smoothed(path: np.ndarray, spread: float) -> np.ndarray:
    flat = path.reshape(len(path), -1)
    return cv2.GaussianBlur(flat, (1, 0), 0, None, spread, cv2.BORDER_REPLICATE).reshape(path.shape)


def _bulge_and_slope(path: np.ndarray, lag: int) -> tuple[np.ndarray, np.ndarray]:
    """Return how far each point lies from the middle of its neighbours, and half their distance."""
    smooth, at = _smoothed(path, _SMOOTHING * lag), np.arange(len(path))
    before, after = (smooth[np.clip(at + shift, 0, len(path) - 1)] for shift in (-lag, lag))
    return smooth - (before + after) / 2, (after - before) / 2


def _length(vectors: np.ndarray) -> np.ndarray:
    return np.hypot(vectors[..., 0], vectors[..., 1])


def _scales(window: Window, settings: SpotSettings) -> Iterator[_Scale]:
    octaves = np.log2(settings.longest / settings.shortest)
    seconds = np.geomspace(settings.shortest, settings.longest, round(2.5 * octaves) + 1)
    lags = np.unique(np.maximum(np.round(seconds / 2 / window.step), 2).astype(int))
    ceiling = None
    for lag in lags[lags < len(window.times) / 2].tolist():
        bulge, slope = (each - head_share(each) for each in _bulge_and_slope(window.patches, lag))
        # A low quantile, scaled to a standard deviation, so that events don't count as noise.
        noise = np.hypot(np.quantile(np.abs(bulge), 0.4, axis=0) / 0.524, settings.least_motion)
        # Long events can fill most of a short video, so their noise is tied to the shortest's.
        ceiling = 2 * noise if ceiling is None else ceiling
        noise = np.minimum(noise, ceiling)
        unit = _uncertainty(window, lag, noise, bulge, slope)
        # A lasting change or a steady drift has a slope as large as its bulge, and scores nothing.
        scores = np.maximum(_length(bulge / unit) - _length(slope / unit), 0)
        yield _Scale(lag, scores * _not_from_eyes(_length(bulge)), noise)


def _uncertainty(
    window: Window, lag: int, noise: np.ndarray, bulge: np.ndarray, slope: np.ndarray
) -> np.ndarray:
    """Return the noise at each time: higher while the head turns, or a hand crosses the face."""
    if 2 * lag * window.step < _RESTLESS_SECONDS:
        noise = np.maximum(noise, running_median(np.abs(bulge), 5 * lag) / 0.674)
    head = np.sum([_length(each) for each in _bulge_and_slope(window.head, lag)], axis=(0, 2))
    passing = np.sort(_length(slope)[:, ~IS_EYE], axis=1)[:, -_PATCHES_SCORED]
    doubt = np.hypot(_HEAD_LEAK * head**2, _PASSING_LEAK * passing)
    return np.hypot(noise, doubt[:, None, None])


def _not_from_eyes(pixels: np.ndarray) -> np.ndarray:
    """Return 1 for a patch that moves further than the eyes, and 0 if they move twice as far."""
    excess = np.maximum(pixels[:, IS_EYE].max(axis=1, keepdims=True) - pixels, 0)
    dragged = np.where(NEAR_EYES, 1, 0.1) * excess / np.maximum(pixels, 1e-6)
    return np.clip(1 - dragged, 0, 1) * ~IS_EYE


def find_events(window: Window, settings: SpotSettings) -> list[Event]:
    """Return the events that score at least the threshold; of overlapping ones, the best."""
    patches = without_blinks(window.patches, window.eyes, round(BLINK_SECONDS / window.step))
    window, peaks = replace(window, patches=patches), []
    for scale in _scales(window, settings):
        best = np.sort(scale.scores, axis=1)[:, -_PATCHES_SCORED:]
        score = np.sqrt((best**2).mean(axis=1))
        is_peak = (score[1:-1] > score[:-2]) & (score[1:-1] >= score[2:])
        for at in 1 + np.flatnonzero(is_peak & (score[1:-1] >= settings.threshold)):
            peaks.append((float(score[at]), int(at), scale))
    events = []
    taken = np.zeros(len(window.times), dtype=bool)
    for score, at, scale in sorted(peaks, key=lambda peak: -peak[0]):
        # This also drops the rest between two events, which looks like a movement the other way.
        if taken[max(at - scale.lag, 0) : at + scale.lag + 1].any():
            continue
        marks = _extent(window, at, scale)
        taken[round((marks[0] + marks[1]) / 2) : round((marks[1] + marks[2]) / 2) + 1] = True
        taken[at] = True
        if window.own[0] <= window.times[at] < window.own[1]:
            steps = np.arange(len(window.times))
            frames = np.interp(marks, steps, window.frames).round()
            times = np.interp(frames, window.frames, window.times)
            region = str(REGION_OF[scale.scores[at].argmax()])
            events.append(Event(*frames.astype(int).tolist(), *times.tolist(), score, region))
    return sorted(events, key=lambda event: event.onset)


def _extent(window: Window, at: int, scale: _Scale) -> tuple[float, float, float]:
    """Return the onset, apex and offset, in steps, of the movement that peaks near `at`."""
    first = max(at - round(1.5 * scale.lag), 0)
    path = window.patches[first : at + round(1.5 * scale.lag) + 1]
    path = path - (path[0] + path[-1]) / 2
    path = (path - head_share(path)) / scale.noise
    centre = at - first
    direction = _bulge_and_slope(path, scale.lag)[0][centre]
    weights = scale.scores[at] ** 2 / np.maximum(_length(direction), 1e-9)
    course = _smoothed((path * direction * weights[:, None]).sum(axis=(1, 2)), scale.lag / 10)
    start = max(centre - scale.lag // 2, 1)
    apex = start + int(course[start : min(centre + scale.lag // 2 + 1, len(course) - 1)].argmax())
    rise, fall = _flank(course[apex::-1]), _flank(course[apex:])
    return first + apex - rise, first + apex, first + apex + fall


def _flank(course: np.ndarray) -> float:
    """Return how many steps a course takes from its peak back to rest.

    The foot is lost in noise, so it is extrapolated from where the flank passes 50% and 15%.
    """
    falling = np.minimum.accumulate(course)
    rest = np.median(falling[-max(len(falling) // 4, 1) :])
    levels = rest + (falling[0] - rest) * np.array([0.5, 0.15])
    half, low = np.interp(-levels, -falling, np.arange(len(course)))
    return float(np.clip(low + 0.45 * (low - half), 1, len(course) - 1))
