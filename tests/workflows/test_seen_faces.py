"""No score comes from a face that the model has seen, even as a resized JPEG."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from safetensors import safe_open

import fer
from fer.core.modelfile import ModelFile
from fer.core.recipe import Recipe
from fer.datasets.catalog import read as read_samples
from fer.evaluation.hash_search import close_pairs
from fer.prepare.corpus import prepare_corpus
from fer.synthetic.corpora import write_rafd, write_smic
from fer.workflows.provenance import Seen, seen_record

FACES = {"input": "faces", "method": "hog+svm"}
NOISE_SCALE = 0.9  # the made-up faces are tiny and mostly noise, which shrinking removes
NETWORK = {"extends": "dct-softmax", "size": 48, "hidden": 8, "epochs": 2}


def read(table):
    rows = pd.read_csv(table, dtype=str)
    return rows.assign(path=[table.parent / path for path in rows["path"]])


def write(rows, name):
    rows.to_csv(name, index=False)
    return Path(name)


def recompressed(rows, folder, scale=2 / 3):
    """Return the rows with new subject ids, as smaller JPEGs of quality 75."""
    Path(folder).mkdir()
    paths = [Path(folder, f"{number}.jpg").absolute() for number in range(len(rows))]
    for source, path in zip(rows["path"], paths, strict=True):
        image = Image.open(source).convert("RGB")
        image.resize([round(side * scale) for side in image.size]).save(path, quality=75)
    return rows.assign(path=paths, subject="copy" + rows["subject"])


def duplicates(dataset, root, **options):
    return [p for p in fer.check(dataset, root, **options).problems if p.kind == "duplicate"]


def training_of(model):
    with safe_open(model, "numpy") as file:
        return json.loads(file.metadata()["training"])


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """Synthetic photos of three people, each in two expressions."""
    root = write_rafd(tmp_path_factory.mktemp("photos"), subjects=3, gazes=1)
    paths = sorted([*root.glob("*happy*"), *root.glob("*sad*")])
    rows = [(path, path.name.split("_")[4], path.name.split("_")[1]) for path in paths]
    return pd.DataFrame(rows, columns=["path", "label", "subject"])


@pytest.mark.parametrize("radius", [0, 22, 35])
def test_the_search_finds_exactly_the_pairs_that_comparing_all_would(radius):
    random = np.random.default_rng(radius)
    bits = random.random((30, 256)) < 0.5
    bits = bits[random.integers(30, size=600)] ^ (random.random((600, 256)) < radius / 470)
    hashes = np.packbits(bits, axis=1).view(np.uint64)
    found = np.zeros((250, 350), bool)
    for first, second in close_pairs(hashes[:250], hashes[250:], radius):
        found[first, second] = True
    assert found.any()
    close = (bits[:, None] != bits).sum(-1) <= radius
    assert np.array_equal(found, close[:250, 250:])

    ranks, found = random.integers(5, size=600), np.zeros_like(close)
    for first, second in close_pairs(hashes, hashes, radius, ranks):
        found[first, second] = True
    assert np.array_equal(found, close & (ranks[:, None] > ranks))


def test_copies_under_another_subject_are_listed_and_not_trained_on(face_table):
    rows = read(face_table)
    table = write(pd.concat([rows, recompressed(rows[:6], "copies", NOISE_SCALE)]), "both.csv")
    assert len(duplicates("table", table, input="faces")) == 6
    info = fer.evaluate("table", table, **FACES).info
    assert [fold.train_samples for fold in info.folds] == [18, 24, 24, 24, 18]
    assert sum(problem.kind == "duplicate" for problem in info.problems) == 6


def test_a_model_is_refused_on_copies_of_its_training_images(face_table):
    model = fer.train("table", face_table, out="m.safetensors", **FACES)
    copies = write(recompressed(read(face_table), "copies", NOISE_SCALE), "copies.csv")
    with pytest.raises(fer.UserError, match="24 test images"):
        fer.evaluate("table", copies, input="faces", model=model)


@pytest.mark.parametrize(
    "options",
    [{}, {"input": "faces"}, {"settings": {"detector": "cascade", "size": 20}}],
    ids=["alike", "another input", "another detector and size"],
)
def test_copied_photos_are_known_however_they_are_prepared(photos, face_table, options):
    model = fer.train("table", write(photos, "t.csv"), out="m.safetensors", method="hog+svm")
    copies = write(recompressed(photos, "copies"), "copies.csv")
    with pytest.raises(fer.UserError, match="6 test images"):
        fer.evaluate("table", copies, model=model, **options)


def test_people_before_one_fixed_camera_are_no_copies(photos, face_table):
    scene = Image.fromarray(np.random.default_rng(0).integers(0, 255, (16, 16, 3), np.uint8))
    for path in photos["path"]:
        frame = scene.resize((900, 900))
        frame.paste(Image.open(path).resize((114, 170)), (400, 400))
        frame.save(path.name)
    table = write(photos.assign(path=[path.name for path in photos["path"]]), "t.csv")
    assert fer.check("table", table).problems == []
    assert len(duplicates("table", table, input="faces")) > 0  # the pictures alone do match


@pytest.mark.parametrize("columns", [["path", "label", "subject"], ["path", "label"]])
def test_one_persons_similar_expressions_all_stay_in_training(face_table, columns):
    rows = read(face_table)
    similar = recompressed(rows, "copies", NOISE_SCALE).assign(
        subject=rows["subject"], label=rows["label"] + "2"
    )
    table = write(pd.concat([rows, similar])[columns], "both.csv")
    (fold,) = fer.evaluate("table", table, split="sample-holdout:0.5", **FACES).info.folds
    assert (fold.train_samples, fold.test_samples) == (24, 24)


def test_a_clip_is_known_by_its_first_frame(face_table):
    root = write_smic(Path("smic"), subjects=2, frames=4)
    assert not duplicates("smic", root)
    first = min(root.glob("*/HS/s1/micro/positive/*"))
    copy = root / "SMIC_all_raw/HS/s3/micro/positive/s3_po_01"
    copy.mkdir(parents=True)
    for frame in first.iterdir():
        Image.open(frame).save(copy / f"{frame.stem}.jpg", quality=75)
    assert [problem.sample.rpartition("/")[2] for problem in duplicates("smic", root)] == [
        copy.name
    ]


def test_the_same_id_in_two_corpora_of_one_folder_is_two_people(face_table):
    rows = read(face_table).assign(subject=np.repeat(["sub06", "sub07", "006", "007"], 6))
    first, second = rows[:12].assign(dataset="casme2"), rows[12:].assign(dataset="samm")
    model = fer.train("table", write(first, "a.csv"), out="m.safetensors", **FACES)
    score = {"input": "faces", "model": model}
    assert len(fer.evaluate("table", write(second, "b.csv"), **score).predictions) == 12
    for same_people in (second.assign(dataset="CASME2"), second.drop(columns="dataset")):
        with pytest.raises(fer.UserError, match="2 test subjects"):
            fer.evaluate("table", write(same_people, "c.csv"), **score)


def test_fine_tuning_validates_only_on_what_the_base_never_saw(face_table, make_table, tmp_path):
    def train(table, out, **options):
        return training_of(fer.train("table", table, out=out, input="faces", **options))

    train(face_table, "base.safetensors", method=NETWORK)
    tune = {"start_from": "base.safetensors", "settings": {"epochs": 1}}
    copies = recompressed(read(face_table), "copies")
    assert "validation" not in train(write(copies, "copies.csv"), "a.safetensors", **tune)

    new = read(make_table(tmp_path / "new", subjects=2, takes=1, seed=1))
    both = write(pd.concat([copies, new]), "both.csv")
    assert train(both, "b.safetensors", validation=0.5, **tune)["validation"]["samples"] == 3
    parts = pd.concat(
        [new[:3].assign(split="train"), pd.concat([copies, new[3:]]).assign(split="val")]
    )
    assert train(write(parts, "parts.csv"), "c.safetensors", **tune)["validation"]["samples"] == 3


def test_a_validation_part_is_used_and_stays_unseen_without_a_test_part(face_table):
    table = write(read(face_table).assign(split=["train"] * 12 + ["val"] * 12), "t.csv")
    model = fer.train("table", table, out="m.safetensors", **FACES)
    training = training_of(model)
    assert (training["samples"], training["validation"]["samples"]) == (12, 12)
    assert len(fer.evaluate("table", table, input="faces", model=model).predictions) == 12


def test_a_datamodule_validates_on_the_official_part(face_table):
    table = write(
        read(face_table).assign(split=["train"] * 12 + ["val"] * 6 + ["test"] * 6), "t.csv"
    )
    data = fer.CorpusDataModule("table", table, split="official", input="faces")
    loaders = data.train_dataloader(), data.val_dataloader(), data.test_dataloader()
    assert [len(loader.dataset) for loader in loaders] == [12, 6, 6]


@pytest.mark.parametrize("name", ["london", "cmu-faces"])
def test_real_copies_are_caught_and_real_people_are_not(real_data, face_table, name):
    rows = read(real_data / name / "samples.csv")[:60]
    assert not duplicates("table", write(rows, "t.csv"))
    found = duplicates("table", write(pd.concat([rows, recompressed(rows, "c")]), "both.csv"))
    assert len(found) >= 0.95 * len(rows)


def test_the_shipped_model_knows_copies_of_its_training_images(real_data, face_table):
    with zipfile.ZipFile(real_data / "ferplus.zip") as archive:
        names = [name for name in archive.namelist() if "Train" in name and ".png" in name][:200]
        paths = [archive.extract(name, "ferplus") for name in names]
    rows = pd.DataFrame({"path": paths, "label": ["happy", "sad"] * 100, "subject": "1"})
    copies = write(recompressed(rows, "copies"), "copies.csv")
    with pytest.raises(fer.UserError, match=r"(19\d|200) test images"):
        fer.evaluate("table", copies, input="faces", model="ferplus")


def test_a_record_keeps_what_its_bases_saw(face_table):
    samples = read_samples("table", [face_table], input="faces")
    corpus, rows = prepare_corpus(samples, [Recipe(input="faces")]), np.arange(len(samples))
    first = write(read(face_table)[:12], "first.csv")
    base = ModelFile.open(fer.train("table", first, out="m.safetensors", **FACES))
    seen = Seen.unpack(seen_record(corpus, rows[12:18], [base]))
    only_hashes = Seen(seen.digests[:0], seen.hashes)
    for found in (only_hashes.images(corpus, rows), seen.people(samples, rows)):
        assert found.tolist() == list(range(18))


@pytest.mark.parametrize(
    ("command", "expected"),
    [(["check"], "4 subjects"), (["evaluate", "--method", "hog+svm"], "loso")],
)
def test_a_column_that_could_name_people_is_asked_about(face_table, cli, command, expected):
    rows = read(face_table).rename(columns={"subject": "the person shown"})
    words = [*command, "table", write(rows, "t.csv"), "--input", "faces"]
    assert "--subject 'the person shown'" in cli(*words)[2]
    assert expected in cli(*words, "--subject", "the person shown")[1]
