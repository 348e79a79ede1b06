"""Frames with their real timestamps, streamed from a video, an animation or a folder of frames."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np
from PIL import ImageSequence

from fer.core.errors import UnusableSample
from fer.core.files import numbered_frames
from fer.core.media import (
    DECODING_ERRORS,
    frame_rate,
    is_animation,
    open_container,
    open_image,
    refuse_huge_frames,
)
from fer.core.progress import log
from fer.prepare.images import read_image, to_rgb

if TYPE_CHECKING:
    import av

Index = tuple[int, list[tuple[int, int]]]
_threads = threading.local()
_USUAL_DELAY = 100  # milliseconds; how browsers show a frame of an animation that gives no delay


@dataclass(frozen=True, slots=True)
class Display:
    """How a player turns a video's stored pixels into the picture that it shows."""

    pixel_aspect: float = 1
    transposed: bool = False
    row_step: int = 1
    column_step: int = 1

    @classmethod
    def of(cls, frame: "av.VideoFrame", pixel_aspect: float) -> "Display":
        # `frame.rotation` can't tell a mirror from a half turn, but the matrix can.
        matrix = frame.side_data.get("DISPLAYMATRIX")
        if matrix is None:
            return cls(pixel_aspect)
        (a, b, _), (c, d, _), _ = np.frombuffer(bytes(matrix), np.int32).reshape(3, 3).tolist()
        transposed = abs(b) > abs(a)
        down, across = (b, c) if transposed else (d, a)
        return cls(pixel_aspect, transposed, -1 if down < 0 else 1, -1 if across < 0 else 1)

    def show(self, frame: "av.VideoFrame", pixel_format: str) -> np.ndarray:
        from av.video.reformatter import VideoReformatter

        # Setting up a converter costs ten times the conversion, so each thread keeps its own.
        converter = vars(_threads).setdefault(pixel_format, VideoReformatter())
        width = max(round(frame.width * self.pixel_aspect), 1)
        pixels = converter.reformat(frame, width, format=pixel_format, threads=1).to_ndarray()
        pixels = pixels.swapaxes(0, 1) if self.transposed else pixels
        return np.ascontiguousarray(pixels[:: self.row_step, :: self.column_step])


@dataclass(frozen=True, slots=True)
class Frame:
    """One frame. Its pixels are made on request, so passing over a frame costs little.

    Attributes:
        number: Counted from 0 in a video file; the number in the file's name in a folder.
        time: Seconds since the first frame; NaN in a folder whose frame rate is unknown.
    """

    number: int
    time: float
    source: "Path | np.ndarray | av.VideoFrame"
    display: Display = Display()

    def rgb(self) -> np.ndarray:
        """Return the picture as a player shows it, as uint8 (height, width, 3)."""
        if isinstance(self.source, Path):
            return read_image(self.source)
        if isinstance(self.source, np.ndarray):
            return self.source
        return self.display.show(self.source, "rgb24")

    def grey(self) -> np.ndarray:
        """Return that picture as uint8 (height, width)."""
        if isinstance(self.source, Path | np.ndarray):
            return cv2.cvtColor(self.rgb(), cv2.COLOR_RGB2GRAY)
        return self.display.show(self.source, "gray")


class FrameFolder:
    """A folder of numbered images. Iterating yields its frames in order.

    Attributes:
        fps: As given, since a folder records none.
        count: How many frames it holds.
    """

    def __init__(self, path: Path, fps: float | None = None) -> None:
        self.path, self.fps = path, fps
        self._files = numbered_frames(path)
        self.count = len(self._files)
        if not self._files:
            raise UnusableSample(
                f"{path} holds no numbered frames", "Name them like img1.jpg, img2.jpg and so on."
            )

    @property
    def numbers(self) -> Sequence[int]:
        return list(self._files)

    def __iter__(self) -> Iterator[Frame]:
        return self.pick(self.numbers)

    def pick(self, numbers: Sequence[int]) -> Iterator[Frame]:
        """Yield these frames, given in rising order."""
        first = next(iter(self._files))
        for number in numbers:
            yield Frame(number, (number - first) / (self.fps or np.nan), self._files[number])


