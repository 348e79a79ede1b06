"""The shipped model, and the scripts that train and measure it."""

import copy
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
from model_card import calibration_error
from scipy.special import softmax
from shipped_model.calibration import calibrate
from shipped_model.convolutions import speed_up
from shipped_model.holdout import first_stage_validation, held_out
from skimage.data import astronaut

import fer
from fer.core.modelfile import DEFAULT_MODEL, ModelFile, find_model
from fer.core.targets import Classes
from fer.methods.bases import network_of
from fer.methods.migration import config_of_format_1
from fer.workflows.provenance import Seen

FORMAT_1_NETWORK = Path(__file__).parents[1] / "formats/1/network.safetensors"
FACE = np.ascontiguousarray(astronaut()[70:180, 170:280])


def scores(model, image):
    return fer.load(model).predict(image, "faces").filter(like="score_").iloc[0].to_numpy(float)


def test_the_onnx_file_is_the_export_of_the_model_file():
    exported, stored = (find_model(DEFAULT_MODEL, kind) for kind in (".onnx", ".safetensors"))
    for image in (FACE, FACE[::-1].copy()):  # the second has no score near 1
        assert scores(exported, image) == pytest.approx(scores(stored, image), abs=1e-3)


def test_exposure_changes_no_score():
    dim = FACE[::-1] // 4
    assert scores(DEFAULT_MODEL, dim) == pytest.approx(scores(DEFAULT_MODEL, dim * 4), abs=0.03)


def test_it_is_calibrated_and_records_its_training_images():
    file = ModelFile.open(find_model(DEFAULT_MODEL))
    assert file.info.temperature != 1 and file.info.training["samples"] == 28_389
    assert len(Seen.unpack(file.seen).hashes) > 26_000  # copies share a hash


def test_a_model_from_the_earlier_weights_keeps_their_normalisation():
    keys = {"network": "branched", "from": "ferplus", "backbone": "mobilenetv3_small_100"}
    info = ModelFile.open(FORMAT_1_NETWORK).info.model_copy(update={"architecture": keys})
    assert not config_of_format_1(info, Path("old")).model.backbone_settings.standardise
    assert network_of(DEFAULT_MODEL).model.backbone_settings.standardise


def test_the_quicker_convolutions_have_the_same_gradients():
    torch.manual_seed(0)
    plain = timm.create_model("mobilenetv3_small_100", num_classes=3).double()
    quick, images = copy.deepcopy(plain), torch.randn(3, 3, 56, 56)
    speed_up(quick.float())
    plain(images.double()).square().sum().backward()
    quick(images).square().sum().backward()
    for expected, found in zip(plain.parameters(), quick.parameters(), strict=True):
        assert (found.grad - expected.grad).norm() <= 0.02 * expected.grad.norm() + 1e-3


def test_no_held_out_image_has_a_copy_among_the_trained():
    faces = torch.rand(8, 1, 48, 48, generator=torch.Generator().manual_seed(0))
    faces[4], faces[5], faces[6] = faces[0] * 0.5, faces[1].flip(2), faces[3]
    rows = np.arange(8)
    assert held_out(faces, untrained=rows >= 3, has_majority=rows != 3).tolist() == [7]


def test_another_first_stage_is_refused():
    other = ModelFile.open(FORMAT_1_NETWORK)
    with pytest.raises(fer.UserError, match="not the first stage"):
        first_stage_validation(other)


def test_calibration_recovers_a_temperature_and_gives_up_little_accuracy():
    random, shares = np.random.default_rng(0), np.array([0.7, 0.25, 0.05])
    true = random.normal(0, 2, (10_000, 3)) + np.log(shares)
    labels, logits = (true + random.gumbel(size=true.shape)).argmax(1), true / 2
    found = calibrate(logits, labels, shares, Classes(names=("a", "b", "c")))
    before, after = (one.argmax(1) == labels for one in (logits, logits + found.offsets))
    assert found.temperature == pytest.approx(0.5, abs=0.04)
    assert after[labels == 2].mean() > before[labels == 2].mean()
    assert after.mean() > before.mean() - 0.01
    assert calibration_error(labels, softmax(true, axis=1)) < 0.02
    assert calibration_error(labels, softmax(logits, axis=1)) > 0.1
