"""Prepared faces to their scores, in batches."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol
from weakref import WeakKeyDictionary

import numpy as np

from fer.core.errors import UserError
from fer.core.modelfile import ModelInfo
from fer.deploy.baselines import (
    Baseline,
    Rows,
    has_own_baseline,
    relative_to_rest,
    stack,
)
from fer.deploy.preparing import Prepared, PreparedFace
from fer.deploy.results import FaceResult, Prediction, verdict

BATCH = 16


class Scorer(Protocol):
    """An ONNX file or a model file, opened. A `baseline` shows the same person as all `rows`."""

    @property
    def info(self) -> ModelInfo: ...

    def scores(self, rows: Rows, baseline: Rows | None = None) -> np.ndarray: ...

    def embed(self, rows: Rows, baseline: Rows | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Return the scores and the embeddings."""


class Scoring:
    """Runs a model on faces, each relative to its own baseline if it has one."""

    def __init__(self, model: Scorer, embeddings: bool = False) -> None:
        self._model, self._info, self._embeddings = model, model.info, embeddings
        self._resting = WeakKeyDictionary[Baseline, np.ndarray]()

    def predictions(self, batch: Sequence[Prepared]) -> list[Prediction]:
        by_baseline: dict[Baseline | None, list[PreparedFace]] = {}
        for item in batch:
            for face in item.faces:
                by_baseline.setdefault(face.baseline, []).append(face)
        results: dict[PreparedFace, FaceResult] = {}
        for baseline, faces in by_baseline.items():
            # The model reads the whole baseline again for each batch, so a large baseline is worth
            # large batches.
            size = max(BATCH, len(baseline.samples) // 2 if baseline else 0)
            for start in range(0, len(faces), size):
                part = faces[start : start + size]
                results.update(zip(part, self._results(part, baseline), strict=True))
        return [
            replace(item.prediction, faces=tuple(results[face] for face in item.faces))
            for item in batch
        ]

    def _results(self, faces: list[PreparedFace], baseline: Baseline | None) -> list[FaceResult]:
        info = self._info
        # A face that has no reference of its own takes the first picture of its baseline.
        neutral = baseline.samples[0] if baseline else {}
        rows = stack([{**neutral, **face.rows} for face in faces])
        own = baseline.rows if baseline and info.subject_baseline else None
        if self._embeddings:
            scores, embeddings = self._model.embed(rows, own)
        else:
            scores, embeddings = self._model.scores(rows, own), np.full(len(faces), None)
        if not np.isfinite(scores).all():
            raise UserError(f"the model '{info.name}' gives scores that are not numbers")
        if baseline and not has_own_baseline(info):
            if baseline not in self._resting:
                self._resting[baseline] = self._model.scores(baseline.rows)
            scores = relative_to_rest(info.target, scores, self._resting[baseline])
        return [
            FaceResult(
                face.number, face.box, verdict(info.target, row), row, face.detection, vector
            )
            for face, row, vector in zip(faces, scores, embeddings, strict=True)
        ]
