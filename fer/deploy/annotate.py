"""An image or a video written back with its predictions drawn in."""

import re
from collections.abc import Iterable, Iterator
from fractions import Fraction
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from fer.core.errors import UserError
from fer.core.files import replacing
from fer.core.targets import Classes, Target
from fer.deploy.inputs import Source
from fer.deploy.results import FaceResult, Prediction
from fer.prepare.video import open_video

_IMAGES, _VIDEOS = (".jpg", ".jpeg", ".png"), (".mp4", ".mov", ".mkv")
_GREEN, _BLACK = (90, 230, 120), (0, 0, 0)
_LEGIBLE, _MEASURED = 9, 100  # font sizes, in pixels
_TICK = Fraction(1, 90_000)


def check_annotation(inputs: list[Path], target: Path) -> None:
    """Stop before any work unless `inputs` is one file that can be written back as `target`."""
    if len(inputs) != 1 or inputs[0].is_dir() or Source("", inputs[0]).is_table:
        raise UserError("--annotate draws on one image or one video", "Name a single file.")
    suffixes = _VIDEOS if Source(inputs[0].name, inputs[0]).is_clip else _IMAGES
    if target.suffix.lower() not in suffixes:
        raise UserError(
            f"{inputs[0]} can't be written as {target}", f"End the name in {' or '.join(suffixes)}."
        )


def annotated(
    predictions: Iterable[Prediction], source: Path, out: Path, target: Target
) -> Iterator[Prediction]:
    """Pass on predictions that hold their images, and write those to `out`."""
    with replacing(out) as temporary:
        if Source(source.name, source).is_clip:
            yield from _write_video(predictions, target, open_video(source).fps or 25, temporary)
            return
        for prediction in predictions:
            Image.fromarray(draw(prediction, target)).save(temporary, quality=92)
            yield prediction


def draw(prediction: Prediction, target: Target) -> np.ndarray:
    """Return a copy of the prediction's image with a box and a label on each face."""
    image = np.array(prediction.image)
    boxes = [(face, face.box) for face in prediction.faces if face.box]
    for _, box in boxes:
        cv2.rectangle(image, box, _GREEN, 1 + box[2] // 120)
    for face, (x, y, width, height) in boxes:
        label = _label(_fitting(_wordings(face, target), width), width)
        top = y - len(label) if y >= len(label) else min(y + height, len(image) - len(label))
        area = image[max(top, 0) : top + len(label), x : x + width]
        area[...] = label[: area.shape[0], : area.shape[1]]
    return image


def _wordings(face: FaceResult, target: Target) -> list[list[str]]:
    """Return the lines of a face's label, from the fullest wording to the shortest."""
    number, text = str(face.number), face.predicted
    if isinstance(target, Classes):
        full = f"{number} {text} {face.scores.max():.2f}"
        return [[full], [f"{number} {text}"], [text], [text[:4]], [text[:3]], [text[:2]]]
    words = re.split("[ +]", text)
    return [
        [f"{number} {text}"],
        [number, *words],
        [re.sub(r"^AU|(?<=^.).*(?==)", "", w) for w in words],
    ]


def _fitting(wordings: list[list[str]], width: int) -> list[str]:
    """Return the fullest wording that is legible at this width."""
    least = max(_LEGIBLE, width // 16)
    return next((lines for lines in wordings if _size(lines, width) >= least), wordings[-1])


def _size(lines: list[str], width: int) -> int:
    """Return the font size at which the longest line is as wide as the face, or somewhat less."""
    longest = max(_font(_MEASURED).getlength(line) for line in lines)
    return max(
        min(int(_MEASURED * (width - 2) / max(longest, 1)), max(width // 7, _LEGIBLE + 2)), 1
    )


@lru_cache(64)
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


def _label(lines: list[str], width: int) -> np.ndarray:
    """Return a strip that is exactly as wide as the face, so that it never reaches a neighbour."""
    size = _size(lines, width)
    pitch = round(1.25 * size)
    strip = Image.new("RGB", (width, pitch * len(lines)), _GREEN)
    for index, line in enumerate(lines):
        ImageDraw.Draw(strip).text((1, index * pitch), line, _BLACK, _font(size))
    return np.asarray(strip)


def _write_video(
    predictions: Iterable[Prediction], target: Target, fps: float, path: Path
) -> Iterator[Prediction]:
    import av

    with av.open(str(path.absolute()), "w") as container:
        rate = Fraction(fps).limit_denominator(1001)
        stream = container.add_stream("h264", rate, {"preset": "veryfast", "crf": "20"})
        stream.codec_context.time_base = _TICK
        stream.codec_context.sample_aspect_ratio = Fraction(1)  # frames are read with square pixels
        for index, prediction in enumerate(predictions):
            image = draw(prediction, target)
            height, width = image.shape[:2]
            # H.264 needs even sides.
            image = np.pad(image, ((0, height % 2), (0, width % 2), (0, 0)), "edge")
            if not index:
                stream.codec_context.height, stream.codec_context.width = image.shape[:2]
            frame = av.VideoFrame.from_ndarray(image, "rgb24")
            frame.pts, frame.time_base = round((prediction.time or 0) / _TICK), _TICK
            container.mux(stream.encode(frame))
            yield prediction
        container.mux(stream.encode())
