"""The GPU rows of the benchmarks run, both sides and the check, at a tiny size."""

import shutil
from functools import partial

import pytest
from benchmarks import networks, ststnet
from benchmarks.harness import Bench

from fer.synthetic.corpora import write_rafd

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def test_ststnet(gpu, cli, stills, tmp_path, monkeypatch):
    shutil.copytree(stills.parent, tmp_path / "megc2019-flow")
    row = ststnet.loso(Bench(tmp_path, tmp_path, "cuda:0", scale=0.2))
    usual = row.baseline()
    with monkeypatch.context() as here:  # another process would have no simulator
        here.setattr(ststnet.subprocess, "run", lambda command, **_: cli(*command[3:]))
        assert "training alone" in row.check(row.ours(), usual)
    assert gpu.stacks == [3] and gpu.replays == 40 - 3


@pytest.mark.parametrize(("name", "stack"), [("resnet18", 1), ("fusion-frozen", 4)])
def test_image_networks(gpu, random_alexnet, tmp_path, monkeypatch, name, stack):
    (tmp_path / "weights").mkdir()
    shutil.copy(random_alexnet, tmp_path / "weights" / "alexnet_conv1-5.safetensors")
    monkeypatch.setattr(networks, "write_rafd", partial(write_rafd, gazes=1))
    monkeypatch.setattr(networks, "_MOST_WORKERS", 0)
    monkeypatch.setattr(networks, "_BASELINE_FOLDS", 1)
    # After one step, two accuracies on eight faces needn't be alike.
    monkeypatch.setattr(networks, "_TOLERANCE", 1)
    row = networks.ROWS[name](Bench(tmp_path, tmp_path, "cuda:0", scale=0.001))
    assert "synthetic accuracy" in row.check(row.ours(), row.baseline())
    assert gpu.stacks == [stack]
