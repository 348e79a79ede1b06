"""A clip, as a folder of frames or a video file, to the row that a recipe asks for."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain

import cv2
import numpy as np

from fer.core.errors import NoFace, UserError
from fer.core.recipe import Recipe
from fer.core.samples import Problem, Sample
from fer.core.views import FLOW
from fer.prepare.apex import find_apex
from fer.prepare.clip_frames import select_frames
from fer.prepare.detectors import load_detector, main_face
from fer.prepare.faces import Face, crop, resize
from fer.prepare.flow import flow_map, optical_flow
from fer.prepare.interpolation import interpolate
from fer.prepare.magnification import magnify
from fer.prepare.registration import SIDE, Pose, face_mask, register
from fer.prepare.video import Frame, Video, open_video

_DIFFERENCE_GAIN = 2  # micro-expressions change few grey levels
_DOUBTFUL_LIKENESS = 0.5
_SAME_PLACE = 0.6  # two detections of a face that has not moved overlap by far more


@dataclass(frozen=True)
class Crops:
    """The face in the frames that were read.

    Attributes:
        times: In seconds, or in frames where the frame rate is unknown.
        images: RGB for the views that are images, and grey for flow.
        lost: The frames in which the face had to be found again.
    """

    times: np.ndarray
    poses: list[Pose]
    images: np.ndarray
    lost: list[int]


def prepare_clip(sample: Sample, recipe: Recipe) -> tuple[np.ndarray, list[Problem]]:
    """Return a clip's row, and what was estimated or corrected on the way.

    Raises:
        UnusableSample: Its frames are missing or damaged. It is a `NoFace` if they show none.
    """
    video = open_video(sample.path, sample.fps or (recipe.fps if sample.path.is_dir() else None))
    if recipe.magnify > 1 and not video.fps:
        raise UserError(
            f"{sample.path}: magnification is set in seconds, but the frame rate is unknown",
            "Add an `fps` column to the table, or pass --set fps=RATE.",
        )
    selection = select_frames(sample, recipe, video.numbers)
    numbers, problems = selection.numbers, selection.problems
    if sample.offset is None and len(video.numbers) < 0.9 * (video.count or 0):
        message = f"{len(video.numbers)} of {video.count} frames are there; it may be cut short"
        problems.append(Problem("note", message, sample.id))
    if recipe.clip in ("offset", "flow_back"):
        ends = (n for n in video.numbers if sample.offset is None or n <= sample.offset)
        numbers = sorted({*numbers, max(ends)})
    crops = _read_crops(video, numbers, recipe)
    if crops.lost:
        message = f"the head moves too much to register; it is found again in frame {crops.lost[0]}"
        problems.append(Problem("note", message, sample.id))
    images = crops.images
    if recipe.magnify > 1:
        images = magnify(images, crops.times, recipe.magnify, recipe.magnify_seconds)
    if recipe.clip == "sequence":
        return interpolate(images, crops.times, recipe.frames), problems
    if recipe.clip in ("onset", "offset"):
        return images[0 if recipe.clip == "onset" else -1], problems
    if selection.apex is None:
        apex = find_apex(crops.poses)
        reason = "none is given" if sample.apex is None else f"frame {sample.apex} can't be it"
        message = f"frame {numbers[apex]} is taken as the apex; {reason}"
        problems.append(Problem("estimated-apex", message, sample.id))
    else:
        apex = numbers.index(selection.apex)
    if recipe.clip == "flow_back":
        return _view(images[apex], images[-1], recipe), problems
    return _view(images[0], images[apex], recipe), problems


def _view(earlier: np.ndarray, later: np.ndarray, recipe: Recipe) -> np.ndarray:
    if recipe.clip == "apex":
        return later
    if recipe.clip == "difference":
        return cv2.addWeighted(later, _DIFFERENCE_GAIN, earlier, -_DIFFERENCE_GAIN, 128)
    flow = optical_flow(earlier, later, recipe.optical_flow)
    # Once the head stands still in the crop, it is the background that moves.
    mask = face_mask(SIDE)
    flow -= np.median(flow[mask == 1], axis=0)
    return flow_map(flow * mask[..., None], recipe.flow_size)


def _read_crops(video: Video, numbers: Sequence[int], recipe: Recipe) -> Crops:
    times, poses, images, lost = [], list[Pose](), [], []
    for frame, picture, face in _with_face(video, numbers, recipe):
        grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
        if poses and recipe.registration:
            pose = register(poses[0], grey, poses[-1].face)
            if (
                recipe.input == "photos"
                and poses[0].likeness(pose) < _DOUBTFUL_LIKENESS
                and (found := _face_elsewhere(picture, pose.face, recipe))
            ):
                pose = Pose.cut(grey, found)
                lost.append(frame.number)
        else:
            pose = Pose.cut(grey, face)
        times.append(frame.time if video.fps else frame.number)
        poses.append(pose)
        images.append(pose.grey if recipe.view is FLOW else crop(picture, pose.face, recipe.size))
    return Crops(np.array(times, dtype=float), poses, np.stack(images), lost)


def _face_elsewhere(picture: np.ndarray, followed: Face, recipe: Recipe) -> Face | None:
    """Return the nearest face if registration has lost it, which a large head movement can do."""
    faces = load_detector(recipe.detector).detect(picture)
    nearest = max(faces, key=followed.overlap, default=None)
    return nearest if nearest and followed.overlap(nearest) < _SAME_PLACE else None


def _with_face(
    video: Video, numbers: Sequence[int], recipe: Recipe
) -> Iterator[tuple[Frame, np.ndarray, Face]]:
    """Yield each frame with its pixels and the face, detected once to avoid detector jitter."""
    face = None
    for frame in video.pick(numbers):
        picture = frame.rgb()
        if recipe.input == "faces":
            side = max(SIDE, recipe.size)
            picture, face = resize(picture, side), Face((0, 0, side, side))
        face = face or _find_face(picture, video, numbers, recipe)
        yield frame, picture, face


def _find_face(onset: np.ndarray, video: Video, numbers: Sequence[int], recipe: Recipe) -> Face:
    detector = load_detector(recipe.detector)
    others = sorted({numbers[len(numbers) // 2], numbers[-1]})
    for picture in chain([onset], (frame.rgb() for frame in video.pick(others))):
        with suppress(NoFace):
            return main_face(picture, detector)
    raise NoFace(
        f"{video.path}: the {detector.name} detector found no face",
        "If the frames are cropped to the face already, pass --input faces.",
    )
