import io
import subprocess
import sys
from fractions import Fraction

import av
import numpy as np
import onnx
import pandas as pd
import pytest
from PIL import Image
from scipy.special import softmax
from skimage import data

from fer.core.errors import UserError
from fer.core.modelfile import ModelInfo
from fer.core.recipe import Recipe
from fer.core.samples import Sample
from fer.deploy.predictor import Predictor
from fer.deploy.results import UnreadableInputs
from fer.prepare.corpus import prepare_sample
from fer.prepare.images import read_image
from fer.prepare.video import open_video
from fer.workflows.predict import load

CLASSES = ["red", "green", "=blue"]
SCORES = [f"score_{name}" for name in CLASSES]
ONE = data.astronaut()[:256, 100:356].copy()
TWO = np.hstack([np.pad(ONE[::2, ::2, ::-1], ((0, 128), (0, 0), (0, 0))), ONE])
NONE = np.full_like(ONE, 90)
TIMES = [0, 0.04, 0.08, 0.2, 0.24, 0.5]


def described(kind="still", **recipe):
    recipe = Recipe(size=32, **recipe)
    return ModelInfo(
        name="colour",
        architecture={},
        classes=CLASSES,
        kind=kind,
        input=recipe.input,
        preparation=[recipe],
    )


def expected(rows):
    return softmax(rows.max(axis=1).mean(axis=1) / 20, axis=1)


