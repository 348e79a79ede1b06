"""A finished run is reused only while nothing that it depends on has changed."""

import signal
import subprocess
import sys
import time
import uuid
from pathlib import Path

import numpy as np
import pytest
from sklearn.dummy import DummyClassifier

import fer
from fer.core import cache
from fer.synthetic.acted_corpora import write_video

FACES = {"input": "faces", "split": "holdout:0.25", "workers": 1}
NETWORK = """
from torch import nn
from .sizes import SIDE

class Net(nn.Sequential):
    def __init__(self, num_classes, start="", table="defaults.txt"):
        from {package}.parts import lazy

        layers = nn.AdaptiveAvgPool2d(SIDE), nn.Flatten(), nn.Linear(3 * SIDE**2, num_classes)
        super().__init__(*layers)
"""


def test_a_change_to_whatever_a_users_network_reads_is_a_new_experiment(face_table, cli):
    package = Path(f"nets_{uuid.uuid4().hex}")
    (package / "parts").mkdir(parents=True)
    (package / "net.py").write_text(NETWORK.format(package=package))
    read = [
        package / "sizes.py",
        package / "parts/lazy.py",
        Path("start.dat"),
        Path("defaults.txt"),
    ]
    for path in (*read, unrelated := package / "unrelated.py"):
        path.write_text("SIDE = 4\n")
    Path("net.yaml").write_text(f"network: {package}.net.Net\nstart: start.dat\nepochs: 1\n")
    words = ["evaluate", "table", face_table, "--input", "faces", "--split", "holdout:0.25"]
    words += ["--method", "net.yaml", "--out", "run"]
    assert cli(*words)[0] == 0
    for path in read:
        path.write_text("SIDE = 2\n")
        assert "--overwrite" in cli(*words)[2], path
        path.write_text("SIDE = 4\n")
    unrelated.write_text("SIDE = 2\n")
    assert "already finished" in cli(*words)[2]


class Started(DummyClassifier):
    def __init__(self, start=None):
        super().__init__()
        self.start = start


def test_so_is_a_change_to_a_file_that_an_estimators_argument_names(face_table):
    def folder():
        method = {"features": "hog", "classifier": Started(Path("start.dat"))}
        return fer.evaluate("table", face_table, methods={"own": method}, **FACES).folder

    Path("start.dat").write_text("1")
    first = folder()
    assert folder() == first
    Path("start.dat").write_text("2")
    assert folder() != first


def test_so_is_a_change_to_our_own_steps(face_table, monkeypatch):
    first = fer.evaluate("table", face_table, method="hog+svm", **FACES).folder
    monkeypatch.setattr(cache, "STEPS_VERSION", cache.STEPS_VERSION + 1)
    assert fer.evaluate("table", face_table, method="hog+svm", **FACES).folder != first


def test_a_running_evaluation_survives_overwrite_and_clearing(face_table, cli, monkeypatch):
    answers, fit = [], DummyClassifier.fit

    def interfering(self, *arguments, **options):
        if not answers:
            words = ["--input", "faces", "--method", "hog+svm", "--out", "run", "--overwrite"]
            answers.extend([cli("evaluate", "table", face_table, *words), cli("cache", "clear")])
        return fit(self, *arguments, **options)

    monkeypatch.setattr(DummyClassifier, "fit", interfering)
    dummy = {"features": "hog", "classifier": "sklearn.dummy.DummyClassifier"}
    methods = {"dummy": dummy, "later": "lbp+svm"}
    run = fer.evaluate("table", face_table, input="faces", methods=methods, out="run", workers=1)
    assert answers[0][0] == 2 and "still working" in answers[0][2]
    assert "a running command" in answers[1][1]
    assert len(fer.Run.open(run.folder).predictions) == 48
    fer.evaluate("table", face_table, method="hog+svm", out="run", overwrite=True, **FACES)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows can't catch SIGTERM")
def test_a_terminated_predict_leaves_no_partial_file(tmp_path):
    write_video(tmp_path / "in.mp4", [np.zeros((64, 64, 3), np.uint8)] * 3000, 25)
    words = ["-m", "fer", "predict", "in.mp4", "--out", "out.csv", "--annotate", "out.mp4"]
    with subprocess.Popen([sys.executable, *words], cwd=tmp_path) as process:
        while process.poll() is None and len(list(tmp_path.iterdir())) < 3:
            time.sleep(0.005)
        process.terminate()
    assert process.returncode == 128 + signal.SIGTERM
    assert [path.name for path in tmp_path.iterdir()] == ["in.mp4"]
