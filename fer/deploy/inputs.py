"""What a user hands to `predict`, as a flat series of images and clips."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from fer.core.errors import UnusableSample, UserError
from fer.core.files import DOCUMENT_SUFFIXES, is_image_name, is_video
from fer.core.media import DECODING_ERRORS, holds_video
from fer.core.progress import log
from fer.core.samples import Sample
from fer.datasets.sheets import SHEET_SUFFIXES
from fer.prepare.images import read_image, to_rgb
from fer.prepare.stills import Photo

OneInput = str | os.PathLike[str] | Image.Image | np.ndarray
Inputs = OneInput | Iterable[OneInput]


@dataclass(frozen=True)
class Source:
    """One image, video, frame folder or table of those, under the name that the results give it."""

    name: str
    content: Path | np.ndarray

    @cached_property
    def is_clip(self) -> bool:
        path = self.content
        # A damaged file still goes by its name, so that the error speaks of a video.
        return isinstance(path, Path) and (path.is_dir() or holds_video(path) or is_video(path))

    @property
    def is_table(self) -> bool:
        return isinstance(self.content, Path) and self.content.suffix.lower() in SHEET_SUFFIXES

    def clip(self) -> Sample:
        return Sample(self.name, Path(self.name), is_clip=True)

    def photo(self) -> Photo:
        return Photo.open(self.content) if isinstance(self.content, Path) else Photo(self.pixels())

    def pixels(self) -> np.ndarray:
        return read_image(self.content) if isinstance(self.content, Path) else self.content


def copy_image(image: Image.Image | np.ndarray, name: str) -> np.ndarray:
    """Take the pixels now: by the time they are used, the caller may have reused its buffer."""
    try:
        if isinstance(image, np.ndarray) and _is_rgb(image):
            return image.copy()
        picture = _as_image(image) if isinstance(image, np.ndarray) else image
        if not isinstance(picture, Image.Image):
            raise ValueError(f"it is of type {type(picture).__name__}; pass a uint8 RGB array")
        if not picture.width * picture.height:
            raise ValueError("it has no pixels")
        return to_rgb(ImageOps.exif_transpose(picture))
    except DECODING_ERRORS as error:
        raise UnusableSample(f"{name} can't be read as an image: {error}") from None


def _is_rgb(array: np.ndarray) -> bool:
    return array.dtype == np.uint8 and array.shape[2:] == (3,) and array.size > 0


def _as_image(array: np.ndarray) -> Image.Image:
    if array.dtype != np.uint8 or array.ndim < 2 or array.shape[2:] not in ((), (1,), (3,), (4,)):
        raise ValueError(
            f"it is {array.dtype}, shaped {array.shape}; pass uint8 RGB, shaped (height, width, 3)"
        )
    return Image.fromarray(array[..., 0] if array.shape[2:] == (1,) else array)


def list_sources(
    inputs: Inputs, folders_are_clips: bool, failures: list[UnusableSample]
) -> Iterator[Source]:
    """Yield each image and clip, with those in folders at any depth.

    Args:
        folders_are_clips: Whether a folder that holds images is one clip.
        failures: Receives an error for each input that gives nothing.
    """
    is_batch = isinstance(inputs, np.ndarray) and inputs.ndim == 4
    is_one = isinstance(inputs, str | bytes | np.ndarray) or not isinstance(inputs, Iterable)
    items: Iterable[object] = [inputs] if is_one and not is_batch else inputs  # type: ignore[assignment]
    for index, item in enumerate(items):
        try:
            yield from _sources_of(item, f"image {index}", folders_are_clips)
        except UserError as error:
            failures.append(UnusableSample(*error.args))


def _sources_of(item: object, name: str, folders_are_clips: bool) -> list[Source]:
    if isinstance(item, Image.Image | np.ndarray):
        return [Source(name, copy_image(item, name))]
    if not isinstance(item, str | os.PathLike):
        raise UserError(
            f"{name} is of type {type(item).__name__}",
            "Pass paths, PIL images or RGB uint8 arrays.",
        )
    path = Path(item).expanduser()
    paths = _in_folder(path, folders_are_clips) if path.is_dir() else [path]
    return [Source(str(path), path) for path in paths]


def _in_folder(root: Path, folders_are_clips: bool) -> list[Path]:
    from fer.datasets.tree import Tree

    tree, paths, others = Tree([root]), [], Counter[str]()
    for absolute, names in tree.listing.items():
        folder = root / absolute.relative_to(tree.roots[0])
        for name in names:
            path = folder / name
            if path.suffix.lower() in DOCUMENT_SUFFIXES | SHEET_SUFFIXES:
                continue
            if is_video(path):
                paths.append(path)
            elif is_image_name(name):
                paths.append(folder if folders_are_clips else path)
            else:
                others[path.suffix.lower()] += 1
    if others:
        counts = ", ".join(f"{count} {suffix}" for suffix, count in others.items())
        log.warning("warning: %s has files of a type that isn't read: %s", root, counts)
    if not paths:
        raise UserError(f"{root} holds no images or videos")
    return sorted(set(paths), key=_natural_order)


def _natural_order(path: Path) -> tuple[list[str | int], Path]:
    """Put frame 2 before frame 10."""
    parts = re.split(r"([0-9]+)", str(path))
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], path
