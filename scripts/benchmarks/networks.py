"""Image networks at RaFD's size, against a stock Lightning `Trainer` at the same precision."""

import logging
import os
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

import fer
from benchmarks.harness import Bench, Comparison, NeedsGPU
from fer.core.modelfile import ModelFile
from fer.synthetic.corpora import write_rafd
from fer.training.settings import Execution
from fer.training.step import uses_bfloat16

_BASELINE_FOLDS = 3
_MOST_WORKERS = 12
_TOLERANCE = 0.15  # between accuracies, which come from other random numbers


def _rafd(bench: Bench) -> Path:
    return write_rafd(bench.scratch / "rafd", subjects=max(4, round(67 * bench.scale)))


def _epochs(bench: Bench, on_gpu: int) -> int:
    return 2 if bench.device == "cpu" else max(1, round(on_gpu * bench.scale))


def _workers(bench: Bench) -> int:
    return 0 if bench.device == "cpu" else min(_MOST_WORKERS, os.cpu_count() or 1)


def _stock(bench: Bench, method: str, data: Any, settings: dict[str, Any]) -> np.ndarray:
    """Train on the datamodule's fold, and return whether each of its test samples is right."""
    from lightning import Trainer

    logging.getLogger("lightning.pytorch").setLevel(logging.ERROR)
    device, module = torch.device(bench.device), fer.lightning_module(method, data, **settings)
    with warnings.catch_warnings(action="ignore"):
        trainer = Trainer(
            accelerator=device.type,
            devices=1 if device.index is None else [device.index],
            precision="bf16-mixed" if uses_bfloat16(Execution(), device) else "32-true",
            max_epochs=settings["epochs"],
            barebones=True,
        )
        trainer.fit(module, data)
        batches: Any = trainer.predict(module, data)
    return np.concatenate(batches).argmax(1) == data.samples.labels[data.job.test]


def _similar(own: float, theirs: float) -> str:
    assert abs(own - theirs) < _TOLERANCE, f"accuracy {own:.2f} against {theirs:.2f}"
    return f"synthetic accuracy {own:.2f} and {theirs:.2f}"


def fusion(bench: Bench, frozen: bool) -> Comparison:
    work = f"`fusion-softmax` LOSO, {'frozen' if frozen else 'fine-tuned'}"
    method = "fusion-softmax"
    if bench.device == "cpu" and not frozen and bench.scale >= 1:
        raise NeedsGPU(
            work,
        )
    settings: dict[str, Any] = {
        "weights": str(bench.data / "weights" / "alexnet_conv1-5.safetensors"),
        "epochs": _epochs(bench, 10),
    }
    settings |= {"freeze": "all"} if frozen else {"freeze": "none", "backbone_learning_rate": 1e-4}
    root = _rafd(bench)
    data = partial(
        fer.RaFDDataModule, root, split="loso", validation=0, num_workers=_workers(bench)
    )
    folds = len(data().folds)  # this also prepares the faces, for both sides

    def baseline() -> dict[str, bool]:
        right: dict[str, bool] = {}
        for fold in map(data, range(_BASELINE_FOLDS)):
            ids = [fold.samples.rows[row].id for row in fold.job.test]
            right.update(zip(ids, _stock(bench, method, fold, settings), strict=True))
        return right

    def ours() -> Any:
        run = fer.evaluate(
            "rafd", root, method=method, split="loso", device=bench.device, settings=settings
        )
        return run.predictions.set_index("sample")

    def check(rows: Any, usual: dict[str, bool]) -> str:
        rows = rows.loc[list(usual)]
        own = (rows["label"] == rows["predicted"]).mean()
        return _similar(own, sum(usual.values()) / len(usual)) + " on those folds"

    work += f", {len(data().samples):,} images, {folds} folds, {settings['epochs']} epochs"
    name = f"Stock Lightning per fold, scaled from {_BASELINE_FOLDS} folds"
    return Comparison(work, ours, check, baseline, name, folds / _BASELINE_FOLDS)


def resnet(bench: Bench) -> Comparison:
    work = "`fer train` of ResNet-18 from scratch, 112 px, batch 64"
    if bench.device == "cpu" and bench.scale >= 1:
        raise NeedsGPU(
            work,
        )
    loading: dict[str, Any] = {"size": 112, "batch_size": 64}
    settings = loading | {"resolution": 112, "weights": "none", "freeze": "none", "rotate": 10}
    settings["epochs"] = _epochs(bench, 150)
    root, split, workers = _rafd(bench), "holdout:0.1", _workers(bench)
    data = fer.RaFDDataModule(root, split=split, validation=0, num_workers=workers, **loading)
    work += f", {len(data.job.train):,} images, {settings['epochs']} epochs"  # prepares the faces

    def ours() -> float:
        options: dict[str, Any] = {"settings": settings, "split": split, "device": bench.device}
        model = fer.train("rafd", root, out="m.safetensors", method="timm-softmax", **options)
        return ModelFile.open(model).info.training["validation"]["accuracy"]

    def baseline() -> float:
        return _stock(bench, "timm-softmax", data, settings).mean()

    name = f"Stock Lightning, {workers} workers, no validation or checkpoints"
    return Comparison(work, ours, _similar, baseline, name)


ROWS = {
    "fusion-frozen": partial(fusion, frozen=True),
    "fusion-fine-tuned": partial(fusion, frozen=False),
    "resnet18": resnet,
}
