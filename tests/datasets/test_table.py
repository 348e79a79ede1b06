import random
import unicodedata

import pytest
import xlwt
from openpyxl import Workbook

from fer.core.errors import UserError
from fer.datasets import sheets
from fer.datasets.catalog import read
from fer.datasets.labels import canonical

CLEAN = "path,label,subject\nin/a.jpg,happy,006\nin/b.jpg,None,006\nin/c.jpg,NA,007\n"
EXPECTED = [("in/a.jpg", "happy", "006"), ("in/b.jpg", "None", "006"), ("in/c.jpg", "NA", "007")]


@pytest.fixture
def table(tmp_path, touch):
    touch(tmp_path, "in/a.jpg", "in/b.jpg", "in/c.jpg", "v.mp4", "clip/1.png", "clip/2.png")

    def read_text(text, **options):
        path = tmp_path / "mine.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read("table", [path], **options)

    return read_text


def triples(samples):
    return [(sample.id, sample.label, sample.subject) for sample in samples]


def test_a_clean_table(table, tmp_path):
    samples = table(CLEAN)
    assert triples(samples) == EXPECTED
    assert samples.rows[0].path == tmp_path / "in/a.jpg"
    assert samples.classes == ("happy", "NA", "None")
    assert (samples.name, samples.kind, samples.input) == ("mine", "still", "photos")
    assert not (samples.named or samples.synthetic or samples.problems)


RESAVED = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "byte-order mark": "\ufeff" + CLEAN,
    "windows": CLEAN.replace("/", "\\").replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "title": "My faces, 2024; draft\n\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("\n", "\n,,\n\n"),
    "header case": CLEAN.replace("path,label,subject", "Path,LABEL,Subject ID"),
    "spaces": CLEAN.replace(",", " , ").replace("\n", "\u00a0\n"),
    "quotes": "\n".join('"' + line.replace(",", '","') + '"' for line in CLEAN.splitlines()),
    "index column": "".join(f"{i or ''},{line}\n" for i, line in enumerate(CLEAN.splitlines())),
    "unseen marks": CLEAN.replace("happy", "hap\u200bpy\u200d").replace("in/b", "\u202ain/b"),
    "header again": CLEAN.replace("in/c", "path,label,subject\nin/c"),
    "row again": CLEAN + "./in/../in/a.jpg,Happy,6\nin/a.jpg,happy,006\n",
    "subject unpadded": CLEAN.replace("None,006", "None,6"),
    "subject as a float": CLEAN.replace("None,006", "None,6.0") + "in/a.jpg,happy,006\n",
}


@pytest.mark.parametrize("form", RESAVED)
def test_a_resaved_table_reads_the_same(table, form):
    assert triples(table(RESAVED[form])) == EXPECTED


def test_workbooks_read_the_same(table, tmp_path, workbook):
    rows = [["Faces"], [], *(line.split(",") for line in CLEAN.splitlines())]
    rows[4][2] = 6
    old = xlwt.Workbook()
    sheet = old.add_sheet("faces")
    for y, row in enumerate(rows):
        for x, cell in enumerate(row):
            sheet.write(y, x, cell)
    old.save(tmp_path / "t.xls")
    new = workbook(tmp_path / "t.XLSX", [["Notes"]], rows)
    assert triples(read("table", [new])) == triples(read("table", [tmp_path / "t.xls"])) == EXPECTED
    with pytest.raises(UserError, match="2 worksheets"):
        read("table", [workbook(new, rows, rows)])
    new.write_bytes(new.read_bytes()[:300])
    with pytest.raises(UserError, match="not a readable workbook"):
        read("table", [new])


@pytest.mark.parametrize("elsewhere", [False, True])
def test_a_stray_cell_far_away_is_harmless(table, tmp_path, elsewhere):
    book = Workbook()
    for line in CLEAN.splitlines():
        book.active.append(line.split(","))
    (book.create_sheet() if elsewhere else book.active)["XFD1048576"] = "x"
    book.save(tmp_path / "t.xlsx")
    assert triples(read("table", [tmp_path / "t.xlsx"])) == EXPECTED


def test_ids_are_the_same_without_the_files(table, tmp_path, touch):
    text = "path,label,onset\nlater/w.mp4,a,0\nlater/w.mp4,b,20\nlater/frames,a,\n"
    without = table(text, need_files=False)
    touch(tmp_path, "later/w.mp4", "later/frames/1.png")
    assert without.rows == table(text).rows
    assert not without.problems


def test_sloppy_subjects_are_always_one_person(table, tmp_path, touch):
    rng = random.Random(0)
    people = [rng.randrange(1, 30) for _ in range(200)]
    forms = ("s{}", "S{:02}", " s{:03}", "s_{}", "S {}")
    touch(tmp_path, *(f"{i}.png" for i in range(200)))
    lines = [f"{i}.png,x,{rng.choice(forms).format(who)}" for i, who in enumerate(people)]
    found = [s.subject for s in table("\n".join(["path,label,subject", *lines]))]
    assert len(set(zip(people, found, strict=True))) == len(set(people)) == len(set(found))


def test_subjects_belong_to_their_dataset(table):
    text = "path,label,subject,dataset\nin/a.jpg,x,01,A\nin/b.jpg,x,1,B\nin/c.jpg,x,01,b\n"
    samples = table(text)
    assert samples.named
    assert samples.people[0] != samples.people[1] == samples.people[2]


