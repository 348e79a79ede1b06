import cv2
import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from skimage import data

import fer
from fer.core.targets import Classes, Continuous, MultiLabel
from fer.deploy.annotate import draw
from fer.deploy.results import FaceResult, Prediction

HEAD = data.astronaut()[20:220, 125:325]
NUMBERS = Continuous(names=("r", "g", "b"))


def plain(*colour):
    return np.full((16, 16, 3), colour, np.uint8)


def three_people(index):
    """They take turns at being the largest."""
    frame = np.full((220, 660, 3), 90, np.uint8)
    for person in range(3):
        side = round(170 + 30 * np.sin(index / 2 + 2.1 * person))
        x = 220 * person + (200 - side) // 2 + index
        frame[10 : 10 + side, x : x + side] = cv2.resize(HEAD, (side, side))
    return frame


def test_people_keep_their_numbers_and_a_file_gives_the_same(colours, write_video):
    model, frames = colours(), [three_people(index) for index in range(14)]
    options = {"smooth": 0.3, "baseline": 0.35}
    live = model.live(**options)
    stepped = [live.step(frame, index / 10) for index, frame in enumerate(frames)]
    assert len({tuple((face.number, face.box[0] // 215) for face in p.faces) for p in stepped}) == 1
    assert [len(p.faces) for p in stepped] == [3] * 14
    alone = [[face.box[0] // 215 for face in p.faces] for p in model.stream(frames)]
    assert len(set(map(tuple, alone))) > 1  # by size alone, they do swap
    for step, read in zip(stepped, model.stream(write_video(frames), **options), strict=True):
        assert (step.frame, step.time) == (read.frame, pytest.approx(read.time))
        assert [face.box for face in step.faces] == [face.box for face in read.faces]
        assert np.allclose([f.scores for f in step.faces], [f.scores for f in read.faces])


def test_a_stream_answers_each_frame_before_it_takes_the_next(colours):
    taken = []
    camera = (taken.append(index) or plain(index, 0, 0) for index in range(40))
    assert [len(taken) for _ in colours().stream(camera, "faces")] == list(range(1, 41))


def test_smoothing_is_an_exponential_mean_in_time(colours):
    random = np.random.default_rng(0)
    values, times = random.integers(0, 256, (50, 3)), random.uniform(0, 0.1, 50).cumsum()
    live = colours(target=NUMBERS).live("faces", smooth=0.3)
    found = [live.step(plain(*v), t).faces[0].scores for v, t in zip(values, times, strict=True)]
    halflife = pd.Timedelta(seconds=0.3 * np.log(2))
    expected = pd.DataFrame(values).ewm(halflife=halflife, times=pd.to_datetime(times, unit="s"))
    assert np.allclose(found, expected.mean(), atol=1e-3)


def test_smoothing_halves_the_flicker_of_a_real_video(real_data):
    video = real_data / "videos" / "expressions.mp4"
    labels = [fer.predict(video, smooth=seconds)["predicted"].to_numpy() for seconds in (0, 0.3)]
    raw, smooth = ((one[1:] != one[:-1]).sum() for one in labels)
    assert 0 < smooth <= raw / 2


@pytest.mark.parametrize(
    ("frame", "time", "cause"),
    [
        (plain(0, 0, 0), 0.5, "before the previous"),
        (plain(0, 0, 0), float("nan"), "number of seconds"),
        (None, 2, "NoneType"),
        (plain(0, 0, 0) / 255, 2, "uint8"),
    ],
)
def test_a_bad_step_is_refused_and_changes_nothing(colours, frame, time, cause):
    live = colours().live("faces")
    live.step(plain(0, 0, 0), 1)
    with pytest.raises(fer.UserError, match=cause):
        live.step(frame, time)
    assert live.step(plain(0, 0, 0), 1).frame == 1


def test_a_resting_face_that_looks_red_becomes_neutral(colours):
    rest, redder = plain(150, 0, 100), plain(255, 0, 0)
    for live in (colours().live("faces", baseline=1), colours().live("faces", reference=rest)):
        at_rest, moved = live.step(rest, 0).faces[0], live.step(redder, 1).faces[0]
        assert (at_rest.predicted, moved.predicted) == ("neutral", "red")
        assert at_rest.scores[0] / at_rest.scores[2] == pytest.approx(0.1)
    assert colours().predict(rest, "faces")["predicted"][0] == "red"
    with pytest.raises(fer.UserError, match="no neutral class"):
        colours(target=Classes(names=("a", "b", "c"))).live(baseline=1)


def test_a_resting_face_for_units_and_numbers(colours):
    rest, frames = plain(150, 0, 0), [plain(150, 0, 0), plain(150, 200, 0)]
    units = colours(target=MultiLabel.of_units((4, 6, 12)))
    assert [p.faces[0].predicted for p in units.stream(frames, "faces")] == ["AU4", "AU4+AU6"]
    corrected = units.stream(frames, "faces", reference=rest)
    assert [p.faces[0].predicted for p in corrected] == ["", "AU6"]
    changes = colours(target=NUMBERS).predict(frames, "faces", reference=rest)
    assert changes.filter(like="predicted_").values.tolist() == [[0, 0, 0], [0, 200, 0]]


def test_a_trained_baseline_is_the_track_so_far_or_all_of_it_in_a_file(colours, write_video):
    model = colours(target=NUMBERS, subject_baseline=True)
    frames = [plain(value, 0, 0) for value in (0, 30, 60, 90)]
    live = model.live("faces")
    assert [live.step(f, t).faces[0].scores[0] for t, f in enumerate(frames)] == [0, 15, 30, 45]
    video = write_video(frames)
    assert model.predict(video, "faces")["predicted_r"].tolist() == [-45, -15, 15, 45]
    assert model.predict(video, "faces", baseline=0.15)["predicted_r"].tolist() == [0, 15, 45, 75]
    assert model.predict(frames[0], "faces", reference=video)["predicted_r"][0] == -45


def test_a_long_tracks_baseline_covers_all_of_it(colours):
    live = colours(target=NUMBERS, subject_baseline=True).live("faces")
    last = [live.step(plain(value, 0, 0), value) for value in range(250)][-1]
    assert last.faces[0].scores[0] == pytest.approx(249 / 2, abs=4)


def test_a_reference_input_comes_from_a_picture_or_the_first_frame(colours, write_video):
    model = colours({}, {"source": "reference", "size": 20}, target=NUMBERS)
    video = write_video([plain(value, 0, 0) for value in (10, 30, 60)])
    assert model.predict(video, "faces", baseline=1)["predicted_r"].tolist() == [0, 20, 50]
    given = model.predict(video, "faces", reference=plain(5, 0, 0))
    assert given["predicted_r"].tolist() == [5, 25, 55]
    for attempt in (model.live, lambda: model.predict(video), lambda: model.predict(HEAD)):
        with pytest.raises(fer.UserError, match="--reference"):
            attempt()


def test_a_reference_is_one_person_so_only_the_largest_face_is_scored(colours):
    model, frame = colours(), three_people(0)
    largest = model.predict(frame).loc[0, "x"]
    assert model.predict(frame, reference=HEAD)["x"].tolist() == [largest]
    assert len(model.live(reference=HEAD).step(frame, 0).faces) == 1
    with pytest.raises(fer.UserError, match="no face was found in the reference"):
        model.predict(frame, reference=plain(9, 9, 9))


def test_details_follow_the_picture(colours):
    turned = cv2.warpAffine(HEAD, cv2.getRotationMatrix2D((100, 100), -15, 1), (200, 200))
    table = colours().predict([HEAD, turned, plain(0, 0, 0)], details=True)
    assert table["roll"][1] - table["roll"][0] == pytest.approx(15, abs=4)
    assert table.loc[0, ["left_eye_x", "left_eye_y"]].tolist() == pytest.approx([79, 81], abs=5)
    assert 0.5 < table["confidence"][0] <= 1
    assert table.loc[2, "confidence":].isna().all()


def test_the_threshold_decides_what_is_a_face():
    blurred = cv2.GaussianBlur(HEAD, (0, 0), 5)
    confidence = fer.predict(blurred, threshold=0.01, details=True)["confidence"][0]
    assert 0.01 < confidence < 1
    assert fer.predict(blurred, threshold=(1 + confidence) / 2)["face"].isna().all()
    with pytest.raises(fer.UserError, match="between 0 and 1"):
        fer.load(threshold=0)


@pytest.mark.parametrize("target", [Classes(names=("happiness", "b", "c")), NUMBERS])
@pytest.mark.parametrize("side", [1, 12, 30, 90, 400])
def test_a_label_is_no_wider_than_its_face(target, side):
    image = np.zeros((600, 900, 3), np.uint8)
    text = "happiness" if isinstance(target, Classes) else "valence=0.31 arousal=-0.20"
    for y in (0, 150):
        face = FaceResult(12, (200, y, side, side), text, softmax([3, 0, 0]))
        drawn = draw(Prediction("", faces=(face,), image=image), target).any(2)
        columns, rows = np.flatnonzero(drawn.any(0)), np.flatnonzero(drawn.any(1))
        assert columns[0] >= 198 and columns[-1] < 202 + side
        assert len(rows) > side
