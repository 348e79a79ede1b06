"""Lightning on a GPU: a user's module in our commands, and our module under a stock Trainer."""

import numpy as np
import pytest
import torch
from lightning import LightningModule, Trainer
from torch import nn
from torch.nn.functional import cross_entropy
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import fer

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
LABELS = np.tile([0, 0, 1, 1, 2, 2], 3)


class Own(LightningModule):
    def __init__(self, num_classes):
        super().__init__()
        self.layers = nn.Sequential(nn.Conv2d(3, 4, 8, 8), nn.Flatten(), nn.Linear(64, num_classes))

    def forward(self, faces):
        return self.layers(faces - 0.4)

    def training_step(self, batch, _):
        outputs = self(batch[0])
        assert outputs.is_cuda and outputs.dtype == torch.bfloat16
        return cross_entropy(outputs, batch[1])

    def validation_step(self, batch, _):
        self.log("val_loss", cross_entropy(self(batch[0]), batch[1]))

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), 0.02)


@pytest.mark.parametrize("gpus", [2, 1])
def test_a_users_lightning_module(gpus, evaluate, train, stills):
    method, device = {"network": Own, "size": 32, "epochs": 6}, f"cuda:{gpus - 1}"
    if gpus == 1:
        assert (evaluate(method).argmax(1) == LABELS).all()
        return
    model = train(method | {"keep": "best"}, device=device)
    found = fer.load(model, device=device, method=method).predict(stills, "faces")
    assert (found.filter(like="score_").to_numpy().argmax(1) == LABELS).all()


def stock_trainer(epochs, **options):
    quiet = {"enable_progress_bar": False, "enable_model_summary": False, "logger": False}
    return Trainer(accelerator="cuda", devices=1, max_epochs=epochs, **quiet, **options)


@pytest.mark.parametrize("precision", ["32-true", "bf16-mixed"])
def test_our_module_under_a_stock_trainer(stills, precision):
    data = fer.CorpusDataModule("table", stills, input="faces", size=32, batch_size=3)
    module = fer.lightning_module("dct-softmax", data, hidden=8, learning_rate=0.03, rotate=5)
    trainer = stock_trainer(6, precision=precision)
    trainer.fit(module, data)
    assert trainer.test(module, data, verbose=False)[0]["test_accuracy"] == 1
    best = trainer.checkpoint_callback.best_model_path
    assert fer.ExpressionModule.load_from_checkpoint(best, "cpu").classes == list(data.classes)


class WithoutFloat64(TorchDispatchMode):
    """Refuses what Apple's GPUs refuse."""

    def __torch_dispatch__(self, operation, _, arguments=(), keywords=None):
        result = operation(*arguments, **keywords or {})
        for one in tree_leaves(result):
            if isinstance(one, torch.Tensor) and one.is_cuda and one.dtype == torch.float64:
                raise TypeError(f"{operation} made float64 on the device")
        return result


@pytest.mark.parametrize("target", ["label", "action-units", "valence"])
def test_a_stock_trainer_needs_no_float64_on_the_device(stills, monkeypatch, target):
    data = fer.CorpusDataModule("table", stills, input="faces", size=32, target=target)
    keys = {"branches": ["dct", "lbp"], "binarise": "otsu", "shift": 0.02, "mixup": 0.2}
    module = fer.lightning_module("dct-softmax", data, **keys)
    monkeypatch.setattr(torch.Tensor, "is_mps", property(lambda tensor: tensor.is_cuda))
    with WithoutFloat64():
        (trainer := stock_trainer(1, enable_checkpointing=False)).fit(module, data)
    assert trainer.callback_metrics["val_loss"].isfinite()
