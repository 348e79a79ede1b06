import cv2
import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from skimage import data

from fer.core.recipe import Recipe
from fer.core.samples import Sample
from fer.prepare.flow import flow_map, optical_flow, optical_strain, read_flow_map


@pytest.mark.parametrize("method", ["dis", "tvl1", "farneback"])
def test_a_known_shift_is_found(method):
    first = cv2.resize(data.gravel()[:192, :192], (96, 96), interpolation=cv2.INTER_AREA)
    second = ndimage.shift(first.astype(float), (-0.3, 0.6), mode="nearest").clip(0, 255)
    flow = optical_flow(first, second.round().astype(np.uint8), method)
    assert np.median(flow, axis=(0, 1)) == pytest.approx([0.6, -0.3], abs=0.1)


def test_strain_of_a_stretch_a_shear_and_a_turn():
    x, y = np.meshgrid(np.arange(9.0), np.arange(9.0))
    assert optical_strain(np.dstack([0.3 * x, 0.4 * y])) == pytest.approx(0.5)
    assert optical_strain(np.dstack([0.2 * y, 0 * x])) == pytest.approx(np.hypot(0.1, 0.1))
    assert optical_strain(np.dstack([-y, x])) == pytest.approx(0)


def mirrored(row):
    return row[:, ::-1] * [-1, 1, 1]


def test_computed_flow_mirrors_and_keeps_its_direction():
    flow = np.random.default_rng(0).normal((1, 2), (1, 4), (128, 128, 2))
    row = flow_map(flow, 28)
    assert flow_map(flow[:, ::-1] * [-1, 1], 28) == pytest.approx(mirrored(row), abs=1e-4)
    assert row.mean(axis=(0, 1)) == pytest.approx(0, abs=1e-5)
    assert row[..., 1].std() / row[..., 0].std() == pytest.approx(4, rel=0.1)
    assert not flow_map(np.ones((128, 128, 2)), 28).any()


@pytest.mark.parametrize("size", [14, 28, 64])
def test_a_ready_map_mirrors_the_same_way(tmp_path, size):
    def read(pixels):
        Image.fromarray(pixels.astype(np.uint8)).save(tmp_path / "map.png")
        recipe = Recipe(input="flow", clip="flow", flow_size=size)
        return read_flow_map(Sample("map", tmp_path / "map.png"), recipe)

    pixels = np.random.default_rng(0).integers((256, 100, 30), size=(28, 28, 3))
    row = read(pixels)
    assert (row.shape, row.dtype) == ((size, size, 3), np.float32)
    assert row.std(axis=(0, 1)) == pytest.approx(1, abs=1e-4)
    assert read(mirrored(pixels) + np.array([255, 0, 0])) == pytest.approx(mirrored(row), abs=1e-4)
