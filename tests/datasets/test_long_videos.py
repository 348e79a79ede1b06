from collections import Counter

import av
import pytest

from fer.core.errors import UserError
from fer.core.intervals import Interval
from fer.datasets.catalog import read, read_long_videos


def test_casme_squared(tmp_path, touch, workbook, reported):
    events = [
        [1, "anger1_1", 5, 6, 7, 4, "negative", "micro-expression", "anger"],
        [1, "anger1_2", 2, 3, 0, "NULL", "others", "macro-expression", "anger"],
        [2, "happy2_1", 2, 3, 4, 12, "positive", "macro-expression", "happiness"],
    ]
    rules = [[15, "s15", 1], [16, "s16", 2]], [["0401", "anger1"], [503, "happy2"]]
    workbook(tmp_path / "CAS(ME)^2code_final.xlsx", events, *rules)
    touch(tmp_path / "rawpic/rawpic/s15", "15_0401girl/img007.jpg", "15_0503unny/img001.jpg")
    touch(tmp_path, "cropped/15/anger1_1/img5.jpg")
    corpus = read_long_videos("casme-squared", [tmp_path])
    assert [(v.id, v.subject, v.fps, v.events) for v in corpus.videos] == [
        (
            "15_0401",
            "s15",
            30,
            (Interval(2, 3, "macro", 3, "others"), Interval(5, 7, "micro", 6, "negative")),
        ),
        ("15_0503", "s15", 30, ()),
    ]
    assert list(reported(corpus, "unusable")) == ["16_0503"]
    assert "357 events in 98 videos, and this copy 2 in 2" in str(corpus.problems[-1])
    assert list(reported(corpus, "corrected")) == ["s15/anger1_2"]
    for input, folder in ((None, "15_0401girl"), ("faces", "anger1_1")):
        (sample,) = read("casme-squared", [tmp_path], input=input)
        assert (sample.id, sample.label, sample.path.name) == ("s15/anger1_1", "negative", folder)


def test_samm_long_rounds_half_up(tmp_path, touch, workbook):
    rows = [
        ["Subject", "Filename", "Onset", "Apex", "Offset", "Type"],
        ["006", "006_1_10", 2.5, -1, 6.4, "Macro"],
        ["006", "006_1_2", 1, 2, 3, "Micro - 1/2"],
    ]
    workbook(tmp_path / "SAMM_LongVideos_V2_Release.xlsx", rows)
    touch(tmp_path, "SAMM_longvideos/006_1/006_1_0006.jpg", "SAMM/006/006_1_2/006_0001.jpg")
    (video,) = read_long_videos("samm-long", [tmp_path]).videos
    assert (video.id, video.subject, video.fps) == ("006_1", "006", 200)
    assert video.events == (Interval(1, 3, "micro", 2), Interval(3, 6, "macro"))
    labels = [["Subject", "Filename", "Emotion"], ["006", "006_1_2", "Anger"]]
    workbook(tmp_path / "SAMM_Micro_FACS_Codes_v2.xlsx", labels)
    (listed,) = read_long_videos("samm-long", [tmp_path], need_files=False).videos
    assert (listed.id, [event.label for event in listed.events]) == (video.id, ["anger", ""])


@pytest.fixture
def intervals(tmp_path, touch):
    touch(tmp_path, "a.mp4", "quiet/1.png", "still.png")

    def read_text(text, **options):
        (tmp_path / "t.csv").write_text(text)
        return read_long_videos("table", [tmp_path / "t.csv"], **options)

    return read_text


def test_a_table_of_intervals(intervals, reported):
    corpus = intervals(
        "path,subject,onset,offset,fps,kind\n"
        "a.mp4,01,50,65,30,\n./a.mp4,1,0,14,,\na.mp4,01,90,91,,Macro\na.mp4,01,0,14,30,\n"
        "quiet,02,,,25,\ngone.mp4,03,1,2,30,\n"
    )
    events = (Interval(0, 14, "micro"), Interval(50, 65, "macro"), Interval(90, 91, "macro"))
    found = [(v.id, v.subject, v.fps, v.events) for v in corpus.videos]
    assert found == [("a.mp4", "01", 30, events), ("quiet", "02", 25, ())]
    assert list(reported(corpus, "unusable")) == ["gone.mp4"]


def test_the_label_may_give_the_kind(intervals):
    (video,) = intervals("path,label,onset,offset\na.mp4,micro,1,99\n").videos
    assert (video.fps, video.events) == (None, (Interval(1, 99, "micro"),))


def test_labels_of_events(intervals):
    (video,) = intervals("path,label,onset,offset,fps\na.mp4,Sad,1,9,30\na.mp4,sad,11,99,\n").videos
    assert video.events == (
        Interval(1, 9, "micro", None, "Sad"),
        Interval(11, 99, "macro", None, "Sad"),
    )
    with pytest.raises(UserError, match="another label"):
        intervals("path,emotion,onset,offset,kind\na.mp4,sad,1,9,micro\na.mp4,glad,1,9,micro\n")


def test_the_videos_need_not_exist(intervals):
    text = "path,subject,onset,offset,kind\nx/gone.mp4,1,1,9,micro\nframes,2,,,\n"
    assert [v.id for v in intervals(text, need_files=False).videos] == ["x/gone.mp4", "frames"]
    shared = intervals("video,subject,onset,offset\nEP01,1,1,9\nEP01,2,1,9\n", need_files=False)
    assert [video.id for video in shared.videos] == ["1/EP01", "2/EP01"]


def test_published_tables_of_events(real_data):
    def events(name):
        corpus = read_long_videos("table", [real_data / "spotting" / name], need_files=False)
        return [event for video in corpus.videos for event in video.events]

    assert Counter(event.kind for event in events("truth.csv")) == {"micro": 216, "macro": 643}
    assert sum(bool(event.label) for event in events("strs-gt.csv")) == 244


def test_a_video_file_gives_the_frame_rate_that_decides_the_kind(intervals, tmp_path):
    with av.open(tmp_path / "a.mp4", "w") as container:
        stream = container.add_stream("mpeg4", rate=50, width=16, height=16)
        for _ in range(5):
            container.mux(stream.encode(av.VideoFrame(16, 16, "yuv420p")))
        container.mux(stream.encode())
    (video,) = intervals("path,onset,offset\na.mp4,1,25\na.mp4,101,126\n").videos
    assert [event.kind for event in video.events] == ["micro", "macro"]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("a.mp4,1,,30,", "the offset frame is missing"),
        ("a.mp4,5,1,30,", "before the onset"),
        ("a.mp4,1,5,30,blink", "neither micro nor macro"),
        ("a.mp4,1,5,30,\na.mp4,7,9,25,", "another fps"),
        ("quiet,1,5,,", "Add a `kind` column"),
        ("a.mp4,1,5,,", "Add a `kind` column"),
        ("still.png,1,5,30,", "neither a video nor"),
    ],
)
def test_a_fault_is_named(intervals, rows, cause):
    with pytest.raises(UserError, match=cause):
        intervals(f"path,onset,offset,fps,kind\n{rows}\n")
