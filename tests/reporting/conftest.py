import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score, precision_recall_fscore_support

from fer.core.run import FoldInfo, MethodInfo, Run, RunInfo
from fer.core.targets import Classes, MultiLabel


def even_samples(subjects=12, classes=("calm", "happy", "sad"), each=2):
    rows = [("lab", f"{s:03}", label) for s in range(subjects) for label in classes * each]
    return pd.DataFrame(rows, columns=["dataset", "subject", "label"])


def guess(target, labels, rate, random):
    """Return scores whose predictions are right with about the given probability."""
    wrong = random.random(labels.shape) >= rate
    if isinstance(target, Classes):
        return np.eye(len(target.names))[(labels + wrong) % (labels.max() + 1)]
    if isinstance(target, MultiLabel):
        return (labels ^ wrong).astype(float)
    return labels + wrong * random.normal(0.1, 0.6, labels.shape)


def reference_scores(target, rows):
    """Return one seed's metrics without the product's arithmetic."""
    if isinstance(target, Classes):
        true, said = rows["label"].to_numpy(str), rows["predicted"].to_numpy(str)
        _, recall, f1, _ = precision_recall_fscore_support(
            true, said, labels=np.unique(true), zero_division=0
        )
        return {"accuracy": (true == said).mean(), "uf1": f1.mean(), "uar": recall.mean()}
    true, said = (rows.filter(regex=f"^{name}_").to_numpy() for name in ("label", "predicted"))
    if isinstance(target, MultiLabel):
        return {"f1": f1_score(true, said, average=None, zero_division=0)[true.any(0)].mean()}
    covariance = ((true - true.mean(0)) * (said - said.mean(0))).mean(0)
    ccc = 2 * covariance / (true.var(0) + said.var(0) + (true.mean(0) - said.mean(0)) ** 2)
    return {"ccc": ccc.mean(), "rmse": np.sqrt(((true - said) ** 2).mean(0)).mean()}


def reference_metrics(target, rows):
    seeds = pd.DataFrame([reference_scores(target, part) for _, part in rows.groupby("seed")])
    spreads = seeds.std().fillna(0).add_suffix("_std")
    return {**seeds.mean(), **spreads, "per_seed": seeds.to_dict("list")}


@pytest.fixture
def make_run(tmp_path):
    """Build a run in which each method is right with the given probability."""

    def make(
        rates,
        samples=None,
        folder="run",
        folds=None,
        seeds=2,
        settings=None,
        target=None,
        methods=None,
        **info,
    ):
        random = np.random.default_rng(0)
        samples = (even_samples() if samples is None else samples).copy()
        samples["sample"] = [f"image-{at}" for at in range(len(samples))]
        people = samples["dataset"] + "/" + samples["subject"]
        samples["fold"] = people if folds is None else np.resize(folds, len(samples)).astype(str)
        labels, classes = pd.factorize(samples.pop("label"))
        if target is None:
            target = Classes(names=info.pop("classes", tuple(classes)))
        else:
            labels = random.uniform(-1, 1, (len(samples), len(target.names)))
            labels = (labels > 0.4).astype(int) if isinstance(target, MultiLabel) else labels
        parts = [
            samples.assign(
                method=method,
                seed=seed,
                **target.label_columns(labels),
                **target.prediction_columns(guess(target, labels, rate, random)),
            )
            for method, rate in rates.items()
            for seed in range(seeds)
        ]
        predictions = pd.concat(parts, ignore_index=True)
        usual = {"seconds": 1.5, "ms_per_sample": 0.25, "random": False}
        defaults = {
            "dataset": "lab",
            "protocol": "all",
            "split": "loso",
            "input": "faces",
            "shares_subjects": False,
            "synthetic": False,
            "target": target,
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
                    settings=(settings or {}).get(method, {}),
                    **usual | (methods or {}).get(method, {}),
                )
                for method in rates
            },
        }
        metrics = {m: reference_metrics(target, rows) for m, rows in predictions.groupby("method")}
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
