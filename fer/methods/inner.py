"""Inner folds: judging a method on a fold's own training subjects."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fer.core.method import Fold, Method, Model

Answer = Callable[[Any, Any, np.ndarray], np.ndarray]


def _scores(model: Model, inputs: Any, rows: np.ndarray) -> np.ndarray:
    return model.scores(inputs, rows)


def held_out_scores(
    method: Method, inputs: Any, folds: Sequence[Fold], count: int, answer: Answer = _scores
) -> list[np.ndarray | None]:
    """Score each fold's training rows by models that didn't see their subjects.

    Returns:
        For each fold, (rows, outputs) scores; None if it has a single subject.
    """
    from fer.classical.search import inner_folds  # scikit-learn takes a second to import

    splits = [
        (at, pair[0], pair[1])
        for at, fold in enumerate(folds)
        for pair in inner_folds(fold.subjects, count)
    ]
    found = {
        at: np.zeros((len(folds[at].rows), len(method.task.target.names))) for at, _, _ in splits
    }
    models = method.fit_each(inputs, [folds[at].subset(train) for at, train, _ in splits])
    for (at, _, held), model in zip(splits, models, strict=True):
        found[at][held] = answer(model, inputs, folds[at].rows[held])
    return [found.get(at) for at in range(len(folds))]
