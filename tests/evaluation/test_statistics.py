import numpy as np
import pytest
from scipy import stats
from simulate_statistics import STUDIES, simulate
from sklearn.metrics import f1_score

from fer.core.targets import Classes, Continuous
from fer.evaluation import statistics
from fer.evaluation.statistics import Answers, Jackknife, holm


def answers(right, unit, random=False):
    """Two alternating classes, answered rightly where `right` (seeds, samples) says so."""
    right = np.atleast_2d(right)
    label = np.arange(right.shape[1]) % 2
    columns = np.arange(len(right))[:, None], unit, label, np.where(right, label, 1 - label)
    return Answers(
        Classes(names=("a", "b")),
        *(column.ravel() for column in np.broadcast_arrays(*columns)),
        len(right),
        random,
    )


def test_holm_worked_example():
    assert holm(np.array([0.01, 0.04, 0.03, 0.005])) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert holm(np.array([0.7, 0.6])).tolist() == [1, 1]
    assert holm(np.array([np.nan, 0.01, 0.04])) == pytest.approx([np.nan, 0.02, 0.04], nan_ok=True)


def test_accuracy_test_is_the_paired_t_test_when_subjects_are_equal_in_size():
    right = np.random.default_rng(0).random((2, 300)) < [[0.75], [0.68]]
    unit = np.arange(300) // 10
    (test,) = Jackknife([answers(r, unit) for r in right]).differences("accuracy", [(0, 1)])
    by_subject = right.reshape(2, 30, 10).mean(2)
    assert test.difference == pytest.approx(np.subtract(*right.mean(1)))
    assert test.p == pytest.approx(stats.ttest_rel(*by_subject).pvalue)
    expected = stats.ttest_rel(*by_subject).confidence_interval()
    assert test.interval == pytest.approx(expected)


@pytest.mark.parametrize("hits", [0, 700, 1000])
def test_interval_of_independent_samples_is_wilsons(hits):
    method = answers(np.arange(1000) < hits, np.arange(1000))
    expected = stats.binomtest(hits, 1000).proportion_ci(method="wilson")
    assert Jackknife([method]).interval("accuracy", 0) == pytest.approx(expected, abs=0.002)


def test_uf1_interval_agrees_with_a_plain_bootstrap_of_many_subjects():
    random, unit = np.random.default_rng(0), np.arange(600) // 6
    method = answers(random.random(600) < random.uniform(0.4, 1, 100)[unit], unit)
    rows = (np.arange(600).reshape(100, 6)[random.integers(100, size=100)] for _ in range(400))
    draws = [
        f1_score(method.labels[r.ravel()], method.predicted[r.ravel()], average="macro")
        for r in rows
    ]
    expected = np.percentile(draws, [2.5, 97.5])
    assert Jackknife([method]).interval("uf1", 0) == pytest.approx(expected, abs=0.01)


def test_repeating_a_subjects_samples_adds_no_evidence():
    right, unit = np.arange(20) < 14, np.arange(20)
    once, tenfold = answers(right, unit), answers(right.repeat(10), unit.repeat(10))
    intervals = [Jackknife([method]).interval("accuracy", 0) for method in (once, tenfold)]
    assert intervals[0] == pytest.approx(intervals[1], abs=0.005)


def test_three_subjects_prove_nothing_however_alike():
    unit = np.arange(30) // 10
    methods = [answers(np.full(30, right), unit) for right in (True, False, True)]
    tests = Jackknife(methods).differences("uf1", [(0, 1), (0, 2), (1, 2)])
    assert [test.uncorrected_p for test in tests] == [0.25, 1, 0.25]


def test_a_lead_that_rests_on_one_lucky_seed_is_within_noise():
    draws, unit = np.random.default_rng(0).random((2, 3, 2000)), np.arange(2000)
    lucky, steady = draws[0] < [[0.7], [0.7], [0.9]], draws[1] < 0.7
    (test,) = Jackknife([answers(lucky, unit), answers(steady, unit)]).differences("uf1", [(0, 1)])
    assert test.difference > 0.05
    assert not test.significant


@pytest.mark.parametrize(
    ("random", "seeds", "has_p", "significant"),
    [
        (False, 1, True, True),
        (True, 1, False, False),
        (None, 1, True, False),
        (True, 3, True, True),
    ],
)
def test_no_winner_where_luck_is_unmeasured(random, seeds, has_p, significant):
    draws, unit = np.random.default_rng(0).random((seeds + 1, 400)), np.arange(400)
    methods = [answers(draws[1:] < 0.9, unit, random), answers(draws[0] < 0.5, unit)]
    (test,) = Jackknife(methods).differences("uf1", [(0, 1)])
    assert (test.p < 0.05, test.significant) == (has_p, significant)


def test_bundling_many_units_keeps_the_interval(monkeypatch):
    right = np.random.default_rng(0).random(1500) < np.linspace(0.3, 1, 1500)
    method = answers(right.repeat(3), np.arange(1500).repeat(3))
    whole = Jackknife([method]).interval("accuracy", 0)
    monkeypatch.setattr(statistics, "_MOST_UNITS", 400)
    assert Jackknife([method]).interval("accuracy", 0) == pytest.approx(whole, abs=0.003)


def test_intervals_of_numbers_match_fishers_z_and_chi_square():
    true, noise = np.random.default_rng(0).normal(size=(2, 1500, 1))
    said, unit = 0.9 * true + np.sqrt(1 - 0.9**2) * noise, np.arange(1500)
    jackknife = Jackknife([Answers(Continuous(names=("valence",)), 0 * unit, unit, true, said, 1)])
    # With equal means and variances, CCC is Pearson's correlation.
    expected = stats.pearsonr(true[:, 0], said[:, 0]).confidence_interval()
    assert jackknife.interval("ccc", 0) == pytest.approx(expected, abs=0.002)
    expected = np.sqrt(((true - said) ** 2).sum() / stats.chi2.ppf([0.975, 0.025], 1500))
    assert jackknife.interval("rmse", 0) == pytest.approx(expected, abs=0.002)


def test_coverage_and_false_positives_with_sixteen_uneven_subjects():
    study = next(study for study in STUDIES if study.subjects == 16)
    rates = simulate(study, trials=300)
    assert all(0.92 <= rates[metric] <= 0.99 for metric in ("accuracy", "uf1", "uar"))
    assert max(rates["false, 2 methods"], rates["false, 5 methods"]) <= 0.08
    assert rates["found"] > 0.5


def test_with_seeds_the_interval_excludes_zero_just_when_p_is_below_alpha():
    random, unit, sides = np.random.default_rng(0), np.arange(400), set()
    for gain in np.linspace(0, 0.2, 40):
        methods = [answers(random.random((3, 400)) < 0.6 + g, unit, True) for g in (gain, 0)]
        (test,) = Jackknife(methods).differences("uf1", [(0, 1)])
        assert (np.prod(test.interval) > 0) == (test.p < 0.05)
        sides.add(test.p < 0.05)
    assert sides == {True, False}


def test_two_seeds_that_agree_by_chance_make_no_false_winner():
    rates = simulate(next(study for study in STUDIES if study.seeds == 2), trials=200)
    assert rates["false, 5 methods"] <= 0.07
    assert rates["found"] > 0.3
