"""The script that predicts without this package must give the scores of `fer predict`."""

import ast
import json
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image
from skimage import data

import fer
from fer.core.modelfile import DEFAULT_MODEL, find_model
from fer.core.recipe import FACE_TEMPLATE
from fer.prepare.faces import Face, crop

SCRIPT = Path(__file__).parents[2] / "docs" / "examples" / "predict_onnx.py"


def test_it_imports_only_three_libraries():
    nodes = list(ast.walk(ast.parse(SCRIPT.read_text())))
    names = {one.name for node in nodes if isinstance(node, ast.Import) for one in node.names}
    names |= {node.module.split(".")[0] for node in nodes if isinstance(node, ast.ImportFrom)}
    assert names - sys.stdlib_module_names == {"cv2", "numpy", "onnxruntime"}


def test_its_crops_and_overlaps_are_ours():
    script, random = runpy.run_path(SCRIPT), np.random.default_rng(0)
    points = [
        (FACE_TEMPLATE + random.normal(0, 0.04, (5, 2))) * side + random.uniform(0, 100, 2)
        for side in random.uniform(20, 400, 20)
    ]
    theirs = [script["align"](one, FACE_TEMPLATE) for one in points]
    ours = [Face.from_landmarks(one) for one in points]
    for their, our in zip(theirs, ours, strict=True):
        difference = script["crop"](data.astronaut(), their, 48) - crop(
            data.astronaut(), our, 48
        ).astype(int)
        assert np.abs(difference).mean() < 0.01
        assert np.isclose(script["overlap"](their, theirs[0]), our.overlap(ours[0]))


def test_its_scores_are_those_of_predict(real_data, tmp_path):
    portraits = sorted((real_data / "london").glob("*/*.jpg"))[::6]
    crowds = sorted((real_data / "faces" / "wider").rglob("*.jpg"))[::25]
    for index, (path, factor) in enumerate([(portraits[0], 6.1), (crowds[1], 2.5)]):
        image = Image.open(path)
        large = image.resize([round(side * factor) for side in image.size])
        large.save(tmp_path / f"large-{index}.jpg")
    photos = [*portraits, *crowds, *sorted(tmp_path.glob("*.jpg"))]
    yunet = real_data / "weights" / "yunet_s_640_640.onnx"
    command = [sys.executable, SCRIPT, find_model(DEFAULT_MODEL, ".onnx"), yunet, *photos]
    found = [json.loads(line) for line in subprocess.check_output(command).splitlines()]
    table = fer.predict(photos, detector=yunet).dropna(subset="face")
    assert len(table) > len(photos)
    assert [[row["file"], row["face"]] for row in found] == table[["file", "face"]].values.tolist()
    scores = [list(row["scores"].values()) for row in found]
    assert np.abs(scores - table.filter(like="score_").to_numpy()).max() < 0.02
