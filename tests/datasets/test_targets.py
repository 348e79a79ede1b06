"""Action units, numbers and further views, from tables and from corpora."""

import json
from itertools import product

import numpy as np
import pandas as pd
import pytest

from fer.core.errors import UserError
from fer.core.targets import CD6ME_UNITS, Continuous
from fer.datasets.action_units import parse_units
from fer.datasets.catalog import read

CODES = {
    **{"4+L10": {4, 10}, "A1B+A2C": {1, 2}, "10A/B": {10}, "ref(7B)+43": {7, 43}},
    **{"AU12(k)+17": {17}, "AU4(k)+4+7": {7}, "AU12(k)": set(), "AUR1+2+ L4": {1, 2, 4}},
    **{"A/L12": {12}, "4R+7": {4, 7}, "4,24": {4, 24}, "14or23": {14, 23}, "12.0": {12}},
    **{"(R6 or R12) + R15": {6, 12, 15}, "R14+17+soft focus": {14, 17}, "AD38+M58": {38, 58}},
    **{"AU06 AU12": {6, 12}, "[4, 12]": {4, 12}, "4(B/C)+(L/A)12": {4, 12}, "23/24": {23, 24}},
    **{"none": set(), "?": set(), "0": set(), "NULL": None, "": None, "n/a": None},
}


@pytest.mark.parametrize("code", CODES)
def test_codes_as_sheets_spell_them(code):
    assert parse_units(code) == CODES[code]


@pytest.mark.parametrize("code", ["happy", "412", "4.24", "2024-01-02", "4+smile2"])
def test_what_is_no_code_is_refused(code):
    with pytest.raises(ValueError, match="not a list"):
        parse_units(code)


def test_the_codes_of_cd6me_give_its_flags(real_data):
    table = pd.read_csv(real_data / "sheets/cd6me.csv")
    flags = table.filter(regex=r"^AU\d").rename(columns=lambda name: int(name[2:])) > 0
    differ = [
        (clip, code)
        for clip, code, row in zip(table.material, table.AU, flags.to_numpy(), strict=True)
        if parse_units(code) != set(flags.columns[row])
    ]
    assert (len(table), differ) == (2031, [("S57_002_01_1", "AU5+12")])


@pytest.fixture
def table(tmp_path, touch):
    def read_rows(header, *rows, **options):
        touch(tmp_path, *(f"{number}.png" for number in range(len(rows))))
        lines = [f"path;{header}", *(f"{number}.png;{row}" for number, row in enumerate(rows))]
        (tmp_path / "t.csv").write_text("\n".join(lines), encoding="utf-8")
        return read("table", [tmp_path / "t.csv"], **options)

    return read_rows


@pytest.mark.parametrize("header", ["Action Units", "AU", "label"])
def test_action_units_of_a_table(table, header, reported):
    rows = ("4+L10", "AU12", "none", "n/a", "43")
    samples = table(header, *rows, target="action-units")
    assert samples.target.units == list(CD6ME_UNITS)
    assert samples.labels.sum(1).tolist() == [2, 1, 0, 0]
    assert "left out: 3.png" in reported(samples, "note")[""]
    chosen = table(header, *rows, target="action-units", action_units=[12, 4])
    assert chosen.classes == ("AU12", "AU4")
    assert chosen.labels.tolist() == [[0, 1], [1, 0], [0, 0], [0, 0]]


def test_a_column_of_flags_for_each_unit(table):
    samples = table("AU25;au04", "1;0", "TRUE;1.0", "0;0", target="action-units")
    assert (samples.classes, samples.labels.tolist()) == (("AU4", "AU25"), [[0, 1], [1, 1], [0, 0]])
    assert not samples.problems


def test_classes_keep_the_units_that_can_be_read(table):
    samples = table("label;AU", "a;4+7", "b;a slight frown", "b;")
    assert [sample.units for sample in samples] == [{4, 7}, None, None]


