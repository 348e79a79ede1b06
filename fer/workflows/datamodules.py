"""Lightning datamodules that give any fold of a corpus to a stock `Trainer`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning import LightningDataModule
from torch.utils.data import DataLoader, Dataset

from fer.core.errors import UserError, unknown
from fer.core.method import Task
from fer.core.samples import Input
from fer.core.views import VIEWS
from fer.datasets.catalog import read
from fer.evaluation.duplicates import same_image_groups
from fer.evaluation.jobs import NO_ROWS, Annotations, Job, plan_jobs
from fer.evaluation.splits import Scheme, rows_of_part
from fer.evaluation.validation import Validation
from fer.methods.inputs import INPUT_KEYS, resolve_inputs
from fer.methods.network_inputs import view_sources
from fer.prepare.corpus import PreparedCorpus, prepare_corpus, require_usable
from fer.training.feed import annotations_of
from fer.training.own_training import as_pair
from fer.training.sources import Sources
from fer.workflows.setup import pixels_of


class Rows(Dataset[tuple[Any, ...]]):
    """(channels-first inputs, label) for some rows of a corpus, and perhaps more on each."""

    def __init__(
        self, sources: Sources, rows: np.ndarray, labels: np.ndarray, more: Mapping[str, np.ndarray]
    ) -> None:
        self.sources, self.rows, self.more = sources, rows, more
        self.labels = labels if labels.ndim == 1 else labels.astype(np.float32)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> tuple[Any, ...]:
        row = self.rows[[index]]
        inputs = {
            name: one.inputs(row, "cpu")[0].contiguous() for name, one in self.sources.items()
        }
        pair = as_pair(inputs, torch.as_tensor(self.labels[index]))
        return (*pair, {k: v[index] for k, v in self.more.items()}) if self.more else pair


class CorpusDataModule(LightningDataModule):
    """One fold of any dataset. Validation subjects come from the fold's training subjects.

    A batch is (inputs, labels). One view is a tensor, and several are a dict of tensors by name.
    Under an official split that has both a validation and a test part, it validates on the former.

    Args:
        dataset: A reader, such as `casme2` or `table`.
        root: The corpus's folder or table, or several.
        fold: A position in `folds`, or a name from it, such as a subject id under LOSO.
        split: Such as `loso` or `kfold:5`.
        protocol: Which samples and classes.
        input: `photos`, `faces` or `flow`.
        target: `label`, `action-units`, or numeric columns such as `valence,arousal`.
        action_units: The units to predict, in place of the protocol's.
        subject: The header of a table's subject column, or `none`.
        validation: The share of training subjects to validate on; 0 for none.
        batch_size: Samples in each batch.
        num_workers: The loaders' worker processes.
        seed: Draws the split, and the subjects to validate on.
        skip_unusable: Leave out samples that are damaged or show no face.
        preparation: `views`, `baseline`, `detector`, `size`, `clip` and the other input keys.

    Attributes:
        classes: The names of the outputs.
        target: What is predicted, as `ExpressionModule` takes it.
    """

    def __init__(
        self,
        dataset: str,
        root: Path | str | Sequence[Path | str],
        fold: int | str = 0,
        *,
        split: str | None = None,
        protocol: str | None = None,
        input: Input | None = None,
        target: str | None = None,
        action_units: Sequence[int] | None = None,
        subject: str | None = None,
        validation: float = 0.1,
        batch_size: int = 32,
        num_workers: int = 0,
        seed: int = 0,
        skip_unusable: bool = False,
        **preparation: Any,
    ) -> None:
        super().__init__()
        roots = [root] if isinstance(root, Path | str) else root
        paths = [Path(one) for one in roots]
        self.samples = read(
            dataset,
            paths,
            protocol,
            input,
            target=target,
            action_units=action_units,
            subject=subject,
        )
        self.classes, self.target = self.samples.classes, self.samples.target
        for key in preparation.keys() - INPUT_KEYS.keys():
            raise unknown("setting", key, INPUT_KEYS)
        self.inputs = resolve_inputs(
            preparation, Task.of(self.samples), list(VIEWS), "the datamodule"
        )
        # For a network's own loss, a batch gets a third item with subjects and action units.
        self.annotated = False
        self.scheme, self.fold, self.seed = Scheme.parse(split, self.samples), fold, seed
        self.validation, self.skip_unusable = validation, skip_unusable
        self.batch_size, self.num_workers = batch_size, num_workers
        self.seen_by_base = NO_ROWS  # `fer.lightning_module` fills it, to keep them from validation

    @cached_property
    def corpus(self) -> PreparedCorpus:
        corpus = prepare_corpus(self.samples, self.inputs.recipes)
        require_usable(corpus, self.skip_unusable)
        return corpus

    @cached_property
    def sources(self) -> Sources:
        return view_sources(self.inputs, pixels_of(self.corpus))

    @cached_property
    def _groups(self) -> np.ndarray:
        return same_image_groups(self.corpus)

    @cached_property
    def _jobs(self) -> dict[str, Job]:
        rows, faceless = self.corpus.counted(self.skip_unusable), self.corpus.faceless
        jobs = plan_jobs(self.scheme, self.samples, rows, [self.seed], self._groups, faceless)
        return {job.name: job for job in jobs}

    @property
    def folds(self) -> list[str]:
        """The names of the split's folds, such as the subject ids under LOSO."""
        return list(self._jobs)

    @property
    def job(self) -> Job:
        """The chosen fold; its training rows include any that are drawn for validation."""
        if isinstance(self.fold, str) and self.fold in self._jobs:
            return self._jobs[self.fold]
        if isinstance(self.fold, str) or not 0 <= self.fold < len(self._jobs):
            raise unknown("fold", self.fold, self.folds)
        return self._jobs[self.folds[self.fold]]

    @property
    def inner_job(self) -> Job:
        """The fold's rows for training and for validation."""
        job, corpus = self.job, self.corpus
        plan = Validation(self.samples, self._groups, corpus.faceless, self.seen_by_base)
        if self.scheme.kind == "official" and self.validation:
            own = np.setdiff1d(rows_of_part(self.samples, corpus.usable, "validation"), job.test)
            if len(own):
                return plan.official(job.train, own, self.seed)
        return plan.drawn(job.train, self.validation, self.seed)

    def prepare_data(self) -> None:
        _ = self.corpus

    def _loader(self, rows: np.ndarray, training: bool = False) -> DataLoader[Any]:
        fold = Annotations.of(self.samples).fold(replace(self.job, train=rows))
        return DataLoader(
            Rows(self.sources, rows, fold.labels, annotations_of(fold) if self.annotated else {}),
            batch_size=self.batch_size,
            shuffle=training,
            num_workers=self.num_workers,
            persistent_workers=self.num_workers > 0,
            pin_memory=bool(self.trainer and self.trainer.strategy.root_device.type == "cuda"),
            # Batch norm can't train on one sample; shuffling makes it another one each epoch.
            drop_last=training and len(rows) > 1 and len(rows) % self.batch_size == 1,
        )

    def train_dataloader(self) -> DataLoader[Any]:
        return self._loader(self.inner_job.train, training=True)

    def val_dataloader(self) -> Any:
        return self._loader(rows) if len(rows := self.inner_job.test) else []

    def test_dataloader(self) -> DataLoader[Any]:
        if len(faceless := self.job.unanswered):
            raise UserError(
                f"no face was found in {len(faceless)} of this fold's test samples, such as "
                f"{self.samples.rows[faceless[0]].id}, and a Trainer can't count them as errors",
                "Score the fold with fer.evaluate, or pass skip_unusable=True to leave them out.",
            )
        return self._loader(self.job.test)

    def predict_dataloader(self) -> DataLoader[Any]:
        return self._loader(self.job.test)


class _Named(CorpusDataModule):
    dataset: str

    def __init__(self, root: Path | str, fold: int | str = 0, **options: Any) -> None:
        super().__init__(self.dataset, root, fold, **options)


class RaFDDataModule(_Named):
    """One fold of the Radboud Faces Database. It takes the options of `CorpusDataModule`."""

    dataset = "rafd"


class CASME2DataModule(_Named):
    """One fold of CASME II. A clip is its apex frame unless `clip` says otherwise."""

    dataset = "casme2"


class SAMMDataModule(_Named):
    """One fold of SAMM. A clip is its apex frame unless `clip` says otherwise."""

    dataset = "samm"


class SMICDataModule(_Named):
    """One fold of SMIC. A clip is its estimated apex frame unless `clip` says otherwise."""

    dataset = "smic"
