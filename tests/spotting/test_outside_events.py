import shutil
from pathlib import Path

import pandas as pd
import pytest

import fer

TRUTH = """path,subject,onset,offset,kind,emotion
day1/talk.mp4,s01,10,19,micro,happiness
day2/talk.mp4,s02,10,19,micro,fear
day2/talk.mp4,s02,50,99,macro,
alone.avi,s03,10,19,micro,fear
quiet,s03,,,,
"""


@pytest.fixture
def score(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("truth.csv").write_text(TRUTH)

    def score(text):
        Path("theirs.csv").write_text(text)
        return fer.evaluate("table", "truth.csv", protocol="spotting", predictions="theirs.csv")

    return score


def test_every_way_to_name_a_video(score):
    names = {
        "day1/talk.mp4,": "day1/talk.mp4",
        "D:\\data\\Day2\\talk.mp4,": "day2/talk.mp4",
        "s02/talk,": "day2/talk.mp4",
        "talk,1": "day1/talk.mp4",
        "ALONE,": "alone.avi",
        "/elsewhere/quiet/,": "quiet",
    }
    rows = [f"{name},{at},{at},micro" for at, name in enumerate(names)]
    run = score("\n".join(["path,subject,onset,offset,kind", *rows]))
    assert run.predictions.sort_values("onset")["file"].tolist() == list(names.values())
    assert list(run.info.methods) == ["theirs"] and run.info.methods["theirs"].outside


def test_a_file_as_people_save_it(score):
    clean = score("path,onset,offset,kind,predicted\nalone,10,19,micro,fear\nquiet,-1,3,macro,")
    saved = score(
        "\ufeffResults\n\nVideo;Onset Frame;Offset Frame;Type;Emotion\n"
        "quiet;-1;3;Macro-expression;\n;;;;\nalone.avi;10,0;19;MICRO;Afraid\nday1/talk;;;;\n"
    )
    assert clean.metrics == saved.metrics
    assert [clean.metrics["theirs"][key] for key in ("hits", "predicted", "true")] == [1, 2, 4]
    assert clean.metrics["theirs"]["micro"]["strs"] == 0.5


def test_methods_and_seeds_and_a_runs_own_file(score):
    run = score(
        "method,seed,path,onset,offset,kind\n"
        "a,1,alone,10,19,micro\na,2,alone,30,39,micro\nb,0,alone,10,19,macro"
    )
    assert run.metrics["a"]["per_seed"]["hits"] == [1, 0] and run.metrics["a"]["hits"] == 0.5
    assert (run.metrics["b"]["hits"], run.metrics["b"]["any_kind"]["hits"]) == (0, 1)
    assert score((run.folder / "predictions.csv").read_text()).metrics == run.metrics


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("lost,1,2,micro,", "1 videos that truth doesn't: lost"),
        ("day3/talk.mp4,1,2,micro,", "doesn't: day3/talk.mp4"),
        ("s01/alone,1,2,micro,", "doesn't: s01/alone"),
        ("talk,1,2,micro,", "any of day1/talk.mp4, day2/talk.mp4"),
        ("alone,1,2,micro,\nalone.avi,1,2,micro,", "repeats the event of alone.avi in row 2"),
        ("alone,5,2,micro,", "before the onset"),
        ("alone,0.5,2,micro,", "not a frame number"),
        ("alone,1,2,,", "Add a `kind` column"),
        ("alone,1,2,micro,bored", "the emotion 'bored'"),
    ],
)
def test_a_fault_is_named(score, rows, cause):
    with pytest.raises(fer.UserError, match=cause):
        score(f"path,onset,offset,kind,predicted\n{rows}\n")


PUBLISHED = {
    "casme_sq": {"micro": (57, 5035, 21, 0.0082), "macro": (300, 1523, 109, 0.1196)},
    "samm_lv": {"micro": (159, 1436, 29, 0.0364), "macro": (343, 356, 22, 0.0629)},
}


@pytest.mark.parametrize(
    ("corpus", "dataset", "sheet"),
    [
        ("casme_sq", "casme-squared", "code_final.xlsx"),
        ("samm_lv", "samm-long", "SAMM_LongVideos_V2_Release.xlsx"),
    ],
)
def test_the_official_baselines_counts(cli, real_data, tmp_path, corpus, dataset, sheet):
    shutil.copy(real_data / "sheets" / sheet, tmp_path)
    both = pd.read_csv(real_data / "spotting/predictions.csv")
    both[both["dataset"] == corpus].to_csv(tmp_path / "baseline.csv", index=False)
    words = ["--protocol", "spotting", "--predictions", tmp_path / "baseline.csv"]
    status, text, _ = cli("evaluate", dataset, tmp_path, *words, "--out", tmp_path / "run")
    assert status == 0 and "don't compare" not in text
    metrics = fer.Run.open(tmp_path / "run").metrics["baseline"]
    for kind, published in PUBLISHED[corpus].items():
        counts = [metrics[kind][key] for key in ("true", "predicted", "hits")]
        assert (*counts, round(metrics[kind]["f1"], 4)) == published


def test_the_same_counts_from_one_table_of_both_corpora(real_data, tmp_path):
    videos, truth = (
        pd.read_csv(real_data / f"spotting/{name}.csv") for name in ("videos", "truth")
    )
    videos.merge(truth, "left").to_csv(tmp_path / "both.csv", index=False)
    options = {"predictions": real_data / "spotting/predictions.csv", "out": tmp_path / "run"}
    run = fer.evaluate("table", tmp_path / "both.csv", protocol="spotting", **options)
    for corpus, kinds in PUBLISHED.items():
        for kind, published in kinds.items():
            scores = run.metrics["predictions"]["per_dataset"][corpus][kind]
            assert (scores["true"], scores["predicted"], scores["hits"]) == published[:3]


def test_the_example_of_spot_then_recognise(cli, real_data, tmp_path):
    truth, predicted = (real_data / f"spotting/strs-{name}.csv" for name in ("gt", "pred"))
    words = ["--protocol", "spotting", "--predictions", predicted, "--out", tmp_path / "run"]
    status, text, _ = cli("evaluate", "table", truth, *words)
    metrics = fer.Run.open(tmp_path / "run").metrics["strs-pred"]
    assert status == 0 and "0.3862" in text and (metrics["hits"], metrics["true"]) == (159, 244)
    found = [round(metrics[key], 4) for key in ("f1", "recognition_f1", "strs")]
    assert found == [0.6516, 0.5927, 0.3862]
