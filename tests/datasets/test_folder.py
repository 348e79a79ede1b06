import pytest

from fer.core.errors import UserError
from fer.datasets.catalog import read


def test_a_doubled_folder_with_clutter_and_links(tmp_path, touch, reported):
    top = tmp_path / "faces/faces"
    touch(tmp_path, "__MACOSX/faces/._a.jpg", "faces/.DS_Store")
    touch(top, "Happy/a.JPG", "Happy/._a.JPG", "Happy/Thumbs.db", "sad/b", "sad/c.psd")
    (top / "empty").mkdir()
    (top / "again").symlink_to(top / "sad")
    (top / "sad/up").symlink_to(top)
    (top / "sad/gone.png").symlink_to("nowhere")
    samples = read("folder", [tmp_path])
    assert [(s.id, s.label) for s in samples] == [("Happy/a.JPG", "Happy"), ("sad/b", "sad")]
    assert (samples.name, samples.classes, samples.named) == ("faces", ("Happy", "sad"), False)
    assert list(reported(samples, "unusable")) == ["sad/gone.png"]
    assert "sad/c.psd" in reported(samples, "note")[""]


def test_splits(tmp_path, touch):
    touch(tmp_path, "Train/sad/a.png", "Train/sad/b.png", "val/val/Sad/a.png", "test/glad/a.png")
    found = {(s.split, s.label) for s in read("folder", [tmp_path])}
    assert found == {("train", "sad"), ("validation", "sad"), ("test", "glad")}
    touch(tmp_path, "more/sad/a.png")
    with pytest.raises(UserError, match="mixes splits"):
        read("folder", [tmp_path])


def test_inner_folders_need_a_protocol(tmp_path, touch):
    touch(tmp_path, "sad/S01/1.png", "sad/S01/2.png", "glad/s1/1.png")
    with pytest.raises(UserError, match="people or clips"):
        read("folder", [tmp_path])
    people = read("folder", [tmp_path], "subjects")
    assert (len(people), set(people.people), people.kind) == (3, {f"{tmp_path.name}/S01"}, "still")
    clips = read("folder", [tmp_path], "clips")
    assert ([s.id for s in clips], clips.kind) == (["glad/s1", "sad/S01"], "clip")


def test_videos_and_a_lone_class(tmp_path, touch):
    touch(tmp_path, "sad/a.MOV")
    samples = read("folder", [tmp_path])
    assert (samples.kind, samples.classes) == ("clip", ("sad",))


def test_a_flat_folder_has_no_classes(tmp_path, touch):
    touch(tmp_path, "a.png")
    with pytest.raises(UserError, match="folder per class"):
        read("folder", [tmp_path])
