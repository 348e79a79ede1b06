"""Work goes to the GPU that it is meant for, and work for a CPU stays off them."""

import pytest
import torch

from fer.core.method import Cluster
from fer.evaluation import pool
from fer.evaluation.local_workers import LocalWorkers
from fer.methods.pair import PairMethod

HEAD = {"extends": "dct-softmax", "size": 32, "epochs": 5}


@pytest.fixture
def workers(monkeypatch):
    """The set-up of each pool of workers. Their tasks run here, on a fresh process's GPU 0."""
    setups = []

    def here(self):
        setups.append(self.setup)
        torch.cuda.set_device(0)
        return ((position, self.function(item)) for position, item in dict(self.waiting).items())

    monkeypatch.setattr(LocalWorkers, "_start", here)
    return setups


@pytest.mark.parametrize("gpus", [2])
def test_workers_capture_on_the_named_gpu(gpu, evaluate, workers):
    found = evaluate(HEAD | {"stack": 2}, device="cuda:1", workers=2)
    assert [setup.device for setup in workers] == ["cuda:1"] and gpu.replays == 2 * 2
    assert found == pytest.approx(evaluate(HEAD, device="cpu"), abs=1e-3)


@pytest.mark.parametrize("classifier", ["svm", "hmm", "hcrf"])
def test_classifiers_keep_their_cpu_workers(evaluate, workers, monkeypatch, classifier):
    monkeypatch.setattr(pool.joblib, "cpu_count", lambda: 8)
    monkeypatch.setattr(pool, "_WARM_UP", 0)
    monkeypatch.setattr(pool, "_WORTH_STARTING_WORKERS", 0)
    method = {"features": "pixels", "classifier": classifier, "size": 32}
    monkeypatch.setattr(PairMethod, "folds_at_once", lambda *_: 1)
    evaluate(method, workers=None)
    assert [(setup.device, setup.workers) for setup in workers] == [("cpu", 8)]


@pytest.mark.parametrize("gpus", [2])
def test_each_process_of_a_cluster_uses_only_its_own_gpu(train, monkeypatch, tmp_path):
    used, to = set(), torch.Tensor.to

    def noting(*arguments, **keywords):
        used.add(str((moved := to(*arguments, **keywords)).device))
        return moved

    monkeypatch.setenv("FER_CACHE_DIR", str(tmp_path / "empty"))
    monkeypatch.setattr("fer.workflows.train.launch", lambda *_: ("cuda:1", Cluster()))
    monkeypatch.setattr(torch.Tensor, "to", noting)
    train(HEAD, devices=2)
    assert used == {"cpu", "cuda:1"}
