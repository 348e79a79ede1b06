import base64
import io
import json
import os
import re
import shutil
import subprocess
from dataclasses import replace
from html import unescape
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import fer
from fer.core.targets import Continuous, MultiLabel
from fer.reporting.review.pictures import flow_colours
from fer.reporting.review.ranking import rank
from fer.synthetic.corpora import write_smic
from fer.workflows import review as workflow

FORMAT_1 = Path(__file__).parents[1] / "formats/1/run"


def read_page(path):
    """Return a page's data, and for each method its pictures by title and sample id."""
    blocks = re.findall(r'"application/json"[^>]*>(.*?)</script>', Path(path).read_text("utf-8"))
    data, *albums = map(json.loads, blocks)
    ids = [sample[0] for sample in data["samples"]]
    pictures = {
        method["label"]: {
            title: {id_: decoded(one) for id_, one in zip(ids, albums[at], strict=True) if one}
            for title, at, _ in method["slots"]
        }
        for method in data["methods"]
    }
    return data, pictures


def decoded(address):
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(address.split(",")[1]))))


@pytest.fixture
def finished(face_table):
    options = {"input": "faces", "methods": ["pixels+knn"], "settings": {"size": 48}}
    return fer.evaluate("table", face_table, out="run", workers=1, **options)


def test_each_sample_has_its_own_picture_in_a_private_file(cli, finished, face_table):
    previous = os.umask(0)
    try:
        status, text, said = cli("review", "run")
    finally:
        os.umask(previous)
    assert (status, text) == (0, "review.html\n")
    assert "only you can read" in said
    assert Path("review.html").stat().st_mode & 0o777 == 0o600
    assert "Don't share this file" in Path("review.html").read_text("utf-8")
    crops = read_page("review.html")[1]["pixels+knn"]["crop"]
    assert len(crops) == 24
    for name, crop in crops.items():
        original = np.asarray(Image.open(face_table.parent / name).convert("L"), int)
        assert abs(np.asarray(Image.fromarray(crop).convert("L")) - original).mean() < 5
    assert "data:image" not in Path("run/report.html").read_text("utf-8")


def test_it_replaces_nothing_unasked_and_never_the_report(cli, finished):
    Path("review.html").write_text("mine")
    Path("review.html").chmod(0o644)
    assert (cli("review", "run")[0], Path("review.html").read_text()) == (2, "mine")
    assert cli("review", "run", "--overwrite")[0] == 0
    assert Path("review.html").stat().st_mode & 0o777 == 0o600
    for out in ("run/report.html", "run/run.json"):
        assert cli("review", "run", "--out", out, "--overwrite")[0] == 2


def test_several_splits_make_one_report_and_a_review_each(face_table):
    options = {"input": "faces", "methods": ["pixels+knn"], "split": ["loso", "kfold:2"]}
    run = fer.evaluate("table", face_table, out="run", workers=1, **options)
    assert [group.info.split for group in fer.report(run)] == ["loso", "kfold:2"]
    for source in (run, run.folder):
        with pytest.raises(fer.UserError, match="kfold-2"):
            fer.review(source)
    assert len(read_page(fer.review("run/kfold-2"))[1]["pixels+knn"]["crop"]) == 24


def test_a_moved_corpus_is_named_and_can_be_pointed_to(cli, finished):
    Path("corpus").rename("moved")
    status, _, said = cli("review", "run")
    assert (status, "is not at" in said, "--root" in said) == (2, True, True)
    status, _, said = cli("review", "run", "--root", "moved/samples.csv")
    assert (status, "changed" in said) == (0, False)
    assert cli("review", "run", "--no-pictures", "--out", "ids.html")[0] == 0
    assert "data:image/jpeg" not in Path("ids.html").read_text("utf-8")


@pytest.mark.parametrize("lost", [False, True])
def test_a_changed_corpus_is_refused_unless_allowed(cli, finished, lost):
    shutil.copy("corpus/0-sad-0.png", "corpus/0-happy-0.png")
    if lost:
        Path("corpus/0-happy-0.png").unlink()
    status, _, said = cli("review", "run")
    assert (status, "has changed since the run" in said) == (2, True)
    assert ("lacks 1 test sample: 0-happy-0.png" in said) == lost
    assert cli("review", "run", "--allow-changed")[0] == 0
    assert "has changed since the run" in Path("review.html").read_text("utf-8")
    assert len(read_page("review.html")[1]["pixels+knn"]["crop"]) == 24 - lost


def test_past_the_limit_only_the_worst_have_pictures(finished, monkeypatch):
    monkeypatch.setattr(workflow, "MOST_PICTURES", 5)
    data, pictures = read_page(page := fer.review(finished))
    worst = {data["samples"][answer[0]][0] for answer in data["methods"][0]["answers"][:5]}
    assert pictures["pixels+knn"]["crop"].keys() == worst
    assert "Only the 5 worst of the 24" in page.read_text("utf-8")


def test_a_run_of_format_1(face_table):
    run = shutil.copytree(FORMAT_1, Path("run"))
    with pytest.raises(fer.UserError, match=r"no config\.yaml"):
        fer.review(run)
    (run / "config.yaml").write_text(f"dataset: table\nroots: [{face_table}]\ninput: faces\n")
    # A PNG's bytes depend on the encoder. This is the key that release 0.1.0 gives these files.
    for image in face_table.parent.glob("*.png"):
        image.write_bytes(b"P5 48 48 255\n" + bytes(range(48)) * 48)
    record = json.loads((run / "run.json").read_text())
    (run / "run.json").write_text(
        json.dumps(record | {"samples_key": "d63ca659bf1d8f51bf579a605eb74584"})
    )
    _, pictures = read_page(fer.review(run))
    assert [len(pictures[name]["crop"]) for name in ("hog+svm", "dct-hinge")] == [24, 24]


