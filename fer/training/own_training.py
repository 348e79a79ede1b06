"""A user's Lightning module, trained by a Trainer through its own steps and optimisers."""

import warnings
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from fer.core.errors import UserError
from fer.core.method import Cluster
from fer.models.calling import lightning_base, overrides
from fer.training.checkpoints import write_checkpoint
from fer.training.cluster import environment_plugins, quieten_lightning, share_statistics
from fer.training.feed import labelled, on_device
from fer.training.groups import feed_for
from fer.training.journal import Journal
from fer.training.kernels import exact_kernels
from fer.training.sources import Fetcher, scoring_batches
from fer.training.step import diverged, uses_bfloat16
from fer.training.trainee import Trainee

Pair = tuple[Tensor | dict[str, Tensor], Tensor]


def as_pair(inputs: dict[str, Tensor], labels: Tensor) -> Pair:
    """Return a batch as Lightning modules get it: one input is a tensor, and several are a dict."""
    return (next(iter(inputs.values())) if len(inputs) == 1 else inputs), labels


class _TrainingPairs:
    """The feed's batches, augmented. They need no loader workers, because a batch is one gather."""

    def __init__(self, trainee: Trainee, cluster: Cluster) -> None:
        step, device = trainee.step, trainee.score_map.scale.device
        fetcher = Fetcher(trainee.sources, step.config.augmentation, device)
        self.step, self.feed = step, feed_for([trainee], fetcher, cluster)

    def __len__(self) -> int:
        return self.feed.steps

    def __iter__(self) -> Iterator[Pair]:
        epoch = self.step.network.current_epoch
        self.feed.seed_dropout(epoch)  # type: ignore[arg-type]
        for batch in self.feed.each_batch(self.step, epoch):  # type: ignore[arg-type]
            yield as_pair({k: v[0].contiguous() for k, v in batch.inputs.items()}, batch.labels[0])


class _HeldOutPairs:
    def __init__(self, trainee: Trainee) -> None:
        self.trainee = trainee

    def __iter__(self) -> Iterator[Pair]:
        trainee, device = self.trainee, self.trainee.score_map.scale.device
        assert trainee.held is not None
        labels = labelled(trainee.held, trainee.score_map, trainee.step.config)["labels"]
        for inputs in scoring_batches(trainee.sources, trainee.held.rows, device):
            count = len(next(iter(inputs.values())))
            yield as_pair(inputs, on_device(labels[:count], device, torch.float32))
            labels = labels[count:]


def _recorder(
    package: ModuleType, trainee: Trainee, cluster: Cluster, journal: Journal | None
) -> Any:
    """Return the callback that measures each epoch, from the module's own Lightning package."""
    losses: list[Tensor] = []

    class Recorder(package.Callback):  # type: ignore[name-defined]
        def on_train_batch_end(self, _: Any, __: Any, outputs: Any, *___: Any) -> None:
            if outputs and "loss" in outputs:
                losses.append(outputs["loss"].detach().float())

        def on_train_epoch_end(self, trainer: Any, module: Any) -> None:
            if not all(weight.isfinite().all() for weight in module.parameters()):
                raise diverged(trainer.current_epoch)
            measured = {name: float(value) for name, value in trainer.callback_metrics.items()}
            if losses:
                measured["train_loss"] = float(torch.stack(losses).mean())
                losses.clear()
            share_statistics(module, cluster)
            trainee.end_epoch(measured)
            trainer.should_stop |= trainee.stopped
            if journal:
                journal.log_epoch()

        def on_save_checkpoint(self, _: Any, __: Any, checkpoint: dict[str, Any]) -> None:
            checkpoint |= journal.additions("") if journal else {}

    return Recorder()


def _checkpointing(package: ModuleType, journal: Journal) -> tuple[Any, Any]:
    class Atomic(package.plugins.TorchCheckpointIO):  # type: ignore[name-defined]
        """Lightning's own are written elsewhere and moved, which between disks isn't atomic."""

        def save_checkpoint(self, checkpoint: Any, path: Any, storage_options: Any = None) -> None:
            write_checkpoint(checkpoint, Path(path))

    options = {"enable_version_counter": False, "save_on_train_epoch_end": True}
    folder, name = journal.path.parent, journal.path.stem
    return package.callbacks.ModelCheckpoint(folder, name, **options), Atomic()


def train_own_module(trainee: Trainee, cluster: Cluster, journal: Journal | None) -> None:
    """Train in place. Its `validation_step` runs on the held-out subjects, if there are any."""
    module, config, device = trainee.network, trainee.step.config, trainee.score_map.scale.device
    base = lightning_base(type(module))
    assert base is not None
    package = import_module(base.__module__.removesuffix(".core.module"))
    quieten_lightning()
    callbacks = [_recorder(package, trainee, cluster, journal)]
    plugins = environment_plugins(cluster)
    if package.__name__ == "pytorch_lightning":  # it takes only its own copies of the classes
        plugins = [package.plugins.environments.LightningEnvironment() for _ in plugins]
    if journal:
        callback, plugin = _checkpointing(package, journal)
        callbacks, plugins = [*callbacks, callback], [*plugins, plugin]
    resumed = journal.path if journal and journal.earlier() else None
    validates = trainee.held is not None and overrides(type(module), "validation_step")
    alone = cluster.size == 1
    trainer = package.Trainer(
        accelerator=device.type,
        devices=[device.index] if alone and device.index is not None else cluster.devices,
        num_nodes=cluster.nodes,
        strategy="auto" if alone else "ddp_find_unused_parameters_true",
        plugins=plugins,
        callbacks=callbacks,
        precision="bf16-mixed" if uses_bfloat16(config.execution, device) else "32-true",
        max_epochs=config.budget.epochs,
        gradient_clip_val=config.budget.clip_gradient,
        limit_val_batches=None if validates else 0,
        num_sanity_val_steps=0,
        logger=False,
        enable_checkpointing=journal is not None,
        enable_progress_bar=False,
        enable_model_summary=False,
        use_distributed_sampler=False,
    )
    held = _HeldOutPairs(trainee) if validates else None
    try:
        with warnings.catch_warnings(), exact_kernels(device):
            warnings.filterwarnings("ignore", module=".*lightning")  # advice on choices made here
            if not trainee.stopped:
                pairs = _TrainingPairs(trainee, cluster)
                trainer.fit(
                    trainee.step.train().network, pairs, held, ckpt_path=resumed, weights_only=True
                )
            elif journal and (saved := journal.earlier()):
                module.load_state_dict(saved["state_dict"])
    except package.utilities.exceptions.MisconfigurationException as error:
        raise UserError(f"Lightning can't train {type(module).__name__}", str(error)) from error
    module.trainer = None  # type: ignore[assignment]
    module.to(device)
    if journal:
        journal.close()
