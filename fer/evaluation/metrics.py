"""`metrics.json`. Scores are always computed on predictions pooled over folds."""

from typing import Any

import numpy as np
import pandas as pd

from fer.core.targets import Target


def summarise(predictions: pd.DataFrame, target: Target) -> dict[str, dict[str, Any]]:
    """Return each method's means and spreads over seeds, also by output and by source corpus."""
    labels, predicted = target.read_columns(predictions)
    table = predictions[["method", "seed", "dataset"]].reset_index(drop=True)

    def over_seeds(rows: pd.DataFrame) -> dict[str, Any]:
        seeds, seed = np.unique(rows["seed"], return_inverse=True)
        tallies = target.tally_by(labels[rows.index], predicted[rows.index], seed, len(seeds))
        values, each = target.metrics(tallies), target.per_output(tallies)
        return {
            **{name: float(one.mean()) for name, one in values.items()},
            **{
                f"{name}_std": float(one.std(ddof=1)) if len(seeds) > 1 else 0.0
                for name, one in values.items()
            },
            "per_seed": {name: one.tolist() for name, one in values.items()},
            "per_output": {
                output: {name: float(one[:, at].mean()) for name, one in each.items()}
                for at, output in enumerate(target.names)
            },
        }

    summary = {}
    for method, rows in table.groupby("method", sort=False):
        summary[str(method)] = over_seeds(rows)
        if rows["dataset"].nunique() > 1:
            by_corpus = {str(name): over_seeds(part) for name, part in rows.groupby("dataset")}
            summary[str(method)]["per_dataset"] = by_corpus
    return summary
