"""Wherever the folds run, the predictions are those of a single process."""

import os
import subprocess
import sys
import time

import pandas as pd
import pytest
from filelock import FileLock
from sklearn.linear_model import RidgeClassifier

import fer
from fer.evaluation import worker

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
    assert runs[:2] == [None, None]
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


def test_each_worker_claims_a_gpu_of_its_own(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,6")
    monkeypatch.setattr(worker, "_held", [])
    with FileLock(tmp_path / "0"):
        worker.claim_gpu(str(tmp_path), 2)
    assert os.environ["CUDA_VISIBLE_DEVICES"] == "6"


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
    run = fer.evaluate(config="alone/config.yaml", out="a")
    pd.testing.assert_frame_equal(run.predictions, alone, check_dtype=False)
