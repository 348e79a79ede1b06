from itertools import product

import numpy as np
import pytest
from hmmlearn.hmm import GaussianHMM
from scipy.optimize import check_grad
from sklearn.linear_model import LogisticRegression

from fer.classical.chain import posterior
from fer.classical.hcrf import HCRF, hcrf_loss
from fer.classical.hmm import HMM


def rising_and_falling(rows, seed):
    """Three levels in either order, each held for a random time."""
    random = np.random.default_rng(seed)
    labels = np.arange(rows) % 2
    changes = np.sort([random.choice(np.arange(1, 9), 2, replace=False) for _ in labels])
    levels = (np.arange(9)[:, None] >= changes[:, None]).sum(2)
    levels = np.where(labels[:, None], levels, 2 - levels)
    return levels[..., None] * [1.0, -1.0] + random.normal(0, 0.3, (rows, 9, 2)), labels


def test_the_chain_equals_a_sum_over_every_path():
    random = np.random.default_rng(0)
    emissions, moves = random.normal(size=(5, 3)), random.normal(size=(2, 3))
    total, occupancy, counts = 0, np.zeros((5, 3)), np.zeros((2, 3))
    for taken in (np.array(way) for way in product((0, 1), repeat=4) if sum(way) == 2):
        path = np.append(0, taken.cumsum())
        weight = np.exp(emissions[np.arange(5), path].sum() + moves[taken, path[:-1]].sum())
        total += weight
        occupancy[np.arange(5), path] += weight
        np.add.at(counts, (taken, path[:-1]), weight)
    found = posterior(emissions, moves)
    np.testing.assert_allclose(found.log_total, np.log(total))
    np.testing.assert_allclose(found.occupancy, occupancy / total, atol=1e-12)
    np.testing.assert_allclose(found.moves, counts / total, atol=1e-12)


@pytest.mark.parametrize("covariance", ["diagonal", "full"])
def test_hmm_likelihood_and_baum_welch_agree_with_hmmlearn(covariance):
    sequences, labels = rising_and_falling(80, 0)
    ours = HMM(3, covariance, shrinkage=0, iterations=30).fit(sequences, labels)
    own = sequences[labels == 1]

    full, whiteners = covariance == "full", ours.whiteners_[1]
    reference = GaussianHMM(3, "full" if full else "diag", init_params="", covars_prior=0)
    reference.n_features, reference.startprob_, reference.means_ = 2, np.eye(3)[0], ours.means_[1]
    reference.covars_ = np.linalg.inv(whiteners @ whiteners.mT) if full else whiteners**-2
    keep, leave = np.exp(ours.moves_[1])
    reference.transmat_ = np.diag(keep) + np.diag(leave[:-1], 1)

    # Our paths must end in the last state.
    expected = [reference.score(s) + np.log(reference.predict_proba(s)[-1, -1]) for s in own]
    np.testing.assert_allclose(ours.log_likelihoods(own)[:, 1], expected)

    transitions, spreads = reference.transmat_.copy(), reference.covars_.copy()
    reference.fit(own.reshape(-1, 2), [9] * len(own))  # ours is already at its optimum
    np.testing.assert_allclose(ours.means_[1], reference.means_, atol=0.02)
    np.testing.assert_allclose(spreads, reference.covars_, atol=0.02)
    np.testing.assert_allclose(transitions, reference.transmat_, atol=0.02)


@pytest.mark.parametrize("estimator", [HMM(3), HMM(3, "full"), HCRF(3)], ids=repr)
def test_order_alone_tells_classes_apart(estimator):
    assert estimator.fit(*rising_and_falling(60, 0)).score(*rising_and_falling(100, 1)) > 0.97


def test_hcrf_gradient_matches_finite_differences():
    random = np.random.default_rng(0)
    problem = random.normal(size=(5, 2, 12)), np.arange(12) % 3
    error = check_grad(
        lambda flat: hcrf_loss(flat.reshape(3, 3, 4), *problem)[0],
        lambda flat: hcrf_loss(flat.reshape(3, 3, 4), *problem)[1].ravel(),
        random.normal(size=36),
    )
    assert error < 1e-4


def test_an_hcrf_of_one_step_is_logistic_regression():
    random = np.random.default_rng(0)
    labels = np.arange(90) % 3
    rows = random.normal(size=(90, 4)) + np.eye(4)[labels]
    standard = np.c_[(rows - rows.mean(0)) / rows.var(0).mean() ** 0.5, np.ones(90)]
    reference = LogisticRegression(fit_intercept=False).fit(standard, labels)
    ours = HCRF().fit(rows, labels)
    np.testing.assert_allclose(
        ours.predict_proba(rows), reference.predict_proba(standard), atol=0.01
    )