class Animation:
    """An animated GIF, PNG, WebP or AVIF image. Its attributes are those of a `VideoFile`."""

    def __init__(self, path: Path, fps: float | None = None) -> None:
        self.path = path
        delays = [delay / 1000 for delay, _ in self._decoded(range(0))]
        self.count = len(delays)
        self.fps: float | None = fps or self.count / sum(delays)
        self._times = np.arange(self.count) / fps if fps else np.cumsum([0, *delays])

    @property
    def numbers(self) -> Sequence[int]:
        return range(self.count)

    def __iter__(self) -> Iterator[Frame]:
        return self.pick(self.numbers)

    def pick(self, numbers: Sequence[int]) -> Iterator[Frame]:
        """Yield these frames, given in rising order."""
        for number, (_, pixels) in enumerate(self._decoded(numbers)):
            if pixels is not None:
                yield Frame(number, float(self._times[number]), pixels)

    def _decoded(self, wanted: Sequence[int]) -> Iterator[tuple[float, np.ndarray | None]]:
        """Yield each frame's delay, and its pixels if they are wanted."""
        try:
            with open_image(self.path) as image:
                for number, frame in enumerate(ImageSequence.Iterator(image)):
                    refuse_huge_frames(self.path, *frame.size)
                    frame.load()  # WebP and AVIF give the delay only then
                    delay = frame.info.get("duration") or _USUAL_DELAY
                    yield delay, to_rgb(frame) if number in wanted else None
        except (*DECODING_ERRORS, IndexError) as error:
            raise UnusableSample(f"{self.path} is damaged: {error}", "Copy it again.") from None


def _version(path: Path) -> object:
    stat = path.stat()
    return stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns


@lru_cache(16)  # many clips may be cut from one long video
def _index(path: Path, version: object) -> Index:
    """Return the frame count, and the (frame, packet) numbers from which decoding may start."""
    import av

    packets = []
    with open_container(path) as (container, stream), suppress(av.FFmpegError):
        # Other containers don't record when a reordered frame is shown.
        is_timed = container.format.name.startswith(("mov", "matroska"))
        order_is_known = is_timed or not stream.codec_context.has_b_frames
        for packet in container.demux(stream):
            if packet.size:
                packets.append((packet.pts, packet.is_keyframe, packet.is_discard))
    pts, keyframe, discarded = np.array(packets, dtype=float).reshape(-1, 3).T
    shown = np.cumsum(1 - discarded) - (1 - discarded)
    starts = []
    # Decoding can start at a keyframe only if no frame is reordered across it.
    if order_is_known:
        in_place = np.maximum.accumulate(pts) <= np.minimum.accumulate(pts[::-1])[::-1]
        starts = [(int(shown[i]), int(i)) for i in np.flatnonzero(in_place * keyframe)]
    return len(packets) - int(discarded.sum()), starts


