"""The dual solvers against scikit-learn's SVC and SVR at a tight tolerance."""

import numpy as np
import pytest
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC, SVR

from fer.classical import points, svm_solvers
from fer.classical.points import Points
from fer.classical.svm import SVM
from fer.classical.svm_admm import solve_together
from fer.classical.svm_interior import solve_low_rank
from fer.classical.svm_problems import Problems
from fer.classical.svm_solvers import solve_dual


def task(rows, width, kernel, seed=0):
    """Return a kernel matrix and three noisy outputs that depend on its rows."""
    random = np.random.default_rng(seed)
    features = random.normal(size=(rows, width)) * np.arange(1, width + 1) ** -0.5
    features /= features.var(0).sum() ** 0.5
    features[-1] = features[0]  # a duplicate makes the dual's solution ambiguous
    values = features @ random.normal(size=(width, 3)) + 0.5 * random.normal(size=(rows, 3))
    gram = features @ features.T if kernel == "linear" else rbf_kernel(features, gamma=0.5)
    return gram, values.T


def every_machine(problems):
    return np.ones(len(problems), bool)


def outputs(gram, found):
    return found.coefficients @ gram + found.offsets[:, None]


def svc_outputs(gram, problems, tolerance=1e-6):
    machine = SVC(kernel="precomputed", tol=tolerance)
    return [
        machine.fit(gram, np.isfinite(low), costs).decision_function(gram)
        for low, costs in zip(problems.low, problems.costs, strict=True)
    ]


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("rows", [150, 600], ids=["one block", "several blocks"])
def test_machines_solved_together_equal_svc(kernel, rows):
    gram, values = task(rows, 700, kernel)
    parts = [Problems.binary(values > 0.7, 1).times(3), Problems.binary(values > 0, 0).times(10)]
    problems = Problems.joined(parts)
    found, solved = solve_together(gram, problems)
    assert solved.all()
    np.testing.assert_allclose(outputs(gram, found), svc_outputs(gram, problems), atol=3e-3)


@pytest.mark.parametrize("together", [False, True])
def test_regression_equals_svr(together):
    gram, values = task(200, 300, "rbf")
    problems = Problems.regression(values, 0.2).times(2)
    found, solved = solve_together(gram, problems) if together else (solve_dual(gram, problems), 1)
    machine = SVR(kernel="precomputed", C=2, epsilon=0.2, tol=1e-6)
    assert np.all(solved)
    expected = [machine.fit(gram, one).predict(gram) for one in values]
    np.testing.assert_allclose(outputs(gram, found), expected, atol=3e-3)


@pytest.mark.parametrize("seed", range(8))
def test_any_mix_of_costs_and_ranks_gets_libsvms_answer(seed, monkeypatch):
    monkeypatch.setattr(svm_solvers, "_quicker_together", every_machine)
    gram, values = task(120, [3, 40, 400, 400][seed % 4], ["linear", "rbf"][seed // 4], seed)
    costs = 10 ** np.random.default_rng(seed).uniform(-3, 2, 4)
    problems = Problems.joined([Problems.binary(values > 0.5, 1).times(C) for C in costs])
    found = outputs(gram, solve_dual(gram, problems))
    np.testing.assert_allclose(found, svc_outputs(gram, problems), atol=1e-2)


@pytest.mark.parametrize("seed", range(6))
def test_low_rank_machines_equal_svc_and_svr(seed):
    gram, values = task(150, [3, 10, 30][seed % 3], "linear", seed)
    costs = 10 ** np.random.default_rng(seed).uniform(0, 1.3, 3)
    problems = Problems.joined([Problems.binary(values > 0.5, seed // 3).times(C) for C in costs])
    found, solved = solve_low_rank(gram, problems)
    expected = np.array(svc_outputs(gram, problems, 1e-4))  # at a low rank, 1e-6 takes it minutes
    assert solved.mean() > 0.6
    # The duality gap shows, without any reference, that these are the best machines.
    weights, margins = found.coefficients, outputs(gram, found)
    norms = (weights @ gram * weights).sum(1)
    primal = norms / 2 + (
        problems.costs * abs(margins - margins.clip(problems.low, problems.high))
    ).sum(1)
    np.testing.assert_allclose(primal, abs(weights).sum(1) - norms / 2, rtol=1e-4)
    np.testing.assert_allclose(outputs(gram, found)[solved], expected[solved], atol=1e-2)
    np.testing.assert_allclose(outputs(gram, solve_dual(gram, problems, 30)), expected, atol=0.02)

    found, solved = solve_low_rank(gram, Problems.regression(values, 0.2).times(costs[0]))
    machine = SVR(kernel="precomputed", C=costs[0], epsilon=0.2, tol=1e-4)
    assert solved.all()
    expected = [machine.fit(gram, one).predict(gram) for one in values]
    np.testing.assert_allclose(outputs(gram, found), expected, atol=1e-2)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("C", [1e3, 1e6, 1e12])
def test_a_huge_cost_gives_the_hard_margin_or_is_left_to_libsvm(C):
    rows = np.concatenate([np.linspace(-3, -1, 30), np.linspace(2, 5, 30)])
    gram = np.outer(rows, rows)
    found, solved = solve_low_rank(gram, Problems.binary(rows[None] > 0, 1).times(C))
    assert solved[0] or C > 1e3
    assert not solved[0] or np.allclose(outputs(gram, found), (rows - 0.5) / 1.5, atol=1e-3)


@pytest.mark.filterwarnings("error")
def test_equal_rows_have_rank_zero():
    problems = Problems.binary(np.arange(60)[None] < 20, 0).times(100)
    gram = np.zeros((60, 60))
    np.testing.assert_allclose(outputs(gram, solve_dual(gram, problems, rank=3)), -1, atol=1e-3)


def test_a_search_that_solves_together_leaks_nothing(monkeypatch):
    monkeypatch.setattr(svm_solvers, "_quicker_together", every_machine)
    random, train = np.random.default_rng(0), np.arange(10, 100)
    labels = np.arange(100) % 3
    rows, states = random.normal(size=(100, 200)) + 2 * np.eye(200)[labels], []
    for _ in range(2):
        rows[:10] = 9 * random.normal(size=(10, 200))
        table = Points.of(rows).tabulated("euclidean")
        fitted = SVM("rbf", C=[1, 10]).fit_points(table[train], labels[train], train // 5)
        states.append({key: value.tobytes() for key, value in fitted.state().items()})
    assert states[0] == states[1]


def test_equal_features_share_a_table_and_old_tables_make_room(monkeypatch):
    monkeypatch.setattr(points, "_FEWEST_ROWS_TO_REMEMBER", 1)
    monkeypatch.setattr(points, "MAX_TABLE_ROWS", 15)  # room for two tables of 10 rows
    monkeypatch.setattr(points, "_recent_tables", {})
    rows = np.random.default_rng(0).random((10, 4))

    def table(features, metric="euclidean"):
        return Points.of(features).tabulated(metric).table

    first = table(rows)
    assert table(rows.copy()) is first
    assert not np.allclose(table(rows, "chi2"), first)
    np.testing.assert_allclose(table(2 * rows), 4 * first)
    assert table(rows) is not first
