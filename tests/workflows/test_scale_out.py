"""Wherever the folds run, the predictions are those of a single process."""

import gc
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import weakref
from importlib import import_module
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.linear_model import RidgeClassifier

import fer
from fer.core.errors import UserError
from fer.core.method import Cluster
from fer.core.modelfile import ModelFile
from fer.evaluation import worker
from fer.evaluation.pool import WorkerPool
from fer.evaluation.shared_function import SharedFunction
from fer.methods.network import NetworkMethod
from fer.training import journal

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


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr("fer.evaluation.pool._WARM_UP", 0)
    monkeypatch.setattr("fer.evaluation.pool._WORTH_STARTING_WORKERS", 0.01)
    monkeypatch.setattr(joblib, "cpu_count", lambda: 2)


def first_waits_for_the_others(folder, then):
    def work(item):
        (folder / str(item)).touch()
        deadline = time.monotonic() + 120
        while item == 0 and not (folder / "2").exists():
            assert time.monotonic() < deadline, "no worker started"
            time.sleep(0.02)
        return then(item)

    return work


def test_workers_start_while_a_long_first_item_runs(impatient, tmp_path):
    def with_its_own_jobs(item):
        return joblib.Parallel(3)(joblib.delayed(os.getpid)() for _ in range(3))[0]

    work = first_waits_for_the_others(tmp_path, with_its_own_jobs)
    found = list(WorkerPool().map(work, range(20), True))
    assert sorted(position for position, _ in found) == list(range(20))
    assert [position for position, pid in found if pid == os.getpid()] == [0]


@pytest.mark.filterwarnings("error:A generator produced by joblib")
def test_an_error_in_the_first_item_stops_the_workers(impatient, tmp_path):
    def fail_or_hang(item):
        time.sleep(600 * bool(item))
        raise UserError("the first fails")

    with pytest.raises(UserError, match="the first fails"):
        list(WorkerPool().map(first_waits_for_the_others(tmp_path, fail_or_hang), range(3), True))
    assert not [child for child in multiprocessing.active_children() if "Loky" in child.name]


def test_little_work_need_not_be_picklable():
    lock = threading.Lock()
    assert len(list(WorkerPool().map(lambda _: lock.locked(), range(3), True))) == 3


def test_workers_share_one_pretraining(face_table, make_table, tmp_path):
    second = make_table(Path("second"), subjects=1, seed=1)
    second.write_text(second.read_text().replace(",000", ",stranger"))
    log = tmp_path / "steps"

    class Counted(torch.nn.Linear):
        def __init__(self, num_classes):
            super().__init__(3, num_classes)

        def forward(self, images):
            if self.training:
                with log.open("a") as file:
                    file.write(".")
            return super().forward(images.mean((2, 3)))

    keys = {"network": Counted, "epochs": 1, "pretrain": second, "pretrain_epochs": 10}
    runs = [
        fer.evaluate("table", face_table, input="faces", method=keys, workers=count, out=str(count))
        for count in (1, 2)
    ]
    assert len(log.read_text()) == 2 * (10 + len(runs[0].info.folds))
    pd.testing.assert_frame_equal(*(run.predictions for run in runs), check_exact=True)


def test_a_finished_task_lets_go_of_its_shared_arrays_at_once():
    sent = SharedFunction(np.ones(1 << 18).dot, to_cpu=True, other_machines=False)
    received = pickle.loads(pickle.dumps(sent))
    (array,) = map(weakref.ref, received.arrays.values())
    gc.disable()
    try:
        assert worker.run_task(received, 0, np.ones(1 << 18), False) == (0, 1 << 18)
        del received
        assert array() is None
    finally:
        gc.enable()


KILLED_AFTER_FOLDS = """
import os, signal, sys
from fer.cli.main import main
from fer.evaluation import loop

write, folds = loop.write_checked, []

def dying(path, content):
    write(path, content)
    folds.extend([path] * bool(content.get("epochs")))
    if len(folds) == 3:
        os.kill(os.getpid(), signal.SIGKILL)

loop.write_checked = dying
main(sys.argv[1:])
"""


def test_a_killed_command_ends_as_an_unbroken_one(face_table, alone, monkeypatch):
    words = ["evaluate", "--config", "alone/config.yaml", "--out", "a", "--workers", "1"]
    killed = subprocess.run([sys.executable, "-c", KILLED_AFTER_FOLDS, *words], timeout=300)
    assert killed.returncode == -signal.SIGKILL
    fit, fitted = NetworkMethod.fit, []

    def counting(method, inputs, folds):
        fitted.extend(folds)
        return fit(method, inputs, folds)

    monkeypatch.setattr(NetworkMethod, "fit", counting)
    run = fer.evaluate(config="alone/config.yaml", out="a", workers=1)
    assert len(fitted) == 2 * 4 - 3
    pd.testing.assert_frame_equal(run.predictions, alone, check_dtype=False)


