"""The rearranged copies in which most people get a corpus."""

import tarfile

import pytest
from PIL import Image

from fer.core.errors import UserError
from fer.datasets.catalog import read


def test_ckplus_in_a_folder_per_class(tmp_path, touch):
    names = [f"anger/S010_004_{n:08}.png" for n in (17, 18, 19)]
    names += [f"happy/S011_006_{n:08}.png" for n in (11, 12, 13)]
    touch(tmp_path / "CK+48", *names)
    touch(tmp_path / "ck/CK+48", *names)
    samples = read("ckplus", [tmp_path])
    assert [(s.subject, s.label) for s in samples] == [
        *[("S010", "anger")] * 3,
        *[("S011", "happiness")] * 3,
    ]
    assert (samples.input, len(read("ckplus", [tmp_path], "peak"))) == ("faces", 2)
    Image.new("L", (640, 490)).save(samples.rows[0].path)
    assert read("ckplus", [tmp_path]).input == "photos"


def test_rafdb_in_numbered_folders(tmp_path, touch, reported):
    touch(tmp_path / "DATASET", "train/1/train_00006_aligned.jpg", "test/7/test_2389_aligned.jpg")
    expected = [("test_2389", "neutral", "test"), ("train_00006", "surprise", "train")]
    assert [(s.id, s.label, s.split) for s in read("rafdb", [tmp_path])] == expected
    lines = "image,label\ntrain_00006_aligned.jpg,1\ntrain_00007_aligned.jpg,4\n"
    (tmp_path / "train_labels.csv").write_text(lines)
    samples = read("rafdb", [tmp_path])
    assert [(s.id, s.label, s.split) for s in samples] == expected
    assert list(reported(samples, "unusable")) == ["train_00007"]
    assert len(read("rafdb", [tmp_path], need_files=False)) == 3


def test_folders_of_rafdb_that_count_from_zero_are_not_guessed(tmp_path, touch):
    touch(tmp_path, "train/0/train_00006_aligned.jpg", "train/1/train_00007_aligned.jpg")
    with pytest.raises(UserError, match="no RAF-DB labels"):
        read("rafdb", [tmp_path])


def test_fer2013_has_one_name_in_two_classes(tmp_path, touch):
    names = ("train/neutral/Training_52789098.jpg", "train/surprise/Training_52789098.jpg")
    touch(tmp_path, *names, *(f"again/{name}" for name in names))
    found = [(s.id, s.label) for s in read("fer2013", [tmp_path])]
    assert found == [("Training_52789098", "neutral"), ("Training_52789098#2", "surprise")]


@pytest.mark.parametrize(("name", "mode"), [("fer2013", "w"), ("fer2013.tar.gz", "w:gz")])
def test_fer2013_in_its_tar_file(tmp_path, name, mode):
    table, packed = tmp_path / "t", tmp_path / name
    table.write_text(f"emotion,pixels,Usage\n3,{' '.join(['7'] * 2304)},Training\n")
    with tarfile.open(packed, mode) as archive:
        archive.add(table, "fer2013/fer2013.csv")
    for root in (tmp_path, packed):
        assert [sample.label for sample in read("fer2013", [root])] == ["happiness"]
    with pytest.raises(UserError, match=f"Unpack {name} first"):
        read("jaffe", [tmp_path])


def test_a_tree_inside_itself_counts_once(tmp_path, touch, reported):
    names = ("train/angry/0.jpg", "validation/happy/8.jpg")
    touch(tmp_path / "images", *names, *(f"images/{name}" for name in names))
    samples = read("folder", [tmp_path])
    assert tuple(sample.id for sample in samples) == names
    assert "not read: images" in reported(samples, "note")[""]
    with pytest.raises(UserError, match="name `folder`"):
        read("fer2013", [tmp_path])
    touch(tmp_path, "images/images/train/angry/1.jpg")
    with pytest.raises(UserError, match="mixes splits"):
        read("folder", [tmp_path])


def test_the_image_that_no_archive_of_affectnet_has(tmp_path, touch, reported):
    lost = "2/9db2af5a1da8bd77355e8c6a655da519a899ecc42641bf254107bfc0.jpg"
    touch(tmp_path, "Manually_Annotated_Images/2/a.jpg")
    (tmp_path / "training.csv").write_text(f"subDirectory_filePath,expression\n2/a.jpg,1\n{lost},1")
    samples = read("affectnet", [tmp_path])
    assert (len(samples), reported(samples, "unusable")) == (1, {})
    assert list(reported(samples, "corrected")) == [lost]
    assert len(read("affectnet", [tmp_path], need_files=False)) == 1


@pytest.mark.parametrize(
    ("asked", "names", "reader"),
    [
        ("affectnet", ["labels.csv", "Train/anger/image6.jpg", "Test/happy/image31.jpg"], "folder"),
        ("rafd", ["AF01/AF01ANS.JPG", "AF02/AF02HAS.JPG"], "kdef"),
        ("folder", ["KA.AN1.39.tiff"], "jaffe"),
        ("table", ["VideoFlash/1001_DFA_ANG_XX.flv"], "cremad"),
    ],
)
def test_a_reader_that_knows_the_tree_is_named(tmp_path, touch, asked, names, reader):
    touch(tmp_path, *names)
    with pytest.raises(UserError, match=f"name `{reader}`, which reads"):
        read(asked, [tmp_path])
