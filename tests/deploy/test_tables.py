"""Tables in and out, several inputs, and windows."""

import io

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from skimage import data

import fer
from fer.core.samples import Sample
from fer.core.targets import Continuous, MultiLabel
from fer.deploy.options import Options
from fer.workflows.predict import write_predictions

NUMBERS = Continuous(names=("r", "g", "b"))
SEQUENCE = {"clip": "sequence", "frames": 4, "registration": False}


def plain(red):
    return np.full((16, 16, 3), (red, 0, 0), np.uint8)


@pytest.fixture
def table(tmp_path):
    """Return a function that writes a table, beside images that are named after their red."""

    def write(text):
        for red in range(0, 100, 10):
            Image.fromarray(plain(red)).save(tmp_path / f"{red}.png")
        (tmp_path / "table.csv").write_text(text.replace(" / ", "\n"))
        return tmp_path / "table.csv"

    return write


@pytest.mark.parametrize("target", [MultiLabel.of_units((4, 6, 12)), NUMBERS])
def test_the_columns_are_the_targets_own(colours, target):
    model, images, text = colours(target=target), [data.astronaut(), plain(0)], io.StringIO()
    found = model.predict(images)
    expected = pd.DataFrame(
        target.prediction_columns(next(model.stream(images)).faces[0].scores[None])
    )
    assert list(found.columns[8:]) == list(expected)
    assert found.iloc[0, 8:].tolist() == expected.iloc[0].tolist()
    assert found.iloc[1, 3:].isna().all()
    write_predictions(model, images, text, Options())
    written = pd.read_csv(io.StringIO(text.getvalue()), dtype=dict(found.dtypes))
    pd.testing.assert_frame_equal(written, found)


def test_embeddings_have_a_row_for_each_row_of_the_table(colours, tmp_path):
    face, none, out = data.astronaut()[:256, 100:356], plain(0), tmp_path / "e.npy"
    paths = []
    for index, image in enumerate([none, np.hstack([face, face[..., ::-1]]), none, face, none]):
        Image.fromarray(image).save(path := tmp_path / f"{index}.png")
        paths.append(path)
    model = colours(target=NUMBERS)
    with pytest.raises(fer.UserError, match="missing"):
        inputs = [*paths, tmp_path / "missing.png"]
        write_predictions(model, inputs, tmp_path / "t.csv", Options(), embeddings=out)
    expected = pd.read_csv(tmp_path / "t.csv").filter(like="predicted_")
    assert np.load(out).shape == (6, 3)
    assert np.allclose(np.load(out), expected, equal_nan=True)
    assert np.allclose(model.predict(face, embeddings=True)["embedding"][0], expected.loc[4])
    write_predictions(model, paths[:1], io.StringIO(), Options(), embeddings=out, overwrite=True)
    assert np.load(out).shape == (1, 0)


def test_further_inputs_come_from_a_tables_path_columns(colours, table):
    model = colours({}, {"source": "depth", "size": 24}, target=NUMBERS)
    path = table(
        "Samples;; / ;; / Path Depth;File / 10.png;50.PNG / ;60.png / 30.png;40.png / 0.png;x.png"
    )
    with pytest.raises(fer.UserError, match="2 inputs") as raised:
        model.predict(path, "faces")
    assert "x.png is missing" in str(raised.value) and "`path depth`" in str(raised.value)
    found = raised.value.table
    assert found[["file", "predicted_r"]].values.tolist() == [["50.PNG", 40], ["40.png", 10]]
    with pytest.raises(fer.UserError, match="table with the columns `path` and `path depth`"):
        model.predict([plain(0)] * 3, "faces")


def test_a_reference_column_or_one_reference_for_all(colours, table):
    model = colours({}, {"source": "reference"}, target=NUMBERS)
    path = table("path,path reference / 50.png,10.png / 60.png,30.png")
    assert model.predict(path, "faces")["predicted_r"].tolist() == [40, 30]
    assert model.predict(path, "faces", reference=plain(5))["predicted_r"].tolist() == [45, 55]
    with pytest.raises(fer.UserError, match="2 subjects"):
        model.predict(table("path,subject / 50.png,a / 60.png,b"), "faces", reference=plain(5))


