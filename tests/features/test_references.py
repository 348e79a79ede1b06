"""Each transform against an independent implementation, or a case worked out on paper."""

import cv2
import numpy as np
import pytest
import pywt
import torch
from scipy import fft, ndimage
from skimage.feature import hog, local_binary_pattern
from skimage.filters import threshold_otsu

from fer.core.views import FLOW, FRAME
from fer.features.dct import DCT, block_dct
from fer.features.distances import PARTS, Distances, facial_points
from fer.features.enhance import black_and_white, brighten, grey_levels, sharpen
from fer.features.flow import Flow
from fer.features.gabor import Gabor
from fer.features.lbp import LBP, LBPTOP
from fer.features.oriented import HOG, BiWOOF
from fer.features.wavelet import Wavelet

HIGH_PASS = np.array([[-1, -1, -1], [-1, 9, -1], [-1, -1, -1]])


def batch(rows):
    return as_input(torch.tensor(rows))


def grey(rows):
    return ((rows.astype(int) @ (77, 150, 29) + 128) // 256).astype(np.uint8)


def brightness(rows):
    return rows @ (77, 150, 29) / 256 / 255


def test_grey_levels_are_exact():
    colours = np.random.default_rng(0).integers(256, size=(1, 500, 500, 3), dtype=np.uint8)
    np.testing.assert_array_equal(grey_levels(batch(colours))[:, 0], grey(colours))


def test_brightness_scales_luminance_and_keeps_chrominance(crops):
    before = cv2.cvtColor(crops[1].astype(np.float32) / 255, cv2.COLOR_RGB2YCrCb)
    after = brighten(batch(crops), 0.9)[1].permute(1, 2, 0).numpy()
    after = cv2.cvtColor(after, cv2.COLOR_RGB2YCrCb)
    np.testing.assert_allclose(after, before * (0.9, 1, 1), atol=1e-3)


def test_high_pass_is_the_papers_filter(crops):
    images = batch(crops)
    expected = ndimage.correlate(images, HIGH_PASS[None, None], mode="nearest").clip(0, 1)
    np.testing.assert_allclose(sharpen(images), expected, atol=1e-5)


def test_binarisation_by_threshold_and_by_otsu(crops):
    np.testing.assert_array_equal(black_and_white(batch(crops), 0.5)[:, 0], grey(crops) > 127.5)
    expected = [image > threshold_otsu(image) for image in grey(crops)]
    np.testing.assert_array_equal(black_and_white(batch(crops), "otsu")[:, 0], expected)


def test_the_papers_dct_is_scipys(crops):
    filtered = ndimage.correlate(brightness(crops), HIGH_PASS[None], mode="nearest").clip(0, 1)
    expected = fft.dctn(filtered, axes=(1, 2), norm="ortho").reshape(3, 1, -1)
    feature = DCT(blocks=None, coefficients=None, signed=True, high_pass=True)
    np.testing.assert_allclose(feature(batch(crops)), expected, atol=1e-4)


def test_uneven_blocks_each_get_their_own_dct():
    image = np.random.default_rng(0).random((9, 7))
    expected = np.block(
        [
            [fft.dctn(block, norm="ortho")[:3, :3] for block in np.array_split(strip, 2, axis=1)]
            for strip in np.array_split(image, 2)
        ]
    )
    np.testing.assert_allclose(block_dct(torch.tensor(image), 2, 3), expected, atol=1e-12)


@pytest.mark.parametrize(("name", "levels"), [("haar", 1), ("bior4.4", 1), ("db3", 3)])
def test_wavelet_details_are_pywavelets(name, levels, crops):
    images = batch(crops[:, :, :59])
    _, *details = pywt.wavedec2(images.numpy(), name, level=levels)
    expected = np.hstack([np.hstack(bands).reshape(3, -1) for bands in reversed(details)])
    ours = Wavelet(name, levels, blocks=None, signed=True)(images)
    np.testing.assert_allclose(ours[:, 0], expected, atol=1e-5)


@pytest.mark.parametrize("feature", [DCT(), Wavelet(), Gabor()])
def test_magnitudes_hardly_depend_on_exposure(feature, crops):
    images = batch(crops[1:])
    assert (feature(images) - feature(0.1 + 0.7 * images)).norm() < 0.03 * feature(images).norm()


@pytest.mark.parametrize(
    ("neighbours", "radius", "uniform"),
    [(8, 1, False), (8, 2, False), (4, 3, False), (8, 2, True), (5, 1.5, True), (24, 3, True)],
)
def test_lbp_codes_are_scikit_images_even_in_ties(neighbours, radius, uniform, crops):
    method, edge = "nri_uniform" if uniform else "default", int(np.ceil(radius))
    expected = np.stack([local_binary_pattern(i, neighbours, radius, method) for i in grey(crops)])
    codes = LBP(radius, neighbours, uniform).codes(batch(crops))[:, 0]
    np.testing.assert_array_equal(codes, expected[:, edge:-edge, edge:-edge])


def test_lbp_steps_are_rows_of_block_histograms(crops):
    codes = local_binary_pattern(grey(crops[1]), 8, 2, "nri_uniform")[2:-2, 2:-2].astype(int)
    blocks = codes.reshape(4, 15, 4, 14).swapaxes(1, 2).reshape(16, -1)
    expected = np.reshape([np.bincount(block, minlength=59) for block in blocks], (4, -1)) / 210
    np.testing.assert_allclose(LBP(blocks=4)(batch(crops))[1] ** 2, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("neighbours", "uniform", "bins"), [(4, False, 16), (4, True, 15), (8, True, 59)]
)
def test_lbptop_is_scikit_image_slice_by_slice(neighbours, uniform, bins, clips):
    volume, method = grey(clips[0, :8]), "nri_uniform" if uniform else "default"
    expected = np.zeros((2, 2, 2, 3, bins))
    for plane in range(3):
        slices = [
            local_binary_pattern(s, neighbours, 2, method) for s in np.moveaxis(volume, plane, 0)
        ]
        codes = np.stack(slices, plane)[2:-2, 2:-2, 2:-2].astype(int).reshape(2, 2, 2, 14, 2, 12)
        for t, y, x in np.ndindex(2, 2, 2):
            block = codes[t, :, y, :, x].ravel()
            expected[t, y, x, plane] = np.bincount(block, minlength=bins) / len(block)
    feature = LBPTOP(2, 2, 2, neighbours, uniform, blocks=2, time_blocks=2, square_root=False)
    np.testing.assert_allclose(feature(batch(clips[:, :8]))[0], expected.reshape(2, -1), atol=1e-6)


def test_lbptop_has_a_radius_for_each_axis():
    # Around the one centre voxel only three neighbours are darker: 1 right, 2 up and 3 frames on.
    clip = np.full((1, 7, 5, 3, 3), 100, np.uint8)
    clip[0, 3, 2, 2] = clip[0, 3, 0, 1] = clip[0, 6, 2, 1] = 0
    histograms = LBPTOP(1, 2, 3, blocks=1)(batch(clip)).view(3, 16)
    assert histograms.argmax(1).tolist() == [0b1100, 0b0110, 0b0011]


def test_gabor_magnitudes_are_opencvs(crops):
    image = brightness(crops[1]) - brightness(crops[1]).mean()
    ours = Gabor(scales=3, orientations=4).magnitudes(batch(crops), 64)[1].view(3, 4, 64, 60)
    for scale, turn in np.ndindex(3, 4):
        wavelength = 4 * 2 ** (scale / 2)
        sigma = 0.56 * wavelength
        shape = (2 * int(np.ceil(3 * sigma)) + 1,) * 2
        parts = [
            cv2.filter2D(
                image, -1, cv2.getGaborKernel(shape, sigma, turn * np.pi / 4, wavelength, 1, phase)
            )
            for phase in (0, np.pi / 2)
        ]
        envelope = cv2.getGaborKernel(shape, sigma, 0, 1e9, 1, 0).sum()
        np.testing.assert_allclose(ours[scale, turn], np.hypot(*parts) / envelope, atol=1e-5)


@pytest.mark.parametrize("orientations", [9, 8])
def test_hog_is_scikit_images(orientations, crops):
    expected = [hog(image, orientations, (16, 15), (2, 2), "L2-Hys") for image in grey(crops)]
    ours = HOG(orientations, blocks=4)(batch(crops))
    np.testing.assert_allclose(ours.flatten(1), expected, atol=1e-5)


def test_biwoof_weights_directions_by_length_and_blocks_by_strain(flows):
    x, y, strain = np.moveaxis(flows[0], -1, 0)
    angle, length, strain = np.arctan2(y, x) % (2 * np.pi), np.hypot(x, y), strain - strain.min()
    expected = np.zeros((4, 4, 8))
    for row, column in np.ndindex(4, 4):
        block = np.s_[7 * row : 7 * row + 7, 7 * column : 7 * column + 7]
        counts, _ = np.histogram(angle[block], 8, (0, 2 * np.pi), weights=length[block])
        expected[row, column] = counts * strain[block].mean()
    ours = BiWOOF(blocks=4, square_root=False)(batch(flows))[0]
    np.testing.assert_allclose(
        ours.view(4, 4, 8), 8 * expected / np.linalg.norm(expected), atol=1e-5
    )


def test_flow_is_the_map_resized_by_area(flows):
    expected = cv2.resize(flows[0], (10, 10), interpolation=cv2.INTER_AREA).swapaxes(1, 2)
    np.testing.assert_allclose(Flow(10)(batch(flows))[0].view(10, 3, 10), expected / 10, atol=1e-6)


def test_points_and_distances_on_a_face_of_rectangles():
    face = torch.ones(1, 3, 100, 100)
    face[..., 36:42, 24:44] = face[..., 36:42, 56:76] = face[..., 72:82, 35:65] = 0
    mouth = facial_points(face, PARTS["mouth"])[0]
    np.testing.assert_allclose(mouth, [(35.9, 77), (64.1, 77), (50, 72.3), (50, 81.7)], atol=0.1)
    lengths = Distances(high_pass=False)(face).view(20, 20)
    inner_eye_distance = 12 + 2 * 0.6
    assert lengths[9, 12] == pytest.approx(1)
    assert lengths[16, 17] == pytest.approx(28.2 / inner_eye_distance, rel=0.01)


def as_input(rows):
    return (FRAME if rows.dtype == torch.uint8 else FLOW).to_input(rows)
