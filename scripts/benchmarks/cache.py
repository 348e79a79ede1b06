"""The cache by sample, and the search for near-duplicates."""

import io
import json
import os
import subprocess
import sys
import zipfile
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.harness import Bench, Comparison
from fer.core.cache import cache_usage
from fer.core.recipe import Recipe
from fer.datasets.catalog import read
from fer.evaluation.duplicates import same_image_groups
from fer.prepare.corpus import prepare_corpus
from fer.synthetic.corpora import write_rafd


def _check(*words: object, cache: Path | None = None) -> dict:
    """Run `fer check` as a user does, and return what it prints."""
    command = [sys.executable, "-m", "fer", "check", *map(str, words), "--json"]
    environment = os.environ | ({"FER_CACHE_DIR": str(cache)} if cache else {})
    return json.loads(subprocess.check_output(command, env=environment, stderr=subprocess.DEVNULL))


def _cache_bytes() -> int:
    return sum(map(sum, cache_usage().values()))


def _fairface(bench: Bench, count: int) -> list[bytes]:
    with zipfile.ZipFile(bench.data / "faces" / "fairface.zip") as archive:
        names = [name for name in archive.namelist() if name.endswith(".jpg")]
        return [archive.read(name) for name in names[:count]]


def _table(path: Path, count: int) -> Path:
    """List the first numbered images, for timing only: labels and subjects are made up."""
    rows = (f"{number}.jpg,{'ab'[number % 2]},{number // 10}\n" for number in range(count))
    path.write_text("path,label,subject\n" + "".join(rows))
    return path


def one_more_row(bench: Bench) -> Comparison:
    count = round(5000 * bench.scale)
    for number, image in enumerate(_fairface(bench, count + 1)):
        (bench.scratch / f"{number}.jpg").write_bytes(image)
    _check("table", _table(bench.scratch / "samples.csv", count))
    before, longer = _cache_bytes(), _table(bench.scratch / "samples.csv", count + 1)

    def check(ours: dict, first: dict) -> str:
        assert ours["samples"] == first["samples"] == count + 1
        assert len(ours["problems"]) == len(first["problems"])
        return f"same problems; the cache grows by {_cache_bytes() / before - 1:.2%}"

    return Comparison(
        f"`fer check` on {count:,} photos after one more is added",
        partial(_check, "table", longer),
        check,
        partial(_check, "table", longer, cache=bench.scratch / "empty"),
        "The first run",
    )


def second_protocol(bench: Bench) -> Comparison:
    root = write_rafd(bench.scratch / "rafd", subjects=max(round(67 * bench.scale), 2))
    _check("rafd", root)
    before, words = _cache_bytes(), ("rafd", root, "--protocol", "frontal-gaze")

    def check(ours: dict, first: dict) -> str:
        assert ours["classes"] == first["classes"] and _cache_bytes() < 1.001 * before
        return "same samples; no face is stored again"

    return Comparison(
        "`fer check` on a second protocol of synthetic RaFD",
        partial(_check, *words),
        check,
        partial(_check, *words, cache=bench.scratch / "empty"),
        "With an empty cache",
    )


def _write_many_faces(bench: Bench, count: int) -> None:
    """Write that many different 48-pixel crops of the FairFace images, as numbered JPEGs."""
    faces, random = _fairface(bench, count), np.random.default_rng(0)
    for first, face in enumerate(faces):
        image = Image.open(io.BytesIO(face)).convert("RGB")
        for number in range(first, count, len(faces)):
            left, top, right, bottom = random.uniform(0, 0.2, 4) * image.width
            box = (left, top, image.width - right, image.height - bottom)
            crop = image.resize((48, 48), Image.Resampling.BILINEAR, box)
            crop.save(bench.scratch / f"{number}.jpg", quality=95)


def large_corpus(bench: Bench) -> Comparison:
    """The peak memory in the table is to be set beside the size of the prepared faces."""
    count = round(300_000 * bench.scale)
    _write_many_faces(bench, count)
    table = _table(bench.scratch / "samples.csv", count)

    def check(found: dict, _: None) -> str:
        assert found["samples"] == count
        return f"the cache holds {_cache_bytes() / 1e9:.1f} GB"

    ours = partial(_check, "table", table, "--input", "faces", "--set", "size=96")
    return Comparison(f"`fer check` on {count:,} faces of 96 pixels", ours, check)


def near_duplicates(bench: Bench) -> Comparison:
    count = round(300_000 * bench.scale)
    _write_many_faces(bench, count)
    originals = np.arange(count // 100)
    copies = count - 1 - originals
    for original, copy in zip(originals, copies, strict=True):
        smaller = Image.open(bench.scratch / f"{original}.jpg").resize((32, 32))
        smaller.save(bench.scratch / f"{copy}.jpg", quality=75)
    samples = read("table", [_table(bench.scratch / "samples.csv", count)], input="faces")
    corpus = prepare_corpus(samples, [Recipe(input="faces", size=48)])

    def check(groups: np.ndarray, _: None) -> str:
        caught = np.mean(groups[originals] == groups[copies])
        assert caught >= 0.95, f"only {caught:.1%} of the copies are found"
        return f"{caught:.1%} of {len(copies):,} smaller JPEG copies are found"

    work = f"Hashing {count:,} prepared faces and finding their copies"
    return Comparison(work, partial(same_image_groups, corpus), check)


ROWS = {
    "cache-one-more": one_more_row,
    "cache-protocol": second_protocol,
    "cache-large": large_corpus,
    "near-duplicates": near_duplicates,
}
