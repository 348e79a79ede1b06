"""Measure the face detectors on photos and videos, on one core.

python scripts/measure_detectors.py data
"""

import argparse
from collections import Counter
from pathlib import Path

import cv2
import numpy as np
from detector import measures
from detector.data import portraits, videos, yunet_file

from fer.core.files import is_image_name, is_video
from fer.prepare.detectors import Detector, load_detector
from fer.prepare.images import read_image
from fer.prepare.tracking import Tracker
from fer.prepare.video import open_video


def share(hits: list[bool]) -> str:
    return f"{np.mean(hits):.3f} ({sum(hits)} of {len(hits)})"


def fairface(detector: Detector, data: Path) -> None:
    for group, found in measures.found_by_group(detector, portraits(data, "test")).items():
        print(f"  {group}: {share(found)}")


def ferplus(detector: Detector, data: Path) -> None:
    print(f"  outside Training: {share(measures.found_in_ferplus(detector, data))}")


def wider(detector: Detector, data: Path) -> None:
    scores = measures.score_wider(detector, data)
    for level, found in scores.found.items():
        print(f"  {level}: {share(found)}")
    print(f"  false boxes: {share(scores.false)}")
    print(f"  {1000 * scores.seconds_per_photo:.0f} ms of CPU time a photo")


def scenes(detector: Detector, data: Path) -> None:
    teacher = load_detector(str(yunet_file(data)))
    for part in ("training", "validation"):
        frames = [frame for video in videos(data, part).values() for frame in video]
        count = measures.false_large_boxes(detector, teacher, frames)
        print(f"  {part}: {count} false large boxes in {len(frames)} frames")


def studio(detector: Detector, data: Path) -> None:
    teacher = load_detector(str(yunet_file(data)))
    for corpus in ("london", "cmu-faces"):
        paths = sorted((data / corpus).rglob("*.*"))
        images = [read_image(path) for path in paths if is_image_name(path.name)]
        found, references = ([*map(each.detect, images)] for each in (detector, teacher))
        print(f"  {corpus}: {measures.agreement(found, references)}")


def tracking(detector: Detector, data: Path) -> None:
    for path in filter(is_video, sorted((data / "videos").iterdir())):
        tracker = Tracker(detector)
        counts = Counter(len(tracker.update(frame.rgb())) for frame in open_video(path))
        print(f"  {path.name}: frames by number of faces {dict(sorted(counts.items()))}")


def main() -> None:
    parts = {part.__name__: part for part in (fairface, ferplus, wider, scenes, studio, tracking)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data", type=Path, help="holds faces, london, cmu-faces, ferplus.zip, videos and weights"
    )
    parser.add_argument("--detectors", nargs="+", default=["builtin", "yunet", "cascade"])
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--threshold", type=float, help="replaces each detector's own")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    for name in arguments.detectors:
        source = str(yunet_file(arguments.data)) if name == "yunet" else name
        detector = load_detector(source, arguments.threshold)
        for part in arguments.parts:
            print(f"{name}, {part}")
            parts[part](detector, arguments.data)


if __name__ == "__main__":
    main()
