"""The comparator: chi-square differences of block LBP histograms (Moilanen et al., 2014)."""

from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np

from fer.prepare.registration import SIDE
from fer.spotting.events import Event
from fer.spotting.following import Step

_LAGS = (0.16, 0.6)  # seconds: half the length of a usual micro- and macro-expression
_RADIUS, _BLOCKS, _BINS = 3, 6, 59
_NEIGHBOURS = [(0, 3), (2, 2), (3, 0), (2, -2), (0, -3), (-2, -2), (-3, 0), (-2, 2)]
_INNER = SIDE - 2 * _RADIUS
_UNIFORM = np.array(
    [(code ^ (code >> 1 | code << 7 & 255)).bit_count() <= 2 for code in range(256)]
)
_BIN_OF = np.where(_UNIFORM, np.cumsum(_UNIFORM) - 1, _BINS - 1)
_BAND = np.arange(_INNER) * _BLOCKS // _INNER
_FIRST_BIN = _BINS * (_BLOCKS * _BAND[:, None] + _BAND)


def block_histograms(grey: np.ndarray) -> np.ndarray:
    """Return the uniform LBP histogram of each of a crop's 36 blocks."""
    centre = grey[_RADIUS:-_RADIUS, _RADIUS:-_RADIUS]
    codes = np.zeros_like(centre)
    for down, right in _NEIGHBOURS:
        neighbour = grey[_RADIUS + down :, _RADIUS + right :][:_INNER, :_INNER]
        codes += codes + (neighbour >= centre)
    counts = np.bincount((_FIRST_BIN + _BIN_OF[codes]).ravel(), minlength=_BLOCKS**2 * _BINS)
    return counts.reshape(-1, _BINS).astype(np.float32)


def _difference(before: np.ndarray, middle: np.ndarray, after: np.ndarray) -> float:
    """Return the mean distance from the average of both ends, over the third that differ most."""
    ends = (before + after) / 2
    distances = ((middle - ends) ** 2 / (middle + ends + 1e-6)).sum(axis=1)
    return float(np.sort(distances)[-len(distances) // 3 :].mean())


class LbpDifference:
    """Watches the registered crops that our spotter sees, so that the two differ in method alone.

    A peak's score is its height between the video's mean (0) and its highest peak (1).
    """

    def __init__(self) -> None:
        # For each lag, rows of (onset, apex, offset, their times, difference).
        self._curves: dict[float, list[tuple[float, ...]]] = {lag: [] for lag in _LAGS}

    def watching(self, steps: Iterable[Step]) -> Iterator[Step]:
        """Pass the steps on, having measured each."""
        recent: deque[tuple[int, float, np.ndarray]] = deque()
        last = None
        for step in steps:
            if last is None or step.before is not last:  # a crop that was set anew has jumped
                recent.clear()
            last = step.pose
            recent.append((step.number, step.time, block_histograms(step.pose.grey)))
            while step.time - recent[0][1] > 2.5 * max(_LAGS):
                recent.popleft()
            interval = (step.time - recent[0][1]) / max(len(recent) - 1, 1)
            for lag, curve in self._curves.items():
                reach = max(round(lag / interval), 1) if interval else len(recent)
                if 2 * reach < len(recent):
                    three = (recent[-1 - back * reach] for back in (2, 1, 0))
                    numbers, times, histograms = zip(*three, strict=True)
                    curve.append((*numbers, *times, _difference(*histograms)))
            yield step

    def events(self) -> list[Event]:
        """Return every peak above the mean, as an interval of its lag on either side."""
        from scipy.signal import find_peaks

        events = []
        for rows in (np.array(curve) for curve in self._curves.values() if curve):
            onset, apex, offset, difference = rows[:, 3], rows[:, 4], rows[:, 5], rows[:, 6]
            around = np.interp([onset, offset], apex, difference).mean(axis=0)
            contrast = np.maximum(difference - around, 0)
            score = (contrast - contrast.mean()) / (contrast.max() - contrast.mean() + 1e-9)
            apart = max(np.median(np.searchsorted(apex, offset) - np.arange(len(rows))), 1)
            for peak in find_peaks(score, height=1e-9, distance=apart)[0]:
                values = rows[peak, :3].astype(int).tolist() + rows[peak, 3:6].tolist()
                values.append(float(score[peak]))
                events.append(Event(*values))
        return sorted(events, key=lambda event: event.onset)
