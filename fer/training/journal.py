"""What `fer train` keeps of one network's training: logs, and a checkpoint to resume from."""

import time
from importlib.metadata import version
from typing import Any

import torch
from torch import distributed

from fer.core.method import Cluster, Session
from fer.core.modelfile import ModelFile
from fer.core.progress import log
from fer.core.settings import flattened
from fer.training.checkpoints import (
    CHECKPOINT,
    NETWORK,
    description,
    read_checkpoint,
    write_checkpoint,
)
from fer.training.loggers import make_logger
from fer.training.trainee import Trainee
from fer.training.trainer import FoldTrainer

# A GPU can finish an epoch sooner than a large checkpoint is written. So a checkpoint is followed
# by a pause of one second for each so many bytes that it has.
_BYTES_PER_SECOND = 10 << 20


class Journal:
    """Only the first process of a cluster writes.

    Args:
        file: Describes the model, so that `--from` and `fer export` can read the checkpoint.
    """

    def __init__(
        self, session: Session, trainee: Trainee, file: ModelFile, cluster: Cluster
    ) -> None:
        self.session, self.trainee, self.file, self.cluster = session, trainee, file, cluster
        self.path, self._next_save = session.folder / CHECKPOINT, 0.0
        self.logger = None if cluster.rank else make_logger(session.logger, session.folder, "logs")
        if self.logger:
            self.logger.log_hyperparams(flattened(file.info.architecture))

    def earlier(self) -> dict[str, Any] | None:
        """Return the checkpoint to carry on from, and take over what it had measured."""
        if saved := read_checkpoint(self.path):
            log.info("carrying on after epoch %d, from %s", saved["epoch"] + 1, self.path)
            self.trainee.epochs = saved["fer_progress"]["epochs"]
            if self.trainee.best:
                vars(self.trainee.best).update(saved["fer_progress"]["best"])
        return saved

    def resume(self, trainer: FoldTrainer) -> int:
        """Restore the trainer from the checkpoint, if there is one, and return the next epoch."""
        trainer.seen = []
        if not (saved := self.earlier()):
            return 0
        weights = {key.removeprefix(NETWORK): value for key, value in saved["state_dict"].items()}
        self.trainee.network.load_state_dict(weights)
        trainer.load_state_dict(saved)
        return saved["epoch"] + 1

    def training_metrics(self, trainer: FoldTrainer) -> dict[str, float]:
        """Return the metrics of the batches that all processes have just trained on."""
        assert trainer.seen is not None
        labels, outputs = (torch.cat(part) for part in zip(*trainer.seen, strict=True))
        trainer.seen.clear()
        target, scores = self.trainee.step.target, self.trainee.score_map(outputs).cpu().numpy()
        tallies = [target.tally(labels.cpu().numpy(), target.decide(scores))] * self.cluster.size
        if self.cluster.size > 1:
            distributed.all_gather_object(tallies, tallies[0])
        return {
            f"train_{k}": float(v) for k, v in target.metrics(sum(tallies[1:], tallies[0])).items()
        }

    def log_epoch(self) -> None:
        """Score the watched rows, and log them with all else that the last epoch measured."""
        if not self.logger:
            return
        trainee, watched = self.trainee, self.session.watched
        measured, epoch = dict(trainee.epochs[-1]), len(trainee.epochs) - 1
        if watched is not None:
            measured |= {f"val_{name}": value for name, value in trainee.measure(watched).items()}
        self.logger.log_metrics({**measured, "epoch": epoch}, step=epoch)
        self.logger.save()
        shown = ["train_loss", *(f"val_{name}" for name in trainee.step.target.headings)]
        values = ", ".join(f"{name} {measured[name]:.4f}" for name in shown if name in measured)
        log.info("epoch %d/%d: %s", epoch + 1, trainee.step.config.budget.epochs, values)

    def additions(self, prefix: str) -> dict[str, Any]:
        """Return our own entries of a checkpoint."""
        best = self.trainee.best.state_dict() if self.trainee.best else {}
        progress = {"epochs": self.trainee.epochs, "best": best}
        return {"fer": description(self.file, prefix), "fer_progress": progress}

    def save(self, trainer: FoldTrainer) -> None:
        """Write the checkpoint, unless a large one is recent and training goes on."""
        epochs = len(self.trainee.epochs)
        is_last = self.trainee.stopped or epochs == trainer.config.budget.epochs
        if self.cluster.rank or (time.monotonic() < self._next_save and not is_last):
            return
        checkpoint = {
            "state_dict": self.trainee.network.state_dict(prefix=NETWORK),
            "epoch": epochs - 1,
            "global_step": epochs * trainer.feed.steps,
            "pytorch-lightning_version": version("lightning"),
        }
        write_checkpoint(checkpoint | trainer.state_dict() | self.additions(NETWORK), self.path)
        self._next_save = time.monotonic() + self.path.stat().st_size // _BYTES_PER_SECOND

    def close(self) -> None:
        if self.logger:
            self.logger.finalize("success")
            log.info("logs and the checkpoint are in %s", self.session.folder)
