"""Lightning datamodules that give any fold of a corpus to a stock `Trainer`."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from lightning import LightningDataModule
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from fer.core.arrays import RowArray
from fer.core.errors import UserError, unknown
from fer.core.recipe import Recipe
from fer.core.samples import Input
from fer.datasets.catalog import read
from fer.evaluation.duplicates import same_image_groups
from fer.evaluation.jobs import NO_ROWS, Job, plan_jobs
from fer.evaluation.splits import Scheme, rows_of_part
from fer.evaluation.validation import Validation
from fer.features.base import as_tensor, to_channels_first
from fer.prepare.corpus import PreparedCorpus, prepare_corpus, require_usable


class Rows(Dataset[tuple[Tensor, int]]):
    """(channels-first input, class index) for some rows of a prepared corpus."""

    def __init__(self, data: RowArray, labels: np.ndarray, rows: np.ndarray) -> None:
        self.data, self.labels, self.rows = data, labels, rows

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        row = self.rows[index]
        return to_channels_first(as_tensor(self.data[row])).contiguous(), int(self.labels[row])


class CorpusDataModule(LightningDataModule):
    """One fold of any dataset. Validation subjects come from the fold's training subjects.

    Under an official split that has both a validation and a test part, it validates on the former.

    Args:
        fold: A position in `folds`, or a name from it, such as a subject id under LOSO.
        validation: The share of training subjects to validate on; 0 for none.
        preparation: `detector`, `size`, `clip` and the other settings of a `Recipe`.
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
        validation: float = 0.1,
        batch_size: int = 32,
        num_workers: int = 0,
        seed: int = 0,
        skip_unusable: bool = False,
        **preparation: Any,
    ) -> None:
        super().__init__()
        roots = [root] if isinstance(root, Path | str) else root
        self.samples = read(dataset, [Path(one) for one in roots], protocol, input)
        self.classes = self.samples.classes
        view = {"clip": "flow"} if self.samples.kind == "flow" else {}
        self.recipe = Recipe.parse({**view, **preparation, "input": self.samples.input})
        if self.samples.kind == "still" and self.recipe.clip != "apex":
            raise UserError(f"clip={self.recipe.clip} needs clips, and {dataset} has still images")
        self.scheme, self.fold, self.seed = Scheme.parse(split, self.samples), fold, seed
        self.validation, self.skip_unusable = validation, skip_unusable
        self.batch_size, self.num_workers = batch_size, num_workers
        self.seen_by_base = NO_ROWS  # `fer.lightning_module` fills it, to keep them from validation

    @cached_property
    def corpus(self) -> PreparedCorpus:
        corpus = prepare_corpus(self.samples, [self.recipe])
        require_usable(corpus, self.skip_unusable)
        return corpus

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

    def _loader(self, rows: np.ndarray, training: bool = False) -> DataLoader[tuple[Tensor, int]]:
        return DataLoader(
            Rows(self.corpus.arrays[self.recipe].data, self.samples.labels, rows),
            batch_size=self.batch_size,
            shuffle=training,
            num_workers=self.num_workers,
            # Batch norm can't train on one sample; shuffling makes it another one each epoch.
            drop_last=training and len(rows) > 1 and len(rows) % self.batch_size == 1,
        )

    def train_dataloader(self) -> DataLoader[tuple[Tensor, int]]:
        return self._loader(self.inner_job.train, training=True)

    def val_dataloader(self) -> Any:
        return self._loader(rows) if len(rows := self.inner_job.test) else []

    def test_dataloader(self) -> DataLoader[tuple[Tensor, int]]:
        if len(faceless := self.job.unanswered):
            raise UserError(
                f"no face was found in {len(faceless)} of this fold's test samples, such as "
                f"{self.samples.rows[faceless[0]].id}, and a Trainer can't count them as errors",
                "Score the fold with fer.evaluate, or pass skip_unusable=True to leave them out.",
            )
        return self._loader(self.job.test)

    def predict_dataloader(self) -> DataLoader[tuple[Tensor, int]]:
        return self._loader(self.job.test)


class _Named(CorpusDataModule):
    dataset: str

    def __init__(self, root: Path | str, fold: int | str = 0, **options: Any) -> None:
        super().__init__(self.dataset, root, fold, **options)


class RaFDDataModule(_Named):
    """The Radboud Faces Database."""

    dataset = "rafd"


class CASME2DataModule(_Named):
    """CASME II. A clip is its apex frame unless `clip` says otherwise."""

    dataset = "casme2"


class SAMMDataModule(_Named):
    """SAMM. A clip is its apex frame unless `clip` says otherwise."""

    dataset = "samm"


class SMICDataModule(_Named):
    """SMIC. A clip is its estimated apex frame unless `clip` says otherwise."""

    dataset = "smic"
