import shutil

import pytest

from fer.core.errors import UserError
from fer.datasets.catalog import read

HEADER = ["Subject", "Filename", None, "OnsetFrame", "ApexFrame", "OffsetFrame", None]
CODING = [
    [*HEADER, "Action Units", "Estimated Emotion"],
    ["01", "EP02_01f", None, 99, 100, 101, None, 12, "happiness"],
    [2, "EP02_01f", None, 9, "/", 11, None, "4+L10", " Disgust"],
    ["02", "EP09f", None, 9, 9, 11, None, "?", "others"],
    ["24", "EP07_01", None, 9, 10, 11, None, 4, "sadness"],
]
IDS = ["sub01/EP02_01f", "sub02/EP02_01f", "sub02/EP09f"]


@pytest.fixture
def casme2(tmp_path, touch, workbook):
    workbook(tmp_path / "CASME2-coding-20140508.xlsx", CODING)
    touch(tmp_path, "~$CASME2-coding-20140508.xlsx")
    for subject, clip, _, onset, _, offset, *_ in CODING[1:]:
        folder = f"sub{int(subject):02}/{clip}"
        for n in range(onset, offset + 1):
            touch(tmp_path / "CASME2_RAW_selected/CASME2_RAW_selected", f"{folder}/img{n}.jpg")
            touch(tmp_path / "Li Xiaobai", f"{folder}/reg_img{n}.jpg", f"{folder}/Thumbs.db")
    return tmp_path


def test_casme2(casme2, reported):
    samples = read("casme2", [casme2])
    assert [(s.id, s.label, s.onset, s.apex, s.offset, s.action_units) for s in samples] == [
        (IDS[0], "happiness", 99, 100, 101, "12"),
        (IDS[1], "disgust", 9, None, 11, "4+L10"),
        (IDS[2], "others", 9, None, 11, "?"),
    ]
    assert (samples.protocol, samples.kind, samples.rows[0].fps) == ("5class", "clip", 200)
    assert set(reported(samples, "corrected")) == set(IDS[1:])
    assert [s.label for s in read("casme2", [casme2], "3class")] == ["positive", "negative"]


def test_raw_frames_unless_faces_are_asked_for_or_all_there_is(casme2):
    def chosen(input):
        samples = read("casme2", [casme2], input=input)
        return samples.input, {s.path.parents[1].name for s in samples}

    shutil.copytree(casme2 / "CASME2_RAW_selected/CASME2_RAW_selected", casme2 / "Amplified")
    assert chosen(None) == ("photos", {"CASME2_RAW_selected"})
    shutil.rmtree(casme2 / "Amplified")
    assert chosen("faces") == ("faces", {"Li Xiaobai"})
    shutil.rmtree(casme2 / "CASME2_RAW_selected")
    assert chosen(None) == ("faces", {"Li Xiaobai"})


def test_a_partial_download_is_reported_in_one_go(casme2, touch, reported):
    raw = casme2 / "CASME2_RAW_selected/CASME2_RAW_selected"
    shutil.rmtree(raw / IDS[1])
    touch(raw, f"{IDS[2]}/img009.jpg", "sub09/EP02_02f/img1.jpg")
    (raw / IDS[0] / "img100.jpg").unlink()
    samples = read("casme2", [casme2])
    assert [s.id for s in samples] == IDS[:1]
    assert set(reported(samples, "unusable")) == set(IDS[1:])
    notes = reported(samples, "note")
    assert "1 of the frames 99 to 101" in notes[IDS[0]]
    assert "sub09/EP02_02f" in notes[""]


def test_the_latest_sheet_is_read_unless_another_is_named(casme2, workbook):
    relabelled = [*CODING[:-1], [*CODING[-1][:-1], "surprise"]]
    workbook(casme2 / "new/CASME2-coding-20190701.xlsx", relabelled)
    older = casme2 / "CASME2-coding-20140508.xlsx"
    assert len(read("casme2", [casme2])) == 4
    assert len(read("casme2", [casme2, older])) == len(read("casme2", [older])) == 3


