import json
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import fer
from fer.spotting import candidates

RELEASED_COLUMNS = (
    "method,subject,file,onset,apex,offset,onset_time,apex_time,offset_time,kind,score,region,"
    "hit,hit_any_kind"
)
OWN = """
class Flashes:
    def __init__(self, reach: int = 2):
        self.reach = reach

    def spot(self, video):
        for frame in video:
            if light := frame.grey().mean():
                yield frame.number - self.reach, frame.number + self.reach, light
"""


class Returning:
    def __init__(self, found):
        self.found = found

    def spot(self, video):
        return self.found


@pytest.fixture
def table(videos, tmp_path):
    rows = ["path,subject,fps,onset,offset"]
    for video in videos:
        shutil.copy(video, tmp_path)
        rows += [f"{video.name},<s{video.stem}>,25,{frames}" for frames in ("15,24", "50,75")]
    (tmp_path / "events.csv").write_text("\n".join(rows))
    return tmp_path / "events.csv"


@pytest.fixture
def flashes(tmp_path, monkeypatch):
    """Eight subjects' folders of dark frames. Frame 105 is an event, and 115 a false alarm."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.delitem(sys.modules, "own_spotter", raising=False)
    Path("own_spotter.py").write_text(OWN)
    rows = ["path,subject,fps,onset,offset,emotion"]
    for subject in range(8):
        Path(f"v{subject}").mkdir()
        for number in range(100, 120):
            light = {105: 100 + subject, 115: 50 + subject}.get(number, 0)
            Image.new("L", (8, 8), light).save(f"v{subject}/{number}.png")
        rows.append(f"v{subject},s{subject},20,103,107,{('happiness', 'fear')[subject % 2]}")
    Path("flashes.csv").write_text("\n".join(rows))
    return "table", "flashes.csv", "--protocol", "spotting"


def evaluate(**options):
    return fer.evaluate("table", "flashes.csv", protocol="spotting", **options)


def test_evaluation_writes_its_folder_and_repeats_from_the_cache(cli, table, monkeypatch):
    out = table.parent / "run"
    words = ["evaluate", "table", table, "--protocol", "spotting", "--out", out]
    status, text, _ = cli(*words)
    metrics = json.loads((out / "metrics.json").read_text())
    predictions = pd.read_csv(out / "predictions.csv")
    assert status == 0 and "macro" in text
    assert metrics["motion"]["f1"] > 0.8 > metrics["lbp"]["f1"]
    assert predictions.groupby("method").size()["lbp"] == metrics["lbp"]["predicted"]
    assert ",".join(predictions).startswith(RELEASED_COLUMNS)
    released = json.loads(
        (Path(__file__).parents[1] / "formats/1/spotting-run/metrics.json").read_text()
    )["motion"]
    assert released.keys() <= metrics["motion"].keys()
    for part in ("micro", "macro", "any_kind"):
        assert {k: type(v) for k, v in metrics["motion"][part].items()} == {
            k: type(v) for k, v in released[part].items()
        }
    assert list(metrics["motion"]["thresholds"]) == ["<s1>", "<s2>"]
    assert "&lt;s1&gt;" in (out / "report.html").read_text()

    monkeypatch.setattr(candidates, "_one_pass", None)
    assert cli("evaluate", "--config", out / "config.yaml", "--out", out)[:2] == (0, text)
    again = fer.evaluate(config=out / "config.yaml", out=table.parent / "again")
    assert again.metrics == metrics
    status, _, err = cli(*words, "--set", "threshold=99")
    assert status == 2 and "--overwrite" in err
    assert "fixed threshold" in cli(*words, "--set", "motion.threshold=99", "--overwrite")[1]
    assert json.loads((out / "metrics.json").read_text())["motion"]["predicted"] == 0


def test_evaluation_refuses_what_it_cannot_score_honestly(cli, table):
    words = ["evaluate", "table", table, "--protocol", "spotting", "--out", table.parent / "run"]
    assert "needs more subjects" in cli(*words, "--split", "kfold:3")[2]
    assert "Did you mean 'motion'" in cli(*words, "--method", "moton")[2]
    assert "'longest'" in cli(*words, "--set", "lbp.longest=2")[2]
    assert "no --keep-weights" in cli(*words, "--keep-weights")[2]
    for name in ("1.mp4", "2.mp4"):
        (table.parent / name).write_bytes(b"")
    assert "2 of the videos can't be read" in cli(*words)[2]
    table.write_text(table.read_text().replace("<s2>", "<s1>"))
    assert "two or more" in cli(*words)[2]


def test_a_users_spotter_by_its_class_path(cli, flashes):
    Path("mine.yaml").write_text("spotter: own_spotter.Flashes\ngrid: {reach: [0, 2]}")
    status, text, _ = cli(
        "evaluate", *flashes, "--method", "mine.yaml", "--against", "mine 2", "--out", "run"
    )
    run = fer.Run.open("run")
    assert status == 0 and "mine 2 is better than mine 0" in text
    assert (run.metrics["mine 2"]["f1"], run.metrics["mine 0"]["f1"]) == (1, 0)
    # Midway between the other subjects' weakest event and their strongest false alarm.
    assert run.metrics["mine 2"]["thresholds"]["s0"] == (101 + 57) / 2
    first = run.predictions.query("method == 'mine 2'").iloc[0]
    assert first[["onset", "onset_time", "kind"]].tolist() == [103, 0.15, "micro"]
    assert run.info.methods["mine 2"].flat_settings["reach"] == 2
    assert "spotting run" in cli("review", "run")[2]


def test_a_change_in_the_spotters_code_is_a_new_run(flashes):
    assert evaluate(method="own_spotter.Flashes").metrics["own_spotter.Flashes"]["hits"] == 8
    Path("own_spotter.py").write_text(OWN.replace("frame.number +", "frame.number + 99 +"))
    del sys.modules["own_spotter"]
    assert evaluate(method="own_spotter.Flashes").metrics["own_spotter.Flashes"]["hits"] == 0


def test_an_object_that_also_recognises(flashes):
    spotter = Returning([fer.Candidate(103, 107, -1, label="Happy"), np.array([110, 114, -3.0])])
    run = evaluate(methods={"mine": spotter}, split="kfold:4", seeds=2)
    assert isinstance(run, fer.Run) and len(run.info.folds) == 8
    # Happiness has precision 1/2 and recall 1; fear has 0 and 0.
    assert run.metrics["mine"]["strs"] == pytest.approx(2 * 0.25 * 0.5 / 0.75)
    assert "STRS" in (run.folder / "report.html").read_text()


@pytest.mark.parametrize(
    ("spotter", "cause"),
    [
        (Returning(None), "not a list"),
        (Returning([(1, 2)]), r"returned \(1, 2\)"),
        (Returning([(0.1, 0.5, 1)]), "not a frame number"),
        (Returning([(5, 1, 1)]), "before the onset"),
        (Returning([(1, 5, np.nan)]), "score is not a number"),
        (Returning([(1, 5, 1, "blink")]), "neither micro nor macro"),
        (Returning([(1, 5, 1, None, "bored")]), "no true event has"),
        (Returning(threading.Lock()), "can't be pickled"),
        (Returning, "can't build Returning"),
        (dict, "not a spotter"),
    ],
)
def test_a_faulty_spotter_is_named(flashes, spotter, cause):
    with pytest.raises(fer.UserError, match=cause):
        evaluate(method=spotter)


def test_skipped_videos_are_said_and_the_config_repeats_the_run(cli, flashes):
    Path("v3/105.png").write_bytes(b"damaged")
    shutil.rmtree("v4")
    run = evaluate(method="own_spotter.Flashes", skip_unusable=True, input="faces")
    assert run.info.samples == 6
    assert run.info.caveats == ["2 videos that couldn't be read were left out with their events."]
    assert fer.evaluate(config=run.folder / "config.yaml", out="again").metrics == run.metrics


def test_a_fixed_threshold_needs_no_subjects(flashes):
    run = evaluate(method="own_spotter.Flashes", subject="none", settings={"threshold": 104})
    assert run.info.split == "none" and run.metrics["own_spotter.Flashes"]["hits"] == 4


def test_runs_merge_with_predictions_for_the_written_folds(cli, flashes):
    run = evaluate(method="own_spotter.Flashes", split="holdout:0.5")
    assert cli("check", *flashes, "--split", "holdout:0.5", "--out", "folds.csv")[0] == 0
    folds = pd.read_csv("folds.csv")
    assert set(folds["sample"][folds["part"] == "test"]) == set(run.videos["sample"])
    with pytest.raises(fer.UserError, match="4 videos that aren't tested"):
        evaluate(predictions="folds.csv", split="holdout:0.5")
    folds.query("part == 'test'")[:3].to_csv("theirs.csv")
    for subject in range(8):
        shutil.rmtree(f"v{subject}")
    theirs = evaluate(predictions="theirs.csv", split="holdout:0.5")
    (group,) = fer.report(run.folder, theirs.folder)
    assert [(entry.label, entry.mean("recall")) for entry in group.entries] == [
        ("own_spotter.Flashes", 1),
        ("theirs (outside)", 0.75),
    ]


def test_spotting_imports_no_torch(flashes):
    code = (
        "import sys, fer; fer.evaluate('table', 'flashes.csv', protocol='spotting', "
        "method='own_spotter.Flashes'); assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
