import json
import pickle
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch
from PIL import Image
from torch import nn

import fer
from fer.core.modelfile import ModelFile
from fer.training.trainer import FoldTrainer

SMALL = {"extends": "dct-softmax", "size": 48, "hidden": 8, "epochs": 6, "learning_rate": 0.03}


def train(table, out="m.safetensors", method=SMALL, **options):
    return fer.train("table", table, out=out, input="faces", method=method, **options)


def same_weights(first, second, tolerance=0):
    a, b = ModelFile.open(first).state, ModelFile.open(second).state
    return all(np.abs(a[key] - b[key]).max() <= tolerance for key in a)


def test_train_fine_tune_export_predict(face_table, make_table, tmp_path, cli):
    first = train(face_table, logger="tensorboard")
    info = ModelFile.open(first).info
    assert info.classes == ["happy", "neutral", "sad"] and len(info.training_subjects) == 4
    assert info.training["validation"]["samples"] == 6
    assert list(tmp_path.glob("m-training/*/logs/*/events*"))
    with pytest.raises(fer.UserError, match="already exists"):
        train(face_table)

    other = make_table(tmp_path / "other", classes=("Smiling", "bored", "Sadness"), seed=1)
    (checkpoint,) = tmp_path.glob("m-training/*/last.ckpt")
    words = ["--input", "faces", "--from", checkpoint, "--set", "learning_rate=1e-9"]
    status, _, said = cli("train", "table", other, *words, "--out", "n.safetensors")
    assert status == 0 and "kept: Sadness, Smiling; new: bored" in said
    old, new = (ModelFile.open(Path(f"{n}.safetensors")).state["head.output.weight"] for n in "mn")
    assert new == pytest.approx(np.stack([0 * old[0], old[2], old[0]]), abs=1e-6)
    with pytest.raises(fer.UserError, match="trained on test data"):  # through its base
        fer.evaluate("table", face_table, input="faces", model="n.safetensors")

    fer.export("n.safetensors", "n.onnx")
    session = onnxruntime.InferenceSession("n.onnx")
    classes = json.loads(session.get_modelmeta().custom_metadata_map["classes"])
    assert classes == ["bored", "Sadness", "Smiling"]
    assert session.run(None, {"faces": np.zeros((7, 90, 70, 3), np.uint8)})[0].shape == (7, 3)
    assert b"site-packages" not in Path("n.onnx").read_bytes()
    images = [other.with_name(f"0-{label}-0.png") for label in ("Smiling", "Sadness")]
    tables = [fer.load(f"n.{kind}").predict(images, "faces") for kind in ("safetensors", "onnx")]
    assert tables[0]["predicted"].tolist() == ["Smiling", "Sadness"]
    pd.testing.assert_frame_equal(*tables, atol=1e-5)


@pytest.mark.parametrize(
    "method",
    [
        {"extends": "fusion-hinge", "kernel": "rbf", "fourier_features": 64, "resolution": 64},
        {"extends": "timm-softmax", "backbone": "resnet10t", "weights": "none", "resolution": 32},
        {"extends": "alexnet2012-softmax", "resolution": 64},
        {"extends": "ststnet"},
        {"extends": "offapexnet"},
    ],
    ids=lambda method: method["extends"],
)
def test_every_network_exports(face_table, method, random_alexnet):
    flow = method["extends"] in ("ststnet", "offapexnet")
    weights = {"weights": random_alexnet} if "fusion" in method["extends"] else {}
    input = "flow" if flow else "faces"
    method = method | weights | {"epochs": 1}
    model = fer.train("table", face_table, out="m.safetensors", input=input, method=method)
    assert random_alexnet.encode() not in model.read_bytes()
    image = face_table.with_name("0-sad-0.png")
    tables = [fer.load(path).predict(image, input) for path in (model, fer.export(model))]
    pd.testing.assert_frame_equal(*tables, atol=1e-4)


