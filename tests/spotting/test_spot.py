import io

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from fer.synthetic.acted_corpora import write_frames, write_video
from fer.workflows.spot import spot

TIMES = ["onset_time", "apex_time", "offset_time"]
TRUTH = np.array([[0.6, 0.76, 0.96], [2.0, 2.48, 3.0]])


def test_events_are_found_and_blinks_and_drift_are_not(cli, videos, tmp_path):
    status, out, _ = cli("spot", *videos, "--timeline", tmp_path / "timeline.png")
    table = pd.read_csv(io.StringIO(out))
    assert status == 0
    assert list(table)[:9] == ["file", "onset", "apex", "offset", *TIMES, "kind", "score"]
    assert list(table.kind) == ["micro", "macro"] * 2
    assert table.region[0] == "brows"
    assert table[TIMES].to_numpy() == pytest.approx(np.tile(TRUTH, (2, 1)), abs=0.17)
    assert list(table.apex) == pytest.approx(list(table.apex_time * 25))
    assert Image.open(tmp_path / "timeline.png").height > 800


def test_a_fast_folder_gives_the_same_times_and_counts_from_zero(film, tmp_path):
    write_frames(tmp_path / "frames", film(fps=100)[:150], "img{}.bmp", first=5000)
    table = spot(tmp_path / "frames", settings={"fps": 100})
    assert table[TIMES].to_numpy() == pytest.approx(TRUTH[:1], abs=0.07)
    assert table.apex[0] == pytest.approx(76, abs=4)


def test_a_stretch_without_a_face_is_survived(film, tmp_path, caplog):
    frames = film()
    write_video(tmp_path / "gap.mp4", frames[:34] + [frames[0] * 0] * 50 + frames[34:], 25)
    assert list(spot(tmp_path / "gap.mp4").apex_time) == pytest.approx([0.76, 4.48], abs=0.1)
    assert "missing or covered for 2." in caplog.text


def test_a_video_without_a_face_gives_an_empty_table(cli, tmp_path):
    write_video(tmp_path / "wall.mp4", np.zeros((20, 64, 64, 3), np.uint8), 25)
    status, out, err = cli("spot", tmp_path / "wall.mp4", "--timeline", tmp_path / "t.svg")
    assert (status, len(out.splitlines())) == (0, 1)
    assert "no face" in err


def test_a_model_classifies_each_event(videos):
    table = spot(videos[0], model="ferplus")
    scores = table.filter(like="score_")
    assert list(scores.sum(axis=1)) == pytest.approx([1, 1], abs=1e-3)
    assert list(scores.idxmax(axis=1)) == [f"score_{name}" for name in table.predicted]


def test_mistakes_are_named_before_any_work(cli, videos, tmp_path):
    write_frames(tmp_path / "frames", np.zeros((2, 8, 8, 3), np.uint8), "{}.png")
    (tmp_path / "mine.csv").write_text("mine")
    for words, cause in [
        ([tmp_path / "frames"], "--set fps="),
        ([tmp_path / "a.mp4", tmp_path / "b.mp4"], "b.mp4"),
        (["--out", tmp_path / "mine.csv"], "--overwrite"),
        (["--out", videos[0], "--overwrite"], "named twice"),
        (["--timeline", tmp_path / "t.txt"], ".png"),
        (["--set", "treshold=3"], "Did you mean 'threshold'"),
        (["--set", "shortest=9"], "shortest"),
        (["--set", "fps=2"], "10 or more"),
    ]:
        status, out, err = cli("spot", videos[0], *words)
        assert (status, out) == (2, "") and cause in err
    assert (tmp_path / "mine.csv").read_text() == "mine"


def test_the_broad_smile_in_a_real_video_is_the_clearest_event(real_data):
    table = spot(real_data / "videos" / "expressions.mp4")
    best = table.loc[table.score.idxmax()]
    assert (best.kind, best.region) == ("macro", "mouth") and 250 <= best.apex <= 268
