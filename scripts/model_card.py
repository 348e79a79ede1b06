"""Print the model card's figures on FER+ PublicTest.

python scripts/model_card.py data/ferplus.zip
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from shipped_model.holdout import without_copies

import fer
from fer.core.modelfile import DEFAULT_MODEL
from fer.core.recipe import Recipe
from fer.datasets.catalog import read
from fer.evaluation.duplicates import POSSIBLE_COPY
from fer.evaluation.splits import rows_of_part
from fer.prepare.corpus import prepare_corpus
from fer.workflows.provenance import Seen

BINS = 10
DIM = 0.15
CROPS = Recipe(input="faces", size=48)


def reliability(labels: np.ndarray, scores: np.ndarray) -> pd.DataFrame:
    """Return the mean top score, the accuracy and the number of images in each bin."""
    rows = pd.DataFrame({"score": scores.max(1), "accuracy": scores.argmax(1) == labels})
    bins = rows.groupby(np.minimum(rows["score"] * BINS // 1, BINS - 1) / BINS)
    return bins.mean().assign(images=bins.size())


def calibration_error(labels: np.ndarray, scores: np.ndarray) -> float:
    bins = reliability(labels, scores)
    return float(np.average((bins["score"] - bins["accuracy"]).abs(), weights=bins["images"]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    arguments = parser.parse_args()
    samples = read("ferplus", [arguments.data], "all-votes")
    corpus, target = prepare_corpus(samples, [CROPS]), samples.target
    training, tested = (rows_of_part(samples, corpus.usable, part) for part in ("train", "test"))
    crops, labels = np.asarray(corpus.arrays[CROPS].data), samples.labels[tested]

    seen = Seen(corpus.digests[training].ravel(), corpus.hashes[training])
    unseen = np.setdiff1d(tested, seen.images(corpus, tested, POSSIBLE_COPY))
    faces = torch.tensor(crops[:, None, ..., 0]) / 255
    unlike = without_copies(faces, unseen, faces[training])
    is_unseen = np.isin(tested, unseen)

    model = fer.load(arguments.model)
    bright, dim = (
        model.predict(list(images), "faces").filter(like="score_").to_numpy()
        for images in (crops[tested], (crops[tested] * DIM).round().astype(np.uint8))
    )
    parts = {
        "all": (bright, np.ones(len(tested), bool)),
        "without near-duplicates": (bright, is_unseen),
        f"the same at {DIM:.0%} brightness": (dim, is_unseen),
        "without lookalikes either": (bright, np.isin(tested, unlike)),
    }
    summary = {
        name: {
            "images": kept.sum(),
            **target.measure(labels[kept], scores[kept]),
            "calibration error": calibration_error(labels[kept], scores[kept]),
        }
        for name, (scores, kept) in parts.items()
    }
    per_class = target.per_output(target.tally(labels, bright.argmax(1)))
    for table in (
        pd.DataFrame(summary).T,
        pd.DataFrame(per_class, list(target.names)),
        reliability(labels[is_unseen], bright[is_unseen]).T,
    ):
        print(table.round(4).to_string(), end="\n\n")


if __name__ == "__main__":
    main()
