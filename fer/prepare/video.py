"""Frames with their real timestamps, streamed from a video file or a folder of frames."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np

from fer.core.errors import UnusableSample
from fer.core.files import numbered_frames
from fer.core.progress import log
from fer.prepare.images import read_image

if TYPE_CHECKING:
    import av

MAX_PIXELS = 8192 * 8192
Index = tuple[int, list[tuple[int, int]]]
_converters = threading.local()


@dataclass(frozen=True, slots=True)
class Frame:
    """One frame. Its pixels are made on request, so passing over a frame costs little.

    Attributes:
        number: Counted from 0 in a video file; the number in the file's name in a folder.
        time: Seconds since the first frame; NaN in a folder whose frame rate is unknown.
    """

    number: int
    time: float
    source: "Path | av.VideoFrame"

    def rgb(self) -> np.ndarray:
        """Return the upright picture as uint8 (height, width, 3)."""
        if isinstance(self.source, Path):
            return read_image(self.source)
        return _upright(self.source, "rgb24")

    def grey(self) -> np.ndarray:
        """Return the upright picture as uint8 (height, width)."""
        if isinstance(self.source, Path):
            return cv2.cvtColor(read_image(self.source), cv2.COLOR_RGB2GRAY)
        return _upright(self.source, "gray")


def _upright(frame: "av.VideoFrame", pixel_format: str) -> np.ndarray:
    from av.video.reformatter import VideoReformatter

    # Setting up a converter costs ten times the conversion, so each thread keeps its own.
    converter = vars(_converters).setdefault(pixel_format, VideoReformatter())
    pixels = converter.reformat(frame, format=pixel_format, threads=1).to_ndarray()
    return np.ascontiguousarray(np.rot90(pixels, round(frame.rotation / 90)))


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


@contextmanager
def _opened(path: Path) -> "Iterator[tuple[av.container.InputContainer, av.VideoStream]]":
    import av

    # Before version 19, PyAV refuses a file whose title or comment isn't UTF-8.
    lenient: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__ < "19" else {}
    try:
        # A playlist can pose as a video, and must not make us fetch what it names.
        container = av.open(
            str(path.absolute()),
            options={"protocol_whitelist": "file"},
            **lenient,
        )
    except av.FFmpegError as error:
        raise UnusableSample(
            f"{path} is not a readable video: {error.strerror}",
            "It may be empty or cut short. Copy or record it again.",
        ) from None
    with container:
        stream = container.streams.best("video")
        if not isinstance(stream, av.VideoStream) or stream.codec_context is None:
            raise UnusableSample(f"{path} holds no video that FFmpeg can decode")
        if stream.width * stream.height > MAX_PIXELS:
            raise UnusableSample(
                f"{path} is {stream.width} x {stream.height} pixels",
                f"The limit is {MAX_PIXELS:,} pixels a frame. Scale it down.",
            )
        yield container, stream


@lru_cache(16)  # many clips may be cut from one long video
def _index(path: Path, version: object) -> Index:
    """Return the frame count, and the (frame, packet) numbers from which decoding may start."""
    import av

    packets = []
    with _opened(path) as (container, stream), suppress(av.FFmpegError):
        # Other containers don't record when a reordered frame is shown.
        is_timed = container.format.name.startswith(("mov", "matroska"))
        order_is_known = is_timed or not stream.codec_context.has_b_frames
        for packet in container.demux(stream):
            if packet.size:
                packets.append((packet.pts, packet.is_keyframe, packet.is_discard))
    pts, keyframe, discarded = np.array(packets, dtype=float).reshape(-1, 3).T
    shown = np.cumsum(1 - discarded) - (1 - discarded)
    starts = []
    # A keyframe will do if no frame is shown on one side of it and stored on the other.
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
        with _opened(self.path) as (_, stream):
            self.fps: float | None = fps or float(stream.average_rate or stream.guessed_rate or 25)
            self.count = stream.frames or None

    @property
    def numbers(self) -> Sequence[int]:
        """Counted from the stored frames without decoding them, whatever the header says."""
        return range(self._index[0])

    @property
    def _index(self) -> Index:
        stat = self.path.stat()
        return _index(self.path.absolute(), (stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))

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
            good, last = good + 1, Frame(number, time, picture)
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

        with _opened(self.path) as (container, stream):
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


Video = FrameFolder | VideoFile


def open_video(path: Path, fps: float | None = None) -> Video:
    """Open a video file or a folder of frames: `for frame in open_video(path): frame.rgb()`."""
    if not path.exists():
        raise UnusableSample(f"no such video or frame folder: {path}")
    return FrameFolder(path, fps) if path.is_dir() else VideoFile(path, fps)
