import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.linear_model import LogisticRegression
from torch import nn

import fer
from fer.methods.network import NetworkMethod

FAST = {"input": "faces", "methods": ["hog+svm", "dct-softmax"], "settings": {"epochs": 5}}
OWN_CODE = """
from torch import nn

class Net(nn.Sequential):
    def __init__(self, num_classes, side=4):
        layers = nn.AdaptiveAvgPool2d(side), nn.Flatten(), nn.Linear(3 * side**2, num_classes)
        super().__init__(*layers)
"""


def test_the_folder_follows_the_contract_and_its_config_repeats_the_run(face_table, cli, tmp_path):
    words = "--input faces --method hog+svm --method dct-hinge --seeds 2 --set epochs=5 --out a"
    status, out, _ = cli("evaluate", "table", face_table, *words.split())
    assert status == 0 and "dct-hinge" in out
    table = pd.read_csv("a/predictions.csv", dtype={"subject": str})
    assert ",".join(table) == (
        "method,seed,fold,sample,dataset,subject,label,predicted,score_happy,score_neutral,score_sad"
    )
    assert len(table) == 2 * 2 * 24 and set(table["subject"]) == {"000", "001", "002", "003"}
    metrics = json.loads((tmp_path / "a/metrics.json").read_text())
    assert all(scores["uf1"] > 0.9 for scores in metrics.values())
    assert (tmp_path / "a/report.html").exists()
    assert cli("evaluate", "--config", "a/config.yaml", "--out", "b")[0] == 0
    assert (tmp_path / "b/predictions.csv").read_text() == (
        tmp_path / "a/predictions.csv"
    ).read_text()
    assert "already finished" in cli("evaluate", "--config", "b/config.yaml", "--out", "a")[2]


def test_help_and_a_finished_run_need_no_torch(face_table):
    fer.evaluate("table", face_table, out="a", **FAST)
    code = (
        "import sys; from fer.cli.main import main; "
        "assert main('evaluate --config a/config.yaml --out a'.split()) == 0; "
        "assert not {'torch', 'sklearn'} & set(sys.modules); main(['--help'])"
    )
    assert "usage: fer" in subprocess.check_output([sys.executable, "-c", code], text=True)


def test_an_interrupted_run_carries_on(face_table, monkeypatch):
    whole, fitted, fit = fer.evaluate("table", face_table, out="a", **FAST), [], NetworkMethod.fit

    def failing_once(self, inputs, folds):
        fitted.append(folds[0].seed)
        if len(fitted) == 3:
            raise KeyboardInterrupt
        return fit(self, inputs, folds)

    monkeypatch.setattr(NetworkMethod, "fit", failing_once)
    with pytest.raises(KeyboardInterrupt):
        fer.evaluate("table", face_table, out="b", workers=1, **FAST)
    resumed = fer.evaluate("table", face_table, out="b", workers=1, **FAST)
    assert len(fitted) == 5
    pd.testing.assert_frame_equal(resumed.predictions, whole.predictions)


def test_damaged_results_are_mended(face_table, tmp_path):
    fer.evaluate("table", face_table, out="a", **FAST)
    whole = (path := tmp_path / "a/predictions.csv").read_text()
    path.write_text(whole[: len(whole) // 2])
    next((tmp_path / "a/folds").glob("*/dct*/*.json")).write_text("[")
    fer.evaluate("table", face_table, out="a", **FAST)
    assert path.read_text() == whole


def test_other_settings_or_data_neither_reuse_nor_overwrite(face_table, tmp_path):
    first = fer.evaluate("table", face_table, **FAST)
    longer = FAST | {"settings": {"epochs": 6}}
    assert fer.evaluate("table", face_table, **longer).folder != first.folder
    with pytest.raises(fer.UserError, match="--overwrite"):
        fer.evaluate("table", face_table, out=first.folder, **longer)
    image = face_table.with_name("0-happy-0.png")
    Image.open(image).rotate(180).save(image)
    with pytest.raises(fer.UserError, match="--overwrite"):
        fer.evaluate("table", face_table, out=first.folder, **FAST)
    (first.folder / "notes.txt").write_text("mine")
    again = fer.evaluate("table", face_table, out=first.folder, overwrite=True, **FAST)
    assert again.predictions.set_index("sample")["predicted"][image.name].tolist() == ["sad"] * 2
    assert (first.folder / "notes.txt").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--method fusion-sofmax", "Did you mean 'fusion-softmax'"),
        ("--method lpb+svm", "unknown features 'lpb'"),
        ("--method lbp+smv", "Did you mean 'svm'"),
        ("--method lbp+svm --set epochs=3", "unknown setting 'epochs'"),
        ("--method dct-hinge --set epoch=3", "Did you mean 'epochs'"),
        ("--method dct-hinge --set epochs=many", "epochs='many' is not valid"),
        ("--method dct-hinge --set dct-hing.epochs=3", "Did you mean 'dct-hinge'"),
        ("--method ststnet", "needs clips or flow maps"),
        ("--method lbptop+svm", "needs clips"),
        ("--method lbp+svm --device cuda:99", "isn't available"),
        ("--method lbp+svm --from ferplus", "none of these methods can start from a model"),
        ("--method missing.yaml", "no such file"),
        ("--method dct-softmax --set learning_rate=1e38", "diverged"),
    ],
)
def test_mistakes_end_with_status_2_and_a_remedy(face_table, cli, words, message):
    status, out, error = cli("evaluate", "table", face_table, "--input", "faces", *words.split())
    assert (status, out) == (2, "") and message in error