def test_numbers_of_a_table(table):
    samples = table("Arousal;valence", "0,5;\u22121", ".25;1e-17", target="valence, arousal")
    assert samples.target == Continuous(names=("valence", "arousal"))
    assert samples.labels.tolist() == [[-1, 0.5], [1e-17, 0.25]]


@pytest.mark.parametrize(
    ("header", "rows", "options", "cause"),
    [
        ("label", [n / 7 for n in range(12)] * 3, {}, "12 different numbers.*--target"),
        ("label", [*range(40)] * 2, {}, "--target"),
        ("label", ["AU6+AU12", "AU4", "none"], {}, "--target action-units"),
        ("AU", ["4"], {}, "--target action-units"),
        ("valence", ["1"], {}, "no column named label"),
        ("valence", ["1"], {"target": "valence,arousal"}, "no column named arousal"),
        ("valence", ["1", "NA"], {"target": "valence"}, "row 3: the valence is missing"),
        ("valence", ["high"], {"target": "valence"}, "not a number"),
        ("valence", ["1"], {"target": "valence,Valence"}, "each column once"),
        ("valence", ["1"], {"target": "valence,label"}, "mixes kinds"),
        ("label", ["1", "2"], {"target": "action-units"}, "no column named action units"),
        ("AU", ["4", ""], {"target": "action-units"}, "row 3: its action units are empty"),
        ("AU", ["4+x9"], {"target": "action-units"}, "row 2: .* not a list"),
        ("AU4", ["3"], {"target": "action-units"}, "neither 0 nor 1"),
        ("AU4", ["1"], {"target": "action-units", "action_units": [5]}, "no column named AU5"),
        ("AU", ["4"], {"target": "action-units", "action_units": []}, "list of numbers"),
        ("label", ["a"], {"action_units": [4]}, "--target action-units"),
    ],
)
def test_a_wrong_target_is_named(table, header, rows, options, cause):
    with pytest.raises(UserError, match=f"(?s){cause}"):
        table(header, *rows, **options)


def test_numbered_classes_are_still_classes(table):
    assert len(table("label", *[*range(26)] * 3).classes) == 26
    assert len(table("label", *range(8)).classes) == 8
    assert len(table("label", *["1,5", "2,5", "3"] * 3).classes) == 3


def test_further_paths_are_views(table, tmp_path, touch, reported):
    touch(tmp_path, "depth/0.png", "calm.png", "v.mp4")
    samples = table("label;Path Depth;path_reference", "a;depth\\0.png;calm.png", "b;gone.png;")
    assert samples.view_names == ("depth", "reference")
    assert [{n: v.path.name for n, v in s.views.items()} for s in samples] == [
        {"depth": "0.png", "reference": "calm.png"},
        {"depth": "gone.png"},
    ]
    assert reported(samples, "note")[""].count("for 1.png") == 2
    with pytest.raises(UserError, match="is not an image"):
        table("label;path side", "a;v.mp4")


def test_a_view_of_a_clip_shares_its_frames_but_a_reference_does_not(tmp_path, touch):
    touch(tmp_path, "a.mp4", "b.mp4", "c.mp4")
    text = "path,label,onset,offset,path side,path reference\na.mp4,x,3,9,b.mp4,c.mp4\n"
    (tmp_path / "t.csv").write_text(text)
    (sample,) = read("table", [tmp_path / "t.csv"])
    assert [(v.is_clip, v.onset) for v in sample.views.values()] == [(True, 3), (True, None)]


def references(samples):
    return {sample.id: sample.views["reference"].id for sample in samples if sample.views}


