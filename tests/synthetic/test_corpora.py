import numpy as np
import pytest

from fer.core.errors import UserError
from fer.core.files import numbered_frames
from fer.core.recipe import FACE_TEMPLATE, Recipe
from fer.datasets.catalog import read
from fer.prepare.corpus import prepare_sample
from fer.prepare.detectors import load_detector, main_face
from fer.prepare.images import read_image
from fer.synthetic.actions import displacement
from fer.synthetic.corpora import write_casme2, write_rafd, write_samm, write_smic

WRITERS = {
    "rafd": (write_rafd, {"gazes": 1}, 8),
    "casme2": (write_casme2, {"frames": 6}, 5),
    "samm": (write_samm, {"frames": 6}, 5),
    "smic": (write_smic, {"frames": 6}, 3),
}


@pytest.fixture(scope="module")
def corpora(tmp_path_factory):
    return {
        name: read(name, [write(tmp_path_factory.mktemp(name), subjects=2, **options)])
        for name, (write, options, _) in WRITERS.items()
    }


@pytest.mark.parametrize("name", WRITERS)
def test_the_real_reader_finds_every_class_of_every_subject(name, corpora):
    samples, classes = corpora[name], WRITERS[name][2]
    assert samples.synthetic
    assert len(samples) == len({(s.subject, s.label) for s in samples}) == 2 * classes
    assert [
        problem for problem in samples.problems if problem.kind not in ("note", "incomplete")
    ] == []


@pytest.mark.parametrize("detector", ["builtin", "cascade"])
@pytest.mark.parametrize("name", WRITERS)
def test_both_offline_detectors_find_the_face(name, detector, corpora):
    for sample in corpora[name].rows[::2]:
        path = min(numbered_frames(sample.path).items())[1] if sample.is_clip else sample.path
        image = read_image(path)
        assert 0.4 < main_face(image, load_detector(detector)).side / min(image.shape[:2]) < 0.7


def test_a_smile_lifts_and_spreads_the_mouth_corners_in_the_measured_flow(corpora):
    assert np.sign(displacement({12: 1}, FACE_TEMPLATE[3:])).tolist() == [[-1, -1], [1, -1]]
    smile = next(sample for sample in corpora["casme2"] if sample.label == "happiness")
    flow, _ = prepare_sample(smile, Recipe(clip="flow"))
    columns, rows = (FACE_TEMPLATE[3:] * len(flow)).astype(int).T
    assert np.sign(flow[rows, columns, :2]).tolist() == [[-1, -1], [1, -1]]


def test_the_seed_alone_decides_a_subject(tmp_path):
    def pictures(folder, **options):
        root = write_rafd(tmp_path / folder, gazes=1, scale=0.1, **options)
        return [path.read_bytes() for path in sorted(root.glob("Rafd090_01_*"))]

    first = pictures("a", subjects=1)
    assert pictures("a", subjects=2) == first != pictures("b", subjects=1, seed=1)


def test_a_folder_of_real_data_is_left_alone(tmp_path):
    (tmp_path / "Rafd090_01_Caucasian_female_angry_frontal.jpg").write_bytes(b"real")
    with pytest.raises(UserError, match="not synthetic"):
        write_rafd(tmp_path, subjects=1)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"real"]
