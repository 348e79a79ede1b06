import zipfile
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import cv2
import numpy as np
import pandas as pd
import pytest
from skimage import data
from sklearn.datasets import load_sample_images

from fer.core.errors import NoFace, UserError
from fer.prepare.detectors import Detector, detector_key, load_detector, main_face
from fer.prepare.faces import Face, crop, resize
from fer.prepare.images import read_image
from fer.prepare.tracking import Tracker
from fer.prepare.video import open_video

ASTRONAUT = data.astronaut()  # her face is in no training data
HER_FACE = Face.around(224, 115, 108)
HER_EYES = np.array([[204, 101], [247, 104]])


@pytest.fixture(params=["builtin", "cascade", "yunet"])
def name(request):
    if request.param == "yunet":
        weights = request.getfixturevalue("real_data") / "weights"
        return str(next(weights.glob("yunet*.onnx")))
    return request.param


@pytest.fixture
def detector(name):
    return load_detector(name)


def matches(face, expected):
    return face.overlap(expected) > 0.8 and 0.7 < face.side / expected.side < 1.4


def scene(*places):
    """Her head at each (x, y, side of the face) on a grey wall."""
    image = np.full((300, 480, 3), 120, np.uint8)
    for x, y, side in places:
        half = side * 3 // 4
        head = crop(ASTRONAUT, Face.around(*HER_FACE.centre, HER_FACE.side * 1.5), 2 * half)
        image[y - half : y + half, x - half : x + half] = head
    return image


@pytest.mark.parametrize("factor", [0.5, 1, 5])
def test_the_face_is_found_at_any_resolution(detector, factor):
    face = main_face(resize(ASTRONAUT, int(512 * factor)), detector).scaled(1 / factor)
    assert matches(face, HER_FACE)
    assert np.abs(face.landmarks[:2] - HER_EYES).max() < 6
    assert 0.6 < face.confidence <= 1


def test_the_threshold_is_the_confidence_that_a_face_needs(name):
    soft = cv2.GaussianBlur(ASTRONAUT, (0, 0), 3)
    confidence = main_face(soft, load_detector(name)).confidence
    odds = confidence / (1 - confidence)
    lower, higher = (factor * odds / (1 + factor * odds) for factor in (0.9, 3))
    assert main_face(soft, load_detector(name, lower)).confidence == confidence
    assert all(face.confidence >= higher for face in load_detector(name, higher).detect(soft))


@pytest.mark.parametrize("threshold", [0, 1, -0.2, 50, float("nan")])
def test_a_threshold_lies_between_0_and_1(threshold):
    with pytest.raises(UserError, match="between 0 and 1"):
        load_detector("builtin", threshold)


@pytest.mark.parametrize("size", [48, 256])
def test_a_tight_crop_is_a_face(detector, size):
    assert matches(main_face(crop(ASTRONAUT, HER_FACE, size), detector), Face((0, 0, size, size)))


def test_faces_come_largest_first(detector):
    image = scene((90, 100, 60), (330, 150, 130))
    large, small = detector.detect(image)
    assert matches(large, Face.around(330, 150, 130))
    assert matches(small, Face.around(90, 100, 60))
    assert main_face(image, detector).box == large.box


@pytest.mark.parametrize("shape", [(1, 1), (3, 900), (900, 12), (200, 200)])
def test_a_blank_image_of_any_shape_has_no_face(detector, shape):
    with pytest.raises(NoFace):
        main_face(np.zeros((*shape, 3), np.uint8), detector)


def test_threads_may_share_a_detector(detector):
    images = [resize(ASTRONAUT, side) for side in (200, 300, 400, 500)]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda image: main_face(image, detector).box, images))
    assert together == [main_face(image, detector).box for image in images]


@pytest.mark.parametrize("degrees", [-25, 25])
def test_builtin_alignment_undoes_a_tilt(degrees):
    detector = load_detector("builtin")
    matrix = cv2.getRotationMatrix2D(HER_FACE.centre, degrees, 1)
    tilted = main_face(cv2.warpAffine(ASTRONAUT, matrix, (512, 512)), detector)
    turned = np.degrees(main_face(ASTRONAUT, detector).angle - tilted.angle)
    assert turned == pytest.approx(degrees, abs=2)


def test_builtin_finds_nothing_in_pictures_that_it_never_saw():
    pictures = load_sample_images().images
    assert [load_detector("builtin").detect(picture) for picture in pictures] == [[], []]


def test_builtin_finds_everyone_in_a_crowd():
    crowd = np.tile(crop(ASTRONAUT, Face.around(*HER_FACE.centre, 170), 64), (6, 10, 1))
    assert len(load_detector("builtin").detect(crowd)) == 60


def test_a_doubtful_face_counts_among_others_of_its_size_but_never_as_the_main_face():
    def beside(others, side):
        image = scene((60, 60, 56), *((60 + 115 * at, 220, side) for at in range(others)))
        image[:120, :120] = cv2.GaussianBlur(image[:120, :120], (0, 0), 5.5)
        return image

    def odds(face):
        return face.confidence / (1 - face.confidence)

    alone = odds(load_detector("builtin", 0.05).detect(beside(0, 0))[0])
    strict = load_detector("builtin", 2 * alone / (1 + 2 * alone))
    assert [len(strict.detect(beside(others, 72))) for others in (0, 1, 4)] == [0, 1, 5]
    assert odds(strict.detect(beside(4, 72))[-1]) == pytest.approx(4 * alone, rel=0.05)
    assert len(strict.detect(beside(4, 44))) == 4