def test_an_interrupted_training_ends_as_an_unbroken_one(face_table, monkeypatch):
    noisy = SMALL | {
        "dropout": 0.3,
        "rotate": 9,
        "batch_size": 4,
        "albumentations": [{"Blur": None}],
    }
    whole, step, epochs = train(face_table, method=noisy), FoldTrainer._step, []

    def failing_once(self, *batch):
        epochs.append(self.scheduler.last_epoch // self.feed.steps)
        if len(epochs) == 18:
            raise MemoryError
        return step(self, *batch)

    monkeypatch.setattr(FoldTrainer, "_step", failing_once)
    with pytest.raises(MemoryError):
        train(face_table, "n.safetensors", noisy)
    assert same_weights(train(face_table, "n.safetensors", noisy), whole)
    assert epochs[17:] == [3] * 6 + [4] * 5 + [5] * 5


def test_two_processes_train_what_one_does(face_table):
    words = "--input faces --method dct-softmax --set epochs=3 --devices 2 --out n.safetensors"
    command = [sys.executable, "-m", "fer", "train", "table", str(face_table), *words.split()]
    done = subprocess.run(command, check=True, capture_output=True, text=True, timeout=300)
    alone = train(face_table, method="dct-softmax", settings={"epochs": 3})
    assert done.stdout.count("n.safetensors") == 1
    assert same_weights(alone, Path("n.safetensors"), tolerance=1e-4)


def test_a_model_is_scored_by_class_name_unless_it_saw_the_test_data(
    face_table, make_table, tmp_path
):
    model = train(face_table, method="hog+svm")
    score = {"input": "faces", "model": model}
    unrelated = make_table(tmp_path / "b" / "corpus", classes=("Happiness", "NEUTRAL"), seed=1)
    run = fer.evaluate("table", unrelated, **score)  # the same folder name and subject ids
    assert run.metrics["m"]["accuracy"] == 1 and run.info.classes == ["Happiness", "NEUTRAL", "sad"]
    assert fer.evaluate("table", unrelated, restrict=True, **score).info.classes[-1] == "NEUTRAL"
    with pytest.raises(fer.UserError, match="24 test images"):
        fer.evaluate("table", make_table(tmp_path / "renamed copy"), **score)
    with pytest.raises(fer.UserError, match="4 test subjects"):
        fer.evaluate("table", make_table(face_table.parent, seed=2), **score)


def test_every_fold_can_start_from_a_model(face_table, make_table, tmp_path):
    base = train(face_table)
    other = make_table(tmp_path / "other", seed=1)
    options = {"input": "faces", "start_from": base, "methods": ["finetune", "embedding+svm"]}
    run = fer.evaluate("table", other, settings={"learning_rate": 1e-9, "epochs": 1}, **options)
    assert [scores["accuracy"] for scores in run.metrics.values()] == [1, 1]
    with pytest.raises(fer.UserError, match="trained on test data"):
        fer.evaluate("table", face_table, **options)


def test_an_official_test_part_is_not_trained_on_and_its_duplicates_are_reported(face_table):
    table = pd.read_csv(face_table)
    table["split"] = np.where(table.pop("subject") == 3, "test", "train")
    table.to_csv(face_table, index=False)
    face_table.with_name("3-sad-0.png").write_bytes(
        face_table.with_name("0-sad-0.png").read_bytes()
    )
    model = train(face_table, method="hog+svm")
    assert ModelFile.open(model).info.training["samples"] == 18
    run = fer.evaluate("table", face_table, input="faces", model=model)
    assert len(run.predictions) == 6 and "without_duplicates" in run.metrics["m"]


def test_validation_never_takes_a_class_away_from_training(face_table):
    text = face_table.read_text()
    for subject in range(3):
        text = text.replace(f"sad,00{subject}", f"rare{subject},00{subject}")
    face_table.write_text(text)
    assert "validation" not in ModelFile.open(train(face_table, method="hog+svm")).info.training


def test_the_default_model_can_be_fine_tuned_and_exported(face_table):
    first = train(face_table, method=None, settings={"epochs": 10})
    tuned = train(face_table, "n.safetensors", None, start_from=first, settings={"epochs": 1})
    found = fer.load(fer.export(tuned)).predict(face_table.with_name("0-sad-0.png"), "faces")
    assert found["predicted"].tolist() == ["sad"]


def test_training_features_are_written_only_when_asked(face_table):
    with pytest.raises(fer.UserError, match="--allow-training-data"):
        train(face_table, method="hog+knn")
    model = train(face_table, method="hog+knn", allow_training_data=True)
    with pytest.raises(fer.UserError, match="--allow-training-data"):
        fer.export(model)


def test_a_strangers_file_makes_us_import_and_run_nothing(face_table, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "planted.py").write_text("open('ran', 'w')\nNet = None\n")
    file = ModelFile.open(train(face_table, method="hog+svm"))
    for architecture in [
        {"network": "planted.Net"},
        {"network": "branched", "backbone": "hf-hub:someone/model"},
        {"features": "embedding", "classifier": "svm", "base": {"network": "planted.Net"}},
        {"members": {"a": {"network": "planted.Net"}}},
        {"members": ["planted.yaml"]},
        {"features": "planted.Net", "classifier": "planted.Net"},
    ]:
        info = file.info.model_copy(update={"architecture": architecture})
        replace(file, info=info).save(tmp_path / "x.safetensors")
        with pytest.raises(fer.UserError):
            fer.load(tmp_path / "x.safetensors")
        with pytest.raises(fer.UserError):
            train(face_table, "y.safetensors", None, start_from="x.safetensors")

    file.info.architecture["classifier"] = "planted.Net"  # linear, so its arrays are enough
    file.save(tmp_path / "x.safetensors")
    assert fer.load("x.safetensors").info.name == "hog+svm"

    class Payload:
        def __reduce__(self):
            return open, ("ran", "w")

    torch.save({"state_dict": Payload()}, "x.ckpt", pickle_protocol=pickle.DEFAULT_PROTOCOL - 2)
    with pytest.raises(fer.UserError, match="more than plain tensors"):
        train(face_table, "y.safetensors", None, start_from="x.ckpt")
    assert not (tmp_path / "ran").exists()


def test_a_users_network_opens_only_when_they_name_it(face_table):
    def network(classes):
        return nn.Sequential(nn.AdaptiveAvgPool2d(4), nn.Flatten(), nn.Linear(48, classes))

    model = train(face_table, method=network, settings={"learning_rate": 0.2})
    with pytest.raises(fer.UserError, match="--method"):
        fer.load(model)
    found = fer.load(model, method=network).predict(face_table.with_name("0-sad-0.png"), "faces")
    assert found["predicted"].tolist() == ["sad"]


def test_a_fresh_head_on_the_shipped_backbone_converges(face_table):
    run = fer.evaluate("table", face_table, input="faces", split="holdout:0.25")
    assert run.info.methods["recommended-still"].loss[0][-1] < 0.1


def test_a_training_face_is_recognised_in_another_format_and_crop_size(face_table, tmp_path):
    base = train(face_table)
    (other := tmp_path / "other").mkdir()
    for path in face_table.parent.glob("*.png"):
        Image.open(path).save(other / f"{path.stem}.bmp")
    (other / "samples.csv").write_text(face_table.read_text().replace(".png", ".bmp"))
    with pytest.raises(fer.UserError, match="24 test images"):
        fer.evaluate("table", other / "samples.csv", input="faces", method=f"{base}+svm")