def test_a_key_reaches_every_method_that_has_it_or_the_one_named(face_table):
    settings = {"blocks": 4, "hog+svm.blocks": 3, "epochs": 1}
    info = fer.evaluate("table", face_table, **FAST | {"settings": settings}).info.methods
    assert [info[name].flat_settings["blocks"] for name in FAST["methods"]] == [3, 4]
    assert "epochs" not in info["hog+svm"].settings


def test_all_bad_files_are_named_in_one_go(face_table, cli):
    face_table.with_name("0-sad-0.png").write_bytes(b"")
    (cut := face_table.with_name("1-sad-0.png")).write_bytes(cut.read_bytes()[:900])
    face_table.with_name("2-sad-0.png").unlink()
    words = ["table", face_table, "--input", "faces"]
    status, _, error = cli("evaluate", *words, "--method", "hog+svm")
    problems = " ".join(json.loads(cli("check", *words, "--json")[1])["problems"])
    assert status == 2
    assert all(f"{s}-sad-0.png" in text for s in range(3) for text in (error, problems))
    run = fer.evaluate("table", face_table, skip_unusable=True, **FAST)
    assert run.info.samples == 21 and sum(p.kind == "unusable" for p in run.info.problems) == 3


def test_samples_without_a_face_are_never_dropped_silently(face_table, cli):
    status, _, error = cli("evaluate", "table", face_table, "--method", "hog+svm")
    assert status == 2 and "no face was found" in error and "--input faces" in error


def test_a_copy_under_another_subject_is_reported_and_not_trained_on(face_table):
    shutil.copy(face_table.with_name("0-sad-0.png"), face_table.with_name("1-sad-0.png"))
    found = fer.check("table", face_table, input="faces")
    assert [(p.kind, p.sample) for p in found.problems] == [("duplicate", "1-sad-0.png")]
    folds = fer.evaluate("table", face_table, **FAST).info.folds
    assert [fold.train_samples for fold in folds] == [17, 17, 18, 18]


def test_awkward_corpora(make_table, face_table, tmp_path):
    with pytest.raises(fer.UserError, match="at least two subjects"):
        fer.evaluate("table", make_table(tmp_path / "one", subjects=1), **FAST)
    with pytest.raises(fer.UserError, match="only one class"):
        fer.evaluate("table", make_table(tmp_path / "two", classes=["sad"]), **FAST)
    face_table.write_text(face_table.read_text().replace("sad,000", "rare,000"))
    run = fer.evaluate("table", face_table, **FAST)
    assert any("'rare'" in problem.message for problem in run.info.problems)
    assert len(run.predictions) == 48


def test_a_users_network_and_estimator_work_alike_from_python_and_yaml(face_table, tmp_path, cli):
    (own := tmp_path / "own").mkdir()
    (own / "own_network.py").write_text(OWN_CODE)
    (own / "net.yaml").write_text("network: own_network.Net\nside: 6\nlearning_rate: 1e-1\n")
    (own / "linear.yaml").write_text(
        "features: hog\nclassifier: sklearn.linear_model.LogisticRegression\nC: 5\n"
    )
    words = ["evaluate", "table", face_table, "--input", "faces", "--out", "a"]
    words += ["--method", own / "net.yaml", "--method", own / "linear.yaml"]
    assert cli(*words)[0] == 0

    def network(classes):
        return nn.Sequential(nn.AdaptiveAvgPool2d(6), nn.Flatten(), nn.Linear(108, classes))

    methods = {"net": network, "linear": {"features": "hog", "classifier": LogisticRegression(C=5)}}
    options = {"input": "faces", "settings": {"learning_rate": 0.1}}
    run = fer.evaluate("table", face_table, methods=methods, **options)
    assert all(scores["accuracy"] > 0.9 for scores in run.metrics.values())
    pd.testing.assert_frame_equal(run.predictions, fer.Run.open("a").predictions, check_dtype=False)
    (own / "own_network.py").write_text(OWN_CODE.replace("AvgPool", "MaxPool"))
    assert "--overwrite" in cli(*words)[2]


def test_explanations_find_where_the_class_shows(face_table):
    for path in face_table.parent.glob("*.png"):  # only the mouth tells "sad" from the others
        pixels = np.array(Image.open(path))
        pixels[:30] = pixels[:30] // 100
        Image.fromarray(pixels).save(path)
    face_table.write_text(face_table.read_text().replace(",happy,", ",neutral,"))

    def network(classes):
        return nn.Sequential(
            nn.Conv2d(3, 4, 8, 8), nn.ReLU(), nn.Flatten(), nn.Linear(4 * 36, classes)
        )

    options = {"input": "faces", "settings": {"size": 48}, "explain": True}
    run = fer.evaluate("table", face_table, methods=["hog+svm", network], **options)
    accuracy = run.occlusion.set_index(["method", "segment"])["accuracy"]
    assert accuracy["hog+svm", "none"] == run.metrics["hog+svm"]["accuracy"]
    assert accuracy["hog+svm", "mouth"] < accuracy["hog+svm", "forehead"] == 1
    assert list(run.attention) == ["network"] and run.attention["network"].shape == (2, 28, 28)
