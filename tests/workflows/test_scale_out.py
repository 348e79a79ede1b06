"""Wherever the folds run, the predictions are those of a single process."""

import os
import subprocess
import sys
import time

import joblib
import pandas as pd
import pytest
import torch
from sklearn.linear_model import RidgeClassifier

import fer
from fer.core.errors import UserError
from fer.evaluation import worker
from fer.evaluation.pool import WorkerPool

EXPERIMENT = {
    "input": "faces",
    "methods": ["hog+svm", "dct-softmax"],
    "seeds": 2,
    "settings": {"epochs": 3, "dropout": 0.3},
}


@pytest.fixture
def alone(face_table):
    return fer.evaluate("table", face_table, out="alone", workers=1, **EXPERIMENT).predictions


@pytest.mark.parametrize("first", [0, 1])
def test_shards_counted_from_0_or_1(face_table, alone, first):
    shards = [(index, 3) for index in range(first, first + 3)]
    runs = [fer.evaluate("table", face_table, out="a", shard=s, **EXPERIMENT) for s in shards]
    assert [run.finished for run in runs] == [False, False, True]
    pd.testing.assert_frame_equal(runs[2].predictions, alone, check_exact=True)


def test_local_workers_and_the_loss_of_one(face_table, alone, tmp_path):
    run = fer.evaluate("table", face_table, out="a", workers=2, **EXPERIMENT)
    pd.testing.assert_frame_equal(run.predictions, alone, check_exact=True)
    parent, died = os.getpid(), tmp_path / "died"

    class DiesOnce(RidgeClassifier):
        def fit(self, rows, labels):
            if os.getpid() != parent and not died.exists():
                died.touch()
                os._exit(1)
            return super().fit(rows, labels)

    options = {"input": "faces", "split": "leave-one-video-out", "workers": 2}
    run = fer.evaluate("table", face_table, methods=[DiesOnce()], **options)
    assert died.exists() and len(run.predictions) == 24


def test_a_real_local_ray_instance(face_table, alone, monkeypatch, tmp_path):
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # keeps every socket on loopback
    # Without this file Ray asks cloud metadata addresses where it runs, even with statistics off.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("{}")
    monkeypatch.setenv("HOME", str(tmp_path))
    import ray

    ray.init("local", num_cpus=1, include_dashboard=False, object_store_memory=10**8)
    try:
        assert ray.util.get_node_ip_address() == "127.0.0.1"
        run = fer.evaluate("table", face_table, out="a", backend="ray", **EXPERIMENT)
    finally:
        ray.shutdown()
    pd.testing.assert_frame_equal(run.predictions, alone, check_exact=True)


def gpus_of_workers(pool, folder, workers):
    """Return the visible GPUs and the share of one, for each of the pool's workers."""
    folder.mkdir()

    def report(_):
        (folder / str(os.getpid())).touch()
        deadline = time.monotonic() + 120
        while len(list(folder.iterdir())) < workers and time.monotonic() < deadline:
            time.sleep(0.01)  # so that every worker gets an item
        return os.environ["CUDA_VISIBLE_DEVICES"], worker.gpu_share()

    return sorted(found for _, found in pool.map(report, range(workers), True))


def test_gpus_are_dealt_evenly_for_every_method_and_hidden_from_cpu_work(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,6")
    pool, dealt = WorkerPool(workers=3, gpus=2), [("4", 0.5), ("4", 0.5), ("6", 1.0)]
    assert gpus_of_workers(pool, tmp_path / "first", 3) == dealt
    assert gpus_of_workers(pool, tmp_path / "second", 3) == dealt
    monkeypatch.setattr(joblib, "cpu_count", lambda: 2)
    monkeypatch.setattr("fer.evaluation.pool._WARM_UP", 0)
    monkeypatch.setattr("fer.evaluation.pool._WORTH_STARTING_WORKERS", 0)
    seen = WorkerPool(gpus=1).map(
        lambda _: os.environ["CUDA_VISIBLE_DEVICES"], range(3), True, needs_gpu=False
    )
    assert dict(seen) == {0: "4,6", 1: "-1", 2: "-1"}  # the first item is timed in this process
    assert worker.gpu_share() == 1


def test_workers_on_a_named_gpu_select_it_and_share_it(tmp_path, monkeypatch):
    selected = []
    monkeypatch.setattr(torch.cuda, "set_device", selected.append)
    monkeypatch.setattr(worker, "_gpu_share", 1.0)
    monkeypatch.setattr(worker, "keep_freed_memory", lambda: None)
    worker.start_worker(worker.WorkerSetup(os.getpid(), 4, "cuda:1", (), tmp_path))
    assert selected == ["cuda:1"] and worker.gpu_share() == 0.25


def test_ray_refuses_a_named_gpu():
    with pytest.raises(UserError, match="Ray chooses"):
        list(WorkerPool("ray", gpus=1, device="cuda:1").map(abs, [1], True))


def test_little_work_starts_no_worker():
    found = WorkerPool().map(lambda _: os.getpid(), range(50), True)
    assert {pid for _, pid in found} == {os.getpid()}


def test_a_killed_command_ends_as_an_unbroken_one(face_table, alone, tmp_path):
    command = [
        sys.executable,
        "-m",
        "fer",
        "evaluate",
        "--config",
        "alone/config.yaml",
        "--out",
        "a",
    ]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None and len(list(tmp_path.glob("a/folds/*/dct*/*.json"))) < 3:
            time.sleep(0.005)
        process.kill()
    assert len(list(tmp_path.glob("a/folds/*/dct*/*.json"))) >= 3  # it didn't just crash
    run = fer.evaluate(config="alone/config.yaml", out="a")
    pd.testing.assert_frame_equal(run.predictions, alone, check_dtype=False)
