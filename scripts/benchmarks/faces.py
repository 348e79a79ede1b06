"""Preparing photos, and predicting with the shipped model."""

import io
import subprocess
import sys
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image

from benchmarks.harness import Bench, Comparison
from fer.core.modelfile import DEFAULT_MODEL, find_model
from fer.core.recipe import Recipe
from fer.core.samples import Sample, Samples
from fer.core.targets import Classes
from fer.deploy.onnx_model import OnnxModel
from fer.prepare.corpus import prepare_corpus
from fer.prepare.detectors import load_detector
from fer.prepare.faces import crop
from fer.prepare.video import open_video
from fer.workflows.predict import load


def _london(bench: Bench) -> list[Path]:
    return sorted((bench.data / "london").glob("*/*.jpg"))


def _portraits(bench: Bench, count: int) -> list[Path]:
    """Write the London photos at RaFD's size, over and over, each file with bytes of its own."""
    encoded = []
    for path in _london(bench):
        file = io.BytesIO()
        portrait = Image.open(path).resize((1024, 1024)).crop((171, 0, 852, 1024))
        portrait.save(file, "JPEG", quality=90, comment="########")
        encoded.append(file.getvalue())
    paths = [bench.scratch / f"{index}.jpg" for index in range(count)]
    for index, path in enumerate(paths):
        path.write_bytes(encoded[index % len(encoded)].replace(b"########", b"%08d" % index, 1))
    return paths


def prepare_photos(bench: Bench) -> Comparison:
    paths, recipe = _portraits(bench, round(1608 * bench.scale)), Recipe()
    rows = tuple(Sample(path.name, path, "face") for path in paths)

    def ours() -> np.ndarray:
        corpus = prepare_corpus(
            Samples("photos", "all", "photos", Classes(names=("face",)), rows), [recipe]
        )
        return np.array(corpus.arrays[recipe].data)

    def baseline() -> np.ndarray:
        detector = load_detector(recipe.detector)
        images = (np.asarray(Image.open(path).convert("RGB")) for path in paths)
        return np.array([crop(image, detector.detect(image)[0], recipe.size) for image in images])

    def check(crops: np.ndarray, reference: np.ndarray) -> str:
        worst = max(cv2.absdiff(a, b).mean() for a, b in zip(crops, reference, strict=True))
        assert worst < 2, f"a crop differs by {worst:.1f} grey levels"
        return f"each crop within {worst:.1f} grey levels"

    work = f"Preparing {len(paths):,} photos of 681x1024"
    usual = "Full-size decode and the same detector's full search, one by one"
    return Comparison(work, ours, check, baseline, usual, items=(len(paths), "photos"))


def predict_video(bench: Bench) -> Comparison:
    path = bench.data / "videos" / "expressions.mp4"
    frames = len(open_video(path).numbers)

    def check(counts: list[int], _: Any) -> str:
        share = counts.count(1) / frames
        assert len(counts) == frames and share >= 0.98, f"one face in {share:.1%} of frames"
        return f"exactly one face in {share:.1%} of frames"

    return Comparison(
        "Predicting `expressions.mp4`: loading, decoding, detection and the shipped model",
        lambda: [len(prediction.faces) for prediction in load().stream(path)],
        check,
        items=(frames, "frames"),
    )


def onnx_per_face(bench: Bench) -> Comparison:
    path, count = find_model(DEFAULT_MODEL, ".onnx"), round(3000 * bench.scale)
    (recipe,) = OnnxModel(path).info.preparation
    faces = np.random.default_rng(0).integers(0, 256, (50, *recipe.shape), np.uint8)

    def ours() -> np.ndarray:
        model = OnnxModel(path)
        return np.vstack([model.scores({recipe: faces[None, i % 50]}) for i in range(count)])

    def check(scores: np.ndarray, _: Any) -> str:
        error = np.abs(scores[:50] - OnnxModel(path).scores({recipe: faces[:count]})).max()
        assert error < 1e-5
        return f"within {error:.0e} of one batch"

    work = "The shipped ONNX model, one face at a time"
    return Comparison(work, ours, check, items=(count, "faces"))


def predict_command(bench: Bench) -> Comparison:
    command = [sys.executable, "-m", "fer", "predict", str(_london(bench)[0])]

    def check(output: str, _: Any) -> str:
        _, row = output.splitlines()
        assert not row.endswith(","), "no face was found"
        return "one face"

    return Comparison(
        "`fer predict photo.jpg`", lambda: subprocess.check_output(command, text=True), check
    )


ROWS = {
    "prepare-photos": prepare_photos,
    "predict-video": predict_video,
    "onnx-per-face": onnx_per_face,
    "predict-command": predict_command,
}
