"""Live prediction, windows over a long video, and an exported model in int8."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import fer
from benchmarks.harness import Bench, Comparison
from fer.deploy.onnx_model import OnnxModel
from fer.prepare.faces import crop
from fer.prepare.video import open_video


def _video(bench: Bench) -> Path:
    return bench.data / "videos" / "expressions.mp4"


def _changes(labels: list[str]) -> int:
    return int(np.sum(np.array(labels[1:]) != labels[:-1]))


def live(bench: Bench) -> Comparison:
    path, model = _video(bench), fer.load()

    def ours() -> list[str]:
        camera = model.live(smooth=0.3)
        steps = (camera.step(frame.rgb(), frame.time) for frame in open_video(path))
        return [face.predicted for step in steps for face in step.faces]

    def check(labels: list[str], _: Any) -> str:
        raw = _changes([face.predicted for one in model.stream(path) for face in one.faces])
        assert _changes(labels) <= raw / 2
        return f"{_changes(labels)} changes of label, and {raw} without smoothing"

    work = "`live(smooth=0.3).step` on `expressions.mp4`, with decoding"
    return Comparison(work, ours, check, items=(len(open_video(path).numbers), "frames"))


def windows(bench: Bench) -> Comparison:
    table, path = bench.data / "megc2019-flow" / "samples.csv", _video(bench)
    out = bench.scratch / "flow.safetensors"
    fer.train("table", table, input="flow", method="ststnet", settings={"epochs": 1}, out=out)
    model, frames = (
        fer.load(fer.export(out, out.with_suffix(".onnx"))),
        len(open_video(path).numbers),
    )

    def ours() -> list[int | None]:
        return [window.last_frame for window in model.stream(path, window=0.5) if window.faces]

    def check(ends: list[int | None], _: Any) -> str:
        assert ends[-1] == frames - 1
        return f"{len(ends)} windows"

    work = "A flow model in windows of 0.5 s over `expressions.mp4`"
    return Comparison(work, ours, check, items=(frames, "frames"))


def int8(bench: Bench) -> Comparison:
    table, out = bench.data / "london" / "samples.csv", bench.scratch / "resnet.safetensors"
    settings = {"backbone": "resnet18", "resolution": 112, "freeze": "none", "epochs": 6}
    fer.train("table", table, method="timm-softmax", settings=settings, out=out)
    exact = OnnxModel(fer.export(out, bench.scratch / "float32.onnx"))
    small = OnnxModel(
        fer.export(
            out,
            bench.scratch / "int8.onnx",
            precision="int8",
            check=("table", table),
            allow_loss=True,
        )
    )
    (recipe,) = exact.info.preparation
    photos = fer.load().stream(bench.data / "london", keep_images=True)
    crops = [
        crop(p.image, f.detection, recipe.size)
        for p in photos
        for f in p.faces
        if f.detection and p.image is not None
    ]
    faces = crops * max(round(5 * bench.scale), 1)

    def labels(model: OnnxModel) -> np.ndarray:
        return np.array([model.scores({recipe: face[None]}).argmax() for face in faces])

    def check(ours: np.ndarray, usual: np.ndarray) -> str:
        assert np.mean(ours == usual) > 0.95
        return f"{np.mean(ours == usual):.0%} of labels the same"

    work = "A fine-tuned ResNet-18 at 112 pixels in int8, one face at a time"
    return Comparison(
        work,
        partial(labels, small),
        check,
        partial(labels, exact),
        "float32",
        items=(len(faces), "faces"),
    )


ROWS = {"live": live, "windows": windows, "int8": int8}
