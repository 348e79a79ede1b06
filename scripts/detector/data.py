"""FairFace and the scenes, split into what trains the detector, sets its threshold and tests it."""

import csv
import io
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from fer.prepare.images import read_image

Part = Literal["training", "validation", "test"]
_PORTRAIT_PARTS: list[Part] = ["validation", "test", "test"]
_PORTRAIT_PARTS += ["training" for _ in range(11)]
_VALIDATION_VIDEOS = ("car-detection", "face-demographics-walking", "store-aisle-detection")


@dataclass(frozen=True)
class Portrait:
    image: np.ndarray
    race: str
    sex: str
    age: str


def portraits(data: Path, part: Part) -> list[Portrait]:
    """Return one part of FairFace. Its rows are dealt out in turn, as they are in random order."""
    with zipfile.ZipFile(data / "faces" / "fairface.zip") as archive:
        rows = csv.DictReader(io.StringIO(archive.read("labels.csv").decode()))
        return [
            Portrait(read_image(archive.read(row["file"])), row["race"], row["gender"], row["age"])
            for index, row in enumerate(rows)
            if _PORTRAIT_PARTS[index % len(_PORTRAIT_PARTS)] == part
        ]


def videos(data: Path, part: Literal["training", "validation"]) -> dict[str, list[np.ndarray]]:
    """Return one part of the scenes: the frames of each source video, by its name."""
    frames: dict[str, list[np.ndarray]] = {}
    with zipfile.ZipFile(data / "faces" / "scenes.zip") as archive:
        for name in archive.namelist():
            video = name.partition("/")[0]
            if (video in _VALIDATION_VIDEOS) == (part == "validation"):
                frames.setdefault(video, []).append(read_image(archive.read(name)))
    return frames


def yunet_file(data: Path) -> Path:
    return next((data / "weights").glob("yunet*.onnx"))
