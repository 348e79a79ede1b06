"""LOSO with an SVM: one shared distance table against scikit-learn, fold by fold."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from joblib import Parallel, delayed
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.model_selection import GridSearchCV, GroupKFold, LeaveOneGroupOut, cross_val_predict
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from benchmarks.harness import Bench, Comparison
from fer.classical.points import Points
from fer.classical.search import INNER_FOLDS
from fer.classical.svm import SVM

C = 10.0
C_GRID = [0.3, 3.0, 30.0]


@dataclass(frozen=True)
class Corpus:
    """Features, and how many folds of them the baseline has time for, without and with a search."""

    name: str
    rows: np.ndarray
    labels: np.ndarray
    subjects: np.ndarray
    baseline_folds: tuple[int, int]

    @property
    def folds(self) -> list[tuple[np.ndarray, np.ndarray]]:
        return list(LeaveOneGroupOut().split(self.rows, groups=self.subjects))


def _london(bench: Bench) -> Corpus:
    from fer.core.arrays import Arrays
    from fer.core.method import Task
    from fer.datasets.catalog import read
    from fer.methods.features import FeatureStep
    from fer.prepare.stills import prepare_still

    samples = read("table", [bench.data / "london" / "samples.csv"])
    weights = str(bench.data / "weights" / "alexnet_conv1-5.safetensors")
    task = Task(samples.kind, samples.input, samples.classes)
    step = FeatureStep({"features": "alexnet", "weights": weights}, task)
    faces = np.stack([prepare_still(sample, step.recipe) for sample in samples])
    rows = step.encode({step.recipe: Arrays(faces, step.recipe)}).reshape(len(faces), -1)
    everyone = len(set(samples.people))
    return Corpus("london, AlexNet pool5", rows, samples.labels, samples.people, (everyone, 12))


def _rafd_size(bench: Bench) -> Corpus:
    """67 subjects, 8 classes and 3 near copies, in as many dimensions as block LBP has."""
    random, people = np.random.default_rng(0), round(67 * bench.scale)
    subjects, labels, _ = np.indices((people, 8, 3)).reshape(3, -1)
    faces = random.normal(size=(people, 1, 200)) + 0.3 * random.normal(size=(8, 200))
    faces = faces + random.normal(size=faces.shape)
    rows = faces[subjects, labels] @ random.normal(size=(200, 3776))
    rows += 8 * random.normal(size=rows.shape)
    return Corpus("synthetic, RaFD's size", rows.astype(np.float32), labels, subjects, (4, 3))


class _UnitVariance(TransformerMixin, BaseEstimator):
    """The scaling that our SVM applies, so that both sides solve the same problem."""

    def fit(self, rows: np.ndarray, labels: object = None) -> Self:
        self.mean_, self.scale_ = rows.mean(0), rows.var(0).sum() ** 0.5
        return self

    def transform(self, rows: np.ndarray) -> np.ndarray:
        return (rows - self.mean_) / self.scale_


def _usual_svm() -> Any:
    machine = SVC(kernel="linear", C=C, class_weight="balanced")
    return make_pipeline(_UnitVariance(), OneVsRestClassifier(machine))


def _ours(corpus: Corpus, costs: float | list[float]) -> np.ndarray:
    points = Points.of(corpus.rows).tabulated("euclidean")

    def predict(train: np.ndarray, test: np.ndarray) -> np.ndarray:
        svm = SVM(C=costs).fit_points(points[train], corpus.labels[train], corpus.subjects[train])
        return svm.classes_[svm.score_points(points[test]).argmax(1)]

    workers = Parallel(-1 if len(points) > 500 else 1, prefer="threads")
    return np.concatenate(workers(delayed(predict)(*fold) for fold in corpus.folds))


def _cross_val_predict(corpus: Corpus) -> np.ndarray:
    folds = corpus.folds[: corpus.baseline_folds[0]]
    tested = np.concatenate([test for _, test in folds])
    # cross_val_predict wants every row tested, so the other rows go to a fold that costs nothing.
    if len(rest := np.setdiff1d(np.arange(len(corpus.rows)), tested)):
        folds.append((np.unique(corpus.labels, return_index=True)[1], rest))
    return cross_val_predict(_usual_svm(), corpus.rows, corpus.labels, cv=folds, n_jobs=-1)[tested]


def _grid_search(corpus: Corpus) -> np.ndarray:
    grid, inner = {"onevsrestclassifier__estimator__C": C_GRID}, GroupKFold(INNER_FOLDS)
    search = GridSearchCV(_usual_svm(), grid, scoring="f1_macro", cv=inner, n_jobs=-1)
    predicted = []
    for train, test in corpus.folds[: corpus.baseline_folds[1]]:
        search.fit(corpus.rows[train], corpus.labels[train], groups=corpus.subjects[train])
        predicted.append(search.predict(corpus.rows[test]))
    return np.concatenate(predicted)


def _agreement(least: float, ours: np.ndarray, usual: np.ndarray) -> str:
    same = ours[: len(usual)] == usual
    assert same.mean() >= least, f"only {same.sum()} of {len(same)} predictions agree"
    return f"{same.sum()} of {len(same)} predictions equal"


def _row(corpus: Corpus, search: bool) -> Comparison:
    done, folds = min(corpus.baseline_folds[search], len(corpus.folds)), len(corpus.folds)
    name = "GridSearchCV per fold" if search else "cross_val_predict"
    return Comparison(
        work=f"LOSO SVM{' with an inner search' if search else ''} ({corpus.name})",
        target="20x" if search else "10x",
        ours=partial(_ours, corpus, C_GRID if search else C),
        baseline=partial(_grid_search if search else _cross_val_predict, corpus),
        baseline_name=name if done == folds else f"{name}, scaled from {done} of {folds} folds",
        baseline_factor=folds / done,
        # GridSearchCV averages over inner folds and we pool them, so a close choice may differ.
        check=partial(_agreement, 0.9 if search else 1.0),
    )


ROWS = {
    "svm-london": lambda bench: _row(_london(bench), search=False),
    "svm-search-london": lambda bench: _row(_london(bench), search=True),
    "svm-rafd": lambda bench: _row(_rafd_size(bench), search=False),
    "svm-search-rafd": lambda bench: _row(_rafd_size(bench), search=True),
}
