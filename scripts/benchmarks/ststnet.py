"""STSTNet under LOSO: the whole `fer evaluate` command against the usual training script."""

import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.data import DataLoader, TensorDataset, WeightedRandomSampler

from benchmarks.harness import Bench, Comparison
from fer.core.recipe import Recipe
from fer.core.run import Run
from fer.core.settings import read_document
from fer.datasets.catalog import read
from fer.methods.documents import presets
from fer.prepare.flow import read_flow_map
from fer.training.optimisers import rate_factor
from fer.training.settings import Augmentation, Budget, Optimisation


class TrainSettings(Budget, Augmentation, Optimisation):
    """The keys of the preset, for the usual script."""


class UsualSTSTNet(nn.Module):
    """The three streams, as the paper draws them."""

    def __init__(self) -> None:
        super().__init__()
        self.streams = nn.ModuleList(
            nn.Sequential(
                nn.Conv2d(3, filters, 3, padding=2),
                nn.ReLU(),
                nn.BatchNorm2d(filters),
                nn.MaxPool2d(3, 3, padding=1),
                nn.Dropout(0.5),
            )
            for filters in (3, 5, 8)
        )
        self.output = nn.Linear(400, 3)

    def forward(self, flow: Tensor) -> Tensor:
        maps = torch.cat([stream(flow) for stream in self.streams], 1)
        return self.output(functional.avg_pool2d(maps, 2).flatten(1))


def _augment(flow: Tensor, recipe: TrainSettings) -> Tensor:
    """Mirror, zoom and shift a whole batch, which is quicker than a transform per sample."""
    side, zoom, *shift = torch.rand(4, len(flow), device=flow.device) * 2 - 1
    side, zoom, zero = side.sign(), 1 + recipe.zoom * zoom, torch.zeros_like(zoom)
    x, y = (2 * recipe.shift * part for part in shift)
    theta = torch.stack([zoom * side, zero, x, zero, zoom, y], 1).view(-1, 2, 3)
    grid = functional.affine_grid(theta, list(flow.shape), align_corners=False)
    flow = functional.grid_sample(flow, grid, padding_mode="border", align_corners=False)
    flow[:, 0] *= side[:, None, None]
    return flow


def _train(
    flow: Tensor, labels: Tensor, recipe: TrainSettings, workers: int, device: str
) -> nn.Module:
    sampler = WeightedRandomSampler((1 / labels.bincount()[labels]).tolist(), len(labels))
    loader = DataLoader(
        TensorDataset(flow, labels),
        recipe.batch_size,
        sampler=sampler,
        num_workers=workers,
        persistent_workers=workers > 0,
        pin_memory=device != "cpu",
        multiprocessing_context="fork" if workers else None,
    )
    network, steps = UsualSTSTNet().to(device), recipe.epochs * len(loader)
    optimizer = torch.optim.AdamW(network.parameters(), recipe.learning_rate)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda i: rate_factor(i, steps, recipe))
    for _ in range(recipe.epochs):
        for batch, targets in loader:
            outputs = network(_augment(batch.to(device, non_blocking=True), recipe))
            optimizer.zero_grad()
            functional.cross_entropy(outputs, targets.to(device, non_blocking=True)).backward()
            optimizer.step()
            schedule.step()
    return network.eval()


def loso(bench: Bench) -> Comparison:
    table, on_gpu = bench.data / "megc2019-flow" / "samples.csv", bench.device != "cpu"
    recipe = TrainSettings.pick(read_document(presets()["ststnet"]))
    epochs = max(1, round((200 if on_gpu else recipe.epochs) * bench.scale))
    recipe = recipe.model_copy(update={"epochs": epochs})
    samples = read("table", [table], input="flow")
    maps = [read_flow_map(sample, Recipe(input="flow", clip="flow")) for sample in samples]
    flow = torch.from_numpy(np.stack(maps)).permute(0, 3, 1, 2).contiguous()
    labels, people = torch.from_numpy(samples.labels), np.unique(samples.people)
    timed = people[::6]

    def seconds_with(workers: int) -> float:
        started = time.perf_counter()
        _train(
            flow,
            labels,
            recipe.model_copy(update={"epochs": min(epochs, 10)}),
            workers,
            bench.device,
        )
        return time.perf_counter() - started

    seconds_with(0)
    workers = min((0, 1, 2, 4), key=seconds_with)

    def baseline() -> tuple[int, float, dict[str, str]]:
        predicted, started = {}, time.perf_counter()
        for person in timed:
            test = samples.people == person
            network = _train(flow[~test], labels[~test], recipe, workers, bench.device)
            chosen = network(flow[test].to(bench.device)).argmax(1).tolist()
            for row, label in zip(np.flatnonzero(test), chosen, strict=True):
                predicted[samples.rows[row].id] = samples.classes[label]
        return workers, (time.perf_counter() - started) * len(people) / len(timed), predicted

    def ours() -> None:
        words = f"--input flow --method ststnet --set epochs={epochs} --device {bench.device}"
        command = [sys.executable, "-m", "fer", "evaluate", "table", str(table), *words.split()]
        subprocess.run([*command, "--out", "run"], check=True, capture_output=True)

    def check(_: None, usual: Any) -> str:
        best_workers, seconds, predicted = usual
        rows = pd.read_csv("run/predictions.csv", index_col="sample").loc[list(predicted)]
        theirs = np.array(list(predicted.values()))
        right = [(rows["label"] == answers).mean() for answers in (rows["predicted"], theirs)]
        same = (rows["predicted"] == theirs).mean()
        assert same > 0.75 and abs(right[0] - right[1]) < 0.1, f"{same:.0%} agree; accuracy {right}"
        training = Run.open(Path("run")).info.methods["ststnet"].seconds
        # On a GPU, importing torch and starting CUDA are much of the command's time.
        alone = f"; training alone took {training:.1f} s, {seconds / training:.0f}x" * on_gpu
        return (
            f"{same:.0%} of {len(rows)} predictions equal, with other random numbers; accuracy "
            f"{right[0]:.2f} and {right[1]:.2f}; {best_workers} workers were fastest{alone}"
        )

    return Comparison(
        f"STSTNet LOSO, {len(flow)} clips, {len(people)} folds, {epochs} epochs, the whole command",
        ours,
        check,
        baseline,
        f"Plain PyTorch fold by fold, scaled from {len(timed)} folds",
        len(people) / len(timed),
    )


ROWS = {"ststnet-loso": loso}
