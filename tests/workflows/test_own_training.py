"""A researcher's own inputs, loss and training, in `evaluate` and `train` alike."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from lightning import LightningModule, Trainer
from lightning.pytorch.loggers import CSVLogger
from PIL import Image
from torch import nn
from torch.nn.functional import cross_entropy

import fer
from fer.core.modelfile import ModelFile

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
SMALL = {"size": 16, "epochs": 12, "batch_size": 8, "learning_rate": 0.02}
BATCHES = []


class TwoStream(nn.Module):
    """Its auxiliary head is registered last, and is as wide as its classifier."""

    def __init__(self, num_classes):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(2 * 3 * 16 * 16, 8), nn.BatchNorm1d(8))
        self.classifier, self.auxiliary = nn.Linear(8, num_classes), nn.Linear(8, num_classes)

    def forward(self, apex, depth):
        embedding = self.body(torch.cat([apex, depth], 1).flatten(1))
        return self.classifier(embedding), self.auxiliary(embedding)

    def loss(self, outputs, batch):
        BATCHES.append(batch)
        return sum(cross_entropy(one, batch.labels) for one in outputs)


class Contrary(LightningModule):
    """Learns the next class, which only its own training step could teach it."""

    def __init__(self, num_classes):
        super().__init__()
        self.layer = nn.Linear(3 * 16 * 16, num_classes)

    def forward(self, faces):
        return self.layer(faces.flatten(1) - 0.35)

    def training_step(self, batch, _):
        faces, labels = batch
        return cross_entropy(self(faces), (labels + 1) % 3)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.2)


def plain(num_classes):
    return nn.Sequential(nn.Flatten(), nn.Linear(3 * 16 * 16, num_classes))


@pytest.fixture
def two_views(face_table):
    """The table with a `depth` view that is the same picture, and action units on some rows."""
    table = pd.read_csv(face_table, dtype=str)
    units = np.where(table["label"] == "happy", "6+12", np.where(table["label"] == "sad", "4", ""))
    table.assign(**{"path depth": table["path"], "action_units": units}).to_csv(
        face_table, index=False
    )
    return face_table


def evaluate(table, method, **options):
    return fer.evaluate("table", table, input="faces", methods={"m": method}, workers=1, **options)


def train(table, method, out="m.safetensors", **options):
    return fer.train("table", table, input="faces", method=method, out=out, **options)


def test_views_change_alike_and_the_loss_sees_only_training_rows(two_views):
    BATCHES.clear()
    run = evaluate(two_views, {"network": TwoStream, **SMALL, "rotate": 10, "brightness": 0.2})
    assert (
        run.metrics["m"]["uf1"] > 0.9 and run.info.methods["m"].flat_settings["loss"] == "network"
    )
    assert all(batch.inputs["apex"].equal(batch.inputs["depth"]) for batch in BATCHES)
    assert {int(subject) for batch in BATCHES for subject in batch.subjects} == {0, 1, 2}
    for batch in BATCHES:
        assert batch.action_units[:, 8].bool().equal(batch.labels == 0)  # AU12, of `happy`
        assert batch.has_action_units[batch.labels != 1].all()


def test_the_classifier_is_the_layer_that_is_scored(two_views, make_table):
    first = ModelFile.open(train(two_views, {"network": TwoStream, **SMALL})).state
    table = pd.read_csv(two_views, dtype=str).replace({"label": {"happy": "zany"}})
    table.to_csv(two_views, index=False)
    keys = {"network": TwoStream, **SMALL, "freeze": "all", "learning_rate": 1e-4, "epochs": 1}
    tuned = ModelFile.open(
        train(two_views, keys, "n.safetensors", start_from="m.safetensors")
    ).state
    changed = {key for key in first if not np.array_equal(first[key], tuned[key])}
    assert changed == {"classifier.weight", "classifier.bias"}
    # `neutral` and `sad` were rows 1 and 2, and are now rows 0 and 1.
    np.testing.assert_allclose(
        tuned["classifier.weight"][:2], first["classifier.weight"][1:], atol=1e-3
    )


def test_a_lightning_modules_own_steps_are_run(face_table):
    keys = {"network": Contrary, "size": 16, "epochs": 6}
    table = evaluate(face_table, keys, split="kfold:2").predictions
    assert (
        table["predicted"]
        == table["label"].map({"happy": "neutral", "neutral": "sad", "sad": "happy"})
    ).all()
    model = fer.load(train(face_table, keys), method=keys)
    assert model.predict(face_table.parent / "0-happy-0.png", "faces")["predicted"][0] == "neutral"
    with pytest.raises(fer.UserError, match="learning_rate"):
        evaluate(face_table, keys | {"learning_rate": 0.1})


@pytest.mark.parametrize(
    "keys",
    [
        {"network": plain, "rotate": 5, "mixup": 0.2},
        {"extends": "dct-hinge", "dropout": 0.3, "keep": "best"},
    ],
)
def test_train_and_a_fold_reach_the_same_weights_from_the_same_rows(face_table, keys):
    run = evaluate(face_table, SMALL | keys, split="kfold:2", keep_weights=True)
    fold = ModelFile.open(run.folder / "weights/m/seed0-0.safetensors").state
    trained = ModelFile.open(train(face_table, SMALL | keys, split="kfold:2")).state
    assert fold.keys() == trained.keys()
    assert all(np.array_equal(fold[key], trained[key]) for key in fold)


def test_a_kept_model_gives_its_folds_scores_and_knows_its_subjects(face_table):
    run = evaluate(
        face_table, {"extends": "dct-softmax", "epochs": 3}, keep_weights=True, out="run"
    )
    row = run.predictions.iloc[0]
    model = fer.load(f"run/weights/m/seed0-{row['fold']}.safetensors")
    found = (
        model.predict(face_table.parent / "0-happy-0.png", "faces").filter(like="score_").iloc[0]
    )
    assert found.tolist() == pytest.approx(row.filter(like="score_").tolist(), abs=1e-5)
    assert model.info.training_subjects == ["corpus/001", "corpus/002", "corpus/003"]
    evaluate(face_table, "pixels+svm", out="run", overwrite=True)
    assert not Path("run/weights").exists()


def test_a_search_chooses_in_each_fold_and_a_model_file_holds_the_choice(face_table):
    keys = {"network": plain, **SMALL, "search": {"learning_rate": [1e-9, 0.01]}}
    run = evaluate(face_table, keys)
    assert run.info.methods["m"].chosen == {"learning_rate": {"0.01": 4}}
    assert "learning_rate" in (run.folder / "report.html").read_text("utf-8")
    stored = ModelFile.open(train(face_table, keys)).info.architecture
    assert stored["training"]["optimisation"]["learning_rate"] == 0.01
    assert not evaluate(face_table, keys, settings={"learning_rate": 0.1}).info.methods["m"].chosen


def test_stopping_early_keeps_the_best_epoch_of_held_out_subjects(face_table):
    keys = {
        "network": plain,
        **SMALL,
        "epochs": 40,
        "learning_rate": 1,
        "keep": "best",
        "patience": 3,
        "monitor": "loss",
    }
    run = evaluate(face_table, keys, split="holdout:0.25", logger="csv")
    (log,) = (pd.read_csv(path) for path in run.folder.glob("logs/*/*/metrics.csv"))
    best = int(log["holdout_loss"].idxmin())
    assert run.info.methods["m"].chosen == {"epoch": {str(best + 1): 1}}
    assert len(log) == best + 4 < 40


def test_a_logger_object_receives_every_fold(face_table, tmp_path):
    logger = CSVLogger(tmp_path / "logs")
    evaluate(face_table, {"network": plain, **SMALL, "epochs": 2}, split="kfold:2", logger=logger)
    assert pd.read_csv(Path(logger.log_dir, "metrics.csv")).filter(
        like="train_loss"
    ).count().tolist() == [2, 2]


def test_pretraining_leaves_out_the_test_subject_under_any_name(
    face_table, make_table, monkeypatch
):
    """Subject 000 recurs by id, and 001 as recompressed copies under another id."""
    second = make_table(Path("second"), subjects=1, seed=1)
    lines = second.read_text().splitlines()
    for take, label in enumerate(("happy", "neutral", "sad")):
        Image.open(face_table.parent / f"1-{label}-0.png").save(
            f"second/copy{take}.jpg", quality=95
        )
        Image.effect_noise((48, 48), 40 + take).save(f"second/other{take}.png")
        lines += [f"copy{take}.jpg,{label},alias", f"other{take}.png,{label},stranger"]
    second.write_text("\n".join(lines))
    from fer.methods.network import NetworkMethod

    start, used = NetworkMethod.start, []

    def watch(self, inputs, fold, pretrained=None):
        if not self.config.start.pretrain:
            used.append({name.rpartition("/")[2] for name in fold.subjects})
        return start(self, inputs, fold, pretrained)

    monkeypatch.setattr(NetworkMethod, "start", watch)
    keys = {"network": plain, **SMALL, "epochs": 1, "pretrain": second, "pretrain_epochs": 5}
    first = evaluate(face_table, keys)
    assert used == [{"000", "alias", "stranger"}, {"alias", "stranger"}, {"000", "stranger"}]
    assert "second/stranger" in ModelFile.open(train(face_table, keys)).info.training_subjects
    Image.effect_noise((48, 48), 9).save("second/other0.png")
    assert evaluate(face_table, keys).folder != first.folder


@pytest.mark.parametrize(
    "wrap",
    [
        lambda state: state,
        lambda state: {"state_dict": {f"module.{k}": v for k, v in state.items()}},
    ],
)
def test_starting_from_a_plain_state_dict(face_table, wrap):
    network = plain(3)
    torch.save(wrap(network.state_dict()), "weights.pt")
    keys = {"network": plain, **SMALL, "learning_rate": 1e-9}
    state = ModelFile.open(train(face_table, keys, start_from="weights.pt")).state
    np.testing.assert_allclose(state["1.weight"], network[1].weight.detach(), atol=1e-6)
    with pytest.raises(fer.UserError, match="don't fit"):
        train(face_table, "dct-hinge", "n.safetensors", start_from="weights.pt")


def fitted(module, data):
    trainer = Trainer(
        accelerator="cpu",
        max_epochs=2,
        logger=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    trainer.fit(module, data)
    return trainer.checkpoint_callback.best_model_path


def test_checkpoints_load_start_and_export(face_table):
    data = fer.CorpusDataModule("table", face_table, input="faces", size=16)
    faces = next(iter(data.test_dataloader()))[0]
    built_in = fer.lightning_module("dct-softmax", data)
    loaded = fer.ExpressionModule.load_from_checkpoint(fitted(built_in, data))
    torch.testing.assert_close(loaded.eval()(faces), built_in.eval()(faces))

    own = fer.ExpressionModule(plain(3), data.classes)
    checkpoint = fitted(own, data)
    with pytest.raises(fer.UserError, match="isn't built in"):
        fer.export(checkpoint, "own.onnx")
    exported = fer.load(fer.export(checkpoint, "own.onnx", method=plain))
    found = exported.predict(face_table.parent / "0-happy-0.png", "faces").filter(like="score_")
    np.testing.assert_allclose(found.iloc[0], own(faces).softmax(1)[0].detach(), atol=1e-4)
    assert train(face_table, {"network": plain, **SMALL}, start_from=checkpoint).exists()
    assert fer.ExpressionModule.load_from_checkpoint(checkpoint, network=plain(3))(faces).equal(
        own(faces)
    )


def test_a_stock_trainer_gives_an_own_loss_its_views_and_subjects(two_views):
    BATCHES.clear()
    data = fer.CorpusDataModule(
        "table", two_views, input="faces", size=16, views=["apex", "depth"], validation=0
    )
    fitted(fer.lightning_module(TwoStream, data), data)
    assert set(BATCHES[0].subjects.tolist()) == {0, 1, 2} and set(BATCHES[0].inputs) == {
        "apex",
        "depth",
    }
    assert len(next(iter(data.train_dataloader()))) == 2


class Lazy(nn.Module):
    def __init__(self, num_classes):
        super().__init__()
        self.layer = nn.LazyLinear(num_classes)

    def forward(self, faces):
        return {"logits": self.layer(faces.flatten(1)), "other": faces}


@pytest.mark.parametrize("network", [Lazy, lambda **keys: plain(**keys)], ids=["lazy", "kwargs"])
def test_lazy_layers_dict_outputs_and_keyword_builders(face_table, network):
    run = evaluate(face_table, {"network": network, **SMALL, "stack": 2}, split="kfold:2")
    assert run.metrics["m"]["uf1"] > 0.9
    assert (run.info.methods["m"].parameters, run.info.methods["m"].multiply_adds) == (2307, 2304)


def test_a_runs_config_finds_the_code_that_lay_beside_its_method(face_table):
    Path("lab").mkdir()
    Path("lab/lab_classifiers.py").write_text("from sklearn.naive_bayes import GaussianNB as Mine")
    Path("lab/mine.yaml").write_text("classifier: lab_classifiers.Mine")
    run = evaluate(face_table, "lab/mine.yaml")
    command = [sys.executable, "-m", "fer", "evaluate", "--config", run.folder / "config.yaml"]
    assert (
        "already finished"
        in subprocess.run(command, capture_output=True, text=True, check=True).stderr
    )
