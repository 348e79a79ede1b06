import numpy as np
import pandas as pd
import pytest

from fer.core.run import FoldInfo, MethodInfo, Run, RunInfo
from fer.evaluation.metrics import summarise


def even_samples(subjects=12, classes=("calm", "happy", "sad"), each=2):
    rows = [("lab", f"{s:03}", label) for s in range(subjects) for label in classes * each]
    return pd.DataFrame(rows, columns=["dataset", "subject", "label"])


@pytest.fixture
def make_run(tmp_path):
    """Build a run in which each method is right with the given probability."""

    def make(rates, samples=None, folder="run", folds=None, seeds=2, settings=None, **info):
        random = np.random.default_rng(0)
        samples = (even_samples() if samples is None else samples).copy()
        samples["sample"] = [f"image-{at}" for at in range(len(samples))]
        people = samples["dataset"] + "/" + samples["subject"]
        samples["fold"] = people if folds is None else np.resize(folds, len(samples)).astype(str)
        labels, classes = pd.factorize(samples["label"])
        parts = []
        for method, rate in rates.items():
            for seed in range(seeds):
                predicted = (labels + (random.random(len(labels)) >= rate)) % len(classes)
                parts.append(samples.assign(method=method, seed=seed, predicted=classes[predicted]))
        predictions = pd.concat(parts, ignore_index=True)
        defaults = {
            "dataset": "lab",
            "protocol": "all",
            "split": "loso",
            "input": "faces",
            "shares_subjects": False,
            "synthetic": False,
            "classes": list(classes),
            "samples": len(samples),
            "subjects": people[samples["subject"] != ""].nunique(),
            "samples_key": "key",
            "seeds": list(range(seeds)),
            "device": "cpu",
            "command": "fer evaluate table lab.csv",
            "versions": {"numpy": "2.1"},
            "problems": [],
            "folds": [
                FoldInfo(
                    seed=0,
                    name=name,
                    train_samples=len(samples) - len(rows),
                    test_samples=len(rows),
                    train_subjects=people.nunique() - 1,
                    test_subjects=sorted(set(rows["subject"])),
                )
                for name, rows in samples.groupby("fold")
            ],
            "methods": {
                method: MethodInfo(
                    settings=(settings or {}).get(method, {}), seconds=1.5, ms_per_sample=0.25
                )
                for method in rates
            },
        }
        metrics = summarise(predictions, list(classes))
        return Run(tmp_path / folder, RunInfo(**defaults | info), predictions, metrics)

    return make


@pytest.fixture
def samples():
    return even_samples


@pytest.fixture
def megc_samples():
    """The composite's counts of subjects, and of each class, in each corpus."""
    corpora = {"casme2": (24, 88, 32, 25), "samm": (28, 92, 26, 15), "smic": (16, 70, 51, 43)}
    rows = [
        (corpus, f"{at % subjects:02}", label)
        for corpus, (subjects, *sizes) in corpora.items()
        for at, label in enumerate(np.repeat(["negative", "positive", "surprise"], sizes))
    ]
    return pd.DataFrame(rows, columns=["dataset", "subject", "label"])
