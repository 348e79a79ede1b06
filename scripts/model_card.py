"""Print a model card's figures from a run of `fer evaluate --model`: per class, and calibration.

python scripts/model_card.py RUN_DIR
"""

import argparse

import numpy as np
import pandas as pd

from fer.core.run import Run

BINS = 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    run = Run.open(parser.parse_args().run)
    table, classes = run.predictions, pd.Index(run.info.classes)
    labels, predicted = (classes.get_indexer(table[column]) for column in ("label", "predicted"))
    target = run.info.target
    print(
        pd.DataFrame(target.per_output(target.tally(labels, predicted)), classes).round(3),
        end="\n\n",
    )

    confidence = table[[f"score_{name}" for name in classes]].max(axis=1)
    rows = pd.DataFrame({"confidence": confidence, "accuracy": labels == predicted})
    bins = rows.groupby(np.minimum(confidence * BINS // 1, BINS - 1) / BINS)
    means, sizes = bins.mean(), bins.size()
    print(means.assign(samples=sizes).round(3), end="\n\n")
    error = np.average((means["confidence"] - means["accuracy"]).abs(), weights=sizes)
    print(f"mean confidence {confidence.mean():.3f}, expected calibration error {error:.3f}")


if __name__ == "__main__":
    main()
