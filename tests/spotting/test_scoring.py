import numpy as np
import pytest
from sklearn.metrics import precision_recall_fscore_support

from fer.core.intervals import Candidate, Interval
from fer.core.targets import Intervals
from fer.spotting.scoring import best_threshold, matches


def hits(events, truth, same_kind=True):
    return [len(true) for true in matches(events, truth, same_kind)]


def event(onset, offset, score=None, kind="micro"):
    return Candidate(onset, offset, score, kind)


def test_a_hit_needs_half_and_each_true_event_counts_once():
    truth = [Interval(10, 19, "micro")]
    assert hits([event(10, 14)], truth) == [True]
    assert hits([event(10, 13)], truth) == [False]
    assert hits([event(10, 19, 1), event(11, 19, 2)], truth) == [False, True]
    assert hits([event(11, 19), event(10, 19)], truth) == [False, True]
    assert hits([event(10, 28, kind="macro")], truth) == [False]
    assert hits([event(10, 28, kind="macro")], truth, same_kind=False) == [True]


def test_one_event_may_hit_true_events_that_overlap_and_no_score_passes_1():
    truth, events = [Interval(10, 19, "micro"), Interval(12, 19, "micro")], [event(11, 19)]
    counts = Intervals().count(events, *[matches(events, truth)] * 2)
    found = Intervals().measure(np.array([[2, 0]]), counts[None])
    assert found == {"f1": 1, "precision": 1, "recall": 1, "hits": 2, "true": 2, "predicted": 1}


@pytest.mark.parametrize("seed", range(10))
def test_no_threshold_beats_the_chosen_one(seed):
    random = np.random.default_rng(seed)
    scores = random.integers(12, size=40) / 2
    is_hit = random.random(40) < scores / 6
    scores -= seed  # some or all are negative, as logits are

    def f1(threshold):
        return 2 * is_hit[scores >= threshold].sum() / (30 + (scores >= threshold).sum())

    assert f1(best_threshold(scores, is_hit, 30)) == max(map(f1, scores))


@pytest.mark.parametrize("seed", range(10))
def test_strs_agrees_with_scikit_learn(seed):
    random, target = np.random.default_rng(seed), Intervals(emotions=tuple("abcde"))
    true, predicted = random.choice(list("abc"), 30), random.choice(list("abcd"), 30)
    is_hit = random.random(30) < 0.6
    truth = [Interval(20 * at, 20 * at + 9, "micro", None, true[at]) for at in range(30)]
    events = [
        Candidate(20 * at, 20 * at + 9 * is_hit[at], None, "micro", predicted[at])
        for at in range(30)
    ]
    counts = target.count(events, matches(events, truth), matches(events, truth, False))
    found = target.measure(np.array([[30, 0]]), counts[None])
    precision, recall, *_ = precision_recall_fscore_support(
        true[is_hit], predicted[is_hit], average="macro", zero_division=0
    )
    assert found["f1"] == pytest.approx(is_hit.mean())
    assert found["strs"] == pytest.approx(found["f1"] * 2 / (1 / precision + 1 / recall))
