"""From scores to events, each with its onset, apex and offset."""

from dataclasses import dataclass, replace

import numpy as np

from fer.prepare.regions import REGION_OF, head_share
from fer.prepare.temporal_filters import smoothed
from fer.spotting.blinks import BLINK_SECONDS, without_blinks
from fer.spotting.events import Event
from fer.spotting.excursions import Scale, measure_scales
from fer.spotting.settings import SpotSettings
from fer.spotting.signals import Window


@dataclass(frozen=True)
class _Peak:
    """An event, in steps of its window. `at` is where its score peaks."""

    at: int
    onset: float
    apex: float
    offset: float
    score: float
    region: str
    pattern: np.ndarray

    def explains(self, at: int, lag: int, pattern: np.ndarray) -> bool:
        """Tell whether a weaker peak is this same movement, or the rest that follows it."""
        first = min(self.at, (self.onset + self.apex) / 2)
        last = max(self.at, (self.apex + self.offset) / 2)
        distance = max(first - at, at - last)
        # The rest between two events looks like a movement the other way.
        return distance <= lag or (distance <= 2 * lag and np.vdot(pattern, self.pattern) < -0.3)

    def event(self, window: Window) -> Event:
        steps = np.arange(len(window.times))
        frames = np.interp([self.onset, self.apex, self.offset], steps, window.frames).round()
        onset, apex, offset = frames.astype(int).tolist()
        start, peak, end = np.interp(frames, window.frames, window.times).tolist()
        return Event(onset, apex, offset, start, peak, end, self.score, self.region)


def find_events(window: Window, settings: SpotSettings) -> list[Event]:
    """Return the events that score at least the threshold; of overlapping ones, the best."""
    patches = without_blinks(window.patches, window.eyes, round(BLINK_SECONDS / window.step))
    window, peaks = replace(window, patches=patches), []
    for scale in measure_scales(window, settings):
        curve = scale.score
        is_peak = (curve[1:-1] > curve[:-2]) & (curve[1:-1] >= curve[2:])
        places = 1 + np.flatnonzero(is_peak & (curve[1:-1] >= settings.threshold))
        peaks += [(float(curve[at]), int(at), scale) for at in places]
    kept: list[_Peak] = []
    for score, at, scale in sorted(peaks, key=lambda peak: -peak[0]):
        pattern = scale.patterns[at] / np.linalg.norm(scale.patterns[at])
        if any(other.explains(at, scale.lag, pattern) for other in kept):
            continue
        onset, apex, offset = _extent(window, at, scale)
        # In a chain of movements, the stronger one keeps the frames that both would claim.
        onset = max([onset, *(other.offset for other in kept if other.offset < apex - 1)])
        offset = min([offset, *(other.onset for other in kept if other.onset > apex + 1)])
        region = str(REGION_OF[scale.scores[at].argmax()])
        kept.append(_Peak(at, onset, apex, offset, score, region, pattern))
    events = sorted((peak.event(window) for peak in kept), key=lambda event: event.apex)
    return [e for e in events if e.offset_time >= window.own[0] and e.apex_time < window.own[1]]


def _extent(window: Window, at: int, scale: Scale) -> tuple[float, float, float]:
    """Return the onset, apex and offset, in steps, of the movement that peaks near `at`."""
    first = max(at - round(1.5 * scale.lag), 0)
    path = window.patches[first : at + round(1.5 * scale.lag) + 1]
    path = path - (path[0] + path[-1]) / 2
    course = ((path - head_share(path)) * scale.patterns[at] / scale.noise).sum(axis=(1, 2))
    course, centre = smoothed(course, scale.lag / 10), at - first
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
