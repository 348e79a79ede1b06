"""The Lightning module over any plain network."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from lightning import LightningModule
from torch import Tensor, nn
from torchmetrics import MetricCollection
from torchmetrics.classification import MulticlassConfusionMatrix

from fer.core.modelfile import ModelInfo
from fer.evaluation.metrics import scores
from fer.training.augment import NOISE_WIDTH, augment
from fer.training.objective import diverged, losses, make_optimizer, rate_factor
from fer.training.settings import TrainSettings


class ExpressionModule(LightningModule):
    """Trains a network with the loss, optimiser and augmentation of the fast fold trainer.

    A batch is (inputs, targets), with channels-first inputs and class indices or shares. Each epoch
    it logs loss, accuracy, UF1 and UAR, pooled over the epoch, as `train_`, `val_` and `test_`.

    Args:
        flow: Whether the inputs are flow maps, which mirror differently from images.
        class_weights: Scale the loss of samples that come with a class index.
        info, seen: Go into checkpoints, so that `--from` can start from one.
    """

    def __init__(
        self,
        network: nn.Module,
        classes: Sequence[str],
        settings: TrainSettings | None = None,
        flow: bool = False,
        class_weights: np.ndarray | None = None,
        info: ModelInfo | None = None,
        seen: np.ndarray | None = None,
    ) -> None:
        super().__init__()
        self.network, self.classes, self.flow = network.train(), list(classes), flow
        self.settings, self.info, self.seen = settings or TrainSettings(), info, seen
        weights = np.ones(len(classes)) if class_weights is None else class_weights
        self.register_buffer("one_hot", torch.tensor(weights).float().diag(), persistent=False)
        self.counts = MetricCollection(
            {
                f"{stage}_counts": MulticlassConfusionMatrix(len(classes), validate_args=False)
                for stage in ("train", "val", "test")
            },
            compute_groups=False,
        )

    def forward(self, inputs: Tensor) -> Tensor:
        return self.network(inputs)

    def _step(self, stage: str, inputs: Tensor, targets: Tensor) -> Tensor:
        if targets.ndim == 1:
            targets = self.get_buffer("one_hot")[targets]
        outputs = self(inputs)
        loss = losses(outputs, targets, self.settings).mean()
        self.counts[f"{stage}_counts"].update(outputs.argmax(1), targets.argmax(1))
        self.log(
            f"{stage}_loss",
            loss,
            on_step=False,
            on_epoch=True,
            batch_size=len(inputs),
            sync_dist=True,
        )
        return loss

    def training_step(self, batch: Sequence[Tensor], _: int) -> Tensor:
        inputs, targets, *planned = batch
        if planned:
            noise = planned[0]
        else:
            noise = torch.rand(len(inputs), NOISE_WIDTH, device=inputs.device) * 2 - 1
        with torch.autocast(inputs.device.type, enabled=False):  # bfloat16 would blur a warp
            inputs = augment(inputs, noise, self.settings, self.flow)
        return self._step("train", inputs, targets)

    def validation_step(self, batch: Sequence[Tensor], _: int) -> None:
        self._step("val", batch[0], batch[1])

    def test_step(self, batch: Sequence[Tensor], _: int) -> None:
        self._step("test", batch[0], batch[1])

    def predict_step(self, batch: Sequence[Tensor], _: int) -> Tensor:
        return self(batch[0]).float().softmax(-1)

    def _log_scores(self, stage: str) -> None:
        counts = self.counts[f"{stage}_counts"]
        pooled = scores(counts.compute().cpu().numpy())
        counts.reset()
        for name in ("accuracy", "uf1", "uar"):
            self.log(f"{stage}_{name}", float(pooled[name]), sync_dist=True)

    def on_train_epoch_end(self) -> None:
        self._log_scores("train")
        if not all(weight.isfinite().all() for weight in self.parameters()):
            raise diverged(self.current_epoch)

    def on_validation_epoch_end(self) -> None:
        self._log_scores("val")

    def on_test_epoch_end(self) -> None:
        self._log_scores("test")

    def configure_optimizers(self) -> Any:
        # Lightning refuses to clip gradients for a fused optimiser under mixed precision.
        fused = not self.trainer.gradient_clip_val
        optimizer = make_optimizer(self.network.named_parameters(), self.settings, fused=fused)
        steps = self.trainer.estimated_stepping_batches
        if not 0 < steps < np.inf:  # training without an end has no schedule
            return optimizer
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimizer, lambda step: rate_factor(step, int(steps), self.settings)
        )
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        if self.info is not None and self.seen is not None:
            seen = torch.tensor(self.seen.view(np.int64))
            checkpoint["fer"] = {"info": json.dumps(self.info.to_metadata()), "seen": seen}
