import numpy as np
import pytest
from scipy import stats
from simulate_statistics import STUDIES, simulate
from sklearn.metrics import f1_score

from fer.evaluation import statistics
from fer.evaluation.statistics import Answers, Bootstrap, holm, t_table


def answers(right, unit):
    """Two alternating classes, answered rightly where `right` (seeds, samples) says so."""
    right = np.atleast_2d(right)
    label = np.arange(right.shape[1]) % 2
    columns = np.arange(len(right))[:, None], unit, label, np.where(right, label, 1 - label)
    return Answers(*(column.ravel() for column in np.broadcast_arrays(*columns)))


def test_holm_worked_example():
    assert holm(np.array([0.01, 0.04, 0.03, 0.005])) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert holm(np.array([0.7, 0.6])).tolist() == [1, 1]


@pytest.mark.parametrize("freedom", [1, 1.4, 2, 7.5, 67, 120, 50_000])
def test_t_tails_match_scipy(freedom):
    values = np.array([0, 0.5, 2, 4, 6])
    expected = 2 * stats.t.sf(values, freedom)
    assert np.interp(values, *t_table(freedom)) == pytest.approx(expected, rel=2e-3)


def test_accuracy_test_is_the_paired_t_test_when_subjects_are_equal_in_size():
    right = np.random.default_rng(0).random((2, 300)) < [[0.75], [0.68]]
    unit = np.arange(300) // 10
    (test,) = Bootstrap([answers(r, unit) for r in right], 2, 20_000).differences("accuracy")
    by_subject = right.reshape(2, 30, 10).mean(2)
    assert test.difference == pytest.approx(np.subtract(*right.mean(1)))
    assert test.p == pytest.approx(stats.ttest_rel(*by_subject).pvalue, rel=0.1)


@pytest.mark.parametrize("hits", [0, 700, 1000])
def test_interval_of_independent_samples_is_wilsons(hits):
    method = answers(np.arange(1000) < hits, np.arange(1000))
    expected = stats.binomtest(hits, 1000).proportion_ci(method="wilson")
    assert Bootstrap([method], 2).interval("accuracy", 0) == pytest.approx(expected, abs=0.002)


def test_uf1_interval_agrees_with_a_plain_bootstrap_of_many_subjects():
    random, unit = np.random.default_rng(0), np.arange(600) // 6
    method = answers(random.random(600) < random.uniform(0.4, 1, 100)[unit], unit)
    rows = (np.arange(600).reshape(100, 6)[random.integers(100, size=100)] for _ in range(400))
    draws = [
        f1_score(method.label[r.ravel()], method.predicted[r.ravel()], average="macro")
        for r in rows
    ]
    expected = np.percentile(draws, [2.5, 97.5])
    assert Bootstrap([method], 2).interval("uf1", 0) == pytest.approx(expected, abs=0.01)


def test_repeating_a_subjects_samples_adds_no_evidence():
    right, unit = np.arange(20) < 14, np.arange(20)
    once, tenfold = answers(right, unit), answers(right.repeat(10), unit.repeat(10))
    intervals = [Bootstrap([method], 2).interval("accuracy", 0) for method in (once, tenfold)]
    assert intervals[0] == pytest.approx(intervals[1], abs=0.005)


def test_three_subjects_prove_nothing_however_alike():
    unit = np.arange(30) // 10
    methods = [answers(np.full(30, right), unit) for right in (True, False, True)]
    tests = Bootstrap(methods, 2).differences("uf1")
    assert [test.uncorrected_p for test in tests] == [0.25, 1, 0.25]


def test_a_lead_that_rests_on_one_lucky_seed_is_within_noise():
    draws, unit = np.random.default_rng(0).random((2, 3, 2000)), np.arange(2000)
    lucky, steady = draws[0] < [[0.7], [0.7], [0.9]], draws[1] < 0.7
    (test,) = Bootstrap([answers(lucky, unit), answers(steady, unit)], 2, 200).differences("uf1")
    assert test.difference > 0.05
    assert not test.significant


def test_resampling_in_blocks_changes_nothing(monkeypatch):
    method = answers(np.random.default_rng(0).random((2, 60)) < 0.7, np.arange(60) // 6)
    whole = Bootstrap([method], 2).interval("uar", 0)
    monkeypatch.setattr(statistics, "_BLOCK_VALUES", 3000)
    assert Bootstrap([method], 2).interval("uar", 0) == pytest.approx(whole)


def test_coverage_and_false_positives_with_sixteen_uneven_subjects():
    (study,) = (study for study in STUDIES if study.subjects == 16)
    rates = simulate(study, trials=300, resamples=200)
    assert all(0.92 <= rates[metric] <= 0.99 for metric in ("accuracy", "uf1", "uar"))
    assert max(rates["false, 2 methods"], rates["false, 5 methods"]) <= 0.08
    assert rates["found"] > 0.5