def write_model(path, info, edit=lambda model: None):
    """An ONNX file that computes `expected`."""
    element = "float" if info.preparation[0].clip == "flow" else "uint8"
    model = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["" : 17]>
        colour ({element}[N, H, W, 3] rows) => (float[N, 3] scores) <float scale = {{20}}> {{
            floats = Cast<to = 1>(rows)
            peaks = ReduceMax<axes = [1], keepdims = 0>(floats)
            means = ReduceMean<axes = [1], keepdims = 0>(peaks)
            logits = Div(means, scale)
            scores = Softmax(logits)
        }}""")
    onnx.helper.set_model_props(model, info.to_metadata())
    edit(model)
    path.write_bytes(model.SerializeToString())
    return path


@pytest.fixture
def model(tmp_path):
    return write_model(tmp_path / "colour.onnx", described(input="faces"))


@pytest.fixture
def photo(tmp_path):
    return save(ONE, tmp_path / "photo.png")


@pytest.fixture
def video(tmp_path):
    with av.open(tmp_path / "video.mp4", "w") as container:
        stream = container.add_stream("h264", 25, width=256, height=256)
        for index, time in enumerate(TIMES):
            frame = av.VideoFrame.from_ndarray(NONE if index == 3 else np.roll(ONE, index, 1))
            frame.pts, frame.time_base = round(time * 100), Fraction(1, 100)
            stream.codec_context.time_base = frame.time_base
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return tmp_path / "video.mp4"


def save(image, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(image).save(path, "PNG")
    return path


def test_a_row_per_face_and_one_for_none(model):
    table = load(model).predict([TWO, NONE])
    assert " ".join(table.columns[:9]) == "file frame time face x y width height predicted"
    assert table["file"].tolist() == ["image 0", "image 0", "image 1"]
    assert table["face"][:2].tolist() == [0, 1]
    assert table["predicted"][:2].tolist() == ["red", "=blue"]
    assert table.loc[0, "x"] > 128 > table.loc[1, "x"]
    assert table.loc[2, "face":].isna().all()


def test_preparation_is_that_of_training(model, photo):
    predictor, sample = load(model), Sample("photo", photo)
    for input in ("photos", "faces"):
        reference = expected(prepare_sample(sample, Recipe(size=32, input=input))[0][None])
        assert np.allclose(predictor.predict(photo, input)[SCORES], reference, atol=1e-6)
        assert np.allclose(predictor.classify(sample, input), reference, atol=1e-6)


def test_neither_the_form_of_an_image_nor_its_batch_matters(model, photo):
    predictor = load(model)
    alone = predictor.predict(photo).drop(columns="file")
    rgba = np.dstack([ONE, np.full(ONE.shape[:2], 255, np.uint8)])
    for form in (str(photo), Image.open(photo), ONE, rgba, ONE[None]):
        assert predictor.predict(form).drop(columns="file").equals(alone)
    crowded = predictor.predict([TWO, NONE] * 10 + [ONE]).drop(columns="file")
    assert crowded.tail(1).reset_index(drop=True).equals(alone)


@pytest.mark.parametrize("wrong", [ONE / 255, ONE.transpose(2, 0, 1), ONE[:0], b"bytes", 7])
def test_an_ambiguous_input_is_refused(model, wrong):
    with pytest.raises(UserError, match=r"uint8|no pixels"):
        load(model).predict(wrong)


def test_a_folder_is_read_in_natural_order_without_clutter(model, tmp_path):
    for name in ("b/10.PNG", "b/2", "a.png", "._a.png", "Thumbs.db", "list.csv"):
        save(ONE, tmp_path / "in" / name)
    files = load(model).predict(tmp_path / "in")["file"]
    assert files.tolist() == [str(tmp_path / "in" / name) for name in ("a.png", "b/2", "b/10.PNG")]


def test_unreadable_inputs_are_all_named_and_lose_no_result(model, photo, tmp_path, cli):
    bad = [tmp_path / name for name in ("empty.jpg", "empty.mp4", "missing.png", "folder")]
    bad[0].touch()
    bad[1].touch()
    bad[3].mkdir()
    out = tmp_path / "out.csv"
    status, _, message = cli("predict", *bad[:2], photo, *bad[2:], "--model", model, "--out", out)
    assert status == 2
    assert all(str(path) in message for path in bad)
    assert pd.read_csv(out)["file"].tolist() == [str(photo)]
    with pytest.raises(UnreadableInputs) as raised:
        load(model).predict([bad[0], photo])
    assert raised.value.table["predicted"].tolist() == ["red"]


def test_nothing_is_written_if_nothing_can_be_read(model, tmp_path, cli):
    out = tmp_path / "out.csv"
    assert cli("predict", tmp_path / "typo.jpg", "--model", model, "--out", out)[0] == 2
    assert not out.exists()


def test_the_command_prints_the_table_with_formulas_disarmed(model, tmp_path, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(TWO, tmp_path / "=1+1, é.png")
    status, text, _ = cli("predict", "=1+1, é.png", "--model", model)
    table = pd.read_csv(io.StringIO(text))
    assert status == 0
    assert table.loc[1, ["file", "predicted"]].tolist() == ["'=1+1, é.png", "'=blue"]
    assert np.allclose(table[SCORES], load(model).predict(TWO)[SCORES])


def test_no_file_is_replaced_unasked_and_no_input_ever(model, photo, tmp_path, cli):
    mine, before = save(NONE, tmp_path / "mine.png"), photo.read_bytes()
    command = ("predict", photo, "--model", model)
    for option in ("--out", "--annotate"):
        assert cli(*command, option, mine)[0] == 2
        assert cli(*command, option, photo, "--overwrite")[0] == 2
    assert photo.read_bytes() == before
    assert np.array_equal(read_image(mine), NONE)
    assert cli(*command, "--annotate", mine, "--overwrite")[0] == 0
    assert 0.005 < (read_image(mine) != ONE).mean() < 0.1


@pytest.mark.parametrize("suffix", [".mp4", ".mov", ".mkv"])
def test_a_video_keeps_its_frames_and_times(model, video, tmp_path, cli, suffix):
    drawn = tmp_path / f"drawn{suffix}"
    status, text, _ = cli("predict", video, "--model", model, "--annotate", drawn)
    table = pd.read_csv(io.StringIO(text))
    assert status == 0
    assert table["frame"].tolist() == list(range(6))
    assert table["time"].tolist() == TIMES
    assert table["face"].fillna(-1).tolist() == [0, 0, 0, -1, 0, 0]
    assert [frame.time for frame in open_video(drawn)] == pytest.approx(TIMES)


def test_a_camera_may_reuse_its_buffer(model):
    def camera(buffer):
        for index in range(12):
            buffer[...] = np.eye(3)[index % 3] * 200
            yield buffer

    table = load(model).predict(camera(np.empty((8, 8, 3), np.uint8)), "faces")
    assert table["predicted"].tolist() == CLASSES * 4


@pytest.mark.parametrize(
    "info", [described("clip", clip="flow"), described("flow", input="flow", clip="flow")]
)
def test_a_flow_model_gives_a_row_per_clip(tmp_path, info):
    predictor = load(write_model(tmp_path / "flow.onnx", info))
    for index in range(3):
        moving = ONE.copy()
        moving[135:165] = np.roll(ONE[135:165], index, 1)
        save(moving, tmp_path / "clips" / "face" / f"{index}.png")
        save(NONE, tmp_path / "clips" / "wall" / f"{index}.png")
    table = predictor.predict(tmp_path / "clips", "photos")
    clip = Sample("face", tmp_path / "clips" / "face", is_clip=True)
    reference = expected(prepare_sample(clip, Recipe(clip="flow"))[0][None])[0]
    assert table["predicted"].isna().tolist() == [False, True]
    assert np.allclose(table.loc[0, SCORES].astype(float), reference, atol=1e-6)
    assert np.allclose(predictor.classify(clip), reference, atol=1e-6)
    with pytest.raises(UserError, match="--input"):
        predictor.predict(ONE)


def test_ready_flow_maps(tmp_path, model):
    info = described("flow", input="flow", clip="flow")
    path = save(
        np.random.default_rng(0).integers(0, 256, (28, 28, 3), np.uint8), tmp_path / "m/1.png"
    )
    table = load(write_model(tmp_path / "flow.onnx", info)).predict(path.parent)
    row, _ = prepare_sample(Sample("map", path), info.preparation[0])
    assert np.allclose(table[SCORES], expected(row[None]), atol=1e-6)
    with pytest.raises(UserError, match="not flow maps"):
        load(model).predict(path, "flow")


def test_each_part_of_a_fusion_gets_its_own_crop():
    class Fusion:
        info = described().model_copy(update={"preparation": [Recipe(size=20), Recipe(size=60)]})

        def scores(self, rows, baseline):
            return np.array([[rows[r].shape[1] / 80 for r in self.info.preparation] + [0]])

    assert Predictor(Fusion()).predict(ONE).loc[0, SCORES].tolist() == [0.25, 0.75, 0]


def external(model):
    (scale,) = model.graph.initializer
    scale.data_location = onnx.TensorProto.EXTERNAL
    scale.external_data.add(key="location", value="weights.bin")


def custom(model):
    model.graph.node[-1].domain = "com.example"


@pytest.mark.parametrize(
    ("info", "edit", "cause"),
    [
        (described(), external, "other files"),
        (described(), custom, "non-standard operator"),
        (described(), lambda model: model.ClearField("metadata_props"), "not a fer model"),
        (described(), lambda model: model.ClearField("graph"), "can't load"),
        (described(detector="mine.onnx"), lambda model: None, "may name only"),
    ],
)
def test_a_file_that_reaches_outside_itself_or_is_not_ours_is_refused(tmp_path, info, edit, cause):
    with pytest.raises(UserError, match=cause):
        load(write_model(tmp_path / "other.onnx", info, edit))


def test_a_missing_device_is_refused(model):
    with pytest.raises(UserError, match="no device 'mps'"):
        load(model, device="mps")


def test_an_onnx_file_needs_no_torch(model, photo):
    code = "import sys; from fer.cli.main import main; main(); print('torch' in sys.modules)"
    command = [sys.executable, "-c", code, "predict", photo, "--model", model]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    assert ",red," in lines[1]
    assert lines[2] == "False"
