"""These tests run on a CUDA GPU, or else on a simulated one.

FER_CUDA_SIMULATOR names the folder that holds `fake_cuda.py`. The simulator changes torch for good,
so set that variable only for a process that runs this folder alone.
"""

import logging
import os
from collections import Counter
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from torch.utils._python_dispatch import _disable_current_modes

import fer
from fer.training.trainer import FoldTrainer


@dataclass
class Gpu:
    """What a test saw the device do.

    Attributes:
        simulator: None on a real device.
        stacks: How many folds each trainer on the device had.
    """

    simulator: object
    stacks: list[int] = field(default_factory=list)
    replays: int = 0

    @contextmanager
    def aside(self):
        """Hide the simulator from work on the CPU that it would confuse, such as tracing."""
        hidden = patch.object(torch.cuda, "is_available", lambda: False)
        with _disable_current_modes(), hidden if self.simulator else nullcontext():
            yield

    @property
    def syncs(self):
        """The operations that made the host wait, and how often."""
        if self.simulator is None:
            pytest.skip("only the simulator counts waits")
        return Counter(self.simulator.syncs)


@contextmanager
def simulated(gpus):
    # These must see the real torch.cuda when they are imported.
    import lightning  # noqa: F401
    from fake_cuda import fake_cuda

    with (
        fake_cuda(gpus) as simulator,
        patch.object(torch.Tensor, "pin_memory", lambda tensor, *_: tensor),
    ):
        yield simulator


@pytest.fixture
def gpus():
    """How many GPUs a test needs. Parametrise it to ask for more."""
    return 1


@pytest.fixture(autouse=True)
def gpu(gpus, request, monkeypatch, tmp_path, caplog):
    if torch.cuda.is_available():
        if torch.cuda.device_count() < gpus:
            pytest.skip(f"needs {gpus} GPUs")
        device = nullcontext()
        # Folds stay in this process, where they can be watched.
        monkeypatch.setattr("fer.workflows.comparison.gpu_count", lambda name: int(name != "cpu"))
    elif folder := os.environ.get("FER_CUDA_SIMULATOR"):
        if any(Path(__file__).parent not in item.path.parents for item in request.session.items):
            pytest.skip("the simulator needs a process of its own: pytest tests/gpu")
        monkeypatch.syspath_prepend(folder)
        device = simulated(gpus)
    else:
        pytest.skip("there is no CUDA GPU, and FER_CUDA_SIMULATOR is not set")
    monkeypatch.chdir(tmp_path)
    caplog.set_level(logging.INFO, "fer")
    with device as simulator, pytest.MonkeyPatch.context() as watching:
        seen, start, replay = Gpu(simulator), FoldTrainer.__init__, torch.cuda.CUDAGraph.replay

        def started(trainer, steps, feed, *more):
            seen.stacks += [len(steps)] * (feed.device.type == "cuda")
            start(trainer, steps, feed, *more)

        def replayed(graph):
            seen.replays += 1
            replay(graph)

        watching.setattr(FoldTrainer, "__init__", started)
        watching.setattr(torch.cuda.CUDAGraph, "replay", replayed)
        yield seen
        torch.cuda.set_device(0)
    assert not (simulator and simulator.problems), dict(simulator.problems)


@pytest.fixture(scope="session")
def stills(make_table, tmp_path_factory):
    """Three subjects' faces, with classes, action units, numbers and a second view."""
    path = make_table(tmp_path_factory.mktemp("stills"), subjects=3)
    table = pd.read_csv(path, dtype=str)
    table["action_units"] = table["label"].map({"happy": "6+12", "neutral": "1", "sad": "1+4"})
    table["valence"] = table["label"].map({"happy": 70, "neutral": 0, "sad": -60})
    table["path depth"] = np.roll(table["path"], 1)
    table.to_csv(path, index=False)
    return path


@pytest.fixture(scope="session")
def clips(tmp_path_factory):
    """Two subjects' clips, whose lower part slides left or right."""
    folder, random, rows = tmp_path_factory.mktemp("clips"), np.random.default_rng(0), []
    for subject, way in np.ndindex(2, 2):
        (clip := folder / f"{subject}-{way}").mkdir()
        noise = Image.fromarray(random.integers(0, 256, (8, 8, 3), np.uint8))
        pixels = np.asarray(noise.resize((64, 64)))
        for index in range(5):
            moved = np.vstack([pixels[:40], np.roll(pixels[40:], index * (2 * way - 1), 1)])
            Image.fromarray(moved).save(clip / f"{index}.png")
        rows.append((clip.name, "ab"[way], subject, 0, 3, 4))
    columns = ["path", "label", "subject", "onset", "apex", "offset"]
    pd.DataFrame(rows, columns=columns).to_csv(folder / "samples.csv", index=False)
    return folder / "samples.csv"


@pytest.fixture
def evaluate(stills):
    """Return a function that gives a method's (samples, outputs) scores, leaving subjects out."""
    runs = count()

    def scores(method, table=stills, device="cuda", **options):
        options = {"input": "faces", "split": "loso", "workers": 1} | options
        options["out"] = str(next(runs))  # a finished run would be read, not repeated
        run = fer.evaluate("table", table, method=method, device=device, **options)
        found = run.predictions.filter(regex="^(score_|predicted_valence)").to_numpy()
        assert found.size and np.isfinite(found).all()
        return found

    return scores


@pytest.fixture
def train(stills):
    def model(method, out="m.safetensors", table=stills, **options):
        options = {"input": "faces", "device": "cuda"} | options
        return fer.train("table", table, out=out, method=method, **options)

    return model
