"""MMEW, 4DME, DFME, DISFA, DFEW, RAVDESS and CREMA-D, on trees with their real file names."""

from collections import Counter
from itertools import product

import av
import pytest

from fer.core.errors import UserError
from fer.datasets.catalog import read

FRAMES = ["OnsetFrame", "ApexFrame", "OffsetFrame"]


def test_mmew(tmp_path, touch, workbook):
    rows = [
        ["Subject", "Filename", *FRAMES, "Action Units", "Estimated Emotion", "remarks"],
        [3, "S03-01-002", 1, 2, 3, "6+12", "happiness"],
        [13, "S13-04-001", 1, 2, 9, "4R", "others"],
    ]
    workbook(tmp_path / "MMEW_Micro_Exp.xlsx", rows)
    for folder, number in product(("happiness/S03-01-002", "repression/S13-04-001"), (1, 2, 3)):
        touch(tmp_path, f"MMEW_Final/Micro_Expression/{folder}/{number}.jpg")
    samples = read("mmew", [tmp_path])
    assert [(s.id, s.subject, s.label, s.offset, s.units) for s in samples] == [
        ("S03-01-002", "S03", "happiness", 3, {6, 12}),
        ("S13-04-001", "S13", "others", 3, {4}),
    ]
    assert (samples.input, len(read("mmew", [tmp_path], "6class"))) == ("faces", 1)


def test_4dme(tmp_path, touch, workbook):
    rows = [
        ["sub_ID", "fold_name", "Onset", "Apex", "Offset", "AUs", "Emotion", "Positive", "AU4"],
        ["S08", "S08_002_01_1", 1831, 1832, 1833, "AU12(k)+17", "Negative", 0, 0],
        ["S13", "S13_1st_001_01_1", 1831, 1832, 1833, "AUL4+45", "Surprise+Positive", 1, 1],
    ]
    workbook(tmp_path / "4DME_Labelling_Micro_release v1.xlsx", rows)
    for row, number in product(rows[1:], (1831, 1832, 1833)):
        touch(tmp_path, f"gray_micro/{row[0]}/{row[1]}/Frame_{number:09}.jpg")
    samples = read("4dme", [tmp_path], action_units=[4, 12, 17])
    assert (samples.labels.tolist(), samples.rows[1].subject) == ([[0, 0, 1], [1, 0, 0]], "S13")
    assert [s.label for s in read("4dme", [tmp_path], target="label")] == ["negative"]


def test_dfme(tmp_path, touch, workbook):
    header = ["Subject", "Filename", *FRAMES, "Emotion", "EmotionId", "Fps", "AU"]
    parts = {"training": "train_data", "testA": "test_data_A", "testB": "test_data_B/test_data_B"}
    for n, (part, folder) in enumerate(parts.items()):
        row = [f"sub000{n}", f"sub000{n}_01", 0, 1, 2, "anger", 0, 500 - 100 * n, "4+AD38"]
        workbook(tmp_path / f"{part}_full_with_AU.xlsx", [header, row])
        touch(tmp_path, *(f"{folder}/sub000{n}_01/{frame:05}.png" for frame in range(3)))
    samples = read("dfme", [tmp_path])
    assert [(s.split, s.fps) for s in samples] == [
        ("train", 500),
        ("validation", 400),
        ("test", 300),
    ]
    assert samples.default_split == "official"
    assert [s.split for s in read("dfme", [tmp_path], "test-a")] == ["train", "test"]


def test_dfew(tmp_path, touch, reported):
    lists = tmp_path / "EmoLabel_DataSplit"
    for fold in range(1, 6):
        touch(
            lists, f"train(single-labeled)/set_{fold}.csv", f"test(single-labeled)/set_{fold}.csv"
        )
        (lists / f"test(single-labeled)/set_{fold}.csv").write_text(
            f"video_name,label\n{fold},{fold}"
        )
    for clip, frame in product(range(1, 5), (1, 2)):
        touch(tmp_path, f"Clip/clip_224x224/{clip:05}/{clip:05}_{frame:05}.jpg")
    samples = read("dfew", [tmp_path])
    assert [(s.id, s.label, s.fold) for s in samples][::3] == [
        ("00001", "happiness", "1"),
        ("00004", "anger", "4"),
    ]
    assert (samples.input, samples.default_split) == ("faces", "official")
    assert list(reported(samples, "unusable")) == ["00005"]


def test_ravdess(tmp_path, touch):
    for actor, emotion, strong, said, take in product(range(1, 7), range(1, 9), *[(1, 2)] * 3):
        name = f"01-{emotion:02}-{strong:02}-{said:02}-{take:02}-{actor:02}"
        if (emotion, strong) != (1, 2):
            touch(
                tmp_path / f"Actor_{actor:02}", f"01-{name}.mp4", f"02-{name}.mp4", f"03-{name}.wav"
            )
    touch(tmp_path, "Actor_01/02-02-06-01-02-01-01.mp4")
    samples = read("ravdess", [tmp_path])
    assert (len(samples) * 24, samples.default_split) == (1440 * 6, "kfold:6")
    assert Counter(s.label for s in samples)["neutral"] == 24
    (song,) = read("ravdess", [tmp_path], "song")
    assert (song.id, song.label, song.subject) == ("02-06-01-02-01-01", "fear", "01")


def test_cremad(tmp_path, touch, reported):
    touch(tmp_path / "VideoFlash", "1001_DFA_ANG_XX.flv", "1040_ITH_SAD_X.flv")
    touch(tmp_path, "AudioWAV/1002_DFA_ANG_XX.wav")
    (tmp_path / "VideoFlash/1002_IEO_HAP_HI.flv").write_text("version git-lfs v1\nsize 1\n")
    samples = read("cremad", [tmp_path])
    assert [(s.subject, s.label) for s in samples] == [("1001", "anger"), ("1040", "sadness")]
    assert "git lfs pull" in reported(samples, "unusable")["1002_IEO_HAP_HI"]


def test_disfa(tmp_path, touch, reported):
    for subject, unit in product(("SN003", "SN013", "SN001"), (1, 2, 4, 6, 9, 12, 25, 26)):
        touch(tmp_path, name := f"ActionUnit_Labels/{subject}/{subject}_au{unit}.txt")
        (tmp_path / name).write_text(f"1,1\r\n2,{2 * (unit == 12)}\r\n3,5\r\n")
    touch(tmp_path, *(f"frames/SN003/{n}.png" for n in range(3)))
    with av.open(tmp_path / "LeftVideoSN013_comp.avi", "w") as container:
        stream = container.add_stream("mpeg4", rate=20, width=16, height=16)
        for frame in (av.VideoFrame(16, 16, "yuv420p"), av.VideoFrame(16, 16, "yuv420p"), None):
            container.mux(stream.encode(frame))
    samples = read("disfa", [tmp_path])
    assert [(s.id, s.fold, s.path.name, s.frame) for s in samples][2:] == [
        ("SN003/3", "1", "2.png", None),
        ("SN013/1", "2", "LeftVideoSN013_comp.avi", 0),
        ("SN013/2", "2", "LeftVideoSN013_comp.avi", 1),
    ]
    assert (samples.kind, samples.labels.sum(1).tolist()) == ("still", [0, 1, 8, 0, 1])
    assert list(reported(samples, "unusable")) == ["SN001"]
    assert list(reported(samples, "corrected")) == ["SN013/3"]
    assert {s.fold for s in read("disfa", [tmp_path], need_files=False)} == {"1", "2", "3"}
    with pytest.raises(UserError, match="no labels of AU7"):
        read("disfa", [tmp_path], action_units=[4, 7])