@pytest.mark.parametrize("change", ["grey", "dark", "washed out"])
def test_builtin_frames_a_face_alike_in_any_light(change):
    image = {
        "grey": ASTRONAUT[..., [1, 1, 1]].copy(),
        "dark": (0.15 * ASTRONAUT).astype(np.uint8),
        "washed out": 150 + ASTRONAUT // 3,
    }[change]
    face, plain = (main_face(each, load_detector("builtin")) for each in (image, ASTRONAUT))
    assert face.box == pytest.approx(plain.box, abs=0.06 * plain.side)


def test_builtin_frames_a_face_alike_at_every_size():
    """Each size meets the search's scales at another offset."""
    sides = [
        main_face(resize(ASTRONAUT, size), load_detector("builtin")).side / size
        for size in range(300, 440, 10)
    ]
    assert max(sides) / min(sides) < 1.06


def test_builtin_takes_no_torso_for_a_face(real_data):
    image = read_image(real_data / "faults" / "torso.jpg")
    (face,) = load_detector("builtin").detect(image)
    yunet = load_detector(str(next((real_data / "weights").glob("yunet*.onnx"))))
    assert matches(face, main_face(image, yunet))


def test_builtin_finds_portraits_of_every_pose(real_data):
    with zipfile.ZipFile(real_data / "faces" / "fairface.zip") as archive:
        names = pd.read_csv(archive.open("labels.csv"))["file"][1::14][:300]  # not trained on
        images = [read_image(archive.read(name)) for name in names]
    assert np.mean([bool(load_detector("builtin").detect(image)) for image in images]) >= 0.975


def test_a_wrong_detector_is_explained(tmp_path):
    with pytest.raises(UserError, match="Did you mean 'yunet'"):
        load_detector("YuNet")
    with pytest.raises(UserError, match="no such detector file"):
        load_detector(str(tmp_path / "missing.onnx"))
    for index, content in enumerate([b"", b"not a network"]):
        (tmp_path / f"{index}.onnx").write_bytes(content)
        with pytest.raises(UserError, match="not a YuNet ONNX file"):
            load_detector(str(tmp_path / f"{index}.onnx"))


def test_yunet_offline_says_how_to_name_a_file(monkeypatch):
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_: None)
    with pytest.raises(UserError, match="detector=FILE"):
        load_detector("yunet")


def test_the_key_follows_the_content_of_the_weights(tmp_path):
    keys = []
    for name, content in [("a.onnx", b"1"), ("b.onnx", b"1"), ("a.onnx", b"2")]:
        (tmp_path / name).write_bytes(content)
        keys.append(detector_key(str(tmp_path / name)))
    assert keys[0] == keys[1]
    assert len({*keys, detector_key("builtin"), detector_key("cascade")}) == 4


def test_a_number_stays_with_its_face_as_sizes_swap():
    tracker = Tracker(load_detector("builtin"))
    for step in range(12):
        faces = tracker.update(
            scene((110 + 3 * step, 150, 110 - 4 * step), (370, 150, 70 + 4 * step))
        )
        assert sorted((face.centre[0] > 240, face.number) for face in faces) == [(0, 0), (1, 1)]
    assert tracker.update(scene()) == []
    assert [face.number for face in tracker.update(scene((370, 150, 114)))] == [1]


def test_a_doubtful_face_lasts_as_long_as_its_credit():
    margins = iter([5, 5, -4, -4, -4])
    stub = Detector(
        "stub",
        SimpleNamespace(search=lambda image: iter(())),
        lambda image, faces: [Face((0, 0, 50, 50), margin=next(margins))],
    )
    tracker = Tracker(stub)
    assert [len(tracker.update(ASTRONAUT)) for _ in range(5)] == [1, 1, 1, 1, 0]


def test_a_newcomer_is_found_within_eight_frames():
    tracker = Tracker(load_detector("builtin"))
    tracker.update(scene((370, 150, 80)))
    both = scene((370, 150, 80), (110, 150, 120))
    assert [face.number for face in [tracker.update(both) for _ in range(8)][-1]] == [1, 0]


@pytest.mark.parametrize("corpus", ["london", "cmu-faces"])
def test_builtin_agrees_with_yunet_on_real_photos(real_data, corpus):
    yunet = load_detector(str(next((real_data / "weights").glob("yunet*.onnx"))))
    paths = sorted(p for p in (real_data / corpus).rglob("*") if p.suffix in (".jpg", ".pgm"))
    assert len(paths) > 100
    for image in map(read_image, paths):
        assert matches(main_face(image, load_detector("builtin")), main_face(image, yunet))


@pytest.mark.parametrize(("video", "faces"), [("expressions.mp4", 1), ("no_face.mp4", 0)])
def test_real_videos_have_their_number_of_faces(real_data, video, faces):
    tracker = Tracker(load_detector("builtin"))
    counts = [len(tracker.update(f.rgb())) for f in open_video(real_data / "videos" / video)]
    assert np.mean(np.equal(counts, faces)) >= 0.98
