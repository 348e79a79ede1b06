"""What a release stored must open whole in every later one. Never rewrite the files beside this."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import fer
from fer.core.modelfile import ModelFile
from fer.core.settings import flattened
from fer.methods.configs import stored_form
from fer.methods.documents import documents_of
from fer.methods.migration import config_of_format_1

FORMAT_1, FORMAT_2 = (Path(__file__).parent / number for number in "12")
PICTURE = (np.indices((48, 48, 3)).prod(0) * 7 % 251).astype(np.uint8)


@pytest.mark.parametrize("name", ["network", "pair"])
def test_a_model_gives_the_scores_that_it_gave(name):
    model = fer.load(FORMAT_1 / f"{name}.safetensors")
    assert model.info.classes == ["happy", "neutral", "sad"]
    assert model.info.training_subjects == [f"corpus/00{subject}" for subject in range(4)]
    expected = json.loads((FORMAT_1 / "scores.json").read_text())[name]
    scores = model.predict(PICTURE, "faces").filter(like="score_").iloc[0]
    assert scores.tolist() == pytest.approx(expected, abs=1e-4)


def test_an_onnx_file_gives_the_scores_that_it_gave():
    model = fer.load(FORMAT_1 / "network.onnx")
    assert model.info.classes == ["happy", "neutral", "sad"]
    expected = json.loads((FORMAT_1 / "scores.json").read_text())["network"]
    scores = model.predict(PICTURE, "faces").filter(like="score_").iloc[0]
    assert scores.tolist() == pytest.approx(expected, abs=1e-4)
    with pytest.raises(fer.UserError, match="Export it again"):
        model.predict(PICTURE, "faces", embeddings=True)


def test_a_model_still_knows_what_it_saw(face_table):
    with pytest.raises(fer.UserError, match="24 test images"):
        fer.evaluate("table", face_table, input="faces", model=FORMAT_1 / "pair.safetensors")


def test_a_run_folder_opens_and_reports(tmp_path):
    run = fer.Run.open(shutil.copytree(FORMAT_1 / "run", tmp_path / "run"))
    assert len(run.predictions) == 96 and len(run.info.folds) == 8
    assert run.predictions["subject"].iloc[0] == "000" and len(run.occlusion) == 32
    fer.report(run.folder, out=tmp_path / "report.html")
    assert "dct-hinge" in (tmp_path / "report.html").read_text("utf-8")


def test_a_spotting_run_opens_and_reports(tmp_path, cli):
    folder = shutil.copytree(FORMAT_1 / "spotting-run", tmp_path / "run")
    run = fer.Run.open(folder)
    assert (run.info.dataset, run.info.samples, run.info.subjects) == ("clips", 3, 3)
    assert [problem.sample for problem in run.info.problems] == ["lost.mp4"]
    assert run.metrics == json.loads((folder / "metrics.json").read_text())
    assert run.predictions["subject"].iloc[0] == "001" and run.predictions["hit"].sum() == 7
    status, text, _ = cli("report", folder, "--out", tmp_path / "report.html")
    rows = [line.split() for line in text.splitlines()]
    assert status == 0 and "1 sample left out" in text and "No intervals" in text
    assert ["motion", "micro", "4", "3", "3", "1.0000", "0.7500", "0.8571"] in rows
    assert "lbp (fixed threshold)" in text and "3.845 (2)" in (tmp_path / "report.html").read_text()


def test_a_later_format_is_refused_plainly(tmp_path):
    file = ModelFile.open(FORMAT_1 / "pair.safetensors")
    replace(file, info=file.info.model_copy(update={"format": 99})).save(tmp_path / "m.safetensors")
    with pytest.raises(fer.UserError, match="later release"):
        fer.load(tmp_path / "m.safetensors")


def test_an_ensemble_with_renamed_keys_and_an_embedding_gives_the_scores_that_it_gave():
    scores = fer.predict(PICTURE, FORMAT_1 / "ensemble.safetensors", input="faces").filter(
        like="score_"
    )
    assert scores.iloc[0].tolist() == pytest.approx(
        json.loads((FORMAT_1 / "ensemble-scores.json").read_text()), abs=1e-4
    )


@pytest.mark.parametrize(
    ("method", "defaults"),
    json.loads((FORMAT_1 / "defaults.json").read_text()).items(),
    ids=lambda one: one if isinstance(one, str) else "",
)
def test_the_migration_fills_in_the_defaults_of_format_1(method, defaults):
    """Format 1 stored only the keys that were given, so these decide what its models compute."""
    info = ModelFile.open(FORMAT_1 / "pair.safetensors").info
    (document,) = documents_of([method], "clip", Path()).values()
    old = info.model_copy(
        update={"architecture": document, "kind": "clip", "input": "photos", "preparation": []}
    )
    found = flattened(stored_form(config_of_format_1(old, Path("old"))))
    found["brightness"] = found.get("luminance_factor")
    assert {key: found[key] for key in defaults} == defaults


@pytest.mark.parametrize("name", ["classes", "units", "numbers"])
def test_a_model_of_format_2_gives_the_scores_that_it_gave(name):
    expected = json.loads((FORMAT_2 / "scores.json").read_text())[name]
    found = fer.predict(PICTURE, FORMAT_2 / f"{name}.safetensors", input="faces")
    assert found[list(expected)].iloc[0].to_dict() == pytest.approx(expected, abs=1e-4)


def test_a_run_of_format_2_opens_and_reports(tmp_path):
    run = fer.Run.open(FORMAT_2 / "run")
    assert (
        run.info.classes == ["AU4", "AU12"]
        and run.info.methods["dct+svm"].flat_settings["blocks"] == 2
    )
    fer.report(run.folder, out=tmp_path / "report.html")
    assert "AU12" in (tmp_path / "report.html").read_text("utf-8")
