"""The YuNet face detector, run by OpenCV."""

import threading
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from fer.core.errors import UserError
from fer.prepare.faces import Face, distinct, fit_within

_REPOSITORY, _FILE = "opencv/face_detection_yunet", "face_detection_yunet_2023mar.onnx"
THRESHOLD = 0.6
_STRIDE = 32


@cache
def download() -> Path:
    """Return YuNet's file from the hub's cache, fetching it the first time."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url
    from huggingface_hub import try_to_load_from_cache as cached

    if isinstance(path := cached(_REPOSITORY, _FILE), str):
        return Path(path)
    try:
        # One quick question first, because a download without a network retries for long.
        get_hf_file_metadata(hf_hub_url(_REPOSITORY, _FILE), timeout=5)
        return Path(hf_hub_download(_REPOSITORY, _FILE))
    except Exception as error:  # the hub's errors share no base, and vary with its HTTP client
        raise UserError(
            f"can't download {_FILE} from huggingface.co/{_REPOSITORY} ({type(error).__name__})",
            "Copy that file here and name it as the detector: --set detector=FILE.onnx, "
            "or --detector FILE.onnx for `fer predict`.",
            "The `builtin` detector needs no download.",
        ) from None


class YuNetDetector:
    def __init__(self, path: Path, threshold: float = THRESHOLD) -> None:
        self._threshold = threshold
        self._weights = np.frombuffer(path.read_bytes(), np.uint8)
        self._local = threading.local()  # OpenCV's networks keep state while they run
        # OpenCV 5 prints a warning about its own default target for each network that it builds.
        cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_ERROR)
        try:
            self.scan(np.zeros((_STRIDE, _STRIDE, 3), np.uint8))
        except cv2.error:
            raise UserError(
                f"{path} is not a YuNet ONNX file", f"Name a copy of {_FILE} from {_REPOSITORY}."
            ) from None

    def scan(self, image: np.ndarray) -> list[Face]:
        """Return the faces, most confident first, from one pass at the image's own size."""
        height, width = image.shape[:2]
        padded = cv2.copyMakeBorder(
            image, 0, -height % _STRIDE, 0, -width % _STRIDE, cv2.BORDER_CONSTANT
        )
        size = padded.shape[1], padded.shape[0]
        if not hasattr(self._local, "network"):
            self._local.network = cv2.FaceDetectorYN.create(
                "onnx", self._weights, np.empty(0, np.uint8), size, self._threshold
            )
        self._local.network.setInputSize(size)
        _, rows = self._local.network.detect(cv2.cvtColor(padded, cv2.COLOR_RGB2BGR))
        return [
            Face.from_landmarks(row[4:14].reshape(5, 2).astype(float), float(row[14]))
            for row in ([] if rows is None else rows)
        ]

    def search(self, image: np.ndarray) -> Iterator[Face]:
        found: list[Face] = []
        # YuNet knows faces of about 10 to 300 pixels, so large ones need a small image. The
        # smallest are left for a second pass, which places them better.
        longer = max(image.shape)
        for side, least in [(320, 32), (min(longer, 960), 0)] if longer > 400 else [(320, 0)]:
            small, factor = fit_within(image, side)
            faces = sorted(self.scan(small), key=lambda face: -face.side)
            faces = [face.scaled(factor) for face in faces if face.side > least]
            known, found = len(found), distinct(found + faces)
            yield from found[known:]
