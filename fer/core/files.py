"""Finding users' files, and writing ours so that a crash leaves nothing half done."""

import os
import re
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from fer.core.errors import UnusableSample, UserError

IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".pgm", ".ppm", ".pbm", ".pnm"}
    | {".tif", ".tiff", ".gif", ".webp", ".apng", ".avif", ".heic", ".heif", ".hif"}
)
VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv", ".flv", ".mts"}
    | {".m2ts", ".3gp", ".3g2", ".ogv", ".mxf", ".vob"}
)
STILL_SUFFIXES = IMAGE_SUFFIXES - {".gif", ".webp", ".apng", ".avif"}
# Files of these kinds often lie beside a corpus's images, and are never samples themselves.
DOCUMENT_SUFFIXES = frozenset(
    {".csv", ".txt", ".md", ".json", ".yaml", ".xls", ".xlsx", ".xml", ".npy", ".mat", ".pts"}
)
SYNTHETIC_MARK = "SYNTHETIC.txt"  # a corpus with this file has its scores labelled synthetic
_CLUTTER = frozenset({"thumbs.db", "desktop.ini", "__macosx"})
_LAST_NUMBER = re.compile(r"(\d+)\D*$")


def is_clutter(name: str) -> bool:
    """Tell whether an operating system or an office program left this file behind."""
    return name.startswith((".", "~$")) or name.lower() in _CLUTTER


def is_image_name(name: str) -> bool:
    """Tell whether a file in a folder of images counts as one. Its content gives the format."""
    suffix = os.path.splitext(name)[1].lower()  # noqa: PTH122 (a Path per frame is slow)
    return not is_clutter(name) and (not suffix or suffix in IMAGE_SUFFIXES)


def is_video(path: Path) -> bool:
    """Tell whether a file holds moving pictures.

    The decoders are asked unless the suffix settles it, since a corpus may list a million files.
    """
    suffix = path.suffix.lower()
    if suffix in STILL_SUFFIXES or suffix in VIDEO_SUFFIXES or suffix in DOCUMENT_SUFFIXES:
        return suffix in VIDEO_SUFFIXES and not path.is_dir()
    from fer.core.media import holds_video  # imported here, as Pillow is slow to load

    return holds_video(path)


def numbered_frames(folder: Path) -> dict[int, Path]:
    """Return a clip's frames by the last number in their names, in order."""
    frames: dict[int, Path] = {}
    for entry in os.scandir(folder):
        if not is_image_name(entry.name) or entry.is_dir():
            continue
        path = folder / entry.name
        match = _LAST_NUMBER.search(path.stem)
        if match and (other := frames.setdefault(int(match[1]), path)) != path:
            raise UnusableSample(
                f"{folder}: {other.name} and {path.name} are both frame {int(match[1])}; "
                "keep one of them"
            )
    return dict(sorted(frames.items()))


def bundled(name: str) -> Path:
    """Return the `configs` or `checkpoints` folder, in a wheel or in a checkout."""
    package = Path(__file__).parents[1]
    in_wheel = package / "bundled" / name
    return in_wheel if in_wheel.is_dir() else package.parent / name


def refuse_existing(path: Path, overwrite: bool) -> None:
    """Stop before any work if writing `path` would replace something unasked."""
    if path.is_dir():
        raise UserError(f"{path} is a folder", "Name a file to write.")
    if path.exists() and not overwrite:
        raise UserError(f"{path} already exists", "Choose another name, or pass --overwrite.")


def refuse_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path], overwrite: bool) -> None:
    """Like `refuse_existing` for each output, which must also be no input and no other output."""
    taken = {path.resolve() for path in inputs}
    for output in filter(None, outputs):
        if output.resolve() in taken:
            raise UserError(f"{output} is named twice", "Give each output a name of its own.")
        taken.add(output.resolve())
        refuse_existing(output, overwrite)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path with the same suffix, which becomes `path` on success."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".partial-{uuid.uuid4().hex[:12]}{path.suffix}")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Write a text file atomically."""
    with replacing(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="")
