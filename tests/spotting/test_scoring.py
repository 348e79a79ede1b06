import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fer.core.intervals import Interval, LongVideo
from fer.spotting import candidates
from fer.spotting.cross_validation import cross_validate
from fer.spotting.events import Event
from fer.spotting.scoring import best_threshold, hits, pooled


def event(onset, offset, score=1.0):
    return Event(onset, onset, offset, onset / 30, onset / 30, offset / 30, score)


def test_a_hit_needs_half_and_each_true_event_counts_once():
    truth = [Interval(10, 19, "micro")]
    assert hits([event(10, 14)], truth) == [True]
    assert hits([event(10, 13)], truth) == [False]
    assert hits([event(10, 19, 1), event(11, 19, 2)], truth) == [False, True]
    assert hits([event(10, 28)], truth) == [False]
    assert hits([event(10, 28)], truth, same_kind=False) == [True]


def test_the_published_baseline_scores_follow_from_their_counts():
    assert pooled(130, 357, 6558)["f1"] == pytest.approx(0.03760, abs=5e-6)
    assert pooled(51, 502, 1792)["f1"] == pytest.approx(0.04446, abs=5e-6)


@pytest.mark.parametrize("seed", range(10))
def test_no_threshold_beats_the_chosen_one(seed):
    random = np.random.default_rng(seed)
    scores = random.integers(12, size=40) / 2
    is_hit = random.random(40) < scores / 6

    def f1(threshold):
        return 2 * is_hit[scores >= threshold].sum() / (30 + (scores >= threshold).sum())

    assert f1(best_threshold(scores, is_hit, 30)) == max(map(f1, scores))


def test_a_subject_has_no_say_in_their_own_threshold():
    truth = (Interval(0, 9, "micro"), Interval(50, 99, "macro"))
    videos = [LongVideo(name, Path(name), name, 30, truth) for name in "abc"]
    found = [[event(0, 9, 5), event(20, 29, 3), event(50, 99, 7)]] * 3
    table, metrics = cross_validate(videos, found)
    assert metrics["thresholds"] == {"a": 4, "b": 4, "c": 4}
    assert (metrics["f1"], metrics["micro"]["hits"], len(table)) == (1, 3, 6)

    videos[0] = replace(videos[0], events=())
    _, changed = cross_validate(videos, [[event(20, 29, 4.9)] * 9, *found[1:]])
    assert changed["thresholds"]["a"] == 4
    assert (changed["hits"], changed["true"], changed["predicted"]) == (4, 4, 13)


@pytest.fixture
def table(videos, tmp_path):
    rows = ["path,subject,fps,onset,offset"]
    for video in videos:
        shutil.copy(video, tmp_path)
        rows += [f"{video.name},<s{video.stem}>,25,{frames}" for frames in ("15,24", "50,75")]
    (tmp_path / "events.csv").write_text("\n".join(rows))
    return tmp_path / "events.csv"


def test_evaluation_writes_its_folder_and_repeats_from_the_cache(cli, table, monkeypatch):
    out = table.parent / "run"
    words = ["evaluate", "table", table, "--protocol", "spotting", "--out", out]
    status, text, _ = cli(*words)
    metrics = json.loads((out / "metrics.json").read_text())
    predictions = pd.read_csv(out / "predictions.csv")
    assert status == 0 and "macro" in text
    assert metrics["motion"]["f1"] > 0.8 > metrics["lbp"]["f1"]
    assert predictions.groupby("method").size()["lbp"] == metrics["lbp"]["predicted"]
    assert "&lt;s1&gt;" in (out / "report.html").read_text()

    monkeypatch.setattr(candidates, "_search", None)
    assert cli("evaluate", "--config", out / "config.yaml", "--out", out)[:2] == (0, text)
    status, _, err = cli(*words, "--set", "threshold=99")
    assert status == 2 and "--overwrite" in err
    assert cli(*words, "--set", "motion.threshold=99", "--overwrite")[0] == 0
    assert json.loads((out / "metrics.json").read_text())["motion"]["predicted"] == 0


def test_evaluation_refuses_what_it_cannot_score_honestly(cli, table):
    words = ["evaluate", "table", table, "--protocol", "spotting", "--out", table.parent / "run"]
    assert "loso" in cli(*words, "--split", "kfold:2")[2]
    assert "Did you mean 'motion'" in cli(*words, "--method", "moton")[2]
    for name in ("1.mp4", "2.mp4"):
        (table.parent / name).write_bytes(b"")
    assert "2 of the videos can't be read" in cli(*words)[2]
    table.write_text(table.read_text().replace("<s2>", "<s1>"))
    assert "two or more" in cli(*words)[2]
