import re

import pytest

from fer.reporting.page import write_report
from fer.reporting.terminal import table

EIGHT = tuple("abcdefgh")
SETTINGS = {
    "dct-all": {"features": "dct", "kernel": "linear", "segments": "TP"},
    "dct-some": {"features": "dct", "kernel": "linear", "segments": "DOLOBO"},
    "dct-knn": {"features": "dct", "kernel": "linear", "segments": "TP", "classifier": "knn"},
    "haar": {"features": "wavelet", "wavelet": "haar", "kernel": "rbf", "segments": "DOBO"},
    "fused-rbf": {"members": [{"features": "dct", "kernel": "rbf"}, {"features": "wavelet"}]},
    "fused": {"members": [{"features": "dct"}, {"features": "wavelet"}]},
}


def test_a_table_of_the_composite_stands_beside_the_published_scores(make_run, megc_samples):
    text = table([make_run({"ours": 0.7}, megc_samples)])
    assert re.search(r"STSTNet +0\.735 +0\.761 +Liong et al", text)
    assert re.search(r"HTNet +0\.860 +0\.848 .*chosen on test data", text)
    assert "Not comparable" not in text


@pytest.mark.parametrize(
    ("dropped", "change"),
    [(0, {"synthetic": True, "dataset": "megc2019"}), (0, {"split": "kfold:5"}), (1, {})],
)
def test_another_protocol_gets_no_published_scores(make_run, megc_samples, dropped, change):
    assert "STSTNet" not in table([make_run({"ours": 0.7}, megc_samples[dropped:], **change)])


def test_an_incomplete_megc2019_is_marked(make_run, megc_samples):
    text = table([make_run({"ours": 0.7}, megc_samples[2:], dataset="megc2019")])
    assert "Not comparable: ours are on 440 samples" in text


@pytest.fixture
def rafd(make_run, samples):
    def make(split, rate, subjects=67, **info):
        return make_run(
            dict.fromkeys(SETTINGS, rate),
            samples(subjects, EIGHT, each=3),
            settings=SETTINGS,
            split=split,
            shares_subjects=split != "loso",
            **{"dataset": "rafd", "protocol": "frontal"} | info,
        )

    return make


def test_rafd_cells_show_the_papers_segments_under_both_splits(rafd, tmp_path):
    half, most, loso = runs = [
        rafd("sample-holdout:0.5", 0.9),
        rafd("sample-holdout:0.6", 0.8),
        rafd("loso", 0.6),
    ]
    write_report(runs, tmp_path / "report.html")
    page = re.sub("<[^>]+>", " ", (tmp_path / "report.html").read_text("utf-8"))

    def ours(run, method):
        scores = run.metrics[method]
        return f"{100 * scores['accuracy']:.2f} ± {100 * scores['accuracy_std']:.2f}"

    for text in (" ".join(text.split()) for text in (table(runs), page)):
        for start, run, method in [
            ("50% DCT, linear, DOLOBO 86.41 ± 1.34", half, "dct-some"),
            ("40% DCT, linear, TP 87.77 ± 0.22", most, "dct-all"),
            ("40% Haar, rbf, DOBO 94.70 ± 0.62", most, "haar"),
            ("50% Fusion, linear 96.62 (28.86 ms)", half, "fused"),
        ]:
            assert f"{start} {ours(run, method)} 0.25 {ours(loso, method)}" in text
        assert "50% Haar, rbf, TP 95.37 ± 1.82 not run" in text
        assert "Not comparable: ours" not in text


def test_synthetic_or_partial_rafd_is_marked(rafd):
    def comparison(**info):
        return table([rafd("sample-holdout:0.5", 0.9, subjects=4, **info)]).split("RaFD accuracy")[
            1
        ]

    assert "Synthetic data" in comparison(synthetic=True)
    assert "Not comparable with the published figures" in comparison(synthetic=True)
    assert "Not comparable: ours are on 96 samples" in comparison()


@pytest.mark.parametrize(
    ("split", "change"),
    [("loso", {}), ("sample-holdout:0.5", {"protocol": "all"}), ("holdout:0.5", {})],
)
def test_rafd_under_another_protocol_gets_no_published_scores(rafd, split, change):
    assert "Published" not in table([rafd(split, 0.9, subjects=4, **change)])