def test_a_resaved_sheet_and_linked_frames(casme2, tmp_path_factory):
    root = tmp_path_factory.mktemp("elsewhere")
    (root / "frames").symlink_to(casme2 / "CASME2_RAW_selected")
    (casme2 / "CASME2_RAW_selected/back").symlink_to(root)
    rows = [";".join("" if cell is None else str(cell) for cell in row) for row in CODING]
    text = "\n".join(["\ufeffCoding", rows[0].upper(), "", *rows[1:], rows[1], "Checked in 2020"])
    (root / "casme2-coding-20140508 (1).csv").write_text(text, encoding="utf-8")
    assert [s.id for s in read("casme2", [root])] == IDS


def test_what_a_download_lacks_is_named(casme2, workbook, tmp_path_factory):
    with pytest.raises(UserError, match=r"CASME2-ObjectiveClasses\.xlsx"):
        read("casme2", [casme2], "objective")
    packed = tmp_path_factory.mktemp("packed")
    (packed / "Cropped.zip").touch()
    sheet = workbook(packed / "CASME2-coding-20140508.xlsx", CODING)
    with pytest.raises(UserError, match=r"(?s)no CASME II frames.*Unpack Cropped\.zip"):
        read("casme2", [packed])
    with pytest.raises(UserError, match="is an archive"):
        read("casme2", [packed / "Cropped.zip"])
    workbook(sheet, [*CODING, [*CODING[1][:-1], "hapiness"]])
    with pytest.raises(UserError, match="row 6: unknown emotion 'hapiness'"):
        read("casme2", [packed])


def test_casme_beside_casme2(casme2, touch, workbook, reported):
    header = ["Subject", "Filename", None, "OnsetF", "ApexF1", "ApexF2", "OffsetF", "Onset"]
    rows = [
        [*header, "AU", "Emotion"],
        [1, "EP02_01f", None, 7, 8, "\\", 9, 33.3, 4, "tense"],
        [1, "EP02_01f", None, 20, 21, 22, 23, 16.7, 4, "disgust"],
        [3, "EP09_4", None, 102, 110, "\\", 120, 50, 4, "tense"],
        [13, "EP08_5", None, 130, 135, "\\", 150, 50, 4, "surprise"],
        [13, "EP01_1", None, 1, 2, "\\", 3, 50, 4, "bored"],
    ]
    workbook(casme2 / "I/CASME-coded-20190721.xlsx", rows)
    spans = {IDS[0]: (7, 24), "sub03/EP09_4": (57, 75), "sub13/EP08_5": (130, 143)}
    for clip, span in spans.items():
        touch(casme2 / "I", *(f"{clip}/{clip[6:]}-{n:03}.jpg" for n in range(*span)))
    samples = read("casme", [casme2])
    assert [(s.id, s.onset, s.apex, s.offset) for s in samples] == [
        ("sub01/EP02_01f@7", 7, 8, 9),
        ("sub01/EP02_01f@20", 20, 21, 23),
        ("sub03/EP09_4", 57, 65, 74),
        ("sub13/EP08_5", 130, 135, 142),
    ]
    assert "bored" in reported(samples, "note")[""]
    assert all(casme2 / "I" in s.path.parents for s in samples)
    assert not any(casme2 / "I" in s.path.parents for s in read("casme2", [casme2]))


def test_samm(tmp_path, touch, workbook, reported):
    header = ["Subject", "Filename", "Onset Frame", "Apex Frame", "Offset Frame"]
    rows = [
        ["SAMM"],
        *[[]] * 12,
        [*header, "Estimated Emotion", "Objective Classes"],
        [6, "006_1_2", 5562, 5563, 5564, "Other", 3],
        ["028", "028_4_1", 71, 143, 73, "Anger", 7],
    ]
    workbook(tmp_path / "SAMM_Micro_FACS_Codes_v2.xlsx", rows)
    for tree in ("SAMM", "SAMM_CROP"):
        touch(tmp_path / tree, "006/006_1_2/006_05562.jpg", "028/028_4_1/028_0071.JPG")
    samples = read("samm", [tmp_path])
    found = [(s.id, s.subject, s.label, s.apex, s.path.parents[1].name) for s in samples]
    assert found == [
        ("006_1_2", "006", "others", 5563, "SAMM"),
        ("028_4_1", "028", "anger", None, "SAMM"),
    ]
    assert list(reported(samples, "corrected")) == ["028_4_1"]
    assert [s.label for s in read("samm", [tmp_path], "objective")] == ["iii"]
    assert "SAMM_CROP" in read("samm", [tmp_path], input="faces").rows[0].path.parts


