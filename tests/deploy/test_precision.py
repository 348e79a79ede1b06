"""`fer export --precision` and `--check`, from the command line."""

from pathlib import Path

import pytest

import fer
from fer.deploy.precision import to_float16
from fer.workflows.export import read_comparison


@pytest.fixture(scope="module")
def trained(make_table, tmp_path_factory):
    folder = tmp_path_factory.mktemp("precision")
    method = {"extends": "timm-softmax", "backbone": "resnet10t", "weights": "none"}
    method |= {"size": 32, "resolution": 32, "freeze": "none", "epochs": 12, "batch_size": 8}
    table, out = make_table(folder / "train"), folder / "m.safetensors"
    fer.train("table", table, input="faces", method=method, out=out)
    return out, make_table(folder / "check", classes=("Smiling", "neutral", "sad"), takes=4, seed=1)


def test_int8_is_calibrated_scored_and_smaller(trained, tmp_path, cli):
    (model, table), out = trained, tmp_path / "m.onnx"
    words = ["--precision", "int8", "--check", "table", table, "--input", "faces"]
    status, text, _ = cli("export", model, "--out", out, *words)
    found = read_comparison(out)
    assert status == 0 and text == f"{found}\n{out}\n"
    assert found.samples == 36 and found.after.megabytes < 0.3 * found.before.megabytes
    assert found.before.score == found.after.score == 1
    predicted = fer.predict(table.with_name("0-sad-0.png"), out, input="faces")["predicted"]
    assert predicted.tolist() == ["sad"]


def test_a_loss_is_refused_unless_it_is_allowed(trained, tmp_path, monkeypatch):
    def ruined(graph):
        halved = to_float16(graph)
        for tensor in halved.graph.initializer:
            if len(tensor.dims) == 4:
                tensor.raw_data = bytes(len(tensor.raw_data))
        return halved

    (model, table), out = trained, tmp_path / "m.onnx"
    monkeypatch.setattr("fer.workflows.export.to_float16", ruined)
    options = {"precision": "float16", "check": ("table", table), "input": "faces"}
    with pytest.raises(fer.UserError, match=r"loses \d+\.\d points"):
        fer.export(model, out, **options)
    with pytest.raises(fer.UserError, match="changes a score"):
        fer.export(model, out, precision="float16")
    assert not list(tmp_path.iterdir())
    assert read_comparison(fer.export(model, out, **options, allow_loss=True)).loss > 0.01


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"precision": "int8"}, "calibrated on real samples"),
        ({"precision": "fp16"}, "float16"),
        ({"check": "samples.csv"}, "a dataset and its root"),
    ],
)
def test_a_wrong_request_is_refused_before_any_work(options, cause, tmp_path):
    with pytest.raises(fer.UserError, match=cause):
        fer.export(Path("absent.safetensors"), tmp_path / "m.onnx", **options)
