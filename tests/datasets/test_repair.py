"""Sheets that disagree with the frames on disk, and downloads that are not whole."""

import csv
from collections import Counter

import pytest

from fer.core.files import numbered_frames
from fer.core.recipe import Recipe
from fer.datasets.catalog import read
from fer.prepare.clip_frames import select_frames

HEADER = ["Subject", "Filename", "Onset Frame", "Apex Frame", "Offset Frame", "Emotion"]


@pytest.fixture
def samm(tmp_path, touch, workbook):
    def read_folders(*folders):
        """The sheet gives every clip the frames 20, 25 and 40."""
        rows = [[6, f"006_1_{n}", 20, 25, 40, "Anger"] for n in range(len(folders))]
        workbook(tmp_path / "SAMM_Micro_FACS_Codes_v2.xlsx", [HEADER, *rows])
        for n, frames in enumerate(folders):
            touch(tmp_path, *(f"SAMM/006/006_1_{n}/006_{frame:04}.jpg" for frame in frames))
        return read("samm", [tmp_path])

    return read_folders


def assert_preparation_agrees(samples):
    for sample in samples:
        stored = list(numbered_frames(sample.path))
        assert len(select_frames(sample, Recipe(clip="flow"), stored).numbers) > 1


@pytest.mark.parametrize(
    ("frames", "expected"),
    [
        (range(20, 31), (20, 25, 30)),
        (range(20, 24), (20, None, 23)),
        (range(1, 24), (20, None, 23)),
        (range(23, 60), (23, 25, 40)),
        (range(30, 50), (30, None, 49)),
        (range(100, 120), (100, None, 119)),
    ],
)
def test_the_frames_on_disk_win(samm, reported, frames, expected):
    samples = samm(frames, range(1, 50))
    assert [(s.onset, s.apex, s.offset) for s in samples] == [expected, (20, 25, 40)]
    assert list(reported(samples, "corrected")) == ["006_1_0"]
    assert_preparation_agrees(samples)


def test_folders_that_count_anew_keep_their_apex(samm):
    samples = samm(*[range(21), range(1, 22)] * 6)
    assert {(s.onset, s.apex, s.offset) for s in samples} == {(0, 5, 20), (1, 6, 21)}


def test_what_preparation_would_refuse_is_unusable_at_once(samm, reported):
    samples = samm([20], [20, 21, *range(32, 41)], [], [20, 25, 40], range(20, 41))
    assert set(reported(samples, "unusable")) == {"006_1_0", "006_1_1", "006_1_2"}
    assert_preparation_agrees(samples)


def test_many_short_clips_are_a_partial_download(samm, reported):
    samples = samm(*[range(20, 22)] * 11, range(20, 41))
    assert (len(samples), len(reported(samples, "unusable"))) == (1, 11)
    assert "partial download" in "".join(problem.message for problem in samples.problems)


def test_a_whole_video_never_stands_in_for_an_event(tmp_path, touch, workbook, reported):
    rows = [["Subject", "Filename", "Onset", "Apex", "Offset", "emotion"]]
    rows += [["spNO.3", "a", 2, 3, 5, "sad"], ["spNO.3", "b", 50, 53, 55, "sad"]]
    workbook(tmp_path / "cas(me)3_part_A_ME_label_JpgIndex_v2.xlsx", rows)
    touch(tmp_path, *(f"spNO.3/{video}/color/{n}.jpg" for video in "ab" for n in range(9)))
    assert list(reported(read("casme3", [tmp_path]), "unusable")) == ["spNO.3/b@50"]


def test_a_real_cropped_tree_of_casme2_is_whole(real_data, tmp_path, reported):
    with (real_data / "sheets/casme2-cropped-listing.csv").open() as listing:
        for row in csv.DictReader(listing):
            (folder := tmp_path / row["folder"]).mkdir(parents=True)
            for number in range(int(row["first"]), int(row["last"]) + 1):
                (folder / f"reg_img{number}.jpg").touch()
    roots = [tmp_path, real_data / "sheets/CASME2-coding-20140508.xlsx"]
    samples = read("casme2", roots)
    assert (len(samples), len(read("casme2", roots, "megc2019"))) == (246, 145)
    assert not Counter(problem.kind for problem in samples.problems)["unusable"]
    repaired = {id_ for id_, text in reported(samples, "corrected").items() if "folder" in text}
    assert {s.id: (s.onset, s.apex, s.offset) for s in samples if s.id in repaired} == {
        "sub07/EP06_01": (56, None, 91),
        "sub12/EP09_02": (161, None, 206),
        "sub12/EP09_06": (66, None, 106),
        "sub16/EP01_08": (73, 94, 96),
        "sub20/EP16_01": (71, None, 106),
    }
    assert_preparation_agrees(samples)
