import numpy as np
import pytest

from fer.prepare.interpolation import interpolate
from fer.prepare.magnification import magnify


def test_tim_equals_the_graph_embedding_of_its_paper():
    n, count = 9, 20
    frames = np.random.default_rng(0).integers(80, 170, (n, 6, 6, 3)).astype(np.uint8)

    def curve(t):
        k = np.arange(1, n)
        return np.sin(np.pi * k * t[:, None] + np.pi * (n - k) / (2 * n))

    flat = frames.reshape(n, -1).astype(float)
    mapping = np.linalg.lstsq(curve(np.arange(1, n + 1) / n), flat - flat.mean(axis=0))[0]
    expected = curve(np.linspace(1 / n, 1, count)) @ mapping + flat.mean(axis=0)
    result = interpolate(frames, np.arange(n), count)
    assert result.reshape(count, -1) == pytest.approx(expected, abs=0.51)


def test_tim_follows_the_times_across_missing_frames():
    times = np.array([0, 1, 2, 3, 4, 8, 9, 10])
    frames = (20 * times).astype(np.uint8).reshape(-1, 1, 1, 1)
    assert interpolate(frames, times, 5).ravel() == pytest.approx([0, 50, 100, 150, 200], abs=2)


@pytest.mark.parametrize("fps", [25, 100, 200])
@pytest.mark.parametrize(("period", "gain"), [(0.5, 5), (0.125, 1)])
def test_only_motion_in_the_band_is_magnified_at_any_rate(fps, period, gain):
    times, x = np.arange(fps) / fps, np.arange(64) * 2 * np.pi / 32
    shift = 0.05 * np.cos(2 * np.pi * (times + 0.5 / fps) / period)
    frames = np.tile(128 + 100 * np.sin(x + shift[:, None, None]), (1, 16, 1)).round()
    result = magnify(frames.astype(np.uint8), times, 5, (0.2, 2))
    measured = np.arctan2(result[:, 8] @ np.cos(x), result[:, 8] @ np.sin(x))
    assert np.array_equal(result[0], frames[0])
    assert measured - measured[0] == pytest.approx(gain * (shift - shift[0]), abs=0.04)
