"""What a report may claim, and the marks that must stand beside a score."""

import re

import pandas as pd
import pytest

from fer.reporting.groups import group_runs
from fer.reporting.page import write_report
from fer.reporting.terminal import table


@pytest.fixture
def every_format(tmp_path):
    def write(run):
        write_report([run], tmp_path / "r.html")
        texts = {path.name: path.read_text("utf-8") for path in tmp_path.glob("r*.*")}
        assert len(texts) == 4
        return texts | {"terminal": " ".join(table([run]).split())}

    return write


@pytest.mark.parametrize("random", [True, None])
def test_one_seed_of_a_network_wins_nothing(make_run, every_format, random):
    run = make_run({"net": 1, "svm": 0.3}, seeds=1, methods={"net": {"random": random}})
    texts = every_format(run)
    assert "No winner is declared" in texts["terminal"]
    assert "no verdict" in texts["r-table.csv"]
    assert "textbf" not in texts["r-table.tex"]
    assert not any("beyond noise" in text for text in texts.values())


def test_a_method_without_a_verdict_is_not_bold_for_that_reason(make_run):
    run = make_run({"a": 1, "b": 0.5, "net": 0.1}, seeds=1, methods={"net": {"random": True}})
    (group,) = group_runs([run])
    assert [test.significant for test in group.tests] == [True, False]
    assert group.leaders == []


def test_a_grid_is_said_to_be_ranked_on_test_folds(make_run, megc_samples, every_format):
    rates, claim = {"svm-c=1": 0.7, "svm-c=10": 0.8}, "chooses nothing on test data"
    assert claim in every_format(make_run(rates, megc_samples))["terminal"]
    run = make_run(rates, megc_samples, methods={name: {"grid": "svm"} for name in rates})
    for text in every_format(run).values():
        assert claim not in text
        assert "ranked on the test folds" in text


def test_unchecked_figures_above_ours_are_shown_and_marked(make_run, megc_samples):
    text = table([make_run({"ours": 0.7}, megc_samples)])
    assert re.search(r"FeatRef +0\.784 +0\.783 .*selection unchecked", text)
    assert re.search(r"RCN +0\.743 +0\.719 .*selection unchecked", text)


def test_every_row_of_scores_has_its_methods_marks(make_run, megc_samples, every_format):
    marked = {"theirs": {"outside": True}, "relative": {"caveats": ["baseline"]}}
    run = make_run({"theirs": 0.9, "relative": 0.7}, megc_samples, methods=marked, against="theirs")
    texts = every_format(run)
    for name in ("terminal", "r-table.tex", "r-table.md"):
        assert texts[name].count("theirs") == texts[name].count("theirs (outside)") >= 4
        assert texts[name].count("relative") == texts[name].count("relative (baseline)") >= 4
    assert not any("chooses nothing" in text for text in texts.values())


def test_a_planned_method_is_corrected_only_for_its_own_tests(cli, make_run, tmp_path):
    run = make_run({"ours": 0.85, **{f"rival{at}": 0.5 + at / 20 for at in range(7)}}, seeds=1)
    run.save()
    status, text, _ = cli("report", run.folder, "--out", tmp_path / "r.html", "--against", "ours")
    assert status == 0
    assert "7 planned comparisons" in " ".join(text.split())
    rows = pd.read_csv(tmp_path / "r-table.csv", index_col="method").dropna(subset="against")
    assert len(rows) == 7
    assert rows["uf1_p_corrected"].min() == pytest.approx(7 * rows["uf1_p_raw"].min())
    gap = run.metrics["ours"]["uf1"] - run.metrics["rival0"]["uf1"]
    row = rows.loc["rival0"]
    assert row["uf1_difference_low"] < gap < row["uf1_difference_high"]
    assert (row["uf1_difference"], row["finding"]) == (pytest.approx(gap), "better")
    status, _, errors = cli("report", run.folder, "--out", tmp_path / "s.html", "--against", "our")
    assert (status, "rival0" in errors) == (2, True)


def test_a_runs_own_plan_holds_unless_another_is_named(make_run):
    run = make_run({"a": 0.9, "b": 0.5}, against="b")
    assert [group_runs([run], name)[0].against.name for name in (None, "a")] == ["b", "a"]


def test_sizes_and_inner_choices_are_shown(make_run, every_format):
    net = {"parameters": 1670, "multiply_adds": 2_340_000, "chosen": {"epochs": {"5": 2, "9": 10}}}
    texts = every_format(make_run({"net": 0.9, "svm": 0.5}, methods={"net": net}))
    assert "1,670 2.34 M" in texts["terminal"]
    assert "1670,2340000" in texts["r-table.csv"]
    assert "9 (10), 5 (2)" in texts["r.html"]


@pytest.mark.parametrize("spelling", [{}, {"casme2": "CASME II", "smic": "SMIC-HS"}])
def test_the_composites_usual_layout_is_one_narrow_table(make_run, megc_samples, spelling):
    run = make_run({"a": 0.7}, megc_samples.replace(spelling), seeds=1)
    lines = table([run]).split("by source corpus")[1].splitlines()[2:6]
    assert re.split(r"\s{2,}", lines[0].strip()) == ["Full", "SMIC", "CASME II", "SAMM"]
    assert max(map(len, lines)) <= 90
    samm = run.predictions.query("dataset == 'samm'")
    recall = (samm["label"] == samm["predicted"]).groupby(samm["label"]).mean().mean()
    assert lines[3][lines[0].index("SAMM") :].split()[1] == f"{recall:.3f}"
