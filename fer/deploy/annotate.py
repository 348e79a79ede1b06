"""An image or a video written back with its predictions drawn in."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from fer.core.errors import UserError
from fer.core.files import replacing
from fer.deploy.inputs import Source
from fer.deploy.results import Prediction
from fer.prepare.video import open_video

_IMAGES, _VIDEOS = (".jpg", ".jpeg", ".png"), (".mp4", ".mov", ".mkv")
_GREEN, _BLACK = (90, 230, 120), (0, 0, 0)
_TICK = Fraction(1, 90_000)


def check_annotation(inputs: list[Path], target: Path) -> None:
    """Stop before any work unless `inputs` is one file that can be written back as `target`."""
    if len(inputs) != 1 or inputs[0].is_dir():
        raise UserError("--annotate draws on one image or one video", "Name a single file.")
    suffixes = _VIDEOS if Source(inputs[0].name, inputs[0]).is_clip else _IMAGES
    if target.suffix.lower() not in suffixes:
        raise UserError(
            f"{inputs[0]} can't be written as {target}", f"End the name in {' or '.join(suffixes)}."
        )


def annotated(
    predictions: Iterable[Prediction], source: Path, target: Path
) -> Iterator[Prediction]:
    """Pass on predictions that hold their images, and write those to `target`."""
    with replacing(target) as temporary:
        if Source(source.name, source).is_clip:
            yield from _write_video(predictions, open_video(source).fps or 25, temporary)
            return
        for prediction in predictions:
            Image.fromarray(draw(prediction)).save(temporary, quality=92)
            yield prediction


def draw(prediction: Prediction) -> np.ndarray:
    """Return a copy of the prediction's image with a box and a label on each face."""
    image = np.array(prediction.image)
    scale = max(max(image.shape) / 1200, 0.4)
    thickness, font = max(round(1.5 * scale), 1), cv2.FONT_HERSHEY_SIMPLEX
    for face in prediction.faces:
        if face.box:
            label = f"{face.number} {face.predicted} {face.scores.max():.2f}"
            (width, height), below = cv2.getTextSize(label, font, scale, thickness)
            height += below + 2 * thickness
            x, y = max(min(face.box[0], image.shape[1] - width), 0), max(face.box[1], height)
            cv2.rectangle(image, face.box, _GREEN, thickness + 1)
            cv2.rectangle(image, (x, y - height, width, height), _GREEN, cv2.FILLED)
            cv2.putText(image, label, (x, y - below), font, scale, _BLACK, thickness, cv2.LINE_AA)
    return image


def _write_video(predictions: Iterable[Prediction], fps: float, path: Path) -> Iterator[Prediction]:
    import av

    with av.open(str(path.absolute()), "w") as container:
        rate = Fraction(fps).limit_denominator(1001)
        stream = container.add_stream("h264", rate, {"preset": "veryfast", "crf": "20"})
        stream.codec_context.time_base = _TICK
        stream.codec_context.sample_aspect_ratio = Fraction(1)  # frames are read with square pixels
        for index, prediction in enumerate(predictions):
            image = draw(prediction)
            height, width = image.shape[:2]
            # H.264 needs even sides.
            image = np.pad(image, ((0, height % 2), (0, width % 2), (0, 0)), "edge")
            if not index:
                stream.height, stream.width = image.shape[:2]
            frame = av.VideoFrame.from_ndarray(image, "rgb24")
            frame.pts, frame.time_base = round((prediction.time or 0) / _TICK), _TICK
            container.mux(stream.encode(frame))
            yield prediction
        container.mux(stream.encode())
