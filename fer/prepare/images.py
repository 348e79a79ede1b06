"""Image files, as people save them, to upright RGB pixels."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from fer.core.errors import UnusableSample
from fer.core.media import DECODING_ERRORS, IMAGE_FORMATS, open_image

MAX_PIXELS = 120_000_000
_TOO_LARGE = f"it has more than {MAX_PIXELS // 10**6} megapixels; scale it down"
_UNKNOWN = f"it is damaged, or not {', '.join(IMAGE_FORMATS)} or HEIC"


def read_image(source: Path | bytes, name: object = None) -> np.ndarray:
    """Return an image as upright RGB uint8. Its content gives the format, not its name.

    Args:
        name: What an error calls it; by default its path.

    Raises:
        UnusableSample: It is missing, damaged, too large or not an image.
    """
    return read_reduced(source, None, name)[0]


def read_reduced(
    source: Path | bytes, least_side: int | None, name: object = None
) -> tuple[np.ndarray, int]:
    """Read like `read_image`, but let a JPEG decode at 1/2, 1/4 or 1/8 of its size, which is quick.

    Returns the pixels, whose longer side stays at least `least_side`, and that divisor.
    """
    try:
        with open_image(source) as image:
            width, height = image.size
            if width * height > MAX_PIXELS:
                raise Image.DecompressionBombError
            if least_side and (spare := max(width, height) // least_side) > 1:
                image.draft(None, (max(width // spare, 1), max(height // spare, 1)))
            divisor = round(max(width, height) / max(image.size))
            ImageOps.exif_transpose(image, in_place=True)
            return to_rgb(image), divisor
    except Image.DecompressionBombError:
        cause = _TOO_LARGE
    except UnidentifiedImageError:
        empty = not (source if isinstance(source, bytes) else source.stat().st_size)
        cause = "the file is empty" if empty else _UNKNOWN
    except DECODING_ERRORS as error:
        cause = getattr(error, "strerror", None) or str(error)
    name = name or ("an embedded image" if isinstance(source, bytes) else source)
    raise UnusableSample(f"{name} can't be read as an image: {cause}")


def to_rgb(image: Image.Image) -> np.ndarray:
    """Return a Pillow image's pixels as RGB uint8, with white behind any transparency."""
    if image.mode.startswith("I"):  # Pillow's own conversion clips 16 bits instead of scaling them
        wide = np.asarray(image)
        if wide.any() and not (wide.min() >= 0 and 2**12 <= wide.max() < 2**16):
            raise ValueError(
                f"its pixels run from {wide.min()} to {wide.max()}, so white is unknown; "
                "save it with 8 bits, or with all of 16"
            )
        image = Image.fromarray((wide >> 8).astype(np.uint8))
    elif image.mode == "F":
        raise ValueError("its pixels are floats, of unknown range; save it with 8 or 16 bits")
    elif image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
