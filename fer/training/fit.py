"""Training one network with Lightning: logs, checkpoints, resuming and DDP."""

import io
import logging
import pickle
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning import Callback, LightningDataModule, LightningModule, Trainer
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.loggers import CSVLogger, Logger, TensorBoardLogger
from lightning.pytorch.plugins import TorchCheckpointIO
from lightning.pytorch.plugins.environments import LightningEnvironment
from torch import Tensor

from fer.core.errors import UserError
from fer.core.files import replacing
from fer.core.method import Fold
from fer.core.progress import log
from fer.training.augment import network_input
from fer.training.batches import RowSource, batch_shape, epoch_plan
from fer.training.module import ExpressionModule
from fer.training.objective import targets_of, uses_bfloat16

CHECKPOINT = "last.ckpt"
_VALIDATION_BATCH = 128


class _TrainingBatches:
    """This process's share of each planned batch. It needs no workers: a batch is one gather."""

    def __init__(self, module: ExpressionModule, data: np.ndarray, fold: Fold) -> None:
        self.module, self.fold = module, fold
        self.source = RowSource(data, module.settings, module.trainer.strategy.root_device)
        self.targets = torch.from_numpy(targets_of(fold, len(module.classes), module.settings))

    def __len__(self) -> int:
        return batch_shape(self.fold, self.module.settings)[0]

    def __iter__(self) -> Iterator[tuple[Tensor, ...]]:
        trainer, rows = self.module.trainer, torch.from_numpy(self.fold.rows)
        share = slice(trainer.global_rank, None, trainer.world_size)
        # Dropout is seeded by the epoch too, so a resumed run ends as an unbroken one does.
        torch.manual_seed(hash((self.fold.seed, trainer.current_epoch, share.start)) % 2**32)
        plan = epoch_plan(self.fold, trainer.current_epoch, self.module.settings)
        for positions, noise in zip(*(torch.from_numpy(p)[:, share] for p in plan), strict=True):
            inputs = network_input(self.source.fetch(rows[positions], noise))
            yield inputs, self.targets[positions], noise


class _ValidationBatches:
    def __init__(self, data: np.ndarray, fold: Fold) -> None:
        self.data, self.fold = data, fold

    def __len__(self) -> int:
        return -(-len(self.fold.rows) // _VALIDATION_BATCH)

    def __iter__(self) -> Iterator[tuple[Tensor, Tensor]]:
        for at in range(0, len(self.fold.rows), _VALIDATION_BATCH):
            part = slice(at, at + _VALIDATION_BATCH)
            rows = torch.from_numpy(np.asarray(self.data)[self.fold.rows[part]])
            yield (
                network_input(rows[:, 0] if rows.ndim == 3 else rows),
                torch.tensor(self.fold.labels[part]),
            )


class _Data(LightningDataModule):
    def __init__(self, module: ExpressionModule, data: np.ndarray, train: Fold, held: Fold) -> None:
        super().__init__()
        self.module, self.data, self.train, self.held = module, data, train, held

    def train_dataloader(self) -> Any:
        return _TrainingBatches(self.module, self.data, self.train)

    def val_dataloader(self) -> Any:
        return _ValidationBatches(self.data, self.held)


class _EpochLine(Callback):
    def on_train_epoch_end(self, trainer: Trainer, _: LightningModule) -> None:
        metrics = trainer.callback_metrics
        shown = [name for name in ("train_loss", "val_accuracy", "val_uf1") if name in metrics]
        if trainer.is_global_zero:
            values = ", ".join(f"{name} {float(metrics[name]):.4f}" for name in shown)
            log.info("epoch %d/%s: %s", trainer.current_epoch + 1, trainer.max_epochs, values)


class _AtomicCheckpoints(TorchCheckpointIO):
    """Lightning's own are written elsewhere and moved, which between disks isn't atomic."""

    def save_checkpoint(self, checkpoint: Any, path: Any, storage_options: Any = None) -> None:
        torch.save(checkpoint, content := io.BytesIO())
        with replacing(Path(path)) as temporary:
            temporary.write_bytes(content.getbuffer())


def _logger(kind: str, folder: Path) -> Logger:
    if kind == "csv":
        return CSVLogger(folder, name="logs", flush_logs_every_n_steps=1)
    try:
        return TensorBoardLogger(folder, name="logs")
    except ModuleNotFoundError:
        raise UserError("TensorBoard isn't installed", "Run: pip install tensorboard") from None


def _resumable(checkpoint: Path) -> Path | None:
    if not checkpoint.exists():
        return None
    try:
        epoch = torch.load(checkpoint, map_location="cpu", weights_only=True)["epoch"]
    except (pickle.UnpicklingError, RuntimeError, EOFError, LookupError, OSError):
        raise UserError(f"{checkpoint} is damaged", "Delete it to train from the start.") from None
    log.info("carrying on after epoch %d, from %s", epoch + 1, checkpoint)
    return checkpoint


def fit_with_lightning(
    module: ExpressionModule,
    data: np.ndarray,
    train: Fold,
    held: Fold,
    folder: Path,
    *,
    device: str,
    devices: int,
    nodes: int,
    logger: str,
) -> bool:
    """Train in place, carrying on from the checkpoint in `folder`; tell whether this is rank 0.

    Args:
        held: Scored after each epoch, for the logs only. The last epoch is the one kept.
    """
    settings, where = module.settings, torch.device(device)
    if batch_shape(train, settings)[1] < 2 * devices * nodes:
        raise UserError(
            "batch_size is shared among the processes, and each needs two samples",
            f"Pass --set batch_size={2 * devices * nodes} or more.",
        )
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    alone = devices * nodes == 1
    trainer = Trainer(
        accelerator=where.type,
        devices=[where.index] if where.index is not None and devices == 1 else devices,
        num_nodes=nodes,
        strategy="auto" if alone else "ddp",
        # Inside a Slurm job, Lightning would otherwise take one process for part of a group.
        plugins=[_AtomicCheckpoints(), *([LightningEnvironment()] if alone else [])],
        precision="bf16-mixed" if uses_bfloat16(settings, where) else "32-true",
        max_epochs=settings.epochs,
        gradient_clip_val=settings.clip_gradient,
        logger=_logger(logger, folder),
        callbacks=[
            _EpochLine(),
            ModelCheckpoint(
                folder, "last", enable_version_counter=False, save_on_train_epoch_end=True
            ),
        ],
        limit_val_batches=None if len(held.rows) else 0,
        num_sanity_val_steps=0,
        log_every_n_steps=1,
        use_distributed_sampler=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="lightning")  # advice on choices made here
        resumed = _resumable(folder / CHECKPOINT)
        trainer.fit(
            module,
            datamodule=_Data(module, data, train, held),
            ckpt_path=resumed,
            weights_only=True,
        )
    return trainer.is_global_zero
