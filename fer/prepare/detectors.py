"""Face detectors by name."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Protocol

import numpy as np

from fer.core.errors import NoFace, UserError, unknown
from fer.core.files import bundled
from fer.prepare import yunet
from fer.prepare.faces import Face

DETECTORS = ("builtin", "cascade", "yunet")


class Finder(Protocol):
    def search(self, image: np.ndarray) -> Iterator[Face]:
        """Yield the faces in an RGB image from large to small, working only as far as asked."""


@dataclass(frozen=True)
class Detector:
    """A face detector, which threads may share.

    Attributes:
        follow: Given the previous frame's faces, finds this frame's, quicker than a search.
    """

    name: str
    finder: Finder
    follow: Callable[[np.ndarray, list[Face]], list[Face]] | None = None

    def detect(self, image: np.ndarray) -> list[Face]:
        """Return every face in an RGB image, largest first."""
        return sorted(self.finder.search(image), key=lambda face: -face.side)


def main_face(image: np.ndarray, detector: Detector) -> Face:
    """Return the largest face, without searching on for small ones."""
    for face in detector.finder.search(image):
        return face
    raise NoFace(f"the {detector.name} detector found no face")


@cache
def load_detector(name: str, threshold: float | None = None) -> Detector:
    """Return `builtin`, `cascade`, `yunet`, or YuNet from the ONNX file at this path.

    Args:
        threshold: The confidence that a face needs to be found. By default it is 0.5 for
            `builtin` and 0.6 for YuNet, and `cascade` keeps every box.
    """
    if threshold is not None and not 0 < threshold < 1:
        raise UserError(
            f"the detector's threshold must lie between 0 and 1, not {threshold}",
            "A lower threshold finds more faces, and more false ones.",
        )
    if name not in ("builtin", "cascade"):
        (weights,) = _weights(name)
        return Detector("yunet", yunet.YuNetDetector(weights, threshold or yunet.THRESHOLD))

    from fer.prepare.builtin import THRESHOLD, BuiltinDetector

    builtin = BuiltinDetector(bundled("checkpoints"), threshold or THRESHOLD)
    if name == "builtin":
        return Detector(name, builtin, builtin.follow)

    from fer.prepare.cascade import CascadeDetector

    return Detector(name, CascadeDetector(builtin, threshold or 0))


def detector_key(name: str) -> str:
    """Return a digest of this detector's weights, for cache keys."""
    content = hashlib.sha256(b"".join(path.read_bytes() for path in _weights(name)))
    return content.hexdigest()[:16]


def _weights(name: str) -> list[Path]:
    if name == "builtin":
        return sorted(bundled("checkpoints").glob("face-*.onnx"))
    if name == "cascade":
        return []
    if name == "yunet":
        return [yunet.download()]
    path = Path(name).expanduser()
    if path.is_file():
        return [path]
    if path.suffix or len(path.parts) > 1:
        raise UserError(f"no such detector file: {path}", "Name a YuNet ONNX file.")
    raise unknown("detector", name, DETECTORS)
