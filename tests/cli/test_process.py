"""What the command does to its own process, and the library doesn't do to a user's."""

import os
import subprocess
import sys

from PIL import Image

import fer
from fer.cli.main import main
from fer.evaluation import allocator


def test_redirected_output_is_utf8_whatever_the_code_page(tmp_path):
    for shade, label in enumerate(["笑顔", "гнев"]):
        (tmp_path / "faces" / label).mkdir(parents=True)
        Image.new("RGB", (48, 48), (90 * shade, 0, 0)).save(tmp_path / "faces" / label / "a.png")
    windows = os.environ | {"PYTHONIOENCODING": "cp1252"}

    def run(root):
        command = [sys.executable, "-m", "fer", "check", "folder", str(tmp_path / root)]
        return subprocess.run(command, env=windows, capture_output=True, encoding="utf-8")

    assert {"笑顔", "гнев"} <= set(run("faces").stdout.replace(",", " ").split())
    assert "無い" in run("無い").stderr


def test_the_library_leaves_the_allocator_alone(face_table, monkeypatch):
    monkeypatch.delattr(allocator, "ctypes")  # so that tuning it would raise
    assert main(["list"]) == 0
    run = fer.evaluate("table", face_table, input="faces", methods=["hog+knn"], workers=1)
    assert len(run.predictions) == 24
