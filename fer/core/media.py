"""The one place where image and video files are opened, and where their content is told apart."""

import io
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PIL import Image, UnidentifiedImageError

from fer.core.errors import UnusableSample

if TYPE_CHECKING:
    import av

MAX_FRAME_PIXELS = 8192 * 8192
DECODING_ERRORS = (
    *(OSError, SyntaxError, ValueError, TypeError, EOFError, struct.error),
    RuntimeError,  # from the AVIF and HEIC decoders
)
# Only these formats are allowed, because Pillow opens some others by running external programs.
IMAGE_FORMATS = ("JPEG", "PNG", "BMP", "PPM", "GIF", "TIFF", "WEBP", "AVIF")
# The further frames of a JPEG, TIFF or HEIC file are previews or pages, not moments in time.
_ANIMATED_FORMATS = ("GIF", "PNG", "WEBP", "AVIF")
_HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
# FFmpeg also renders text files as video, and follows playlists.
_NOT_VIDEO = frozenset({"tty", "bin", "xbin", "adf", "idf", "hls", "dash", "concat", "image2"})

# Pillow warns about images that are within our own size limit, such as large phone photos.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning, module="PIL")


def open_image(source: Path | bytes) -> Image.Image:
    """Open an image without decoding it. Raises one of `DECODING_ERRORS` if it is none."""
    file = io.BytesIO(source) if isinstance(source, bytes) else source
    try:
        return Image.open(file, formats=IMAGE_FORMATS)
    except UnidentifiedImageError:
        if not _is_heif(source):
            raise
    try:
        from pi_heif import register_heif_opener
    except ImportError:
        raise ValueError(
            "it is HEIC, which needs the `heic` extra: pip install 'fer-lab[heic]'"
        ) from None
    register_heif_opener()
    return Image.open(file, formats=("HEIF",))


def _is_heif(source: Path | bytes) -> bool:
    with io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as file:
        header = file.read(12)
    return header[4:8] == b"ftyp" and header[8:] in _HEIF_BRANDS


def is_animation(path: Path) -> bool:
    """Tell whether a file is an image with several frames in time, such as an animated GIF."""
    with suppress(*DECODING_ERRORS, Image.DecompressionBombError), open_image(path) as image:
        return _moves(image)
    return False


def _moves(image: Image.Image) -> bool:
    return image.format in _ANIMATED_FORMATS and getattr(image, "is_animated", False)


def holds_video(path: Path) -> bool:
    """Ask the decoders whether a file holds moving pictures, whatever its name."""
    if not path.is_file():
        return False
    try:
        with open_image(path) as image:
            return _moves(image)
    except UnidentifiedImageError:
        pass
    except (*DECODING_ERRORS, Image.DecompressionBombError):
        return False
    import av

    with suppress(UnusableSample, av.FFmpegError), open_container(path) as (container, stream):
        packets = (packet for packet in container.demux(stream) if packet.size)
        # A still image, or the cover picture of an audio file, has only one packet.
        return container.format.name not in _NOT_VIDEO and len(list(islice(packets, 2))) > 1
    return False


@contextmanager
def open_container(path: Path) -> "Iterator[tuple[av.container.InputContainer, av.VideoStream]]":
    """Open a video file, and yield it with its main video stream."""
    import av

    # Before version 19, PyAV refuses a file whose title or comment isn't UTF-8.
    lenient: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__ < "19" else {}
    try:
        # A playlist can pose as a video, and must not make us fetch what it names.
        container = av.open(str(path.absolute()), options={"protocol_whitelist": "file"}, **lenient)
    except av.FFmpegError as error:
        raise UnusableSample(
            f"{path} is not a readable video: {error.strerror}",
            "It may be empty or cut short. Copy or record it again.",
        ) from None
    with container:
        stream = container.streams.best("video")
        if not isinstance(stream, av.VideoStream) or stream.codec_context is None:
            raise UnusableSample(f"{path} holds no video that FFmpeg can decode")
        aspect = stream.sample_aspect_ratio or 1
        refuse_huge_frames(
            path, round(stream.codec_context.width * max(aspect, 1)), stream.codec_context.height
        )
        yield container, stream


def refuse_huge_frames(path: Path, width: int, height: int) -> None:
    if width * height > MAX_FRAME_PIXELS:
        raise UnusableSample(
            f"{path} is {width} x {height} pixels",
            f"The limit is {MAX_FRAME_PIXELS:,} pixels a frame. Scale it down.",
        )


def frame_rate(stream: "av.VideoStream") -> float | None:
    """Return the mean frame rate that a file records."""
    return float(stream.average_rate or stream.guessed_rate or 0) or None
