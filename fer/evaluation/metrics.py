"""Scores, always computed on predictions pooled over folds."""

from typing import Any

import numpy as np
import pandas as pd

METRICS = ("accuracy", "uf1", "uar", "weighted_f1")
NO_ANSWER = -1  # the prediction for a sample without a face; it is always an error


def confusion(labels: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray:
    """Count class indices, with a row for each true class and a last column for `NO_ANSWER`."""
    cells = labels * (classes + 1) + predicted % (classes + 1)
    return np.bincount(cells, minlength=classes * (classes + 1)).reshape(classes, classes + 1)


def class_scores(counts: np.ndarray) -> dict[str, np.ndarray]:
    """Return each class's precision, recall, F1 and support from `confusion` counts.

    They may be stacked along leading axes, and may lack the column for `NO_ANSWER`.
    """
    hits = np.diagonal(counts, axis1=-2, axis2=-1)
    support, claimed = counts.sum(-1), counts.sum(-2)[..., : hits.shape[-1]]
    return {
        "precision": hits / np.maximum(claimed, 1),
        "recall": hits / np.maximum(support, 1),
        "f1": 2 * hits / np.maximum(support + claimed, 1),
        "support": support,
    }


def scores(counts: np.ndarray) -> dict[str, np.ndarray]:
    """Return `METRICS` from counts as `class_scores` takes them.

    UF1 and UAR are means over the classes that have test samples.
    """
    per_class = class_scores(counts)
    support = per_class["support"]
    total, present = np.maximum(support.sum(-1), 1), np.maximum((support > 0).sum(-1), 1)
    return {
        "accuracy": np.trace(counts, axis1=-2, axis2=-1) / total,
        "uf1": per_class["f1"].sum(-1) / present,
        "uar": per_class["recall"].sum(-1) / present,
        "weighted_f1": (per_class["f1"] * support).sum(-1) / total,
    }


def summarise(predictions: pd.DataFrame, classes: list[str]) -> dict[str, dict[str, Any]]:
    """Return `metrics.json`: for each method, means over seeds, spreads, and each source corpus."""
    table = predictions[["method", "seed", "dataset"]].assign(
        label=pd.Index(classes).get_indexer(predictions["label"]),
        predicted=pd.Index(classes).get_indexer(predictions["predicted"]),  # "" gives NO_ANSWER
    )

    def over_seeds(rows: pd.DataFrame) -> dict[str, Any]:
        counts = [
            confusion(seed["label"].to_numpy(), seed["predicted"].to_numpy(), len(classes))
            for _, seed in rows.groupby("seed")
        ]
        values = scores(np.stack(counts))
        return {
            **{name: float(values[name].mean()) for name in METRICS},
            **{
                f"{name}_std": float(values[name].std(ddof=1)) if len(counts) > 1 else 0.0
                for name in METRICS
            },
            "per_seed": {name: values[name].tolist() for name in METRICS},
        }

    summary = {}
    for method, rows in table.groupby("method", sort=False):
        summary[str(method)] = over_seeds(rows)
        if rows["dataset"].nunique() > 1:
            by_corpus = {str(name): over_seeds(part) for name, part in rows.groupby("dataset")}
            summary[str(method)]["per_dataset"] = by_corpus
    return summary
