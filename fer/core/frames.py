"""The test of whether enough of a clip's frames exist, which readers and preparation share."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fer.core.errors import UnusableSample

_REMEDY = "Restore the missing frames, or correct the annotation."


class Span:
    """The stored frames of a clip from its onset to its offset, which default to its ends.

    Each method raises `UnusableSample` if too much is missing.

    Attributes:
        present: The frame numbers that exist, in order.
        tolerance: How far from a missing frame another may lie and still stand in for it.
    """

    def __init__(
        self, path: Path, stored: Sequence[int], onset: int | None, offset: int | None
    ) -> None:
        if not stored:
            raise UnusableSample(f"{path} holds no numbered frames", "Copy it again.")
        self._path, self._stored = path, stored
        self.onset = stored[0] if onset is None else onset
        self.offset = stored[-1] if offset is None else offset
        first, end = bisect_left(stored, self.onset), bisect_right(stored, self.offset)
        self.present = np.array(stored[first:end])
        self.tolerance = max(1, (self.offset - self.onset) / 10)

    def require(self, count: int) -> None:
        if len(self.present) < count:
            raise UnusableSample(
                f"{self._path} has {len(self.present)} of the frames {self.onset} to "
                f"{self.offset}, too few to show motion; it holds {self._stored[0]} to "
                f"{self._stored[-1]}",
                _REMEDY,
            )

    def nearest(self, role: str, number: int) -> int:
        """Return the frame to read as the onset, apex or offset."""
        among = self.present[1:] if role == "apex" and len(self.present) > 1 else self.present
        nearest = int(among[np.abs(among - number).argmin()])
        if abs(nearest - number) > self.tolerance:
            raise UnusableSample(
                f"{self._path} lacks its {role}, frame {number}; the nearest is {nearest}", _REMEDY
            )
        return nearest

    def count_gaps(self) -> int:
        """Return how many frames are missing between the present ones, given their usual step."""
        present, steps = self.present, np.diff(self.present)
        usual, widest = int(np.sort(steps)[(len(steps) - 1) // 2]), steps.argmax()
        if steps[widest] - usual > (self.offset - self.onset) / 4 and len(present) > 3:
            raise UnusableSample(
                f"{self._path} has no frames between {present[widest]} and {present[widest + 1]}, "
                "over a quarter of the clip",
                _REMEDY,
            )
        return int(np.maximum(np.round(steps / usual) - 1, 0).sum())
