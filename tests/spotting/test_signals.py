import numpy as np
import pytest
from scipy.ndimage import median_filter
from skimage import data
from skimage.feature import local_binary_pattern

from fer.prepare.regions import IS_EYE, POSITIONS, REGION_OF
from fer.prepare.temporal_filters import running_median
from fer.spotting import signals
from fer.spotting.following import Step
from fer.spotting.lbp_difference import block_histograms
from fer.spotting.settings import SpotSettings
from fer.spotting.spotter import spot_steps

FPS = 25


@pytest.fixture
def spot_course(monkeypatch):
    """Spot in made-up paths: some patches move down by `course`, with noise on all."""

    def spot_course(course, moved=REGION_OF == "mouth", watch=None):
        paths = np.random.default_rng(0).normal(0, 0.015, (len(course), len(POSITIONS), 2))
        paths[..., 1] += np.outer(course, moved)
        changes = np.diff(paths, axis=0, prepend=paths[:1])
        still = np.zeros((2, 2)), np.zeros((IS_EYE.sum(), 2))
        monkeypatch.setattr(
            signals, "_read", lambda s: signals.Reading(s.number, s.time, changes[s.number], *still)
        )
        steps = (Step(n, n / FPS, n or None, None) for n in range(len(course)))
        return spot_steps(steps, SpotSettings(), watch)

    return spot_course


def bumps(frames, apexes, half=5):
    return sum(0.4 * np.clip(1 - np.abs(np.arange(frames) - a) / half, 0, 1) for a in apexes)


def test_windows_stay_short_and_report_each_event_once(spot_course):
    apexes, lengths = list(range(51, 2400, 50)), []  # 901 and 1651 lie on borders
    events = spot_course(bumps(2450, apexes), watch=lambda w: lengths.append(len(w.times)))
    assert [event.apex for event in events] == apexes
    assert all(abs(event.offset - event.onset - 10) <= 2 for event in events)
    assert len(lengths) > 2 and max(lengths) < 45 * FPS


def test_the_rest_between_two_events_is_not_one(spot_course):
    assert [event.apex for event in spot_course(bumps(300, [100, 118]))] == [100, 118]


def test_a_lasting_change_a_drift_and_a_nod_are_not_events(spot_course):
    frames = np.arange(300)
    assert not spot_course(0.5 * (frames > 150))
    assert not spot_course(frames / 100)
    assert not spot_course(bumps(300, [150]), moved=np.ones(len(POSITIONS)))


def test_brows_count_unless_a_blink_drags_them(spot_course):
    brows = REGION_OF == "brows"
    assert not spot_course(bumps(300, [150], half=3), moved=brows + 6 * IS_EYE)
    assert len(spot_course(bumps(300, [150], half=3), moved=brows + 0.5 * IS_EYE)) == 1


@pytest.mark.parametrize("reach", [2, 30])
def test_running_median_equals_scipys(reach):
    paths = np.random.default_rng(0).normal(size=(40, 3, 2))
    assert np.array_equal(running_median(paths, reach), median_filter(paths, 2 * reach + 1, axes=0))


def test_the_comparators_histograms_agree_with_scikit_image():
    grey = data.camera()[60:188, 160:288]
    codes = local_binary_pattern(grey, 8, 3, "nri_uniform")[3:-3, 3:-3].astype(int)
    # The bins are in another order, and diagonal neighbours are rounded to whole pixels.
    ours, theirs = np.sort(block_histograms(grey).sum(axis=0)), np.sort(np.bincount(codes.ravel()))
    assert ours.sum() == theirs.sum()
    assert np.abs(ours - theirs).sum() < 0.1 * theirs.sum()
