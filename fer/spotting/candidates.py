"""What each spotter finds in a video before any threshold, cached."""

import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import cv2

from fer.core.cache import digest, entry_folder, read_checked, write_checked
from fer.core.intervals import Candidate, Footage
from fer.prepare.detectors import detector_key
from fer.prepare.video import Video
from fer.spotting.config import SpotterConfig
from fer.spotting.following import Step
from fer.spotting.lbp_difference import LbpDifference
from fer.spotting.own import Spotter, own_candidates
from fer.spotting.settings import FollowSettings, MotionSettings, SpotSettings
from fer.spotting.spotter import VideoScan, open_timed, spot_steps

LOWEST_THRESHOLD = 1.5  # below it, our spotter finds noise several times a second
_one_own_spotter_at_a_time = threading.Lock()  # a user's object needn't be safe for threads


class Found(NamedTuple):
    """One spotter's candidates in one video, and the seconds that it took to find them."""

    events: list[Candidate]
    seconds: float


@dataclass(frozen=True)
class Search:
    """One way to find candidates. Equal ones find the same.

    Attributes:
        key: Changes with the spotter's code and settings.
        own: The spotter, if it is a user's.
    """

    key: str
    config: SpotterConfig = field(compare=False)
    own: Spotter | None = field(default=None, compare=False)

    @classmethod
    def built_in(cls, config: SpotterConfig) -> "Search":
        values = config.settings.model_dump()
        values["detector"] = detector_key(values["detector"])
        lowest = _lowest(config) if config.spotter == "motion" else None
        return cls(digest(cv2.__version__, config.spotter, values, lowest), config)


def _lowest(config: SpotterConfig) -> float:
    fixed = LOWEST_THRESHOLD if config.threshold is None else config.threshold
    return max(min(LOWEST_THRESHOLD, fixed), 0)


def candidates(video: Footage, searches: Sequence[Search]) -> dict[Search, Found]:
    """Return what each search finds. Only those that aren't cached yet read the video."""
    folder = entry_folder("spotting", video.source)
    paths = {search: folder / f"{digest(search.key, video.fps)}.json" for search in searches}
    found = {}
    for search, path in paths.items():
        if stored := read_checked(path):
            found[search] = Found([Candidate(*values) for values in stored[0]], stored[1])
    while lacking := [search for search in paths if search not in found]:
        for search, result in _one_pass(video, lacking).items():
            write_checked(paths[search], result)
            found[search] = result
    return found


def _one_pass(footage: Footage, lacking: Sequence[Search]) -> Mapping[Search, Found]:
    """Do the first search, and another one if the two can share the followed face."""
    first, settings = lacking[0], lacking[0].config.settings
    video = open_timed(footage.path, footage.fps or settings.fps)
    if first.own is not None:
        with _one_own_spotter_at_a_time:
            started = time.perf_counter()
            return {first: Found(own_candidates(first.own, video), time.perf_counter() - started)}
    follow = FollowSettings.pick(settings)
    alike = {
        search.config.spotter: search
        for search in reversed(lacking)
        if search.own is None and FollowSettings.pick(search.config.settings) == follow
    }
    return _built_in(video, follow, alike.get("motion"), alike.get("lbp"))


def _built_in(
    video: Video, follow: FollowSettings, motion: Search | None, lbp: Search | None
) -> dict[Search, Found]:
    """Each spotter is charged for following the face, but not for the other's work."""
    comparator, found = LbpDifference(), {}
    followed = _Timed(VideoScan(video, follow))
    steps = _Timed(comparator.watching(followed)) if lbp else followed
    if motion:
        assert isinstance(motion.config.settings, MotionSettings)
        settings = SpotSettings.pick(motion.config.settings, {"threshold": _lowest(motion.config)})
        started = time.perf_counter()
        events = [event.as_candidate() for event in spot_steps(steps, settings)]
        seconds = time.perf_counter() - started - steps.seconds + followed.seconds
        found[motion] = Found(events, seconds)
    else:
        for _ in steps:
            pass
    if lbp:
        found[lbp] = Found([event.as_candidate() for event in comparator.events()], steps.seconds)
    return found


class _Timed:
    """Passes steps on, and adds up the seconds spent waiting for them."""

    def __init__(self, steps: Iterable[Step]) -> None:
        self._steps, self.seconds = steps, 0.0

    def __iter__(self) -> Iterator[Step]:
        asked = time.perf_counter()
        for step in self._steps:
            self.seconds += time.perf_counter() - asked
            yield step
            asked = time.perf_counter()
        self.seconds += time.perf_counter() - asked
