"""Action units, numbers, baselines and clips, from a table to an exported model."""

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from sklearn.metrics import f1_score, root_mean_squared_error
from torch import nn

import fer
from fer.core.targets import Classes
from fer.methods.calibration import fit_temperature, tempered
from fer.models.temporal import GRUOverTime
from fer.synthetic import corpora

UNITS = {"happy": "6+12", "neutral": "AU4", "sad": "4+L12"}
VALENCE = {"happy": 80, "neutral": 50, "sad": 10}
METHODS = ["dct+svm", "dct-softmax", "wavelet-hinge"]


@pytest.fixture
def table(face_table):
    rows = pd.read_csv(face_table, dtype=str)
    valence = rows["label"].map(VALENCE) + rows.index % 5
    rows.assign(
        action_units=rows["label"].map(UNITS), valence=valence, arousal=-valence / 100
    ).to_csv(face_table, index=False)
    return face_table


def test_action_units_are_learned_and_scored_as_scikit_learn_does(table):
    options = {"target": "action-units", "settings": {"action_units": [4, 12], "size": 48}}
    run = fer.evaluate("table", table, input="faces", methods=METHODS, workers=1, **options)
    for name, rows in run.predictions.groupby("method"):
        each = f1_score(rows.filter(like="label_"), rows.filter(like="predicted_"), average=None)
        assert run.metrics[name]["f1"] == pytest.approx(each.mean()) and each.mean() > 0.9
        assert run.metrics[name]["per_output"]["AU12"]["f1"] == pytest.approx(each[1])
    assert fer.check("table", table, input="faces", target="action-units").classes["AU12"] == 16


def test_numbers_are_learned_in_their_own_units(table):
    run = fer.evaluate(
        "table",
        table,
        input="faces",
        target="valence,arousal",
        methods=METHODS,
        settings={"size": 48},
        workers=1,
    )
    for name, rows in run.predictions.groupby("method"):
        rmse = root_mean_squared_error(rows.filter(like="label_"), rows.filter(like="predicted_"))
        assert run.metrics[name]["rmse"] == pytest.approx(rmse) and run.metrics[name]["ccc"] > 0.8


@pytest.mark.parametrize(
    ("target", "column"), [("action-units", "score_AU12"), ("valence,arousal", "predicted_valence")]
)
def test_train_fine_tune_score_and_export(table, make_table, tmp_path, target, column):
    options = {"input": "faces", "target": target}
    first = fer.train(
        "table", table, method="dct-softmax", settings={"size": 48}, out="a.safetensors", **options
    )
    tuned = fer.train("table", table, start_from=first, out="b.safetensors", **options)
    faces = [table.parent / f"0-{label}-0.png" for label in ("happy", "neutral")]
    found = [fer.predict(faces, model, input="faces") for model in (tuned, fer.export(tuned))]
    pd.testing.assert_frame_equal(*found, atol=1e-3)
    assert found[0][column][0] > found[0][column][1]

    others = make_table(tmp_path / "others", seed=1)
    others.write_text(table.read_text())
    metrics = fer.evaluate("table", others, model=tuned, **options).metrics["b"]
    assert metrics.get("f1", metrics.get("ccc")) > 0.8
    with pytest.raises(fer.UserError, match="--target"):
        fer.evaluate("table", others, model=tuned, input="faces")


@pytest.fixture
def masked(tmp_path, monkeypatch):
    """Faces in which who it is hides a faint expression."""
    monkeypatch.chdir(tmp_path)
    random, lines = np.random.default_rng(0), ["path,label,subject,path reference"]
    for subject in range(6):
        own = random.integers(30, 200, (4, 4, 3)).repeat(4, 0).repeat(4, 1)
        Image.fromarray(own.astype(np.uint8)).save(f"{subject}.png")
        for at, label in enumerate("abc"):
            face = own.copy()
            face[4 * at : 4 * at + 4] += 20
            Image.fromarray(face.astype(np.uint8)).save(f"{subject}{label}.png")
            lines.append(f"{subject}{label}.png,{label},{subject},{subject}.png")
    (tmp_path / "samples.csv").write_text("\n".join(lines))
    return "samples.csv"


def linear(num_classes):
    return nn.Sequential(nn.Flatten(), nn.BatchNorm1d(768), nn.Linear(768, num_classes))


