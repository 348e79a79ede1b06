import io
import shutil
import zipfile
from collections import Counter
from itertools import product

import numpy as np
import pytest
from PIL import Image

from fer.core.errors import UserError
from fer.datasets.catalog import read


def test_rafd(tmp_path, touch, reported):
    expressions = "angry contemptuous disgusted fearful happy neutral sad surprised"
    fields = product(
        ("000", "045", "090", "135", "180"),
        ("01_Caucasian_female", "41_Kid_male"),
        expressions.split(),
        ("left", "frontal", "right"),
    )
    touch(tmp_path / "RaFD/RaFD", *(f"Rafd{'_'.join(name)}.jpg" for name in fields), "renamed.jpg")
    name = "Rafd090_01_Caucasian_female_angry_frontal"
    touch(tmp_path, f"z copy/{name}.jpg", f"cropped/{name}.png", f"RaFD/._{name}.jpg")
    # The published counts are for 67 models.
    published = {None: 1608, "frontal-gaze": 536, "7class": 1407, "three-angles": 4824, "all": 8040}
    for protocol, count in published.items():
        assert len(read("rafd", [tmp_path], protocol)) * 67 == count * 2
    samples = read("rafd", [tmp_path])
    assert (samples.rows[0].id, samples.rows[0].label, samples.input) == (name, "anger", "photos")
    assert set(samples.people) == {"rafd/01", "rafd/41"}
    assert "renamed.jpg" in reported(samples, "note")[""]
    assert [s.path.suffix for s in read("rafd", [tmp_path], input="faces")] == [".png"]


def test_rafd_without_the_frontal_camera(tmp_path, touch):
    touch(tmp_path, "Rafd000_01_Caucasian_female_angry_frontal.jpg")
    with pytest.raises(UserError, match="cameras 000"):
        read("rafd", [tmp_path])


def test_jaffe(tmp_path, touch):
    touch(tmp_path, "jaffe/KA.AN1.39.tiff", "jaffe/NA.FE3.219.tiff", "jaffe/README")
    found = [(s.subject, s.label) for s in read("jaffe", [tmp_path])]
    assert found == [("KA", "anger"), ("NA", "fear")]


def test_kdef(tmp_path, touch, reported):
    touch(tmp_path, "AF01/AF01AFS.JPG", "BF01/BF01SAS.JPG", "AM01/AM01SUFL.JPG", "AF31/AF31V.JPG")
    found = [(s.subject, s.label) for s in read("kdef", [tmp_path])]
    assert found == [("F01", "fear"), ("F01", "sadness")]
    everything = read("kdef", [tmp_path], "all")
    assert set(everything.people) == {"kdef/F01", "kdef/M01", "kdef/F31"}
    assert list(reported(everything, "corrected")) == ["AF31SAHL"]


def test_ckplus(tmp_path, touch, reported):
    for sequence, code in (("S005/001", 3), ("S010/002", 2), ("S011/001", None), ("S012/001", 7)):
        stem = f"{sequence}/{sequence.replace('/', '_')}"
        if code != 7:
            touch(tmp_path / "cohn-kanade-images", *(f"{stem}_{n:08}.png" for n in range(1, 12)))
        if code:
            label = tmp_path / f"Emotion_labels/Emotion/{stem}_00000011_emotion.txt"
            label.parent.mkdir(parents=True)
            label.write_text(f"   {code}.0000000e+00\n")
    samples = read("ckplus", [tmp_path], "6class")
    expected = [(f"S005_001_{n:08}", "S005", "disgust") for n in (9, 10, 11)]
    assert [(s.id, s.subject, s.label) for s in samples] == expected
    assert len(reported(samples, "unusable")) == 3
    assert [s.label for s in read("ckplus", [tmp_path], "peak")] == ["disgust", "contempt"]
    labels = Counter(s.label for s in read("ckplus", [tmp_path], "8class"))
    assert labels == {"neutral": 2, "disgust": 3, "contempt": 3}


def test_rafdb(tmp_path, touch, reported):
    for part in ("basic", "compound"):
        touch(tmp_path / part / "Image", "aligned/test_0001_aligned.jpg", "original/test_0001.jpg")
        (tmp_path / part / "EmoLabel").mkdir()
    (tmp_path / "compound/EmoLabel/list_patition_label.txt").write_text("test_0001.jpg 11\n")
    labels = tmp_path / "basic/EmoLabel/list_patition_label.txt"
    labels.write_text("train_00001.jpg 5\r\ntest_0001.jpg 1\r\n\r\n")
    samples = read("rafdb", [tmp_path])
    (sample,) = samples
    assert (sample.label, sample.split, samples.input) == ("surprise", "test", "faces")
    assert sample.path == tmp_path / "basic/Image/aligned/test_0001_aligned.jpg"
    assert list(reported(samples, "unusable")) == ["train_00001"]
    assert read("rafdb", [tmp_path], input="photos").rows[0].path.name == "test_0001.jpg"
    with pytest.raises(UserError, match="basic set"):
        read("rafdb", [tmp_path / "compound"])


def test_affectnet_small(tmp_path, touch, reported):
    for part, number, code in (("train", 0, "1"), ("train", 1, "7"), ("val", 0, 6)):
        folder = tmp_path / f"{part}_set/{part}_set"
        touch(folder, f"images/{number}.jpg", f"annotations/{number}_val.npy")
        np.save(folder / f"annotations/{number}_exp.npy", code)
    touch(folder, "images/5.jpg")
    samples = read("affectnet", [tmp_path])
    expected = [("happiness", "train"), ("contempt", "train"), ("anger", "test")]
    assert [(s.label, s.split) for s in samples] == expected
    assert list(reported(samples, "unusable")) == ["val_set/5"]
    assert len(read("affectnet", [tmp_path], "7class")) == 2