def test_a_reference_is_a_neutral_photo_of_another_take(tmp_path, touch):
    fields = product(("045", "090"), ("01", "02"), ("happy", "neutral"), ("left", "frontal"))
    name = "Rafd{}_{}_Kid_male_{}_{}".format
    touch(tmp_path, *(name(*parts) + ".jpg" for parts in fields))
    assert references(read("rafd", [tmp_path], "frontal-gaze")) == {
        name("090", model, shown, "frontal"): name("090", model, "neutral", "left")
        for model, shown in product(("01", "02"), ("happy", "neutral"))
    }
    touch(tmp_path, "AF01NES.JPG", "BF01NES.JPG", "AF01HAS.JPG", "AF01NEHL.JPG", "AM01HAS.JPG")
    expected = {"AF01NES": "BF01NES", "BF01NES": "AF01NES", "AF01HAS": "BF01NES"}
    assert references(read("kdef", [tmp_path])) == expected
    touch(tmp_path, "KA.NE1.26.tiff", "KA.NE2.27.tiff", "KA.HA2.30.tiff")
    expected = {"KA.NE1.26": "KA.NE2.27", "KA.NE2.27": "KA.NE1.26", "KA.HA2.30": "KA.NE1.26"}
    assert references(read("jaffe", [tmp_path])) == expected


def test_ckplus_action_units_and_references(tmp_path, touch):
    for sequence, units in (("S005_001", (9, 17)), ("S005_002", (12,))):
        touch(tmp_path, *(f"{sequence}_{n:08}.png" for n in range(1, 7)))
        lines = (f"   {unit:.7e}   0.0000000e+00\n" for unit in units)
        (tmp_path / f"{sequence}_00000006_facs.txt").write_text("".join(lines))
    (tmp_path / "S005_001_00000006_emotion.txt").write_text("3.0e+00")
    coded = read("ckplus", [tmp_path], target="action-units", action_units=[9, 12])
    assert (coded.protocol, coded.labels.tolist()) == ("facs", [[1, 0], [0, 1]])
    assert list(references(coded).values()) == ["S005_001_00000001", "S005_002_00000001"]
    with_neutral = read("ckplus", [tmp_path], "8class")
    assert [sample.units for sample in with_neutral] == [set(), *[{9, 17}] * 3]
    assert set(references(with_neutral).values()) == {"S005_002_00000001"}
    with pytest.raises(UserError, match="has no target 'label'"):
        read("ckplus", [tmp_path], "facs", target="label")


@pytest.mark.parametrize("release", ["small", "full", "plus"])
def test_valence_and_arousal_of_affectnet(tmp_path, touch, release):
    rated = [(1, 0.75, -0.125), (2, -2, -2), (9, 0, 0), (6, -0.5, 0.25)]
    folder = tmp_path / "human_annotated/validation_set"
    (folder / "annotations").mkdir(parents=True)
    for number, (code, valence, arousal) in enumerate(rated):
        touch(folder, f"images/{number}.jpg")
        if release == "plus":
            record = {"human-label": code, "meta-data": {"valence": valence, "arousal": arousal}}
            (folder / f"annotations/{number}.json").write_text(json.dumps(record))
        for name, value in {"exp": code, "val": str(valence), "aro": arousal}.items():
            if release == "small":
                np.save(folder / f"annotations/{number}_{name}.npy", value)
    if release == "full":
        (folder / "annotations").rmdir()
        lines = ("images/{}.jpg,1,1,9,9,1;2,{},{},{}\n".format(n, *r) for n, r in enumerate(rated))
        (tmp_path / "validation.csv").write_text("".join(lines))
    samples = read("affectnet", [tmp_path], target="arousal,Valence")
    assert samples.classes == ("arousal", "valence")
    assert samples.labels.tolist() == [[-0.125, 0.75], [0.25, -0.5]]
    found = [(sample.label, sample.split) for sample in read("affectnet", [tmp_path])]
    assert found == [("happiness", "test"), ("sadness", "test"), ("anger", "test")]
    with pytest.raises(UserError, match="It has: label, valence, arousal"):
        read("affectnet", [tmp_path], target="action-units")
