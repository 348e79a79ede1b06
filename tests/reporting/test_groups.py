from dataclasses import replace

import pytest
from sklearn.metrics import accuracy_score, balanced_accuracy_score, f1_score

from fer.core.errors import UserError
from fer.reporting.groups import group_runs


def test_runs_tested_alike_are_ranked_together_whatever_their_order_and_seeds(make_run):
    weak, strong = (
        make_run({"weak": 0.4}, seeds=4),
        make_run({"strong": 0.95}, seeds=3, folder="other"),
    )
    shuffled = strong.predictions.sample(frac=1, random_state=0)
    strong = replace(strong, predictions=shuffled.assign(fold="fold " + shuffled["fold"]))
    (group,) = group_runs([weak, strong])
    assert [entry.name for entry in group.entries] == ["strong", "weak"]
    assert [entry.name for entry in group.leaders] == ["strong"]
    (alone,) = group_runs([weak])
    assert group.interval("uf1", group.entries[1]) == pytest.approx(
        alone.interval("uf1", alone.entries[0])
    )


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"samples_key": "other"}, "different samples"),
        ({"classes": ["calm", "happy", "sad", "rare"]}, "different classes or outputs"),
        ({"split": "kfold:3"}, "a different split"),
        ({"folds": [0, 1]}, "different folds"),
    ],
)
def test_runs_tested_differently_are_never_compared(make_run, change, reason):
    groups = group_runs([make_run({"a": 0.4}), make_run({"b": 0.9}, **change)])
    assert [[entry.name for entry in group.entries] for group in groups] == [["a"], ["b"]]
    for group in groups:
        assert group.tests == []
        assert group.caveats == [f"Not comparable with the other groups: {reason}."]


def test_one_method_in_several_runs_stays_distinct(make_run, tmp_path):
    rates = {"first": 0.9, "x/again": 0.6, "y/again": 0.3}
    (group,) = group_runs([make_run({"svm": r}, folder=name) for name, r in rates.items()])
    places = ["first", tmp_path / "x/again", tmp_path / "y/again"]
    assert [entry.name for entry in group.entries] == [f"svm ({place})" for place in places]


def test_scores_match_scikit_learn_and_corpora_keep_their_own_subjects(make_run, megc_samples):
    run = make_run({"a": 0.7}, megc_samples, seeds=1)
    (group,) = group_runs([run])
    entry, table = group.entries[0], run.predictions
    assert entry.mean("uf1") == pytest.approx(
        f1_score(table.label, table.predicted, average="macro")
    )
    assert entry.mean("uar") == pytest.approx(balanced_accuracy_score(table.label, table.predicted))
    assert len(group.units) == 68
    rows = table[(table.dataset == "smic") & (table.subject == "03")]
    assert group.by_subject("accuracy").loc["smic/03", "a"] == accuracy_score(
        rows.label, rows.predicted
    )
    assert entry.by_corpus["samm"].per_output["support"].tolist() == [92, 26, 15]
    floor = group.baseline.scores
    assert [floor[m][0] for m in ("accuracy", "uar", "uf1")] == pytest.approx(
        [250 / 442, 1 / 3, 2 * 250 / (250 + 442) / 3]
    )


@pytest.mark.parametrize(
    "edit",
    [
        lambda table: table.iloc[:-7],
        lambda table: table.iloc[:0],
        lambda table: table[table.method == "a"],
        lambda table: table.replace("sad", "Sad"),
    ],
)
def test_edited_predictions_are_refused(make_run, edit):
    run = make_run({"a": 0.7, "b": 0.6})
    with pytest.raises(UserError, match=r"predictions\.csv doesn't agree"):
        group_runs([replace(run, predictions=edit(run.predictions))])
