"""The committed predictions are those of the manual's table, and suit the `megc2019` reader."""

import re
from pathlib import Path

import pandas as pd
import pytest
import yaml
from leaderboard import FOLDER, map_name, under_corpus_ids
from sklearn.metrics import f1_score, recall_score

import fer
from fer.datasets.catalog import read

ROOT = Path(__file__).parents[1]
FILES = sorted(FOLDER.glob("*.csv"))


@pytest.fixture(scope="module")
def samples(real_data):
    return list(read("megc2019", [real_data / "sheets"], need_files=False))


def test_each_method_of_the_experiment_has_its_predictions():
    experiment = yaml.safe_load((ROOT / "configs/experiments/leaderboard.yaml").read_text())
    methods = experiment["methods"]
    names = [one if isinstance(one, str) else one.get("name", one["extends"]) for one in methods]
    assert sorted(names) == sorted(file.stem for file in FILES)
    for file in FILES:
        table = pd.read_csv(file)
        assert set(table["method"]) == {file.stem}
        assert (table.groupby("seed")["sample"].nunique() == 442).all()


def test_the_manual_shows_the_scores_of_these_predictions(real_data, samples, tmp_path):
    run = fer.evaluate("megc2019", real_data / "sheets", predictions=FILES, out=tmp_path / "run")
    assert len(run.metrics) == len(FILES)
    page, labels = (
        (ROOT / "docs/leaderboard.md").read_text("utf-8"),
        {s.id: s.label for s in samples},
    )
    for file in FILES:
        table = pd.read_csv(file)
        pair = table["sample"].map(labels), table["predicted"]
        uf1, uar = (score(*pair, average="macro") for score in (f1_score, recall_score))
        row = rf"\(leaderboard/{file.name}\) \| {uf1:.3f} \[.*?\] \| {uar:.3f} \|"
        assert re.search(row, page), file.stem


def test_a_run_with_another_label_is_refused(samples):
    rows = [("m", 0, f"maps/{map_name(s)}.png", s.subject, s.label, s.label) for s in samples]
    run = pd.DataFrame(rows, columns=["method", "seed", "sample", "subject", "label", "predicted"])
    assert list(under_corpus_ids(run, samples)["sample"]) == [sample.id for sample in samples]
    run.loc[0, "label"] = "surprise"
    with pytest.raises(SystemExit, match="sub01_EP02_01f"):
        under_corpus_ids(run, samples)
