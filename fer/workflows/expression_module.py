"""The Lightning module over any plain network."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from lightning import LightningModule
from torch import Tensor, nn
from torch.nn.functional import one_hot
from torch.optim.lr_scheduler import ReduceLROnPlateau
from torchmetrics import CatMetric

from fer.core.errors import UserError
from fer.core.imports import is_path
from fer.core.modelfile import ModelFile
from fer.core.targets import Classes, Target
from fer.core.views import FLOW, FRAME, View
from fer.methods.bases import open_model
from fer.methods.network_model import NetworkModel, score_map_state
from fer.methods.stored import StoredModel
from fer.models.calling import call_network, has_own_loss, scored_output
from fer.models.spec import spec_of
from fer.training.augment import draw_noise
from fer.training.batch import Batch
from fer.training.checkpoints import description
from fer.training.optimisers import make_optimizer, make_scheduler
from fer.training.score_map import ScoreMap
from fer.training.settings import OWN_LOSS, Objective, TrainingConfig
from fer.training.step import TrainingStep, diverged
from fer.workflows.datamodules import CorpusDataModule
from fer.workflows.describe_plain import describe_plain

Inputs = Tensor | Mapping[str, Tensor]
_STAGES = ("train", "val", "test")


class ExpressionModule(LightningModule):
    """Trains a network under a stock Trainer, with the step that `fer train` runs.

    A batch is (inputs, labels), as the datamodules give it. Each epoch it logs the loss and the
    target's metrics, pooled over the epoch, as `train_`, `val_` and `test_`.

    Args:
        network: Any module. If its class defines `loss(outputs, batch)`, that is minimised.
        classes: The names of its outputs, or a datamodule's `target`.
        training: The loss, optimiser and augmentation. The Trainer decides the epochs.
        label_weights: A weight for each class, or (units, 2) for each unit's absence and presence.
        score_map: From outputs to scores, if that isn't the target's plain link.
        file: Describes the model in checkpoints, which `--from` and `fer export` then read.
    """

    def __init__(
        self,
        network: nn.Module,
        classes: Sequence[str] | Target,
        training: TrainingConfig | None = None,
        *,
        label_weights: np.ndarray | None = None,
        score_map: ScoreMap | None = None,
        file: ModelFile | None = None,
    ) -> None:
        super().__init__()
        self.target = classes if isinstance(classes, Target) else Classes(names=tuple(classes))
        self.network, self.classes, self.file = network, list(self.target.names), file
        loss = OWN_LOSS if has_own_loss(type(network)) else self.target.default_loss
        self.settings = training or TrainingConfig(objective=Objective(loss=loss))
        step = TrainingStep(network, {}, self.target, self.settings).train()
        # In a tuple, so that a checkpoint holds the network's weights once and under its name.
        self._parts = (step, score_map or ScoreMap(self.target))
        if isinstance(step.named_loss, nn.Module):
            self.named_loss = step.named_loss
        weights = (
            None if label_weights is None else torch.tensor(label_weights, dtype=torch.float32)
        )
        self.register_buffer("label_weights", weights, persistent=False)
        # Looking for NaN would make each step wait for a GPU.
        self.seen = nn.ModuleDict({f"{stage}_rows": CatMetric("disable") for stage in _STAGES})
        self._shapes: dict[str, tuple[int, ...]] = {}

    @classmethod
    def load_from_checkpoint(  # type: ignore[override]
        cls,
        checkpoint_path: Path | str,
        map_location: Any = None,
        *,
        method: Any = None,
        **arguments: Any,
    ) -> Self:
        """Rebuild a module from its checkpoint, or from one that `fer train` wrote.

        Args:
            method: Your own network, if it has one, as `fer.train` takes it. A checkpoint never
                makes fer import code.
            arguments: Those of the constructor, such as a `network` to load the weights into.
        """
        if "network" not in arguments:
            stored = StoredModel.open(checkpoint_path, method=method)
            model = stored.model
            assert isinstance(model, NetworkModel)
            training, file = model.config.training, open_model(checkpoint_path)
            named = (
                training.objective.loss,
                training.optimisation.optimizer,
                training.optimisation.schedule,
            )
            for path in (
                () if method else (n for n in named if is_path(n) and not n.startswith("torch."))
            ):
                raise UserError(
                    f"{checkpoint_path} was trained with '{path}'",
                    "Pass its network, or its method.",
                )
            found = {"network": model.network, "training": training, "score_map": model.score_map}
            arguments = found | {"file": replace(file, state={})} | arguments
        if "classes" not in arguments:
            arguments["classes"] = open_model(checkpoint_path).info.target
        arguments["weights_only"] = True
        return super().load_from_checkpoint(checkpoint_path, map_location, **arguments)

    @property
    def _data(self) -> CorpusDataModule | None:
        data = getattr(self._trainer, "datamodule", None)
        return data if isinstance(data, CorpusDataModule) else None

    def setup(self, stage: str) -> None:
        if self._data:
            self._data.annotated = self.settings.objective.loss == OWN_LOSS

    def teardown(self, stage: str) -> None:
        if self._data:
            self._data.annotated = False

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self._parts[0].train(mode)
        return self

    def forward(self, inputs: Inputs) -> Any:
        return call_network(self.network, _by_name(inputs))

    def _views(self, inputs: Mapping[str, Tensor]) -> dict[str, View]:
        """Flow mirrors differently from an image, so the step must know which it has."""
        if self.file:
            known = [recipe.view for recipe in self.file.info.preparation]
        elif self._data:
            known = [recipe.view for recipe in self._data.inputs.views.values()]
        else:
            names = spec_of(self.network).views or inputs
            known = [FLOW if name.startswith("flow") else FRAME for name in names]
        return dict(zip(inputs, known, strict=False))

    def _batch(
        self, inputs: Inputs, labels: Tensor, more: Mapping[str, Tensor] | None = None
    ) -> Batch:
        score_map, table = self._parts[1].to(labels.device), self.label_weights
        weights = torch.ones(len(labels), device=labels.device)
        if self.target.link == "softmax":
            targets = one_hot(labels, len(self.classes)).float() if labels.ndim == 1 else labels
            labels = targets.argmax(1)
            weights = weights if table is None else table[labels]  # type: ignore[index]
        elif self.target.link == "sigmoid":
            targets = labels = labels.float()
            weights = weights if table is None else torch.lerp(table[:, 0], table[:, 1], labels)  # type: ignore[index]
        else:
            targets = (labels - score_map.offset) / score_map.scale
        return Batch.of(
            _by_name(inputs),
            {"labels": labels, "targets": targets, "weights": weights, **(more or {})},
        )

    def _step(self, stage: str, batch: Batch) -> Tensor:
        step, score_map = self._parts
        outputs, loss = step(batch)
        rows = torch.column_stack([score_map(outputs), batch.labels.to(outputs.dtype)])
        self.seen[f"{stage}_rows"].update(rows.nan_to_num())  # type: ignore[operator]
        self.log(
            f"{stage}_loss",
            loss,
            on_step=False,
            on_epoch=True,
            batch_size=len(batch),
            sync_dist=True,
        )
        return loss

    def training_step(self, batch: Sequence[Any], _: int) -> Tensor:
        plain, step = self._batch(*batch), self._parts[0]
        step.views = self._views(plain.inputs)
        self._shapes = {name: tuple(values.shape[1:]) for name, values in plain.inputs.items()}
        random = np.random.default_rng(int(torch.randint(2**31, ())))
        noise = draw_noise(random, (len(plain),), self.settings.objective.mixup)
        moved = torch.from_numpy(noise).to(self.device, non_blocking=self.on_gpu)
        return self._step("train", step.augment(plain, moved))

    def validation_step(self, batch: Sequence[Any], _: int) -> None:
        self._step("val", self._batch(*batch))

    def test_step(self, batch: Sequence[Any], _: int) -> None:
        self._step("test", self._batch(*batch))

    def predict_step(self, batch: Sequence[Any], _: int) -> Tensor:
        outputs = scored_output(self(batch[0])).float()
        return self._parts[1].to(outputs.device)(outputs)

    def _log_scores(self, stage: str) -> None:
        seen: Any = self.seen[f"{stage}_rows"]
        scores, labels = np.split(seen.compute().cpu().numpy(), [len(self.classes)], axis=1)
        seen.reset()
        labels = labels[:, 0].astype(int) if self.target.link == "softmax" else labels
        measured = self.target.measure(labels, scores)
        for name in self.target.headings:
            self.log(f"{stage}_{name}", measured[name], sync_dist=True)

    def on_train_epoch_end(self) -> None:
        if not all(weight.isfinite().all() for weight in self.parameters()):
            raise diverged(self.current_epoch)
        self._log_scores("train")

    def on_validation_epoch_end(self) -> None:
        self._log_scores("val")

    def on_test_epoch_end(self) -> None:
        self._log_scores("test")

    def configure_optimizers(self) -> Any:
        settings, trainer = self.settings.optimisation, self.trainer
        # Lightning refuses to clip gradients for a fused optimiser under mixed precision.
        fused, backbone = not trainer.gradient_clip_val, spec_of(self.network).backbone
        optimizer = make_optimizer(self._parts[0].named_parameters(), settings, backbone, fused)
        steps = trainer.estimated_stepping_batches
        if not 0 < steps < np.inf:  # training without an end has no schedule
            return optimizer
        scheduler = make_scheduler(optimizer, settings, int(steps), max(trainer.max_epochs or 1, 1))
        watch = {"monitor": "train_loss"} if isinstance(scheduler, ReduceLROnPlateau) else {}
        schedule = {"scheduler": scheduler, "interval": settings.schedule_interval, **watch}
        return {"optimizer": optimizer, "lr_scheduler": schedule}

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        if self.file is None:
            self.file = describe_plain(
                self.network, self.target, self.settings, self._data, self._shapes
            )
        if self.file is not None:
            state = score_map_state(self._parts[1])
            checkpoint["fer"] = description(replace(self.file, state=state))


def _by_name(inputs: Inputs) -> dict[str, Tensor]:
    return dict(inputs) if isinstance(inputs, Mapping) else {"inputs": inputs}
