from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

from fer.core.errors import UnusableSample
from fer.core.files import is_video
from fer.core.targets import Classes
from fer.deploy.annotate import annotated
from fer.deploy.inputs import list_sources
from fer.deploy.results import Prediction
from fer.prepare.video import open_video, read_frame


def picture(number):
    """A frame whose left half tells its number, and whose right half is noise."""
    image = np.random.default_rng(number).integers(256, size=(48, 64, 3), dtype=np.uint8)
    image[:, :32] = 20 + 5 * number
    return image


def number_shown(frame):
    return round((frame.rgb()[:, :24].mean() - 20) / 5)


def write(path, codec="libx264", stamps=range(0, 1600, 40), rotation=(), options=None, **coding):
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, 25, {"g": "8", "sc_threshold": "1000000000", **coding})
        stream.width, stream.height = 64, 48
        if codec == "mpeg4":
            stream.codec_context.qmax = 2
        stream.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        if not isinstance(stamps, range):
            stream.codec_context.time_base = Fraction(1, 1000)
        if rotation:
            stream.set_display_rotation(*rotation)
        for number, stamp in enumerate(stamps):
            frame = av.VideoFrame.from_ndarray(picture(number), "rgb24")
            frame.pts, frame.time_base = stamp, Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


@pytest.mark.parametrize(
    ("name", "codec", "coding"),
    [
        ("é 1:a.mp4", "libx264", {"x264-params": "b-adapt=0:scenecut=0"}),
        ("open.mkv", "libx264", {"x264-params": "b-adapt=0:scenecut=0:open-gop=1"}),
        ("open.avi", "libx264", {"x264-params": "b-adapt=0:scenecut=0:open-gop=1"}),
        ("reordered.avi", "mpeg4", {"bf": "2"}),
        ("stills.avi", "mjpeg", {}),
        ("crema.flv", "libx264", {}),
        ("camcorder.mts", "libx264", {}),
        ("phone.3gp", "libx264", {}),
    ],
)
def test_picking_frames_equals_reading_them_all(tmp_path, name, codec, coding):
    video = open_video(write(tmp_path / name, codec, **coding))
    frames = list(video)
    assert [number_shown(frame) for frame in frames] == list(video.numbers) == list(range(40))
    assert [frame.time for frame in frames] == pytest.approx(np.arange(40) / 25)
    for first in range(0, 38):
        picked = list(video.pick([first, first + 2]))
        assert [frame.number for frame in picked] == [first, first + 2]
        assert all(np.array_equal(f.rgb(), frames[f.number].rgb()) for f in picked)


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_the_display_matrix_is_applied(tmp_path, turns, mirrored):
    plain = next(iter(open_video(write(tmp_path / "plain.mp4", stamps=[0]))))
    path = write(tmp_path / "turned.mp4", stamps=[0, 40], rotation=(90 * turns, mirrored))
    first, _ = frames = list(open_video(path))
    step = -1 if mirrored else 1
    assert np.array_equal(first.rgb(), np.rot90(plain.rgb(), turns)[:, ::step])
    assert np.array_equal(first.grey(), np.rot90(plain.grey(), turns)[:, ::step])
    assert frames[1].display == first.display


@pytest.mark.parametrize(("rotation", "shape"), [((), (48, 96)), ((90,), (96, 48))])
def test_wide_pixels_are_read_and_annotated_as_shown(tmp_path, rotation, shape):
    path = write(tmp_path / "wide.mp4", rotation=rotation, **{"x264-params": "sar=3/2"})
    frames = list(open_video(path))
    assert frames[0].rgb().shape[:2] == frames[0].grey().shape == shape
    shown = [Prediction("wide", f.number, f.time, image=f.rgb()) for f in frames]
    list(annotated(shown, path, tmp_path / "out.mp4", Classes(names=("a", "b"))))
    with av.open(tmp_path / "out.mp4") as written:
        assert written.streams.video[0].display_aspect_ratio == Fraction(shape[1], shape[0])


@pytest.mark.parametrize("suffix", ["gif", "apng", "webp", "avif"])
def test_an_animation_is_a_video(tmp_path, suffix):
    first, *rest = (Image.new("RGB", (64, 48), (20 + 5 * n,) * 3) for n in range(4))
    path, delays = tmp_path / f"a.{suffix}", [100, 300, 100, 500]
    first.save(path, save_all=True, append_images=rest, duration=delays, lossless=True)
    video = open_video(path)
    assert is_video(path)
    assert [number_shown(frame) for frame in video] == list(video.numbers) == [0, 1, 2, 3]
    assert [frame.time for frame in video] == pytest.approx([0, 0.1, 0.4, 0.5])
    assert (video.fps, [number_shown(f) for f in video.pick([1, 3])]) == (4, [1, 3])
    first.save(path)
    assert not is_video(path)


