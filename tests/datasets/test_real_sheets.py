"""Published counts, on trees of empty frames that pandas builds from the owners' sheets."""

import shutil
from collections import Counter
from itertools import permutations

import pandas as pd
import pytest

from fer.datasets.catalog import read, read_long_videos

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pandas")
CODING = "CASME2-coding-20140508.xlsx"
RELABELLED = ("EP07_01", "EP07_04f", "EP10_03")


@pytest.fixture(scope="module")
def sheets(real_data):
    return real_data / "sheets"


def cells(path, **options):
    return pd.read_excel(path, engine="calamine", dtype=str, **options).itertuples(index=False)


@pytest.fixture(scope="module")
def organisers(sheets):
    return [line.split(",") for line in (sheets / "combined_3class_gt.csv").read_text().split()]


@pytest.fixture(scope="module")
def root(tmp_path_factory, sheets, organisers, touch):
    root = tmp_path_factory.mktemp("megc")
    for subject, clip, _, onset, *_ in cells(sheets / CODING):
        touch(root, f"casme2/CASME2_RAW_selected/sub{subject}/{clip}/img{onset}.jpg")
    for subject, clip, _, onset, *_ in cells(sheets / "SAMM_Micro_FACS_Codes_v2.xlsx", header=13):
        touch(root, f"samm/SAMM/{subject}/{clip}/{subject}_{onset:0>5}.jpg")
    for corpus, subject, clip, code in organisers:
        if corpus == "smic":
            folder = f"{subject}/micro/{('negative', 'positive', 'surprise')[int(code)]}/{clip}"
            touch(root, f"smic/SMIC_all_raw/HS/{folder.replace('s0', 's')}/image000001.bmp")
    for name in (CODING, "CASME2-ObjectiveClasses.xlsx", "SAMM_Micro_FACS_Codes_v2.xlsx"):
        shutil.copyfile(sheets / name, root / ("samm" if "SAMM" in name else "casme2") / name)
    return root


@pytest.fixture(params=["CASME2-coding-20190701.xlsx", "CASME2-coding-updated.xlsx"])
def other_sheet(request, sheets, tmp_path, touch):
    """The 2019 sheet and the one with 256 rows, made by their known changes, as further roots."""
    table = pd.read_excel(sheets / CODING, engine="calamine")
    if "2019" in request.param:
        changed = (table["Subject"] == 24) & table["Filename"].isin(RELABELLED)
        table.loc[changed, "Estimated Emotion"] = "surprise"
    else:
        table.loc[255] = [24, "EP02_07", None, 1, 2, 3, None, 4, "disgust"]
        touch(tmp_path, "sub24/EP02_07/img1.jpg")
    table.to_excel(tmp_path / request.param, index=False)
    return [tmp_path, tmp_path / request.param]


def counts(samples):
    assert not [problem for problem in samples.problems if problem.kind == "unusable"]
    labels = Counter(sample.label for sample in samples)
    return [labels[name] for name in samples.classes], len(set(samples.people))


@pytest.mark.parametrize(
    ("dataset", "protocol", "classes", "subjects"),
    [
        ("casme2", None, [32, 63, 27, 25, 99], 26),
        ("casme2", "3class", [90, 32, 25], 24),
        ("casme2", "3class-wide", [99, 32, 25], 25),
        ("casme2", "megc2019", [88, 32, 25], 24),
        ("casme2", "objective", [25, 15, 99, 26, 20], 26),
        ("casme2", "all", [32, 63, 27, 25, 99, 7, 2], 26),
        ("samm", None, [57, 26, 26, 15, 12], 27),
        ("samm", "3class", [92, 26, 15], 28),
        ("samm", "objective", [24, 13, 20, 8, 3], 21),
        ("samm", "all", [57, 26, 26, 15, 12, 9, 8, 6], 29),
        ("smic", None, [70, 51, 43], 16),
        ("megc2019", None, [250, 109, 83], 68),
        ("megc2018", None, [49, 28, 119, 34, 23], 47),
    ],
)
def test_published_counts(root, dataset, protocol, classes, subjects):
    assert counts(read(dataset, [root], protocol)) == (classes, subjects)


def as_listed(samples):
    """Return the rows as the organisers write them."""
    rows = []
    for sample, code in zip(samples, samples.labels, strict=True):
        subject, clip = sample.subject.lstrip("0"), sample.id.rpartition("/")[2]
        if sample.dataset == "smic":
            clip = f"{subject}_{clip.partition('_')[2]}"
        rows.append([sample.dataset, subject, clip, str(code)])
    return sorted(rows)


def test_megc2019_is_the_organisers_list_from_any_roots(root, organisers):
    samples = read("megc2019", [root])
    assert as_listed(samples) == sorted(organisers)
    for roots in permutations(root.iterdir()):
        assert read("megc2019", roots).rows == samples.rows


def test_megc2019_is_the_same_from_other_sheets(root, organisers, other_sheet):
    assert as_listed(read("megc2019", [root, *other_sheet])) == sorted(organisers)
    assert len(read("casme2", [root, *other_sheet])) == (
        249 if "2019" in other_sheet[1].name else 247
    )


