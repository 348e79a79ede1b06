import shutil
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from scipy import ndimage

from fer.core.errors import NoFace, UnusableSample, UserError
from fer.core.recipe import FACE_TEMPLATE, Recipe
from fer.core.samples import Sample
from fer.prepare.clip_frames import select_frames
from fer.prepare.clips import prepare_clip
from fer.prepare.faces import Face
from fer.prepare.registration import Pose, register
from fer.synthetic.acted_corpora import write_acted_smic, write_frames, write_video
from fer.synthetic.acting import Actor, Movement, Portrait, head_drift
from fer.synthetic.canvas import to_pixels
from fer.synthetic.faces import Person

FLOW = Recipe(clip="flow")


@pytest.fixture(scope="module")
def portrait():
    image = Person(np.random.default_rng(1)).portrait({}).clip(0, 255).astype(np.uint8)
    return Portrait("drawn", image, to_pixels(FACE_TEMPLATE))


@pytest.fixture(scope="module")
def frames(portrait):
    """The brows rise by 0.8 pixels at frame 10 of 0 to 30, and the head drifts by 3."""
    random, times = np.random.default_rng(0), np.arange(31) / 100
    raising, head = Movement("brow raise", 0, 0.1, 0.3, 0.8), head_drift(times, 3, random)
    return list(Actor(portrait, (320, 320)).perform([raising], times, head, 2, random))


@pytest.fixture(scope="module")
def clip(frames, tmp_path_factory):
    folder = tmp_path_factory.mktemp("clips") / "clip"
    write_frames(folder, frames, "img{}.bmp", first=95)
    return Sample("clip", folder, is_clip=True, apex=105, fps=100)


def correlation(first, second):
    return np.corrcoef(first.ravel(), second.ravel())[0, 1]


def brows(row):
    return row[6:9, [7, 8, 9, 18, 19, 20]].mean(axis=(0, 1))


@pytest.mark.parametrize("seed", range(4))
def test_registration_recovers_a_known_head_motion(frames, seed):
    random = np.random.default_rng(seed)
    grey, face = cv2.cvtColor(frames[0], cv2.COLOR_RGB2GRAY), Face.around(160, 141, 230)
    shift, degrees = random.uniform(-9, 9, 2), random.uniform(-4, 4)
    turned = ndimage.rotate(grey.astype(float), -degrees, reshape=False, mode="nearest")
    moved = ndimage.shift(turned, shift[::-1], mode="nearest") * 0.95 + 4
    found = register(Pose.cut(grey, face), moved.round().astype(np.uint8), face).face
    centre = 160 + 160j - 19j * np.exp(1j * np.radians(degrees)) + complex(*shift)
    assert found.centre == pytest.approx((centre.real, centre.imag), abs=0.05)
    assert (np.degrees(found.angle), found.side) == pytest.approx((degrees, 230), abs=0.1)


def test_flow_shows_the_expression_and_not_the_head(clip):
    row, problems = prepare_clip(clip, FLOW)
    assert problems == []
    assert brows(row)[1] < -3 and abs(brows(row)[0]) < 1
    assert np.abs(row[15:, :, :2]).mean() < 0.52  # 0.509 with OpenCV 5.0


@pytest.mark.parametrize("view", ["apex", "difference", "flow", "sequence"])
@pytest.mark.parametrize("more", [{}, {"input": "faces", "magnify": 4, "size": 48}])
def test_every_view_has_the_recipes_shape(clip, view, more):
    recipe = Recipe(clip=view, **more)
    row, _ = prepare_clip(replace(clip, offset=110), recipe)
    assert (row.shape, row.dtype) == (recipe.shape, recipe.dtype)
    assert row.std() > 0.5


def test_registration_quietens_a_difference_and_magnification_raises_it(clip):
    def change(**settings):
        row, _ = prepare_clip(clip, Recipe(clip="difference", **settings))
        return np.abs(row - 128.0)[25:45, 25:103].mean(), np.abs(row - 128.0)[65:100, 40:88].mean()

    upper, lower = change()
    assert lower < change(registration=False)[1] * 0.7
    assert change(magnify=5)[0] > 2 * upper


@pytest.mark.parametrize("apex", [None, 95, 1930])
def test_an_unusable_apex_is_estimated_and_reported(clip, apex):
    row, (problem,) = prepare_clip(replace(clip, apex=apex), FLOW)
    assert problem.kind == "estimated-apex"
    assert abs(int(problem.message.split()[1]) - 105) <= 3
    assert brows(row)[1] < -3