def test_affectnet_full(tmp_path, touch, reported):
    touch(tmp_path / "Manually_Annotated_Images", "689/a.jpg", "7/b.JPG")
    header = "subDirectory_filePath,face_x,face_y,face_width,face_height,facial_landmarks,"
    rows = [f"{name},1,1,9,9,1.5;2.5,{code},0,0" for name, code in (("689/a.jpg", 2), ("1/c", 10))]
    text = "\n".join([header + "expression,valence,arousal", *rows, "2/d.jpg,1,1,9,9,1;2,0,0,0"])
    (tmp_path / "training.csv").write_text(text)
    (tmp_path / "validation.csv").write_text("7/b.JPG,1,1,9,9,1.5;2.5,3,0,0\n")
    samples = read("affectnet", [tmp_path])
    assert [(s.label, s.split) for s in samples] == [("sadness", "train"), ("surprise", "test")]
    assert list(reported(samples, "unusable")) == ["2/d.jpg"]


VOTES = """\
Usage,Image name,neutral,happiness,surprise,sadness,anger,disgust,fear,contempt,unknown,NF
Training,,0,0,0,0,0,0,0,0,0,10
Training,fer0000000.png,4,0,0,1,3,1,0,0,1,0
Training,fer0000001.png,0,5,5,0,0,0,0,0,0,0
Training,fer0000002.png,3,0,0,0,0,0,0,0,7,0
PublicTest,fer0000003.png,0,0,0,0,0,0,2,8,0,0
PublicTest,fer0000004.png,4,3,3,0,0,0,0,0,0,0
PrivateTest,fer0000005.png,0,10,0,0,0,0,0,0,0,0
"""


@pytest.fixture
def pixel_table(tmp_path):
    """Each image is filled with the number of its row."""
    usages = [line.partition(",")[0] for line in VOTES.splitlines()[1:]]
    rows = [f"{n},{usage},{' '.join([str(n)] * 2304)}" for n, usage in enumerate(usages)]
    (tmp_path / "fer2013.csv").write_text("\n".join(["emotion, Usage, pixels", *rows]))
    return tmp_path / "fer2013.csv"


def grey(sample):
    image = Image.open(io.BytesIO(sample.encoded))
    assert image.size == (48, 48)
    return image.getpixel((47, 47))


def test_fer2013_table(pixel_table, reported):
    samples = read("fer2013", [pixel_table])
    assert [s.split for s in samples] == ["train"] * 4 + ["validation"] * 2 + ["test"]
    assert (samples.rows[3].label, grey(samples.rows[3])) == ("happiness", 3)
    assert Counter(s.split for s in read("fer2013", [pixel_table], "public"))["test"] == 2
    pixel_table.write_text(pixel_table.read_text()[:-10])
    assert list(reported(read("fer2013", [pixel_table]), "unusable")) == ["fer0000006"]


def test_fer2013_folders(tmp_path, touch):
    touch(tmp_path, "train/angry/Training_3.jpg", "test/sad/PrivateTest_3.jpg")
    found = {(s.label, s.split) for s in read("fer2013", [tmp_path])}
    assert found == {("anger", "train"), ("sadness", "test")}


def test_ferplus_protocols_beside_the_pixel_table(tmp_path, pixel_table):
    (tmp_path / "fer2013new.csv").write_text(VOTES)

    def found(protocol):
        return [(grey(s), s.label, s.split) for s in read("ferplus", [tmp_path], protocol)]

    # Without the single votes, 4 of 7 is a majority.
    first, tied, public = (
        (1, "neutral", "train"),
        (2, "happiness", "train"),
        (4, "contempt", "test"),
    )
    assert found(None) == [first, public]
    assert found("all-votes") == [first, tied, public]
    assert found("majority-private") == [first, (6, "happiness", "test")]
    votes = read("ferplus", [tmp_path]).rows[0].votes
    assert votes == pytest.approx(np.array([4, 0, 0, 1, 3, 1, 0, 0]) / 9)
    (tmp_path / "fer2013new.csv").write_text(VOTES.replace("Training,,0,0,0,0,0,0,0,0,0,10\n", ""))
    with pytest.raises(UserError, match="row for row"):
        found(None)


def test_ferplus_zipped_and_unpacked(tmp_path, reported):
    with zipfile.ZipFile(tmp_path / "ferplus.zip", "w") as archive:
        archive.writestr("data/fer2013new.csv", VOTES)
        archive.writestr("data/FER2013Train/fer0000000.png", b"first")
        archive.writestr("data/FER2013Valid/fer0000003.png", b"second")
    zipped = read("ferplus", [tmp_path / "ferplus.zip"])
    assert [s.encoded for s in zipped] == [b"first", b"second"]
    assert (zipped.input, len(zipped.classes)) == ("faces", 8)
    assert not reported(zipped, "unusable")
    assert read("ferplus", [tmp_path]).rows == zipped.rows
    assert list(reported(read("ferplus", [tmp_path], "all-votes"), "unusable")) == ["fer0000001"]
    shutil.unpack_archive(tmp_path / "ferplus.zip", tmp_path)
    unpacked = [(s.id, s.path.read_bytes()) for s in read("ferplus", [tmp_path])]
    assert unpacked == [(s.id, s.encoded) for s in zipped]
