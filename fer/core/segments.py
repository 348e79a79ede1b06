"""The seven face segments of Hernández-Travieso et al. (2013), and their sets.

The paper gives no coordinates, so the boxes are laid around `FACE_TEMPLATE`. Right and left are
the person's own: the right eye is on the left of the picture.
"""

from fer.core.errors import unknown

Box = tuple[float, float, float, float]

WHOLE_FACE = "face"

# Left, top, right and bottom, as shares of the crop. The eyes include their brows.
SEGMENTS: dict[str, Box] = {
    "forehead": (0.20, 0.00, 0.80, 0.20),
    "eyes": (0.14, 0.20, 0.86, 0.48),
    "right-eye": (0.14, 0.20, 0.48, 0.48),
    "left-eye": (0.52, 0.20, 0.86, 0.48),
    "right-cheek": (0.13, 0.48, 0.39, 0.70),
    "left-cheek": (0.61, 0.48, 0.87, 0.70),
    "mouth": (0.25, 0.64, 0.75, 0.92),
}

SEGMENT_SETS: dict[str, tuple[str, ...]] = {
    "TP": tuple(SEGMENTS),
    "DOLOBO": ("eyes", "right-eye", "left-eye", "mouth"),
    "DOBO": ("eyes", "mouth"),
    "LOBO": ("right-eye", "left-eye", "mouth"),
    "FR": ("forehead",),
    "DO": ("eyes",),
    "LO": ("right-eye", "left-eye"),
}


def boxes_of(name: str) -> list[Box]:
    """Return the boxes of a set, of one segment or of the whole `face`, from top to bottom."""
    if name == WHOLE_FACE:
        return [(0.0, 0.0, 1.0, 1.0)]
    if name not in [*SEGMENT_SETS, *SEGMENTS]:
        raise unknown("segments", name, [WHOLE_FACE, *SEGMENT_SETS, *SEGMENTS])
    return [SEGMENTS[segment] for segment in SEGMENT_SETS.get(name, (name,))]


def pixel_slices(box: Box, height: int, width: int) -> tuple[slice, slice]:
    """Return the rows and columns of a box in an image of this size."""
    left, top, right, bottom = box
    return (
        slice(round(top * height), round(bottom * height)),
        slice(round(left * width), round(right * width)),
    )
