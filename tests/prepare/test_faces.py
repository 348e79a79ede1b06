import io
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from skimage import data

from fer.core.errors import NoFace, UnusableSample
from fer.core.recipe import FACE_TEMPLATE, Recipe
from fer.core.samples import Sample
from fer.prepare.faces import Face, crop, resize
from fer.prepare.images import read_image
from fer.prepare.stills import Photo, prepare_still


def moved(points, side, angle, centre):
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    return side * (points - 0.5) @ turn + centre


@pytest.mark.parametrize("seed", range(5))
def test_the_matrix_undoes_any_similarity(seed):
    rng = np.random.default_rng(seed)
    side, angle, centre = rng.uniform(20, 500), rng.uniform(-3, 3), rng.uniform(0, 900, 2)
    landmarks = moved(FACE_TEMPLATE, side, angle, centre)
    face = Face.from_landmarks(landmarks)
    matrix = face.matrix(100)
    assert (face.side, face.angle, *face.centre) == pytest.approx((side, angle, *centre))
    assert np.allclose(
        (landmarks - 0.5) @ matrix[:, :2].T + matrix[:, 2] + 0.5, FACE_TEMPLATE * 100
    )
    assert np.allclose(face.to_image(FACE_TEMPLATE - 0.5), landmarks)


def test_a_wider_mouth_leaves_the_crop_alone():
    smile = FACE_TEMPLATE + np.outer([0, 0, 0, -1, 1], [0.08, 0])
    assert Face.from_landmarks(smile * 200).box == pytest.approx((0, 0, 200, 200), abs=1e-9)


def test_an_upright_crop_is_a_slice_or_its_block_means():
    image = data.astronaut()
    assert np.array_equal(crop(image, Face((30, 50, 64, 64)), 64), image[50:114, 30:94])
    means = image[50:242, 30:222].reshape(64, 3, 64, 3, 3).mean(axis=(1, 3))
    assert np.abs(crop(image, Face((30, 50, 192, 192)), 64) - means).max() <= 1


@pytest.mark.parametrize("side", [130, 222, 401])
def test_fine_detail_does_not_alias(side):
    checks = (np.indices((800, 800)).sum(axis=0) % 2 * 255).astype(np.uint8)
    assert crop(checks, Face((200, 200, side, side), angle=0.2), 48).std() < 8


def sample_of(image, file_format="PNG"):
    file = io.BytesIO()
    Image.fromarray(image).save(file, file_format, quality=95)
    return Sample("row 7", Path("corpus.zip"), encoded=file.getvalue())


def test_ready_faces_are_only_resized():
    grey = data.camera()[:48, :48]
    row = prepare_still(sample_of(grey), Recipe(input="faces", size=96))
    reference = np.asarray(Image.fromarray(grey).resize((96, 96), Image.Resampling.BILINEAR))
    assert row.shape == (96, 96, 3)
    assert np.abs(row[..., 1] - reference.astype(int)).max() <= 1


def test_failures_name_the_sample():
    with pytest.raises(NoFace, match="row 7: the builtin detector"):
        prepare_still(sample_of(data.coffee()), Recipe())
    with pytest.raises(UnusableSample, match=r"row 7 .* empty"):
        prepare_still(Sample("row 7", Path("corpus.zip"), encoded=b""), Recipe())


@pytest.mark.parametrize("size", [64, 300])
def test_reduced_decoding_gives_the_crop_of_the_full_image(size):
    jpeg = sample_of(resize(data.astronaut(), 2048), "JPEG")
    full = prepare_still(sample_of(read_image(jpeg.encoded), "BMP"), Recipe(size=size))
    assert Photo.open(jpeg.encoded).divisor == 2
    assert np.abs(prepare_still(jpeg, Recipe(size=size)) - full.astype(int)).mean() < 1.5
