"""Following one face through a long video, in constant memory."""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from statistics import median

import numpy as np

from fer.core.errors import NoFace
from fer.core.threads import read_ahead
from fer.prepare.detectors import load_detector, main_face
from fer.prepare.faces import Face, resize
from fer.prepare.registration import SIDE, Pose, register
from fer.prepare.video import Frame
from fer.spotting.settings import FollowSettings

_SEARCH_SECONDS = 0.2  # between searches for a face, while there is none
_CHECK_SECONDS = 1.0  # between checks that the crop still frames the face
_LONGEST_GAP = 0.25  # frames further apart show no brief movement
_LEAST_LIKENESS = 0.88  # of the usual; below it a hand has crossed the face, or the scene was cut
# Compressed video holds most blocks still and then lets them jump. Outvoting the few that move in
# each frame would lose the head's drift, so small disagreements all count.
_TOLERANCE = 0.3


@dataclass(frozen=True)
class Step:
    """A frame in which the face was seen.

    Attributes:
        before: The face in the step before, registered with `pose`; None where it was just found.
    """

    number: int
    time: float
    before: Pose | None
    pose: Pose


def follow(frames: Iterable[Frame], settings: FollowSettings) -> Iterator[Step]:
    """Yield the largest face, registered from frame to frame, for as long as it can be seen."""
    pose, seen, checked, misses = None, -np.inf, -np.inf, 0
    recent = deque([0.5], maxlen=25)
    for frame, grey in read_ahead(_thinned(frames, settings)):
        if pose is not None:
            before, pose = pose, register(pose, grey, pose.face, _TOLERANCE)
            likeness, usual = before.likeness(pose), max(median(recent), 0.5)
            if frame.time - seen > _LONGEST_GAP or likeness < _LEAST_LIKENESS * usual:
                pose, checked = None, -np.inf
            else:
                yield Step(frame.number, frame.time, before, pose)
            recent.append(likeness)
        seen = frame.time
        if frame.time - checked < (_SEARCH_SECONDS if pose is None or misses else _CHECK_SECONDS):
            continue
        checked, face = frame.time, _find_face(frame, settings)
        misses = 0 if face else misses + 1
        if face and pose is None:
            pose = Pose.cut(grey, face)
            yield Step(frame.number, frame.time, None, pose)
        elif face and pose and _has_slipped(pose.face, face):
            pose = Pose.cut(grey, face)
        elif misses > 5:  # a turned head fools the detector briefly; now it is something else
            pose = None


def _has_slipped(followed: Face, found: Face) -> bool:
    """Tell whether the crop is off by more than a detector's jitter, and it is the same face."""
    shift = np.hypot(*np.subtract(followed.centre, found.centre)) / found.side
    changes = (
        shift / 0.04,
        np.log(followed.side / found.side) / 0.1,
        (followed.angle - found.angle) / 0.15,
    )
    return bool(np.abs(changes).max() > 1) and followed.overlap(found) > 0.3


def _find_face(frame: Frame, settings: FollowSettings) -> Face | None:
    if settings.input == "faces":
        return Face((0, 0, SIDE, SIDE))
    with suppress(NoFace):
        return main_face(frame.rgb(), load_detector(settings.detector))
    return None


def _thinned(
    frames: Iterable[Frame], settings: FollowSettings
) -> Iterator[tuple[Frame, np.ndarray]]:
    last = -np.inf
    for frame in frames:
        if frame.time - last >= 0.8 / settings.rate:
            last = frame.time
            yield frame, resize(frame.grey(), SIDE) if settings.input == "faces" else frame.grey()