class VideoFile:
    """A video file. Iterating decodes it from the start; damaged frames are skipped and reported.

    Attributes:
        fps: The mean frame rate. Where one is given, it replaces the file's timestamps: footage
            from high-speed cameras is often stored to play slowly.
        count: The header's frame count, or None. It may be wrong, so it only sizes progress bars.
    """

    def __init__(self, path: Path, fps: float | None = None) -> None:
        self.path, self._given_fps = path, fps
        with open_container(self.path) as (_, stream):
            self.fps: float | None = fps or frame_rate(stream) or 25
            self.count = stream.frames or None
            self._pixel_aspect = float(stream.sample_aspect_ratio or 1)

    @property
    def numbers(self) -> Sequence[int]:
        """Counted from the stored frames without decoding them, whatever the header says."""
        return range(self._index[0])

    @property
    def _index(self) -> Index:
        return _index(self.path.absolute(), _version(self.path))

    def __iter__(self) -> Iterator[Frame]:
        return self._frames(0, 0)

    def pick(self, numbers: Sequence[int]) -> Iterator[Frame]:
        """Yield these frames, given in rising order, decoding from the keyframe before them."""
        wanted = set(numbers)
        start = max((s for s in self._index[1] if 0 < s[0] <= numbers[0]), default=(0, 0))
        for frame in self._frames(*start):
            if frame.number in wanted:
                wanted.remove(frame.number)
                yield frame
            if frame.number >= numbers[-1]:
                break
        if wanted:
            raise UnusableSample(f"{self.path}: frame {min(wanted)} is damaged", "Copy it again.")

    def _frames(self, first: int, first_packet: int) -> Iterator[Frame]:
        step = 1 / (self.fps or np.nan)
        start, last, good, damaged = None, Frame(0, 0.0, self.path), 0, []
        for number, picture in enumerate(self._pictures(first_packet), first):
            if picture is None or picture.is_corrupt:
                damaged.append(number)
                continue
            time = number * step if self._given_fps else last.time + (number - last.number) * step
            if not self._given_fps and picture.time is not None:
                if start is None or picture.time - start <= last.time:  # joined files start anew
                    start = picture.time - time
                time = picture.time - start
            display = last.display if good else Display.of(picture, self._pixel_aspect)
            good, last = good + 1, Frame(number, time, picture, display)
            yield last
        if not good:
            raise UnusableSample(f"{self.path}: no frame can be decoded", "Copy it again.")
        if damaged:
            log.warning(
                f"{self.path} is damaged at frame {damaged[0]}: "
                f"{len(damaged)} frames were skipped and {good} read"
            )

    def _pictures(self, first_packet: int) -> "Iterator[av.VideoFrame | None]":
        """Yield None for a frame that can't be decoded, so that later ones keep their numbers."""
        import av

        with open_container(self.path) as (container, stream):
            packets, end = 0, 0.0
            try:
                for packet in container.demux():
                    if packet.pts is not None:
                        end = max(end, float(packet.pts * packet.time_base))
                    if packet.stream is not stream:
                        continue
                    packets += packet.size > 0
                    if packet.size and packets <= first_packet:
                        continue
                    try:
                        for picture in stream.decode(packet):
                            if container.format.name == "avi":  # it times frames as they are stored
                                picture.pts = picture.dts
                            yield picture
                    except av.FFmpegError:
                        yield None
            except av.FFmpegError:  # the container itself is broken from here on
                yield None
            promised = (container.duration or 0) / av.time_base
            if packets < stream.frames or (not stream.frames and 0 < end < promised - 0.5):
                log.warning(
                    f"{self.path} ends after {packets} frames, sooner than its header says: "
                    "it is cut short, or the header is wrong"
                )


Video = FrameFolder | Animation | VideoFile


def open_video(path: Path, fps: float | None = None) -> Video:
    """Open a video file or a folder of frames: `for frame in open_video(path): frame.rgb()`."""
    if not path.exists():
        raise UnusableSample(f"no such video or frame folder: {path}")
    if path.is_dir():
        return FrameFolder(path, fps)
    return Animation(path, fps) if is_animation(path) else VideoFile(path, fps)


def read_frame(path: Path, number: int) -> np.ndarray:
    """Return one frame of a video file as RGB, for a corpus whose stills are frames.

    Each thread keeps its place in its last video, so frames in rising order are decoded once.
    """
    if not path.is_file():
        raise UnusableSample(f"no such video: {path}")
    version = (path.absolute(), _version(path))
    known, passed, frames = vars(_threads).pop("place", (None, 0, ()))
    if known != version or number <= passed:
        frames = iter(VideoFile(path))
    frame = next((frame for frame in frames if frame.number >= number), None)
    if frame is None or frame.number != number:
        raise UnusableSample(f"{path}: frame {number} is missing or damaged", "Copy it again.")
    _threads.place = version, number, frames
    return frame.rgb()
