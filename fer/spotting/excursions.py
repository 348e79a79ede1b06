"""Scoring excursions at many durations: a patch of the face leaves its place, and comes back."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fer.prepare.regions import IS_EYE, NEAR_EYES, head_share
from fer.prepare.temporal_filters import running_median, smoothed
from fer.spotting.settings import SpotSettings
from fer.spotting.signals import Window

_SMOOTHING = 0.35  # in lags
_PATCHES = 5
_NOISE_PER_QUANTILE = 2.7  # 1.9 would suit a normal distribution, but codecs add long tails
_RESTLESS_SECONDS = 0.6  # a shorter event must also stand out from its surroundings
_HEAD_LEAK = 0.001  # pixels that a flat registration leaves, per squared pixel of head motion
_PASSING_LEAK = 0.3  # the share of a lasting change elsewhere in the face that counts as noise


@dataclass(frozen=True)
class Scale:
    """The search at one duration.

    Attributes:
        lag: Half that duration, in steps.
        scores: (times, patches): the excursion in units of the patch's noise.
        patterns: (times, patches, [x, y]): which way the patches go, weighted by their scores.
        noise: (patches, [x, y]), in pixels.
    """

    lag: int
    scores: np.ndarray
    patterns: np.ndarray
    noise: np.ndarray

    @property
    def score(self) -> np.ndarray:
        """At each time, from the few patches that move most clearly."""
        return np.sqrt((np.sort(self.scores, axis=1)[:, -_PATCHES:] ** 2).mean(axis=1))


def _bulge_and_slope(path: np.ndarray, lag: int) -> tuple[np.ndarray, np.ndarray]:
    """Return how far each point lies from the middle of its neighbours, and half their distance."""
    smooth, at = smoothed(path, max(_SMOOTHING * lag, 0.85)), np.arange(len(path))
    before, after = (smooth[np.clip(at + shift, 0, len(path) - 1)] for shift in (-lag, lag))
    return smooth - (before + after) / 2, (after - before) / 2


def _length(vectors: np.ndarray) -> np.ndarray:
    return np.hypot(vectors[..., 0], vectors[..., 1])


def measure_scales(window: Window, settings: SpotSettings) -> Iterator[Scale]:
    """Yield the search at each duration from the shortest to the longest."""
    octaves = np.log2(settings.longest / settings.shortest)
    seconds = np.geomspace(settings.shortest, settings.longest, round(2.5 * octaves) + 1)
    lags = np.unique(np.maximum(np.round(seconds / 2 / window.step), 2).astype(int))
    ceiling = None
    for lag in lags[lags < len(window.times) / 2].tolist():
        bulge, slope = (each - head_share(each) for each in _bulge_and_slope(window.patches, lag))
        # A low quantile, so that events don't count as noise.
        noise = np.hypot(
            _NOISE_PER_QUANTILE * np.quantile(np.abs(bulge), 0.4, axis=0), settings.least_motion
        )
        # Long events can fill most of a short video, so their noise is tied to the shortest's.
        ceiling = 3 * noise if ceiling is None else ceiling
        noise = np.minimum(noise, ceiling)
        unit = _uncertainty(window, lag, noise, bulge, slope)
        # A lasting change or a steady drift has a slope as large as its bulge, and scores nothing.
        scores = np.maximum(_length(bulge / unit) - _length(slope / unit), 0)
        scores *= _not_from_eyes(_length(bulge))
        directions = bulge / noise / np.maximum(_length(bulge / noise), 1e-9)[..., None]
        yield Scale(lag, scores, directions * scores[..., None] ** 2, noise)


def _uncertainty(
    window: Window, lag: int, noise: np.ndarray, bulge: np.ndarray, slope: np.ndarray
) -> np.ndarray:
    """Return the noise at each time: higher while the head turns, or a hand crosses the face."""
    if 2 * lag * window.step < _RESTLESS_SECONDS:
        noise = np.maximum(noise, running_median(np.abs(bulge), 5 * lag) / 0.674)
    head = np.sum([_length(each) for each in _bulge_and_slope(window.head, lag)], axis=(0, 2))
    passing = np.sort(_length(slope)[:, ~IS_EYE], axis=1)[:, -_PATCHES]
    doubt = np.hypot(_HEAD_LEAK * head**2, _PASSING_LEAK * passing)
    return np.hypot(noise, doubt[:, None, None])


def _not_from_eyes(pixels: np.ndarray) -> np.ndarray:
    """Return 1 for a patch that moves half as far as the eyes or more, and 0 at a quarter."""
    excess = np.maximum(pixels[:, IS_EYE].max(axis=1, keepdims=True) - 2 * pixels, 0)
    dragged = np.where(NEAR_EYES, 0.5, 0.1) * excess / np.maximum(pixels, 1e-6)
    return np.clip(1 - dragged, 0, 1) * ~IS_EYE
