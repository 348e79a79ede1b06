"""Stills that are frames of a video, as DISFA's are."""

from itertools import product

import numpy as np
import pytest
from PIL import Image

import fer
from fer.core.recipe import Recipe
from fer.datasets.catalog import read
from fer.datasets.disfa import UNITS
from fer.prepare.corpus import prepare_corpus
from fer.prepare.video import open_video
from fer.synthetic.acted_corpora import write_video
from fer.synthetic.corpora import write_rafd

SUBJECTS = ("SN001", "SN003", "SN013")
SMILES = (0, 1, 1, 0, 1, 0) * 3  # more frames than one batch of preparation holds
BLANK = 4


@pytest.fixture(scope="module")
def disfa(tmp_path_factory):
    """Three people who smile in some frames. One frame of the last video shows nobody."""
    root = tmp_path_factory.mktemp("disfa")
    photos = write_rafd(tmp_path_factory.mktemp("photos"), subjects=3, gazes=1)
    pairs = zip(sorted(photos.glob("*neutral*")), sorted(photos.glob("*happy*")), strict=True)
    for subject, pair in zip(SUBJECTS, pairs, strict=True):
        faces = [np.asarray(Image.open(path).resize((226, 340))) for path in pair]
        frames = [faces[smiles] for smiles in SMILES]
        if subject == SUBJECTS[-1]:
            frames[BLANK] = np.zeros_like(faces[0])
        write_video(root / f"LeftVideo{subject}_comp.avi", frames, 20)
    for subject, unit in product(SUBJECTS, UNITS):
        lines = (f"{at},{5 * smiles * (unit == 12)}\n" for at, smiles in enumerate(SMILES, 1))
        (root / f"{subject}_au{unit}.txt").write_text("".join(lines))
    return root


@pytest.mark.parametrize("input", ["photos", "faces"])
def test_a_frame_is_prepared_and_hashed_as_if_it_were_extracted(disfa, tmp_path, input):
    extracted = tmp_path / ("cropped" if input == "faces" else "frames")
    for subject in SUBJECTS:
        (extracted / subject).mkdir(parents=True)
        for frame in open_video(disfa / f"LeftVideo{subject}_comp.avi"):
            Image.fromarray(frame.rgb()).save(extracted / subject / f"{frame.number}.bmp")
    recipe = Recipe(input=input, size=48)
    videos, images = (
        prepare_corpus(read("disfa", roots, input=input), [recipe])
        for roots in ([disfa], [disfa, tmp_path])
    )
    assert images.samples.rows[0].path.suffix == ".bmp"
    assert len(set(videos.sources)) == len(SUBJECTS) * len(SMILES)
    assert np.array_equal(videos.arrays[recipe].data[:], images.arrays[recipe].data[:])
    assert videos.hashes.any() and np.array_equal(videos.hashes, images.hashes)


def test_check_names_the_frame_without_a_face_and_finds_no_duplicates(disfa):
    check = fer.check("disfa", disfa, settings={"action_units": [4, 12]})
    assert (check.samples, check.classes) == (54, {"AU4": 0, "AU12": 27})
    found = [problem for problem in check.problems if problem.sample]
    assert [(p.kind, p.sample) for p in found] == [("no-face", f"SN013/{BLANK + 1}")]


def test_evaluate_learns_the_units_from_the_right_frames(disfa, tmp_path):
    options = {"settings": {"action_units": [12], "baseline": "subject"}, "out": tmp_path}
    rows = fer.evaluate("disfa", disfa, method="hog+svm", workers=1, **options).predictions
    rows = rows[rows["sample"] != f"SN013/{BLANK + 1}"]
    smiles = [SMILES[int(id_.partition("/")[2]) - 1] for id_ in rows["sample"]]
    assert len(rows) == len(SUBJECTS) * len(SMILES) - 1
    assert rows["predicted_AU12"].tolist() == rows["label_AU12"].tolist() == smiles
