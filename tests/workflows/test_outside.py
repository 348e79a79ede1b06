"""`fer check --out` gives other code our folds, and `--predictions` scores what it returns."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from sklearn.metrics import f1_score

import fer


@pytest.fixture
def answers(face_table):
    fer.check("table", face_table, input="faces", out="folds.csv")
    table = pd.read_csv("folds.csv", dtype=str)
    return table.assign(predicted=table["label"].where(table.index % 4 > 0, "sad"))


def score(table, answers, **options):
    answers.to_csv("theirs.csv", index=False)
    return fer.evaluate("table", table, input="faces", predictions="theirs.csv", **options)


@pytest.mark.parametrize("split", ["loso", "kfold:2", "holdout:0.5"])
def test_the_written_folds_are_those_of_a_run(face_table, split):
    fer.check("table", face_table, input="faces", split=split, out="folds.csv")
    written = pd.read_csv("folds.csv", dtype=str).dropna(subset="fold").set_index("sample")
    run = fer.evaluate("table", face_table, input="faces", split=split, method="pixels+knn")
    assert written["fold"].to_dict() == run.predictions.set_index("sample")["fold"].to_dict()


def test_alone_they_need_no_image(face_table, answers):
    for image in face_table.parent.glob("*.png"):
        image.unlink()
    run = score(face_table, answers[["sample", "predicted"]].sample(frac=1, random_state=0))
    expected = f1_score(answers["label"], answers["predicted"], average="macro")
    assert run.metrics["theirs"]["uf1"] == pytest.approx(expected)
    assert list(run.info.methods) == ["theirs"] and run.info.methods["theirs"].outside
    assert "outside" in (run.folder / "report-table.tex").read_text()
    assert fer.Run.open(run.folder).metrics == run.metrics


def test_they_stand_beside_methods_and_a_changed_file_is_read_again(face_table, answers):
    both = pd.concat([answers.assign(method="pixels+knn", seed=seed) for seed in (7, 8)])
    run = score(face_table, both, method="pixels+knn", against="pixels+knn")
    assert len(run.metrics["pixels+knn (outside)"]["per_seed"]["uf1"]) == 2
    assert run.metrics["pixels+knn"]["uf1"] == 1 > run.metrics["pixels+knn (outside)"]["uf1"]
    again = score(
        face_table, both.assign(predicted=both["label"]), method="pixels+knn", against="pixels+knn"
    )
    assert again.metrics["pixels+knn (outside)"]["uf1"] == 1


def test_a_runs_own_predictions_score_as_they_did(face_table):
    first = fer.evaluate("table", face_table, input="faces", method="distances+knn")
    shutil.copy(first.folder / "predictions.csv", "again.csv")
    assert (
        fer.evaluate("table", face_table, input="faces", predictions="again.csv").metrics
        == first.metrics
    )


def test_a_file_as_people_save_it_scores_the_same(face_table, answers):
    clean = score(face_table, answers).metrics["theirs"]
    lines = [f"{row.sample};{row.predicted.upper()} " for row in answers.itertuples()]
    Path("saved.csv").write_text(
        "\r\n".join(["My results", "", "Sample;Predicted", *lines, ";"]), "utf-8-sig"
    )
    assert (
        fer.evaluate("table", face_table, input="faces", predictions="saved.csv").metrics["saved"]
        == clean
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t[1:], "lacks 1 test samples: 0-happy-0"),
        (lambda t: pd.concat([t, t[:1]]), "repeats 1 samples: 0-happy-0"),
        (lambda t: t.replace({t["sample"][0]: "stranger"}), "doesn't: stranger"),
        (lambda t: t.assign(predicted="bored"), "'bored' is not a class"),
        (lambda t: t.assign(label="sad"), "another protocol"),
        (lambda t: t.assign(score_sad=1), "not score_happy"),
        (lambda t: t.drop(columns="predicted"), "no column named predicted"),
    ],
)
def test_mistakes_are_refused_by_name(face_table, answers, change, message):
    with pytest.raises(fer.UserError, match=message):
        score(face_table, change(answers))
    assert not list(Path().glob("runs/*/run.json"))
