"""What `evaluate` keeps of each fold on request: its training log and its model."""

from dataclasses import replace
from functools import partial
from typing import Any

from fer.core.cache import digest
from fer.core.method import Model
from fer.core.settings import flattened
from fer.evaluation.jobs import Job
from fer.evaluation.loop import Extras, Fitted, Result
from fer.training.loggers import close_logger, is_shared, make_logger
from fer.workflows.run_folder import RunFolder, safe_name
from fer.workflows.setup import Setup


def _kept(name: str, allow_training_data: bool, model: Model) -> Fitted:
    model.require_shareable(name, allow_training_data)
    return Fitted(model.config, model.state())


def _file_name(text: str) -> str:
    """Return a name that any file system takes, and that no other text has."""
    safe = safe_name(text.replace("/", "."))[:60]
    return safe if safe == text.replace("/", ".") else f"{safe}-{digest(text)[:6]}"


class FoldRecords:
    """Writes them for one method. Only the main process does, so any logger will do."""

    def __init__(
        self, name: str, settings: dict[str, Any], setup: Setup, folder: RunFolder
    ) -> None:
        self.name, self.settings, self.setup = name, settings, setup
        self.logger = setup.experiment.logger
        self.logs = folder.own_folder("logs") if self.logger else None
        self.weights = folder.own_folder("weights") if setup.experiment.keep_weights else None

    @property
    def extras(self) -> Extras:
        keep = partial(_kept, self.name, self.setup.experiment.allow_training_data)
        return Extras(keep=keep if self.weights else None, finished=self._finished)

    def _finished(self, job: Job, result: Result, fitted: Fitted | None) -> None:
        title = f"seed{job.seed}-{_file_name(job.name)}"
        if fitted and self.weights:
            file = self.setup.describe(
                self.name, fitted.config, job.train, seed=job.seed, fold=job.name
            )
            replace(file, state=fitted.state).save(
                self.weights / _file_name(self.name) / f"{title}.safetensors"
            )
        if self.logs and result.epochs:
            self._log(f"{_file_name(self.name)}-{title}", result)

    def _log(self, title: str, result: Result) -> None:
        assert self.logs
        logger, shared = make_logger(self.logger, self.logs, title), is_shared(self.logger)
        if not shared:
            logger.log_hyperparams(flattened(self.settings) | result.chosen)
        for epoch, measured in enumerate(result.epochs):
            metrics = {
                f"{title}/{key}" if shared else key: value for key, value in measured.items()
            }
            logger.log_metrics(metrics | {"epoch": epoch}, step=epoch)
        logger.save()
        if not shared:
            close_logger(logger)