def test_the_decoder_says_what_a_file_is(tmp_path):
    content = write(tmp_path / "a.flv").read_bytes()
    for name in ("bare", "odd.dat", "wrong.jpg"):
        (tmp_path / name).write_bytes(content)
    Image.fromarray(picture(0)).save(tmp_path / "still", "PNG")
    Image.fromarray(picture(0)).save(tmp_path / "unread.tga")
    (tmp_path / "notes.nfo").write_text("FFmpeg would render this text as a video.\n" * 200)
    found = {source.content.name: source.is_clip for source in list_sources(tmp_path, False, [])}
    assert found == {"a.flv": 1, "bare": 1, "odd.dat": 1, "wrong.jpg": 1, "still": 0}


def test_single_frames_in_any_order(tmp_path):
    path = write(tmp_path / "clip.avi", "mpeg4", bf="2")
    pictures = [frame.rgb() for frame in open_video(path)]
    assert all(np.array_equal(read_frame(path, n), pictures[n]) for n in (0, 1, 9, 9, 3, 39))
    with pytest.raises(UnusableSample, match="frame 40 is missing"):
        read_frame(path, 40)


def test_times_are_the_files_own_unless_a_rate_is_given(tmp_path):
    path = write(tmp_path / "variable.mp4", stamps=[500, 510, 520, 620, 660, 900])
    assert [f.time for f in open_video(path)] == pytest.approx([0, 0.01, 0.02, 0.12, 0.16, 0.4])
    assert [f.time for f in open_video(path, fps=200)] == pytest.approx(np.arange(6) / 200)


@pytest.mark.parametrize("name", ["cut.mp4", "cut.mkv", "cut.avi"])
def test_a_cut_tail_gives_the_frames_before_it_and_a_warning(tmp_path, caplog, name):
    options = {"movflags": "faststart"} if name.endswith("mp4") else None
    path = write(tmp_path / name, "mpeg4", options=options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 6 // 10])
    frames = list(open_video(path))
    assert 8 < len(frames) < 40
    assert [number_shown(frame) for frame in frames] == list(range(len(frames)))
    assert name in caplog.text


@pytest.mark.parametrize("claimed", [7, 900])
def test_a_wrong_count_in_the_header_changes_no_frame(tmp_path, claimed):
    path = write(tmp_path / "clip.avi", "mjpeg")
    content = bytearray(path.read_bytes())
    for tag, offset in ((b"avih", 24), (b"strh", 40)):
        at = content.index(tag) + offset
        content[at : at + 4] = claimed.to_bytes(4, "little")
    path.write_bytes(content)
    video = open_video(path)
    assert video.count == claimed
    assert [number_shown(frame) for frame in video] == list(video.numbers) == list(range(40))


def test_frames_after_a_damaged_one_keep_their_numbers(tmp_path, caplog):
    path = write(tmp_path / "clip.avi", "mjpeg")
    with av.open(str(path)) as container:
        packet = bytes(list(container.demux())[20])
    path.write_bytes(path.read_bytes().replace(packet, bytes(len(packet))))
    video = open_video(path)
    assert [(f.number, number_shown(f)) for f in video] == [(n, n) for n in range(40) if n != 20]
    assert "damaged at frame 20" in caplog.text
    with pytest.raises(UnusableSample, match="frame 20 is damaged"):
        list(video.pick([3, 20]))


@pytest.mark.parametrize("content", [b"", b"not a video"])
def test_an_unreadable_file_is_named(tmp_path, content):
    (tmp_path / "bad.mp4").write_bytes(content)
    with pytest.raises(UnusableSample, match=r"bad\.mp4"):
        list(open_video(tmp_path / "bad.mp4"))


def test_a_folder_is_read_by_number_and_keeps_time_across_a_gap(tmp_path):
    for number in (8, 9, 10, 12):
        Image.fromarray(picture(number)).save(tmp_path / f"img{number}.png")
    (tmp_path / "._img8.png").write_bytes(b"")
    frames = list(open_video(tmp_path, fps=100))
    assert [f.number for f in frames] == [number_shown(f) for f in frames] == [8, 9, 10, 12]
    assert [frame.time for frame in frames] == pytest.approx([0, 0.01, 0.02, 0.04])


def test_metadata_in_another_encoding_is_harmless(tmp_path):
    with av.open(tmp_path / "a.avi", "w") as file:
        file.metadata["title"] = "cafe!"
        stream = file.add_stream("mjpeg", rate=25, width=32, height=32, pix_fmt="yuvj420p")
        file.mux(stream.encode(av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8))))
    (tmp_path / "b.avi").write_bytes(
        (tmp_path / "a.avi").read_bytes().replace(b"cafe!", b"caf\xe9!")
    )
    assert len(list(open_video(tmp_path / "b.avi"))) == 1