@pytest.mark.parametrize("baseline", ["none", "subject", "reference"])
def test_a_baseline_removes_the_person_and_every_table_says_so(masked, baseline):
    methods = {
        "pair": "pixels+svm",
        "head": {"network": "branched", "branches": ["pixels"]},
        "own": {"network": linear, "epochs": 60},
    }
    run = fer.evaluate(
        "table",
        masked,
        input="faces",
        methods=methods,
        settings={"size": 16, "baseline": baseline},
        workers=1,
    )
    for name in methods:
        assert (run.metrics[name]["accuracy"] == 1) == (baseline != "none")
    for suffix in ("tex", "md", "csv"):
        assert (f"{baseline} baseline" in (run.folder / f"report-table.{suffix}").read_text()) == (
            baseline != "none"
        )


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    return corpora.write_smic(tmp_path_factory.mktemp("clips"), subjects=2, frames=6)


@pytest.mark.parametrize(
    "keys",
    [
        {"extends": "recommended-still", "clip": "sequence", "temporal": "attention"},
        {"network": "branched", "backbone": "r3d_18", "weights": "none", "resolution": 16},
        {"extends": "dct-hinge", "clip": "sequence", "temporal": "gru"},
    ],
    ids=["shipped", "video", "gru"],
)
def test_a_network_reads_a_clip_as_a_sequence(clips, keys, tmp_path):
    keys = keys | {"frames": 3, "size": 32, "epochs": 2}
    model = fer.train("smic", clips, method=keys, out=tmp_path / "m.safetensors", validation=0)
    clip = min(path.parent for path in clips.rglob("*.bmp"))
    found = fer.predict(clip, model).filter(like="score_")
    assert found.shape == (1, 3) and found.iloc[0].std() > 0
    if keys.get("temporal") == "gru":  # the larger networks take long to export
        exported = fer.predict(clip, fer.export(model, tmp_path / "m.onnx"))
        pd.testing.assert_frame_equal(exported.filter(like="score_"), found, atol=1e-3)


def test_frozen_features_stream_from_the_cache_with_the_same_result(clips, tmp_path, monkeypatch):
    keys = {
        "extends": "dct-hinge",
        "clip": "sequence",
        "frames": 3,
        "size": 32,
        "baseline": "subject",
    }
    held = fer.evaluate("smic", clips, method=keys, out=tmp_path / "held", workers=1)
    monkeypatch.setattr("fer.methods.network_inputs._FEATURES_IN_MEMORY", 0)
    monkeypatch.setattr("fer.training.sources._SMALL_BYTES", 0)
    streamed = fer.evaluate("smic", clips, method=keys, out=tmp_path / "streamed", workers=1)
    pd.testing.assert_frame_equal(held.predictions, streamed.predictions)


def test_our_gru_is_torchs():
    ours, theirs = GRUOverTime(5), nn.GRU(5, 128, batch_first=True)
    theirs.weight_ih_l0, theirs.bias_ih_l0 = ours.from_frame.parameters()
    theirs.weight_hh_l0, theirs.bias_hh_l0 = ours.from_state.parameters()
    frames = torch.randn(4, 7, 5)
    frames /= frames.square().mean((1, 2), keepdim=True).sqrt()
    torch.testing.assert_close(ours(frames), theirs(frames)[0].mean(1))


def test_calibration_finds_the_temperature_that_labels_were_drawn_with():
    torch.manual_seed(0)
    logits = torch.randn(5000, 4)
    labels = torch.multinomial((logits / 0.4).softmax(1), 1)[:, 0].numpy()
    found = fit_temperature(labels, logits.softmax(1).numpy(), Classes(names=tuple("abcd")))
    assert found == pytest.approx(0.4, rel=0.06)
    torch.testing.assert_close(
        tempered(logits.softmax(1), 0.4, "softmax"), (logits / 0.4).softmax(1)
    )


def test_train_calibrates_a_timid_model_without_changing_its_answers(face_table):
    keys = {"extends": "dct-hinge", "epochs": 2, "learning_rate": 0.1}
    model = fer.load(
        fer.train("table", face_table, input="faces", method=keys, out="m.safetensors")
    )
    found = model.predict(face_table.parent, "faces")
    assert model.info.temperature < 0.5
    assert (found["predicted"] == found["file"].str.split("-").str[-2]).all()
    assert 0.6 < found.filter(like="score_").max(axis=1).mean() < 0.95
