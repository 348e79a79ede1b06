import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score, root_mean_squared_error

from fer.core.targets import Continuous, MultiLabel
from fer.evaluation.metrics import summarise
from fer.reporting.groups import group_runs
from fer.reporting.page import write_report
from fer.reporting.terminal import table

UNITS, NUMBERS = MultiLabel.of_units([1, 4, 12]), Continuous(names=("valence", "arousal"))


def row(text, start):
    return next(line for line in text.splitlines() if line.startswith(start)).split()


@pytest.mark.parametrize(
    ("target", "figure"), [(UNITS, "units-f1.pdf"), (NUMBERS, "scatter-good.pdf")]
)
def test_the_whole_report(cli, make_run, megc_samples, tmp_path, target, figure):
    run = make_run({"poor": 0.6, "good": 0.9}, megc_samples, seeds=3, target=target)
    run.save()
    status, text, _ = cli("report", run.folder, "--out", tmp_path / "r.html")
    assert status == 0
    assert re.search("good has the highest .* beyond noise", text)
    assert "STSTNet" not in text
    assert (tmp_path / "r-figures" / figure).exists()
    scores = pd.read_csv(tmp_path / "r-table.csv", index_col="method")
    assert scores.index.tolist() == ["good", "poor", target.baseline_name]
    assert scores.loc["poor", f"{target.main_metric}_p_against_best"] < 0.001
    for metric in target.headings:
        expected = run.metrics["poor"][metric]
        low, mean, high = scores.loc["poor", [f"{metric}_low", metric, f"{metric}_high"]]
        assert expected - 0.1 < low < mean == pytest.approx(expected)
        assert expected < high < expected + 0.1
        for name in ("r.html", "r-table.tex", "r-table.md"):
            assert f"[{low:.3f}, {high:.3f}]" in re.sub("[{}]", "", (tmp_path / name).read_text())
    assert not re.search(r"\bnan\b", (tmp_path / "r.html").read_text())


def test_each_units_f1_stands_beside_always_yes(make_run):
    run = make_run({"svm": 0.8}, seeds=1, target=UNITS)
    text, rows = table([run]).split("F1 of each action unit")[1], run.predictions
    for at, unit in enumerate(UNITS.names, -3):
        true, said = rows[f"label_{unit}"], rows[f"predicted_{unit}"]
        assert row(text, "svm")[at] == f"{f1_score(true, said):.3f}"
        assert row(text, "Always yes")[at] == f"{f1_score(true, true * 0 + 1):.3f}"


def test_each_column_has_its_own_rmse_beside_that_of_the_mean(make_run):
    run = make_run({"svr": 0.5}, seeds=1, target=NUMBERS)
    text = table([run]).split("each column")[1]
    true, said = run.predictions["label_arousal"], run.predictions["predicted_arousal"]
    assert row(text, "svr")[-1] == f"{root_mean_squared_error(true, said):.3f}"
    assert row(text, "Always the mean")[-2:] == ["0.000", f"{true.std(ddof=0):.3f}"]


def test_rounding_error_gives_no_negative_zero(make_run):
    run = make_run({"svr": 0.5}, seeds=1, target=NUMBERS)
    for shift in np.linspace(0.1, 0.9, 9):  # the mean's CCC is 0, give or take 1e-16
        labels = run.predictions.filter(like="label_") + shift
        rows = run.predictions.assign(**labels)
        shifted = replace(run, predictions=rows, metrics=summarise(rows, NUMBERS))
        assert "-0.000" not in table([shifted])


def test_targets_are_never_ranked_together(make_run):
    assert len(group_runs([make_run({"a": 1}, target=t) for t in (None, UNITS, NUMBERS)])) == 3


def test_no_answer_is_an_error_with_its_own_column(make_run, tmp_path):
    run = make_run({"a": 1}, seeds=1)
    answered = run.predictions["predicted"].where(run.predictions["subject"] >= "003", "")
    metrics = {"a": {"accuracy": 0.75, "uar": 0.75, "uf1": 6 / 7}}
    run = replace(run, predictions=run.predictions.assign(predicted=answered), metrics=metrics)
    run.save()
    (group,) = write_report([run.open(run.folder)], tmp_path / "r.html")
    assert group.entries[0].mean("accuracy") == 0.75
    page = " ".join(re.sub("<[^>]+>", " ", (tmp_path / "r.html").read_text()).split())
    assert "sad no answer calm (24) 75 0 0 25" in page


def test_cd6me_stands_beside_the_published_scores(make_run, samples):
    def text(clips=2031, **change):
        rows = samples(400)[:clips]
        rows["dataset"] = (rows["subject"].astype(int) % 6).astype(str)
        info = {"dataset": "cd6me", "split": "cross-dataset", "target": MultiLabel.of_units()}
        return table([make_run({"svm": 0.8}, rows, seeds=1, **info | change)])

    whole = text()
    assert re.search(r"SSSNet +0\.405 +MEB", whole)
    assert "Not comparable" not in whole
    assert "Not comparable: ours are on 60 clips" in text(60)
    for change in ({"split": "loso"}, {"synthetic": True}, {"target": UNITS}):
        assert "SSSNet" not in text(60, **change)