TRAINING_SCRIPT = """
import os, signal, sys
import torch
from lightning import LightningModule
from torch import nn

import fer
from fer.training.trainee import Trainee

class Own(LightningModule):
    def __init__(self, num_classes):
        super().__init__()
        self.layers = nn.Sequential(nn.Conv2d(3, 4, 8, 8), nn.Flatten(), nn.Linear(64, num_classes))
        self.norm = nn.BatchNorm2d(3, affine=False)

    def forward(self, faces):
        self.norm(faces)  # only for its statistics, which each process takes from its own share
        return self.layers(faces)

    def training_step(self, batch, _):
        return nn.functional.cross_entropy(self(batch[0]), batch[1])

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.05, momentum=0.9)

def train(out, devices):
    common = {"size": 32, "epochs": 4, "batch_size": 8, "keep": "best"}
    members = {
        "searched": {"extends": "dct-softmax", "search": {"label_smoothing": [0, 0.9]}, **common},
        "own": {"network": Own, **common},
    }
    method = {"members": members, "weighting": "equal"}
    fer.train("table", "corpus/samples.csv", input="faces", out=out, method=method, devices=devices)

if __name__ == "__main__":
    end_epoch = Trainee.end_epoch

    def dying(trainee, measured):
        if isinstance(trainee.network, Own):
            means = [None, None]
            torch.distributed.all_gather_object(means, trainee.network.norm.running_mean)
            assert torch.equal(*means)
            with open("epochs", "a") as file:
                file.write(f"{torch.distributed.get_rank()}:{len(trainee.epochs)} ")
            if len(trainee.epochs) == 2 and "die" in sys.argv:
                torch.distributed.barrier()
                os.kill(os.getpid(), signal.SIGKILL)
        end_epoch(trainee, measured)

    Trainee.end_epoch = dying
    train("two.safetensors", 2)
"""


def test_two_processes_in_one_slurm_task_are_killed_resume_and_train_what_one_does(
    face_table, tmp_path, monkeypatch
):
    (tmp_path / "two_processes.py").write_text(TRAINING_SCRIPT)
    job = {"NTASKS": "1", "JOB_NAME": "train", "PROCID": "0", "LOCALID": "0", "NODEID": "0"}
    slurm = os.environ | {f"SLURM_{name}": value for name, value in job.items()}
    for words, status in ((["die"], -signal.SIGKILL), ([], 0)):
        command = [sys.executable, "two_processes.py", *words]
        done = subprocess.run(command, env=slurm, capture_output=True, text=True, timeout=300)
        assert done.returncode == status, done.stderr
    trained = sorted((tmp_path / "epochs").read_text().split())
    assert trained == [f"{rank}:{epoch}" for rank in (0, 1) for epoch in (0, 1, 2, 2, 3)]

    monkeypatch.syspath_prepend(tmp_path)
    import_module("two_processes").train("one.safetensors", 1)
    one, two = (ModelFile.open(tmp_path / f"{n}.safetensors").state for n in ("one", "two"))
    assert {name.partition(".")[0] for name in one} == {"weights", "member0", "member1"}
    for name, values in one.items():
        assert ".norm." in name or two[name] == pytest.approx(values, abs=1e-4), name


def test_what_cannot_be_divided_among_processes_is_refused(face_table, monkeypatch):
    monkeypatch.setenv("SLURM_NTASKS", "3")
    options = {"input": "faces", "method": "dct-softmax", "out": "m.safetensors", "devices": 2}
    with pytest.raises(UserError, match="--ntasks-per-node=2"):
        fer.train("table", face_table, **options)
    monkeypatch.setattr("fer.workflows.train.launch", lambda *_: ("cpu", Cluster(2)))
    with pytest.raises(UserError, match="batch_size=4"):
        fer.train("table", face_table, settings={"batch_size": 3}, **options)


def test_a_large_checkpoint_is_not_written_after_every_quick_epoch(face_table, monkeypatch):
    write, epochs = journal.write_checkpoint, []

    def noting(checkpoint, path):
        epochs.append(checkpoint["epoch"])
        write(checkpoint, path)

    monkeypatch.setattr(journal, "write_checkpoint", noting)
    monkeypatch.setattr(journal, "_BYTES_PER_SECOND", 1)
    method = {"extends": "dct-softmax", "size": 32, "epochs": 5}
    fer.train("table", face_table, input="faces", method=method, out="m.safetensors")
    assert epochs == [0, 4]


def test_a_spawned_loader_worker_is_sent_no_pixels(face_table):
    rows = fer.CorpusDataModule("table", face_table, input="faces").train_dataloader().dataset
    pickled = pickle.dumps(rows)
    assert len(pickled) < 128 * 128 * 3  # one face
    assert torch.equal(pickle.loads(pickled)[3][0], rows[3][0])
