"""A video to its events."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from fer.core.errors import UserError
from fer.core.progress import log, progress
from fer.prepare.video import Frame, Video, open_video
from fer.spotting.events import Event
from fer.spotting.following import Step, follow
from fer.spotting.peaks import find_events
from fer.spotting.settings import FollowSettings, SpotSettings
from fer.spotting.signals import Window, windows

_LEAST_FPS = 10


def open_timed(path: Path, fps: float | None) -> Video:
    """Open a video whose frames have times, which every setting needs."""
    video = open_video(path, fps)
    if not video.fps:
        raise UserError(f"{path}: a folder of frames has no frame rate", "Pass --set fps=RATE.")
    if video.fps < _LEAST_FPS:
        raise UserError(
            f"{path} has {video.fps:g} frames a second, and spotting needs {_LEAST_FPS} or more",
            "If it is stored in slow motion, give the camera's rate with --set fps=RATE.",
        )
    return video


class VideoScan:
    """One pass through a video. Iterating follows the face, and warns if it was missing.

    Attributes:
        seconds: How much of the video has been read.
        seconds_with_face: How much of that showed a face.
    """

    def __init__(self, video: Video, settings: FollowSettings) -> None:
        self._video, self._settings = video, settings
        self.seconds = self.seconds_with_face = 0.0

    def _frames(self) -> Iterator[Frame]:
        with progress(self._video.path.name, self._video.count, "frame") as bar:
            for frame in self._video:
                self.seconds = frame.time
                bar.update()
                yield frame

    def __iter__(self) -> Iterator[Step]:
        last = 0.0
        for step in follow(self._frames(), self._settings):
            self.seconds_with_face += step.time - last if step.before else 0
            last = step.time
            yield step
        if not self.seconds_with_face:
            log.warning("warning: %s: no face was found", self._video.path)
        elif (missing := self.seconds - self.seconds_with_face) > 1:
            message = "warning: %s: the face is missing or covered for %.1f of %.1f seconds"
            log.warning(message, self._video.path, missing, self.seconds)


def spot_steps(
    steps: Iterable[Step], settings: SpotSettings, watch: Callable[[Window], None] | None = None
) -> list[Event]:
    """Return the events of a followed face, in order. `watch` sees each window on the way."""
    events: list[Event] = []
    for window in windows(steps, context=1.5 * settings.longest):
        if watch:
            watch(window)
        found = find_events(window, settings)
        if events:  # an event on the border of two windows is found in both
            last = events[-1]
            found = [e for e in found if e.onset > last.apex or e.apex > last.offset]
        events += found
    return events