def test_an_interval_of_a_video_equals_its_folder(clip, frames, tmp_path):
    write_video(tmp_path / "long.mp4", [frames[0][::-1]] * 7 + frames, 100, quality=4)
    sample = Sample("video", tmp_path / "long.mp4", is_clip=True, onset=7, apex=17)
    assert correlation(prepare_clip(sample, FLOW)[0], prepare_clip(clip, FLOW)[0]) > 0.85


def test_an_annotated_clip_needs_only_two_frames(clip, tmp_path):
    for name in ("img95.bmp", "img105.bmp"):
        shutil.copy(clip.path / name, tmp_path)
    (tmp_path / "img100.bmp").write_bytes(b"never read")
    row, problems = prepare_clip(replace(clip, path=tmp_path, onset=95, offset=125), FLOW)
    assert np.array_equal(row, prepare_clip(clip, FLOW)[0]) and not problems


def select(stored, recipe=FLOW, **frames):
    return select_frames(Sample("clip", Path("clip"), is_clip=True, **frames), recipe, stored)


def test_the_nearest_frame_stands_in_for_a_missing_one():
    selection = select([2, 3, 4, 5, 9, 10, 40], onset=1, apex=8, offset=40)
    assert selection.numbers == [2, 9]
    assert [problem.kind for problem in selection.problems] == ["corrected", "corrected"]
    assert "2 frames" in select([1, 2, 3, 4, 7, 8, 9, 10, 11, 12]).problems[0].message
    assert not select(range(0, 100, 10)).problems
    assert len(select(range(5000), Recipe(clip="sequence")).numbers) == 256


@pytest.mark.parametrize(
    ("stored", "frames", "cause"),
    [
        (range(1, 40), {"onset": 100, "offset": 140}, "0 of the frames 100 to 140"),
        (range(20, 41), {"onset": 1, "apex": 30, "offset": 40}, "lacks its onset"),
        (range(1, 10), {"onset": 1, "apex": 30, "offset": 40}, "lacks its apex"),
        (range(1, 20), {"onset": 1, "offset": 40}, "lacks its offset"),
        ([1, 2, 3, 38, 39, 40], {}, "between 3 and 38"),
        ([7], {}, "too few"),
    ],
)
def test_a_clip_that_lacks_too_much_is_refused(stored, frames, cause):
    with pytest.raises(UnusableSample, match=cause):
        select(stored, **frames)


def test_no_face_and_no_frame_rate_are_named(clip, tmp_path):
    write_frames(tmp_path / "wall", np.full((3, 90, 90, 3), 99, np.uint8), "{}.png")
    blank = Sample("wall", tmp_path / "wall", is_clip=True)
    with pytest.raises(NoFace, match="wall"):
        prepare_clip(blank, FLOW)
    assert not prepare_clip(blank, Recipe(input="faces", clip="flow"))[0].any()
    with pytest.raises(UserError, match="fps"):
        prepare_clip(replace(clip, fps=None), Recipe(magnify=4))


def test_generated_clips_read_as_smic_and_their_apexes_are_found(portrait, tmp_path):
    from fer.datasets.catalog import read

    truth = write_acted_smic(tmp_path, [portrait], clips_per_class=1).set_index("label")
    samples = read("smic", [tmp_path])
    assert samples.synthetic and len(samples) == 3
    errors = []
    for sample in samples:
        true = truth.loc[sample.label]
        found = int(prepare_clip(sample, FLOW)[1][0].message.split()[1])
        errors.append(abs(found - true.apex) / (true.offset - true.onset))
    assert np.median(errors) < 0.1


def test_a_face_that_jumps_out_of_its_crop_is_found_again(frames, tmp_path):
    wide = np.pad(frames[0], [(0, 0), (0, 300), (0, 0)], mode="edge")
    write_frames(tmp_path / "clip", [wide, np.roll(wide, 250, axis=1)], "img{}.bmp", first=1)
    apex = Recipe(clip="apex")
    row, problems = prepare_clip(Sample("clip", tmp_path / "clip", is_clip=True, apex=2), apex)
    still, _ = prepare_clip(Sample("clip", tmp_path / "clip", is_clip=True, offset=1), apex)
    assert correlation(row, still) > 0.9 and "found again in frame 2" in problems[0].message
