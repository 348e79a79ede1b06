import re
import shutil
import subprocess
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

from fer.core.samples import Problem
from fer.core.targets import Classes
from fer.reporting.exports import table_paths
from fer.reporting.latex import escape
from fer.reporting.page import write_report
from fer.reporting.terminal import table

HOSTILE = [
    '<img src=x onerror="alert(1)"></title></svg>',
    r"\input{secret} 50% & $x^2_#~ }{",
    "=SUM(A1:A2)",
    "[1cm]*a|b\nc",
    "悲しい Ærø ĄþЖ 🙂",
    "{{ 7 * 7 }} ![x](y)",
]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.text += data + " "


@pytest.fixture
def hostile_report(make_run, samples, tmp_path):
    rows = samples(len(HOSTILE), tuple(HOSTILE), each=1)
    rows["subject"] = rows["dataset"] = np.repeat(HOSTILE, len(HOSTILE))
    run = make_run(
        dict.fromkeys(HOSTILE, 0.7),
        rows,
        dataset=HOSTILE[1] + HOSTILE[4],
        protocol=HOSTILE[0],
        command=HOSTILE[0],
        problems=[Problem("no-face", text, text) for text in HOSTILE],
    )
    write_report([run], tmp_path / "report.html")
    return tmp_path / "report.html"


def test_labels_stay_text_in_a_page_that_loads_nothing(hostile_report):
    page = Page(hostile_report)
    assert all(text in page.text for text in HOSTILE)
    assert not page.tags & {"img", "image", "script", "link", "iframe"}
    assert not page.attributes & {"src", "href", "onerror"}


def test_labels_stay_text_in_csv_and_markdown(hostile_report):
    _, markdown, csv = table_paths(hostile_report)
    assert "'=SUM(A1:A2)" in pd.read_csv(csv)["method"].tolist()
    text = markdown.read_text("utf-8")
    assert r"| [1cm]\*a\|b c |" in text
    assert r"![x\](y)" in text
    assert "<img" not in text.replace(r"\<", "")


def test_latex_escapes():
    assert escape(r"\a_1 & 5% [b]--é") == r"\textbackslash{}a\_1 \& 5\% {[}b{]}-{}-é"


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles_and_a_long_table_fits_its_pages(hostile_report, make_run, tmp_path):
    write_report([make_run({f"method-{at}": 0.7 for at in range(40)})], tmp_path / "long.html")
    letters = escape(" ".join(map(chr, range(0x180))))
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs}\begin{document}"
        rf"{letters}\input{{report-table}}\input{{long-table}}\end{{document}}",
        "utf-8",
    )
    command = ["pdflatex", "-halt-on-error", "-no-shell-escape", "-draftmode", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, stdin=subprocess.DEVNULL, capture_output=True)
    assert done.returncode == 0, done.stdout[-800:]
    assert b"Float too large" not in done.stdout


def test_every_table_carries_the_caveats(make_run, megc_samples, tmp_path):
    problems = [Problem("no-face", "", "a"), Problem("unusable", "", "b"), Problem("note", "", "c")]
    run = make_run(
        {"a": 0.7}, megc_samples, synthetic=True, shares_subjects=True, problems=problems
    )
    write_report([run], tmp_path / "r.html")
    files = [path.read_text("utf-8") for path in tmp_path.iterdir()]
    assert len(files) == 4
    for text in (table([run]), *files):
        for caveat in ("Synthetic data", "same person in training and test", "2 samples left out"):
            assert text.count(caveat) >= 2  # the scores, and those per corpus


def test_csv_holds_the_unrounded_scores(make_run, megc_samples, tmp_path):
    run = make_run({"a": 0.5, "b": 0.9}, megc_samples)
    write_report([run], tmp_path / "r.html")
    rows = pd.read_csv(tmp_path / "r-table.csv", index_col="method")
    assert rows.index.tolist() == ["b", "a", Classes.baseline_name]
    row, expected = rows.loc["a"], run.metrics["a"]
    assert row["uar_std"] == pytest.approx(expected["uar_std"])
    smic = run.predictions.query("dataset == 'smic' and method == 'a'")
    assert row["accuracy:smic"] == pytest.approx((smic["label"] == smic["predicted"]).mean())
    assert row["uf1_low"] < expected["uf1"] < row["uf1_high"]
    assert row["uf1_p_against_best"] < 0.05


def test_audit(make_run, tmp_path):
    kinds = ("no-face", "corrected", "estimated-apex", "duplicate", "note")
    run = make_run({"a": 0.7}, problems=[Problem(kind, f"why {kind}", "clip") for kind in kinds])
    run.info.methods["a"].chosen = {"C": {"1": 3, "10": 9}}
    write_report([run], tmp_path / "r.html")
    text = Page(tmp_path / "r.html").text
    for fact in (run.info.command, "numpy 2.1", "lab/011", "10 (9), 1 (3)", "--explain"):
        assert fact in text
    assert all(f"why {kind}" in text for kind in kinds)


def test_explanations_and_curves(make_run, tmp_path):
    run = make_run({"net": 0.7, "svm": 0.6})
    run.info.methods["net"].loss = [[1.0, 0.5, float("nan")], [0.9]]
    occlusion = pd.DataFrame(
        {"method": "svm", "seed": [0, 0, 1, 1], "segment": ["none", "mouth"] * 2}
    ).assign(accuracy=[0.8, 0.5, 0.7, 0.55])
    attention = {"net": np.random.default_rng(0).random((3, 30, 30))}
    write_report([replace(run, occlusion=occlusion, attention=attention)], tmp_path / "r.html")
    page = Page(tmp_path / "r.html")
    for fact in ("-22.5", "Mean Grad-CAM", "Training loss"):
        assert fact in page.text
    assert "--explain" not in page.text
    assert not re.search(r"\bnan\b", (tmp_path / "r.html").read_text("utf-8"))


@pytest.mark.parametrize("case", ["one class", "one subject", "no subjects", "untested class"])
def test_awkward_runs(make_run, samples, tmp_path, case):
    arguments = {
        "one class": {"samples": samples(classes=("calm",))},
        "one subject": {"samples": samples(subjects=1)},
        "no subjects": {"samples": samples().assign(subject="")},
        "untested class": {"classes": ["calm", "happy", "sad", "rare"]},
    }
    write_report([make_run({"a": 1, "b": 0}, seeds=1, **arguments[case])], tmp_path / "r.html")
    html = (tmp_path / "r.html").read_text("utf-8")
    assert "1.000" in html
    assert not re.search(r"\bnan\b", html)
