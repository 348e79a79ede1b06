"""Each method's events in an annotated video before any threshold, cached."""

from collections.abc import Iterable, Sequence
from dataclasses import astuple

import cv2

from fer.core.cache import digest, entry_folder, read_checked, write_checked
from fer.core.files import numbered_frames
from fer.core.intervals import LongVideo
from fer.prepare.detectors import detector_key
from fer.spotting.events import Event
from fer.spotting.following import Step
from fer.spotting.lbp_difference import LbpDifference
from fer.spotting.settings import SpotSettings
from fer.spotting.spotter import VideoScan, open_timed, spot_steps

METHODS = ("motion", "lbp")
LOWEST_THRESHOLD = 1.5  # below it, our spotter finds noise several times a second


def candidates(
    video: LongVideo, methods: Sequence[str], settings: SpotSettings
) -> dict[str, list[Event]]:
    """Return the events by method. The video is read once for all those not yet cached."""
    files = numbered_frames(video.path).values() if video.path.is_dir() else [video.path]
    stats = ((file.absolute(), file.stat()) for file in files)
    key = digest(
        cv2.__version__,
        [(file, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for file, stat in stats],
        video.fps,
        {**settings.model_dump(), "detector": detector_key(settings.detector)},
    )
    path = entry_folder("spotting", digest(video.path.absolute())) / f"{key}.json"
    stored = read_checked(path) or {}
    if lacking := [method for method in methods if method not in stored]:
        found = _search(video, lacking, settings)
        stored |= {method: [astuple(event) for event in found[method]] for method in lacking}
        write_checked(path, stored)
    return {method: [Event(*values) for values in stored[method]] for method in methods}


def _search(
    video: LongVideo, methods: Sequence[str], settings: SpotSettings
) -> dict[str, list[Event]]:
    steps: Iterable[Step] = VideoScan(open_timed(video.path, video.fps or settings.fps), settings)
    comparator = LbpDifference()
    if "lbp" in methods:
        steps = comparator.watching(steps)
    # Beside following the face, our own search costs little, so it drives the pass either way.
    return {"motion": spot_steps(steps, settings), "lbp": comparator.events()}