def test_labels_keep_their_spelling_and_numbers_sort_as_numbers(table, reported):
    samples = table("path,label\nin/a.jpg,Big Smile\nin/b.jpg,big  smile.\nin/c.jpg,Big Smile\n")
    assert samples.classes == ("Big Smile",)
    assert "big  smile" in reported(samples, "corrected")[""]
    assert not samples.has_subjects
    assert table("path,label\nin/a.jpg,10\nin/b.jpg,2\nin/c.jpg,2.0\n").classes == ("2", "10")


def test_paths_from_windows_and_macos_are_found(table, tmp_path, touch):
    touch(tmp_path, unicodedata.normalize("NFD", "Zoë é/1.jpg"))
    samples = table(f"path,label\nIN\\A.JPG,x\nZoë é/1.jpg,x\n{tmp_path}/in/b.jpg,x\n")
    assert [sample.path.exists() for sample in samples] == [True] * 3
    assert samples.rows[0].id == "IN/A.JPG"


def test_all_missing_files_are_named(table, reported):
    samples = table(CLEAN + "x.jpg,sad,008\nin/a.jpg/y.jpg,happy,008\n")
    assert triples(samples) == EXPECTED
    assert set(reported(samples, "unusable")) == {"x.jpg", "in/a.jpg/y.jpg"}
    assert "sad" not in samples.classes


def test_clips(table, reported):
    samples = table(
        "path;label;onset;apex;offset;fps;split\n"
        "v.mp4;a;0;5.0;9;29,97;Training\nv.mp4;b;20;40;30;;val\nclip/;a;;NA;;200;TEST\n"
    )
    assert [(s.id, s.onset, s.apex, s.offset, s.fps, s.split) for s in samples] == [
        ("v.mp4@0", 0, 5, 9, 29.97, "train"),
        ("v.mp4@20", 20, None, 30, None, "validation"),
        ("clip/", None, None, None, 200, "test"),
    ]
    assert samples.kind == "clip"
    assert list(reported(samples, "corrected")) == ["v.mp4@20"]


def test_flow_maps_and_the_synthetic_mark(table, tmp_path):
    (tmp_path / "SYNTHETIC.txt").touch()
    samples = table(CLEAN, input="flow")
    assert (samples.kind, samples.synthetic) == ("flow", True)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no column named path"),
        ("path,lable\nin/a.jpg,x\n", "meant to be 'label'"),
        ("path,label\n", "no rows"),
        ("path,label,label\nin/a.jpg,x,y\n", "two columns named label"),
        (CLEAN.replace("subject", "subjet"), "meant to be 'subject'"),
        ("path,label,onset (s)\nv.mp4,x,1\n", "meant to be 'onset'"),
        (CLEAN.replace("007", ""), "no subject in row 4"),
        (CLEAN.replace("007", "n/a"), "no subject in row 4"),
        (CLEAN.replace("NA", ""), "no label in row 4"),
        (CLEAN.replace("in/b.jpg", ""), "row 3: the path is empty"),
        (CLEAN + "./in/a.jpg,happy,007\n", "also in row 2, with another subject"),
        (CLEAN + "in/a.jpg,sad,006\n", "also in row 2, with another label"),
        (CLEAN.replace("happy", "happy, very"), "row 2: it has more cells"),
        (CLEAN.replace("None", '"None'), "quote that is not closed"),
        (CLEAN + "v.mp4,happy,006\n", "mixes images"),
        (CLEAN.replace("in/", "out/"), "none of its 3 samples"),
        (CLEAN.replace("happy", "gêné").encode("cp1252"), "not UTF-8"),
        (CLEAN + "\0" * 30, "is damaged"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ("path,label,split\nin/a.jpg,x,tset\n", "Did you mean 'test'"),
        ("path,label,onset\nv.mp4,x,0.5\n", "not a frame number"),
        ("path,label,onset\nv.mp4,x,1.000\n", "not a frame number"),
        ("path,label,onset,offset\nv.mp4,x,9,3\n", "not after the onset"),
        ("path,label,fps\nv.mp4,x,0\n", "not above 0"),
    ],
)
def test_a_fault_is_named(table, text, cause):
    with pytest.raises(UserError, match=cause):
        table(text)


def test_limits(table, monkeypatch):
    monkeypatch.setattr(sheets, "MAX_ROWS", 10)
    with pytest.raises(UserError, match="limit of 10 rows"):
        table(CLEAN * 20)


def test_wrong_names_and_roots(tmp_path):
    for arguments, cause in [
        (("casme-2", [tmp_path]), "Did you mean 'casme2'"),
        (("samm", [tmp_path], "5classes"), "Did you mean '5class'"),
        (("samm", [tmp_path / "nowhere"]), "no such file or folder"),
        (("samm", [tmp_path], None, "flow"), "not ready flow maps"),
        (("samm-long", [tmp_path]), "--protocol spotting"),
        (("table", [tmp_path]), "is a folder"),
    ]:
        with pytest.raises(UserError, match=cause):
            read(*arguments)


def test_canonical_names():
    names = ["Happy", " smiling", "ANGRY", "sad", "Surprised", "fear", "Other", "Tense"]
    expected = "happiness happiness anger sadness surprise fear others tense"
    assert [canonical(name) for name in names] == expected.split()
