"""The table that ends every evaluation."""

from collections.abc import Sequence

import pandas as pd

from fer.core.run import Run


def table(runs: Sequence[Run]) -> str:
    """Return each run's scores as plain text."""
    blocks = []
    for run in runs:
        info = run.info
        scores = pd.DataFrame(run.metrics).T[["accuracy", "uf1", "uar"]].astype(float)
        lines = [f"{info.dataset}, {info.split}", scores.round(3).to_string()]
        if info.synthetic:
            lines.append("Synthetic data: these scores say nothing about real faces.")
        if info.shares_subjects:
            lines.append("This split puts the same person in training and test.")
        if left_out := sum(problem.kind in ("unusable", "no-face") for problem in info.problems):
            lines.append(f"{left_out} samples were left out.")
        blocks.append("\n".join(lines))
    return "\n\n".join(blocks)