def test_the_apexes_that_are_estimated(root, reported):
    casme2, samm = (reported(read(name, [root], "all"), "corrected") for name in ("casme2", "samm"))
    assert {*casme2, *samm} == {"sub04/EP12_01f", "sub05/EP09_05f", "028_4_1", "032_3_1"}


def test_casme3(sheets, tmp_path, touch, reported):
    sheet = sheets / "cas(me)3_part_A_ME_label_JpgIndex_v2.xlsx"
    for subject, video, onset, *_ in cells(sheet):
        touch(tmp_path, f"{subject}/{video}/color/{int(onset) or 1}.jpg")
    assert counts(read("casme3", [tmp_path, sheet], "4class")) == ([457, 55, 187, 161], 94)
    samples = read("casme3", [tmp_path, sheet], "7class")
    assert "".join(reported(samples, "corrected").values()).count("known slip") == 5
    assert all(0 < s.onset < (s.apex or s.offset) <= s.offset for s in samples)
    assert len(read("casme3", [tmp_path, sheet])) == 699


def kinds(corpus):
    assert not [problem for problem in corpus.problems if problem.kind == "unusable"]
    events = Counter(event.kind for video in corpus.videos for event in video.events)
    return events["micro"], events["macro"], len({video.subject for video in corpus.videos})


def test_casme_squared(sheets, tmp_path, touch, reported):
    sheet = sheets / "code_final.xlsx"
    people = [15, 16, *range(19, 28), *range(29, 39), 40]
    codes = {stimulus: code for code, stimulus in cells(sheet, sheet_name=2, header=None)}
    for subject, event, onset, *_ in cells(sheet, header=None):
        person, code = people[int(subject) - 1], codes[event.partition("_")[0]]
        touch(tmp_path, f"rawpic/s{person}/{person}_{code}title/img{onset:0>3}.jpg")
    corpus = read_long_videos("casme-squared", [tmp_path, sheet])
    assert (len(corpus.videos), *kinds(corpus)) == (95, 57, 300, 22)
    assert len(reported(corpus, "corrected")) == 44
    listed = read_long_videos("casme-squared", [sheet], need_files=False)
    assert (len(listed.videos), *kinds(listed)) == (98, 57, 300, 22)
    assert {video.id for video in corpus.videos} < {video.id for video in listed.videos}
    assert counts(read("casme-squared", [tmp_path, sheet])) == ([21, 8, 9, 19], 14)
    assert counts(read("casme-squared", [tmp_path, sheet], "macro"))[0] == [105, 116, 16, 63]


def test_samm_long(sheets, tmp_path, touch):
    sheet = sheets / "SAMM_LongVideos_V2_Release.xlsx"
    videos = {row[1][:5] for row in cells(sheet, header=9)}
    touch(tmp_path, *(f"SAMM_longvideos/{video}/{video}_09999.jpg" for video in videos))
    corpus = read_long_videos("samm-long", [tmp_path, sheet])
    assert (len(corpus.videos), *kinds(corpus)) == (147, 159, 343, 30)


@pytest.mark.parametrize("dataset", ["casme2", "samm", "megc2018", "megc2019"])
def test_the_sheets_alone_give_the_same_samples(root, sheets, dataset):
    def described(samples):
        return [(sample.id, sample.person, sample.label) for sample in samples]

    assert described(read(dataset, [sheets], need_files=False)) == described(read(dataset, [root]))


def test_dfme(sheets):
    samples = read("dfme", [sheets], need_files=False)
    parts = {
        split: [s for s in samples if s.split == split] for split in ("train", "validation", "test")
    }
    sizes = [(len(rows), len({s.subject for s in rows})) for rows in parts.values()]
    assert sizes == [(1856, 176), (474, 42), (299, 41)]
    tested = Counter(sample.label for sample in parts["test"])
    assert [tested[name] for name in samples.classes] == [41, 37, 58, 38, 42, 35, 48]
    assert len(read("dfme", [sheets], target="action-units", need_files=False)) == 2629


def test_cd6me(sheets, tmp_path):
    """Three of the six sheets are not at hand, so they are written from CD6ME's own table."""
    table = pd.read_csv(sheets / "cd6me.csv", dtype=str, keep_default_na=False)
    for corpus, name in {
        "casme": "CASME-coded-20190721.csv",
        "mmew": "MMEW_Micro_Exp.csv",
        "fourd": "4DME_Labelling_Micro_release v1.csv",
    }.items():
        rows = table[table.dataset == corpus].rename(columns={"material": "filename"})
        rows.to_csv(tmp_path / name, index=False)
    samples = read("cd6me", [sheets, tmp_path], need_files=False)
    sizes = {"casme": 189, "casme2": 255, "samm": 159, "4dme": 267, "mmew": 300, "casme3": 860}
    assert Counter(sample.dataset for sample in samples) == sizes
    assert samples.default_split == "cross-dataset"
    published = [304, 280, 708, 134, 60, 252, 117, 75, 176, 277, 52, 86]
    # Its authors had a 256-row sheet of CASME II, and chose among SAMM's alternatives.
    assert abs(samples.labels.sum(0) - published).max() <= 4


def test_ferplus(real_data, reported):
    samples = read("ferplus", [real_data / "ferplus.zip"])
    assert Counter(sample.split for sample in samples) == {"train": 25060, "test": 3199}
    assert not reported(samples, "unusable")
