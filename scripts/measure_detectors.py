"""Compare the offline detectors with YuNet on photos, and count their faces in videos.

python scripts/measure_detectors.py data
"""

import argparse
import zipfile
from collections import Counter
from pathlib import Path

import numpy as np

from fer.core.files import is_image_name, is_video
from fer.prepare.detectors import load_detector
from fer.prepare.faces import Face
from fer.prepare.images import read_image
from fer.prepare.tracking import Tracker
from fer.prepare.video import open_video


def agreement(found: list[list[Face]], references: list[list[Face]]) -> str:
    """Count the photos whose largest face is YuNet's, and give the landmarks' distance to its."""
    pairs = [(a[0], b[0]) for a, b in zip(found, references, strict=True) if a and b]
    same = [(a, b) for a, b in pairs if a.overlap(b) > 0.7 and 2 / 3 < a.side / b.side < 1.5]
    text = f"same face in {len(same)} of {len(found)}, "
    text += f"none in {found.count([])}, extra boxes in {sum(len(faces) > 1 for faces in found)}"
    errors = [
        np.linalg.norm(a.landmarks - b.landmarks, axis=1).mean()
        / np.linalg.norm(b.landmarks[0] - b.landmarks[1])
        for a, b in same
        if a.landmarks is not None and b.landmarks is not None
    ]
    return text + (f", landmarks {np.mean(errors):.1%} of the eye distance away" if errors else "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data", type=Path, help="holds london, cmu-faces, ferplus.zip, videos and weights"
    )
    data = parser.parse_args().data
    yunet = str(next((data / "weights").glob("yunet*.onnx")))
    detectors = [load_detector(name) for name in (yunet, "builtin", "cascade")]
    for corpus in ("london", "cmu-faces"):
        paths = sorted((data / corpus).rglob("*.*"))
        images = [read_image(path) for path in paths if is_image_name(path.name)]
        results = [[detector.detect(image) for image in images] for detector in detectors]
        for detector, found in zip(detectors, results, strict=True):
            print(f"{corpus}, {detector.name}: {agreement(found, results[0])}")
    with zipfile.ZipFile(data / "ferplus.zip") as archive:
        names = [n for n in archive.namelist() if n.endswith(".png") and "FER2013Train/" not in n]
        hits = sum(bool(detectors[1].detect(read_image(archive.read(name)))) for name in names)
    print(f"FER+ outside Training, builtin: a face in {hits} of {len(names)}")
    for path in filter(is_video, sorted((data / "videos").iterdir())):
        for detector in detectors:
            tracker = Tracker(detector)
            counts = Counter(len(tracker.update(frame.rgb())) for frame in open_video(path))
            print(f"{path.name}, {detector.name}: frames by faces {dict(sorted(counts.items()))}")


if __name__ == "__main__":
    main()
