"""Count the copies that are recognised, and the false matches, on real faces.

python scripts/measure_duplicates.py DATA
"""

import argparse
import io
import zipfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from fer.core.recipe import Recipe
from fer.core.samples import Sample, Samples
from fer.core.targets import Classes
from fer.datasets.catalog import read
from fer.evaluation.duplicates import near_copies
from fer.prepare.corpus import prepare_corpus
from fer.prepare.stills import open_still


def fairface(archive: Path) -> Samples:
    """Return each image as a person of its own."""
    with zipfile.ZipFile(archive) as file:
        rows = tuple(
            Sample(name, archive, "face", subject=name, encoded=file.read(name))
            for name in file.namelist()
            if name.endswith(".jpg")
        )
    return Samples("fairface", "all", "faces", Classes(names=("face",)), rows)


def recompressed(sample: Sample) -> Sample:
    """Return the image at two thirds of its size, as a JPEG of quality 75."""
    image, file = Image.fromarray(open_still(sample, None).preview), io.BytesIO()
    image.resize([round(side * 2 / 3) for side in image.size]).save(file, "JPEG", quality=75)
    return replace(sample, encoded=file.getvalue())


def hashes(samples: Samples, rows: Sequence[Sample]) -> np.ndarray:
    recipe = Recipe(input=samples.input, size=48)
    return prepare_corpus(replace(samples, rows=tuple(rows)), [recipe]).hashes


def pairs(first: np.ndarray, second: np.ndarray) -> set[tuple[int, int]]:
    blocks = near_copies(first, second)
    return {pair for block in blocks for pair in zip(*map(np.ndarray.tolist, block), strict=True)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds london, cmu-faces, faces and ferplus.zip")
    data = parser.parse_args().data
    corpora = [read("table", [data / name / "samples.csv"]) for name in ("london", "cmu-faces")]
    corpora += [fairface(data / "faces/fairface.zip"), read("ferplus", [data / "ferplus.zip"])]
    print("| Images | Count | Copies recognised | Pairs of different subjects that match |")
    print("|---|---|---|---|")
    to_inspect = []
    for samples in corpora:
        originals = hashes(samples, samples.rows)
        copies = pairs(hashes(samples, list(map(recompressed, samples))), originals)
        caught = sum(row == other for row, other in copies) / len(samples)
        people = samples.people
        false = {
            tuple(sorted((samples.rows[row].id, samples.rows[other].id)))
            for row, other in copies | pairs(originals, originals)
            if people[row] != people[other]
        }
        matches = len(false) if samples.has_subjects else "no ids"
        to_inspect += sorted(false)
        print(f"| {samples.name} | {len(samples):,} | {caught:.1%} | {matches} |", flush=True)
    print("", *(f"{first} matches {second}" for first, second in to_inspect), sep="\n")


if __name__ == "__main__":
    main()
