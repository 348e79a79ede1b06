"""A sample that can't be scored is an error, or is left out in so many words."""

import json

import pandas as pd
import pytest
from PIL import Image
from safetensors import safe_open
from sklearn.metrics import f1_score

import fer
from fer.synthetic.corpora import write_casme2, write_rafd, write_smic


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    """Four people in two expressions. The last three photos show no face."""
    root = write_rafd(tmp_path_factory.mktemp("photos"), subjects=4, gazes=1)
    paths = sorted([*root.glob("*happy*"), *root.glob("*sad*")])
    for shade, path in enumerate(paths[5:]):
        Image.new("RGB", (200, 300), (shade * 40, 90, 90)).save(path)
    rows = [(path.name, path.name.split("_")[4], path.name.split("_")[1]) for path in paths]
    rows = pd.DataFrame(rows, columns=["path", "label", "subject"])
    rows.assign(split=["train"] * 4 + ["test"] * 4).to_csv(root / "official.csv", index=False)
    rows.assign(split=["train"] * 4 + ["val"] * 4).to_csv(root / "validation.csv", index=False)
    return root / "official.csv"


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(("split", "tested"), [("official", 4), ("loso", 8)])
def test_a_test_sample_without_a_face_is_an_error(table, split, tested):
    run = fer.evaluate("table", table, method="hog+svm", split=split, explain=True)
    rows, metrics = fer.Run.open(run.folder).predictions, run.metrics["hog+svm"]
    unanswered = rows[rows["predicted"] == ""]
    assert len(rows) == tested and len(unanswered) == 3
    assert unanswered["score_sad"].isna().all() and rows["score_sad"].dtype == float
    assert metrics["accuracy"] == (rows["predicted"] == rows["label"]).sum() / tested
    classes = ["happy", "sad"]
    f1 = f1_score(
        rows["label"], rows["predicted"], labels=classes, average="macro", zero_division=0
    )
    assert metrics["uf1"] == pytest.approx(f1)
    assert run.occlusion.set_index("segment")["accuracy"]["none"] == metrics["accuracy"]
    assert run.info.caveats == ["No face was found in 3 test samples, which count as errors."]
    assert run.info.methods["hog+svm"].random is False


def test_skipping_leaves_them_out_and_says_so(table):
    run = fer.evaluate("table", table, method="hog+svm", split="loso", skip_unusable=True)
    assert len(run.predictions) == 5
    assert run.info.caveats == ["3 samples without a face were left out, as --skip-unusable asks."]


def test_validation_and_a_finished_model_count_them_too(table):
    table = table.with_name("validation.csv")
    model = fer.train("table", table, method="hog+svm", out="m.safetensors")
    with safe_open(model, "numpy") as file:
        validation = json.loads(file.metadata()["training"])["validation"]
    run = fer.evaluate("table", table, model=model)
    assert validation["samples"] == len(run.predictions) == 4
    assert validation["accuracy"] == run.metrics["m"]["accuracy"] <= 0.25


def test_a_datamodule_doesnt_test_on_fewer_samples_unasked(table):
    with pytest.raises(fer.UserError, match="3 of this fold's test samples"):
        fer.CorpusDataModule("table", table, split="official").test_dataloader()
    data = fer.CorpusDataModule("table", table, split="official", skip_unusable=True)
    assert len(data.test_dataloader().dataset) == 1


def test_an_incomplete_corpus_is_a_caveat(table, tmp_path, cli):
    smic = write_smic(tmp_path / "smic", subjects=2, frames=3)
    (smic / "SYNTHETIC.txt").unlink()
    words = ["--input", "faces", "--method", "hog+svm", "--out", "run"]
    terminal = cli("evaluate", "smic", smic, *words)[1]
    files = [tmp_path / "run" / f"report-table.{kind}" for kind in ("tex", "md", "csv")]
    for text in (terminal, *(file.read_text("utf-8") for file in files)):
        assert "These 6 clips are not the 164 of SMIC" in text
    run = fer.evaluate("rafd", table.parent, input="faces", method="hog+svm")
    assert "a part of RaFD" in run.info.caveats[0]
    casme2 = write_casme2(tmp_path / "casme2", subjects=2, frames=3)
    run = fer.evaluate("casme2", casme2, input="faces", method="hog+svm")
    assert "of its 255 events" in run.info.caveats[0]