def test_each_subject_of_a_table_is_their_own_baseline(colours, table):
    model = colours(target=NUMBERS, subject_baseline=True)
    path = table("path,who / 0.png,a / 50.png,b / 20.png,a / 90.png,b / 70.png,c")
    with pytest.raises(fer.UserError, match=r"70\.png: its person has one") as raised:
        model.predict(path, "faces", subject="who")
    assert raised.value.table["predicted_r"].tolist() == [-10, -20, 10, 20]
    for inputs in (path, plain(0)):
        with pytest.raises(fer.UserError, match="needs a person's baseline"):
            model.predict(inputs, "faces")
    with pytest.raises(fer.UserError, match="needs a person's baseline"):
        model.classify(Sample("one", path.with_name("0.png")), "faces")


def test_a_subject_with_many_samples(colours, table, monkeypatch):
    monkeypatch.setattr("fer.deploy.job.MOST_ROWS", 4)
    path = table("path,subject" + "".join(f" / {red}.png,a" for red in range(0, 100, 10)))
    found = colours(target=NUMBERS, subject_baseline=True).predict(path, "faces")
    assert found["predicted_r"].tolist() == list(range(-45, 55, 10))


@pytest.mark.parametrize(
    ("window", "stride", "spans"),
    [
        (0.4, None, [(0, 3), (2, 5), (4, 7), (6, 9), (7, 10)]),
        (0.5, 0.6, [(0, 4), (6, 10)]),
        (0.9, 1e-9, [(0, 8), (1, 9), (2, 10)]),
        (60, None, [(0, 10)]),
    ],
)
def test_a_clip_model_slides_over_a_video(colours, write_video, window, stride, spans):
    model = colours(SEQUENCE, kind="clip", target=NUMBERS)
    video = write_video([plain(20 * index) for index in range(11)])
    found = model.predict(video, "faces", window=window, stride=stride)
    assert list(zip(found["frame"], found["last_frame"], strict=True)) == spans
    assert np.allclose(found[["time", "last_time"]], np.array(spans) / 10)
    assert np.allclose(found["predicted_r"], 20 * np.mean(spans, 1), atol=0.5)


def test_windows_follow_the_timestamps_and_can_be_their_own_baseline(colours, write_video):
    video = write_video([plain(20 * i) for i in range(6)], [0, 0.1, 0.2, 5, 5.1, 5.2])
    model = colours(SEQUENCE, kind="clip", target=NUMBERS, subject_baseline=True)
    found = model.predict(video, "faces", window=2.5, stride=2.5)
    assert found[["frame", "last_frame"]].values.tolist() == [[0, 2], [3, 5]]
    assert np.allclose(found["predicted_r"], [-30, 30], atol=0.5)


def test_a_table_cuts_clips_and_gives_a_folder_its_rate(colours, write_video, table):
    model = colours(SEQUENCE, kind="clip", target=NUMBERS)
    folder = write_video([plain(20 * index) for index in range(11)]).parent
    found = model.predict(table("path,onset,offset / video.mkv,0,2 / video.mkv,6,10"), "faces")
    assert found["file"].tolist() == ["video.mkv@0", "video.mkv@6"]
    assert np.allclose(found["predicted_r"], [20, 160], atol=0.5)
    (folder / "frames").mkdir()
    for index in range(4):
        Image.fromarray(plain(index)).save(folder / "frames" / f"{index}.png")
    with pytest.raises(fer.UserError, match="frame rate is unknown"):
        model.predict(folder / "frames", "faces", window=1)
    found = model.predict(table("path,fps / frames,2"), "faces", window=1, stride=1)
    assert found["frame"].tolist() == [0, 2]


@pytest.mark.parametrize(
    ("kind", "options", "cause"),
    [
        ("still", {"window": 1}, "single frames"),
        ("still", {"smooth": -1}, "above 0"),
        ("still", {"smooth": float("nan")}, "above 0"),
        ("still", {"baseline": 1}, "first seconds"),
        ("still", {"baseline": 1, "reference": plain(0)}, "Keep one"),
        ("clip", {"smooth": 1}, "whole clips"),
        ("clip", {"stride": 1}, "--window too"),
    ],
)
def test_an_option_that_would_do_nothing_is_refused(colours, kind, options, cause):
    with pytest.raises(fer.UserError, match=cause):
        colours(kind=kind).predict(plain(0), "faces", **options)
