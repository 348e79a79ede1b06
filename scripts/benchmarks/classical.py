"""LOSO with an SVM, against scikit-learn fold by fold, and the tables of the 2013 paper."""

import subprocess
import sys
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn import config_context
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.model_selection import GridSearchCV, GroupKFold, LeaveOneGroupOut, cross_val_predict
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from benchmarks.harness import Bench, Comparison
from fer.classical.layers import KernelName
from fer.classical.maps import Expansion, Map
from fer.classical.points import Points
from fer.classical.search import INNER_FOLDS, Setting
from fer.classical.svm import SVM, ProblemsFor
from fer.synthetic.corpora import write_rafd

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
    from fer.core.method import Prepared, Task
    from fer.datasets.catalog import read
    from fer.methods.features import FeatureStep, resolve_features
    from fer.prepare.stills import prepare_still

    samples = read("table", [bench.data / "london" / "samples.csv"])
    weights = str(bench.data / "weights" / "alexnet_conv1-5.safetensors")
    task = Task.of(samples)
    inputs, config = resolve_features({"features": "alexnet", "weights": weights}, task, False)
    step, recipe = FeatureStep(inputs, config, task), inputs.first
    faces = np.stack([prepare_still(sample, recipe) for sample in samples])
    rows = step.encode(Prepared({recipe: Arrays(faces, recipe)})).reshape(len(faces), -1)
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
    with threadpool_limits(1):  # as in the fold loop, each fold gets one core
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
        ours=partial(_ours, corpus, C_GRID if search else C),
        baseline=partial(_grid_search if search else _cross_val_predict, corpus),
        baseline_name=name if done == folds else f"{name}, scaled from {done} of {folds} folds",
        baseline_factor=folds / done,
        # GridSearchCV averages over inner folds and we pool them, so a close choice may differ.
        check=partial(_agreement, 0.9 if search else 1.0),
    )


class _MachineByMachine(SVM):
    """The same search on the same table, with scikit-learn's LIBSVM solving each machine."""

    def fit_machines(self, points: Points, problems_for: ProblemsFor, grid: list[Setting]) -> Map:
        kernel, gram = self._kernel_matrix(points, grid[0]["gamma"])
        coefficients, offsets = [], []
        for setting in grid:
            problems = problems_for(setting["balanced"])
            for low, costs in zip(problems.low, problems.costs, strict=True):
                with config_context(assume_finite=True, skip_parameter_validation=True):
                    machine = SVC(C=setting["C"], kernel="precomputed")
                    machine.fit(gram, np.isfinite(low), costs)
                coefficients.append(np.bincount(machine.support_, machine.dual_coef_[0], len(gram)))
                offsets.append(machine.intercept_[0])
        return Expansion(kernel, points, np.transpose(coefficients), np.array(offsets))


def _search_clips(kernel: KernelName, pca: int | None, bench: Bench) -> Comparison:
    """Time a search in `recommended-flow`, or after PCA one over three decades of C."""
    import torch

    from fer.core.recipe import Recipe
    from fer.core.views import FLOW
    from fer.datasets.catalog import read
    from fer.features.folded_flow import FoldedFlow
    from fer.prepare.flow import read_flow_map

    samples = read("table", [bench.data / "megc2019-flow" / "samples.csv"], input="flow")
    recipe = Recipe.parse({"input": "flow", "clip": "flow"})
    maps = torch.from_numpy(np.stack([read_flow_map(sample, recipe) for sample in samples]))
    rows = FoldedFlow()(FLOW.to_input(maps)).numpy()
    labels, subjects = samples.labels, samples.people
    folds = list(LeaveOneGroupOut().split(rows, groups=subjects))
    folds = folds[: round(len(folds) * bench.scale)]
    grid: Setting = {"C": [1, 10, 100]} if pca else {"C": [0.3, 1, 3], "balanced": [1, 0.5, 0]}

    @threadpool_limits.wrap(1)
    def predict(kind: type[SVM]) -> np.ndarray:
        points, predicted = Points.of(rows).tabulated("euclidean"), []
        for train, test in folds:
            svm = kind(kernel, pca=pca, **grid)
            svm.fit_points(points[train], labels[train], subjects[train])
            predicted.append(svm.score_points(points[test]).argmax(1))
        return np.concatenate(predicted)

    after_pca = f" on {pca} principal components" if pca else ""
    return Comparison(
        work=f"LOSO {kernel} SVM{after_pca} with an inner search (megc2019-flow), one core",
        ours=partial(predict, SVM),
        baseline=partial(predict, _MachineByMachine),
        baseline_name="LIBSVM machine by machine, on the same distance table",
        check=partial(_agreement, 0.99),
    )


def _paper_tables(bench: Bench) -> Comparison:
    root = write_rafd(bench.scratch / "rafd", subjects=round(67 * bench.scale))
    images, out = len(list(root.glob("*.jpg"))), bench.scratch / "run"
    words = ["evaluate", "rafd", root, "--config", "hernandez-travieso-2013", "--out", out]

    def check(_: object, __: None) -> str:
        predictions = pd.read_csv(out / "loso" / "predictions.csv")
        assert (predictions.groupby(["method", "seed"]).size() == images).all()
        return f"each of {predictions['method'].nunique()} methods predicts every image"

    return Comparison(
        work=f"The 2013 paper's tables, {images:,} synthetic images, the whole command",
        ours=partial(
            subprocess.run, [sys.executable, "-m", "fer", *words], check=True, capture_output=True
        ),
        check=check,
    )


ROWS = {
    "svm-london": lambda bench: _row(_london(bench), search=False),
    "svm-search-london": lambda bench: _row(_london(bench), search=True),
    "svm-rafd": lambda bench: _row(_rafd_size(bench), search=False),
    "svm-search-rafd": lambda bench: _row(_rafd_size(bench), search=True),
    "svm-search-clips": partial(_search_clips, "linear", None),
    "svm-search-clips-rbf": partial(_search_clips, "rbf", None),
    "svm-search-clips-pca": partial(_search_clips, "linear", 40),
    "paper-2013": _paper_tables,
}
