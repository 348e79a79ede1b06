"""Image networks at RaFD's size: `fer.evaluate` against a stock Lightning `Trainer` per fold."""

import logging
import os
import warnings
from functools import partial
from typing import Any

import numpy as np

import fer
from benchmarks.harness import Bench, Comparison, NeedsGPU
from fer.synthetic.corpora import write_rafd

_BASELINE_FOLDS = 3


def _against_lightning(
    bench: Bench, work: str, target: str, method: str, split: str, settings: dict[str, Any]
) -> Comparison:
    from lightning import Trainer

    logging.getLogger("lightning.pytorch").setLevel(logging.ERROR)
    root = write_rafd(bench.scratch / "rafd", subjects=max(4, round(67 * bench.scale)))
    workers = (
        min(12, os.cpu_count() or 1) if bench.device != "cpu" else 0
    )  # a CPU has none to spare
    loading = {key: settings[key] for key in ("batch_size", "size") if key in settings}
    data = partial(
        fer.RaFDDataModule, root, split=split, validation=0, num_workers=workers, **loading
    )
    folds = len(data().folds)  # this also prepares the faces, for both sides
    timed = min(_BASELINE_FOLDS, folds)

    def baseline() -> dict[str, bool]:
        right = {}
        for fold in map(data, range(timed)):
            module = fer.lightning_module(method, fold, **settings)
            trainer = Trainer(
                accelerator=bench.device.partition(":")[0],
                devices=1,
                max_epochs=settings["epochs"],
                barebones=True,
            )
            with warnings.catch_warnings(action="ignore"):
                trainer.fit(module, fold)
                batches: Any = trainer.predict(module, fold)
            for row, label in zip(fold.job.test, np.concatenate(batches).argmax(1), strict=True):
                right[fold.samples.rows[row].id] = label == fold.samples.labels[row]
        return right

    def ours() -> Any:
        run = fer.evaluate(
            "rafd", root, method=method, split=split, device=bench.device, settings=settings
        )
        return run.predictions.set_index("sample")

    def check(rows: Any, usual: dict[str, bool]) -> str:
        rows = rows.loc[list(usual)]
        own, theirs = (rows["label"] == rows["predicted"]).mean(), np.mean(list(usual.values()))
        assert abs(own - theirs) < 0.15, f"accuracy {own:.2f} against {theirs:.2f}"
        return f"synthetic accuracy {own:.2f} and {theirs:.2f} on those folds"

    name = "Stock Lightning" + (f" per fold, scaled from {timed} folds" if timed < folds else "")
    work += f", {len(data().samples):,} images, {folds} folds, {settings['epochs']} epochs"
    return Comparison(work, target, ours, check, baseline, name, folds / timed)


def fusion(bench: Bench, frozen: bool) -> Comparison:
    work = f"`fusion-softmax` LOSO, {'frozen' if frozen else 'fine-tuned'}"
    target, on_cpu = "20x" if frozen else "5x", bench.device == "cpu"
    if on_cpu and not frozen and bench.scale >= 1:
        raise NeedsGPU(work, target)
    settings = {
        "weights": str(bench.data / "weights" / "alexnet_conv1-5.safetensors"),
        "freeze": "all" if frozen else "none",
        "epochs": 2 if on_cpu else 30,
    }
    tuned = {} if frozen else {"backbone_learning_rate": 1e-4}
    return _against_lightning(bench, work, target, "fusion-softmax", "loso", settings | tuned)


def resnet(bench: Bench) -> Comparison:
    work, on_cpu = "ResNet-18 training, 112 px, batch 64", bench.device == "cpu"
    if on_cpu and bench.scale >= 1:
        raise NeedsGPU(work, "3x")
    settings = {"size": 112, "resolution": 112, "batch_size": 64, "freeze": "none", "rotate": 10}
    settings["epochs"] = 2 if on_cpu else 200
    return _against_lightning(bench, work, "3x", "timm-softmax", "holdout:0.1", settings)


ROWS = {
    "fusion-frozen": partial(fusion, frozen=True),
    "fusion-fine-tuned": partial(fusion, frozen=False),
    "resnet18": resnet,
}
