"""Make the semi-synthetic corpora behind the micro-expression and spotting figures.

python scripts/semi_synthetic.py clips|videos|quiet PHOTO_FOLDER OUT --faces FIRST:END --seed N
"""

import argparse
from pathlib import Path

from fer.core.files import is_image_name
from fer.prepare.detectors import load_detector, main_face
from fer.prepare.images import read_image
from fer.synthetic.acted_corpora import write_acted_smic, write_long_videos
from fer.synthetic.acting import Portrait


def read_portraits(folder: Path, faces: slice, detector: str) -> list[Portrait]:
    """Read some of a folder's photos, in the order of their names."""
    portraits = []
    for path in sorted(path for path in folder.iterdir() if is_image_name(path.name))[faces]:
        image = read_image(path)
        landmarks = main_face(image, load_detector(detector)).landmarks
        if landmarks is None:
            raise SystemExit(f"the {detector} detector gives no landmarks; use builtin or yunet")
        portraits.append(Portrait(path.stem, image, landmarks))
    return portraits


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["clips", "videos", "quiet"])
    parser.add_argument("photos", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--faces", default="0:16", help="which photos, as FIRST:END")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--detector", default="builtin", help="places the movements")
    arguments = parser.parse_args()
    if arguments.out.exists():
        raise SystemExit(f"{arguments.out} already exists")
    faces = slice(*map(int, arguments.faces.split(":")))
    portraits = read_portraits(arguments.photos, faces, arguments.detector)
    if arguments.kind == "clips":
        write_acted_smic(arguments.out, portraits, seed=arguments.seed)
    else:
        events = arguments.kind == "videos"
        write_long_videos(arguments.out, portraits, seed=arguments.seed, events=events)


if __name__ == "__main__":
    main()
