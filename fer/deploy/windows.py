"""A long video as a series of short clips."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import replace

from fer.core.errors import UnusableSample
from fer.core.recipe import REFERENCE
from fer.core.samples import Sample
from fer.deploy.results import Prediction
from fer.prepare.video import open_video

_ROUNDING = 1e-6  # seconds


def windows(
    clip: Sample, seconds: float, stride: float, folder_fps: float | None
) -> Iterator[tuple[Sample, Prediction]]:
    """Yield each window of a clip, with its place.

    One starts every `stride` seconds. The last is moved back to end with the clip, so that no frame
    at the end is left out; a clip that is shorter than a window is one window.
    """
    video = open_video(clip.path, clip.fps or (folder_fps if clip.path.is_dir() else None))
    if not video.fps:
        raise UnusableSample(
            f"{clip.path}: windows are set in seconds, but the frame rate is unknown",
            "List the folder in a table with `path` and `fps` columns, and name that table.",
        )
    if seconds * video.fps < 2 - _ROUNDING:
        raise UnusableSample(
            f"{clip.path}: a window of {seconds:g} s holds fewer than two frames",
            f"Pass --window {2 / video.fps:.3g} or more.",
        )
    held: deque[tuple[int, float]] = deque()
    origin, start, covered = None, 0.0, -1

    def window() -> tuple[Sample, Prediction]:
        (first, time), (last, last_time) = held[0], held[-1]
        cut = {"onset": first, "apex": None, "offset": last}
        views = {
            name: view if name == REFERENCE else replace(view, **cut)  # type: ignore[arg-type]
            for name, view in clip.views.items()
        }
        place = Prediction(clip.id, first, time, last_frame=last, last_time=last_time)
        return replace(clip, views=views, **cut), place  # type: ignore[arg-type]

    def drop_before(time: float) -> None:
        while held and held[0][1] < time - _ROUNDING:
            held.popleft()

    for frame in video:
        if frame.number < (clip.onset or 0):
            continue
        if clip.offset is not None and frame.number > clip.offset:
            break
        origin = frame.time if origin is None else origin
        if frame.time >= origin + start + seconds - _ROUNDING:
            drop_before(origin + start)
            if len(held) > 1:
                covered = held[-1][0]
                yield window()
            # Skip to the first window that reaches this frame, so that a tiny stride repeats no
            # window.
            start = stride * (math.floor((frame.time - origin - seconds + _ROUNDING) / stride) + 1)
        held.append((frame.number, frame.time))
        drop_before(frame.time - seconds + 2 * _ROUNDING)
    if held and held[-1][0] > covered:
        yield window()