def test_a_clip_shows_the_apex_that_was_used(tmp_path):
    root = write_smic(tmp_path / "smic", subjects=2, frames=8)
    run = fer.evaluate("smic", root, methods=["flow+knn"], out=tmp_path / "run", workers=1)
    data, pictures = read_page(fer.review(run, tmp_path / "r.html"))
    slots = [(title, context) for title, _, context in data["methods"][0]["slots"]]
    assert slots == [("onset", True), ("apex", True), ("flow", False), ("strain", False)]
    assert all("is taken as the apex" in sample[3][0] for sample in data["samples"])
    onsets, apexes = (pictures["flow+knn"][title].values() for title in ("onset", "apex"))
    assert len(onsets) == 6
    assert all((onset != apex).any() for onset, apex in zip(onsets, apexes, strict=True))


def test_flow_colours_follow_the_wheel():
    right, down, left, rest = flow_colours(np.float32([[[9, 0], [0, 9], [-9, 0], [0, 0]]]))[0]
    assert [*right, *left, *rest] == [255, 0, 0, 0, 255, 255, 255, 255, 255]
    assert down.tolist() == pytest.approx([127.5, 255, 0], abs=1)


def test_outside_predictions_need_no_corpus_and_no_scores(make_run, tmp_path):
    run = make_run({"theirs": 0.5}, seeds=1, methods={"theirs": {"outside": True}})
    table = run.predictions.drop(columns=run.predictions.filter(like="score_"))
    data, pictures = read_page(fer.review(replace(run, predictions=table), tmp_path / "r.html"))
    assert pictures == {"theirs (outside)": {}}
    wrong = table.loc[table["label"] != table["predicted"], "sample"]
    first = [data["samples"][answer[0]][0] for answer in data["methods"][0]["answers"]]
    assert set(first[: len(wrong)]) == set(wrong)


def ranked(run):
    ranking = rank(run)
    (answers,) = ranking.answers.values()
    return [ranking.samples[answer.sample].id for answer in answers], answers


def test_classes_rank_by_wrong_seeds_and_then_by_confidence(make_run):
    run = make_run({"a": 0.5}, seeds=3)
    table, columns = run.predictions, [f"score_{name}" for name in run.info.classes]
    sureness = np.random.default_rng(0).random(len(table))
    table[columns] = table[columns].mul(sureness, axis=0).add((1 - sureness) / 3, axis=0)
    wrong = table["label"] != table["predicted"]
    ids, answers = ranked(run)
    counts = wrong.groupby(table["sample"]).sum()[ids]
    assert [answer.wrong for answer in answers] == counts.tolist() == sorted(counts, reverse=True)
    always = counts.index[counts == 3]
    assert (
        table.assign(lead=np.arctan(sureness))
        .groupby("sample")["lead"]
        .mean()[always]
        .is_monotonic_decreasing
    )
    truth = table.groupby("sample")["label"].first()
    for id_, answer in zip(ids, answers, strict=True):
        assert (answer.wording.tags != [truth[id_]]) == (answer.wrong > 0)


def test_action_units_rank_by_their_mistakes(make_run):
    run = make_run({"a": 0.6}, seeds=1, target=MultiLabel.of_units([1, 4, 12]))
    ids, answers = ranked(run)
    rows = run.predictions.set_index("sample").loc[ids]
    mistakes = [len(answer.wording.tags) for answer in answers]
    assert mistakes == sorted(mistakes, reverse=True) and mistakes[0] == 3
    missed = (rows["label_AU4"] > rows["predicted_AU4"]).tolist()
    assert ["AU4 missed" in answer.wording.tags for answer in answers] == missed


def test_numbers_rank_by_their_standardised_error(make_run):
    run = make_run({"a": 0}, seeds=1, target=Continuous(names=("valence", "arousal")))
    ids, answers = ranked(run)
    rows = run.predictions.set_index("sample").loc[ids]
    true, said = (rows.filter(regex=f"^{name}_").to_numpy() for name in ("label", "predicted"))
    assert (np.diff(np.hypot(*((said - true) / true.std(0)).T)) < 0).all()
    assert float(answers[0].wording.text.split()[-1]) == pytest.approx(said[0, 1], rel=0.01)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_a_browser_filters_the_cards_and_keeps_labels_as_text(make_run, samples, tmp_path):
    odd = "</script><b id=odd>"
    run = make_run({"a": 0.9, "b": 0.2}, samples(classes=("calm", odd), each=6), seeds=1)
    page = fer.review(run, tmp_path / "r.html", pictures=False)
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update", "--dump-dom"]
    flags += [f"--user-data-dir={tmp_path / 'profile'}", *["--no-sandbox"] * (os.geteuid() == 0)]
    address = f"{page.as_uri()}#method=1&truth=calm&subject=003&outcome=wrong"
    shown = subprocess.check_output(["chromium", *flags, address], text=True, timeout=120)
    cards = re.search('<main id="cards".*</main>', shown)[0]
    rows = run.predictions.query("method == 'b' and label == 'calm' and subject == '003'")
    expected = rows.loc[rows["predicted"] != "calm", "sample"].tolist()
    assert re.findall('class="id">(.*?)<', cards) == expected != []
    assert odd not in cards and odd in unescape(cards)
