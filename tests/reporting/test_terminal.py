import subprocess
import sys

from fer.core.targets import Classes
from fer.reporting.terminal import table


def test_scores_floor_and_finding(make_run):
    run = make_run({"poor": 0.4, "good": 0.9, "as-good": 0.9}, seeds=3)
    text = table([run])
    row = next(line for line in text.splitlines() if line.startswith("poor"))
    metrics = run.metrics["poor"]
    for name in ("accuracy", "uf1", "uar"):
        assert f"{metrics[name]:.3f} ± {metrics[name + '_std']:.3f}" in row
    floor = next(line for line in text.splitlines() if line.startswith(Classes.baseline_name))
    assert floor.split()[-3:] == ["0.333", "0.167", "0.333"]
    finding = next(line for line in text.splitlines() if "within noise" in line)
    assert "as-good" in finding
    assert "poor" not in finding
    assert "resample 12 subjects" in text
    assert "!" not in text


def test_without_subjects_it_says_that_samples_were_resampled(make_run, samples):
    text = table([make_run({"a": 0.9, "b": 0.5}, samples().assign(subject=""), split="official")])
    assert "resample samples" in text
    assert "Paired tests by sample" in text


def test_scores_without_duplicates_are_shown_where_the_run_has_them(make_run):
    run = make_run({"a": 1}, seeds=1)
    run.metrics["a"]["without_duplicates"] = make_run({"a": 0}, seeds=1).metrics["a"]
    last = table([run]).split("also occur in training")[1].split()[-4:]
    assert last == ["a", "0.000", "0.000", "0.000"]


def test_it_says_when_subjects_are_too_few_for_any_finding(make_run, samples):
    few, enough = (table([make_run({"a": 1, "b": 0}, samples(subjects=n))]) for n in (5, 6))
    assert "within noise" in few
    assert "no difference could pass" in few
    assert "beyond noise" in enough


def test_one_subject_gets_no_interval_or_test(make_run, samples):
    text = table([make_run({"a": 1, "b": 0}, samples(subjects=1))])
    assert "No intervals or tests" in text
    assert "[" not in text
    assert "noise" not in text


def test_names_cannot_steer_the_terminal(make_run):
    assert "\x1b" not in table([make_run({"a\x1b[2J": 0.9}, dataset="\x1b]0;title")])


def test_it_imports_nothing_heavy():
    code = "import sys, fer.reporting.terminal; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"matplotlib", "scipy.stats", "sklearn", "torch", "jinja2"} & set(loaded)
