"""The commands on a GPU give what they give on a CPU."""

import numpy as np
import pandas as pd
import pytest

import fer
from fer.core.modelfile import ModelFile
from fer.training.trainer import FoldTrainer

HEAD = {"extends": "dct-softmax", "size": 32, "epochs": 6}
RESNET = {"extends": "timm-softmax", "backbone": "test_resnet", "weights": "none", "freeze": "none"}
RESNET |= {"size": 32, "resolution": 32, "epochs": 5, "learning_rate": 0.01}


def test_ststnet_on_real_flow_is_stacked_and_captured_and_matches_the_cpu(gpu, cli, real_data):
    table = real_data / "megc2019-flow" / "samples.csv"
    words = "--input flow --method ststnet --split kfold:3 --workers 1"
    # Dropout draws other numbers on a GPU.
    words += " --set epochs=1 --set dropout=0 --set precision=float32"
    for device in ("cuda", "cpu"):
        status, _, said = cli(
            "evaluate", "table", table, *words.split(), "--device", device, "--out", device
        )
        assert status == 0, said
    assert gpu.stacks == [3] and gpu.replays > 5
    on_gpu, on_cpu = (pd.read_csv(f"{device}/predictions.csv") for device in ("cuda", "cpu"))
    pd.testing.assert_frame_equal(*(t.select_dtypes(float) for t in (on_gpu, on_cpu)), atol=2e-3)


@pytest.mark.parametrize(
    ("target", "keys"),
    [
        ("label", {"mixup": 0.4, "clip_gradient": 0.5, "balance": "weights"}),
        ("label", {"keep": "best", "patience": 2, "holdout": 0.5}),
        ("action-units", {}),
        ("valence", {}),
    ],
)
def test_each_target_matches_the_cpu(gpu, evaluate, target, keys):
    on_gpu, on_cpu = (evaluate(HEAD | keys, device=d, target=target) for d in ("cuda", "cpu"))
    assert min(gpu.stacks) >= 3 and gpu.replays
    assert np.ptp(on_cpu) > 0.5 and on_gpu == pytest.approx(on_cpu, abs=1e-3 * np.ptp(on_cpu))


@pytest.mark.parametrize(("target", "loss"), [("action-units", "focal"), ("valence", "mse")])
def test_units_and_numbers_in_bfloat16(gpu, evaluate, target, loss):
    method = HEAD | {"hidden": 8, "optimizer": "sgd", "learning_rate": 0.3, "loss": loss}
    method |= {"thresholds": "fixed"}
    rounded, exact = (evaluate(method, device=d, target=target) for d in ("cuda", "cpu"))
    assert gpu.replays == 3 and rounded == pytest.approx(exact, abs=0.05 * np.ptp(exact))


def test_an_ensemble_of_a_network_and_a_classifier_matches_the_cpu(evaluate):
    members = {"network": HEAD, "svm": {"features": "lbp", "classifier": "svm", "size": 32}}
    method = {"members": members, "weighting": "equal"}
    assert evaluate(method) == pytest.approx(evaluate(method, device="cpu"), abs=1e-3)


def test_train_fine_tune_predict_and_export(gpu, train, make_table, tmp_path):
    first, other = train(RESNET), make_table(tmp_path / "other", subjects=2, seed=1)
    assert ModelFile.open(first).info.architecture["training"]["execution"]["precision"] == (
        "bfloat16"
    )
    tuned = train(None, "n.safetensors", other, start_from=first, settings={"epochs": 4})
    assert gpu.stacks == [1, 1] and gpu.replays == 2 + 1
    with gpu.aside():
        exported = fer.export(tuned)
    expected = fer.load(exported).predict(other, "faces")
    found = fer.load(tuned, device="cuda").predict(other, "faces")
    pd.testing.assert_frame_equal(found, expected, atol=1e-4)


def test_the_shipped_model_predicts_embeds_and_is_fine_tuned(gpu, train, stills):
    face = stills.with_name("0-sad-0.png")
    on_gpu, on_cpu = (
        fer.load(device=device).predict(face, "faces", embeddings=True)
        for device in ("cuda", "cpu")
    )
    pd.testing.assert_frame_equal(on_gpu, on_cpu, atol=5e-3)
    model = train(None, settings={"epochs": 5})
    assert fer.load(model, device="cuda").predict(face, "faces")["predicted"].tolist() == ["sad"]


def test_a_captured_training_resumes_and_ends_as_an_unbroken_one(gpu, train, monkeypatch):
    method = HEAD | {"hidden": 8, "dropout": 0.3, "shift": 0.05, "epochs": 3, "batch_size": 3}
    whole, losses, epochs = train(method), FoldTrainer._epoch_losses, []

    def failing_once(trainer):
        epochs.append(trainer)
        if len(epochs) == 2:
            raise KeyboardInterrupt
        return losses(trainer)

    monkeypatch.setattr(FoldTrainer, "_epoch_losses", failing_once)
    with pytest.raises(KeyboardInterrupt):
        train(method, "n.safetensors")
    gpu.replays = 0
    resumed = ModelFile.open(train(method, "n.safetensors")).state
    assert gpu.replays == 2 * 4 - 3
    for name, values in ModelFile.open(whole).state.items():
        assert resumed[name] == pytest.approx(values, abs=1e-5)