def test_smic_cameras(tmp_path, touch):
    for tree, frame in (("SMIC_all_raw", "image 1.bmp"), ("SMIC_all_cropped", "reg_image1.bmp")):
        touch(tmp_path / tree, f"HS/s2/micro/negative/s2_ne_01/{frame}")
        touch(tmp_path / tree, f"HS/s2/non_micro/s2_n1/{frame}")
        touch(tmp_path / tree, f"NIR/s11/micro/surprise/s11_sur_01/{frame}")
    touch(tmp_path, "SMIC-E_raw image/HS_long/SMIC-HS-E/s01/s1_ne_01/image1.jpg")

    def found(*arguments, root=tmp_path):
        samples = read("smic", [root], *arguments)
        return samples.input, [(s.id, s.subject, s.label, s.fps, s.apex) for s in samples]

    assert found() == found("3class") == ("photos", [("s2_ne_01", "s02", "negative", 100, None)])
    assert found("NIR", "faces") == ("faces", [("s11_sur_01", "s11", "surprise", 25, None)])
    assert [row[2] for row in found("hs-detection")[1]] == ["micro", "non_micro"]
    with pytest.raises(UserError, match="--protocol nir"):
        found(root=tmp_path / "SMIC_all_raw/NIR")


def test_a_part_of_the_real_smic_lacks_the_rest(tmp_path, touch, reported):
    touch(tmp_path, "HS/s1/micro/negative/s1_ne_01/image1.bmp")
    assert len(reported(read("smic", [tmp_path]), "unusable")) == 163
    touch(tmp_path, "SYNTHETIC.txt")
    samples = read("smic", [tmp_path / "HS"])
    assert samples.synthetic
    assert not reported(samples, "unusable")


def test_a_composite_has_one_kind_of_input(casme2, touch, workbook):
    header = ["Subject", "Filename", "Onset Frame", "Apex Frame", "Offset Frame", "Emotion"]
    rows = [header, ["001", "001_1_1", 1, 2, 3, "Fear"]]
    workbook(casme2 / "SAMM_20181215_Micro_FACS_Codes_v2.xlsx", rows)
    touch(casme2, "SAMM/001/001_1_1/001_0001.jpg", "HS/s1/micro/positive/s1_po_09/reg_image1.bmp")
    samples = read("megc2019", [casme2])
    assert list(samples.people) == ["casme2/sub01", "casme2/sub02", "smic/s01", "samm/001"]
    assert samples.input == "photos"
    with pytest.raises(UserError, match="SAMM has only raw"):
        read("megc2019", [casme2], input="faces")


def test_casme3_whole_videos_and_trimmed_clips(tmp_path, touch, workbook):
    rows = [
        ["Subject", "Filename", "Onset", "Apex", "Offset", "AU", "Objective class", "emotion"],
        ["spNO.3", "J", "5", "6", "7", "4", "III", "sad"],
        ["spNO.216", "d", "3647", "2668", "2694", "38", "VII", "happy"],
    ]
    workbook(tmp_path / "cas(me)3_part_A_ME_label_JpgIndex_v2.xlsx", rows)
    touch(tmp_path, "part_A/spNO.3/j/color/5.jpg", "part_A/spNO.3/j/depth/5.png")
    touch(tmp_path, "clips/frame/spNo.216_d_2647/2647.jpg", "clips/depth/spNo.216_d_2647/2647.png")
    assert [(s.id, s.label, s.onset, s.path.parent.name) for s in read("casme3", [tmp_path])] == [
        ("spNO.3/j@5", "negative", 5, "j"),
        ("spNO.216/d@3647", "positive", 2647, "frame"),
    ]
