"""Features with a classifier, and ensembles of them, through the `Method` interface."""

import pickle

import numpy as np
import onnxruntime
import pytest
import torch
from sklearn.base import BaseEstimator
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from fer.classical.catalog import CLASSIFIERS
from fer.classical.svm import SVM
from fer.core.arrays import Arrays
from fer.core.errors import UserError
from fer.core.method import Fold, Prepared, Task
from fer.core.targets import Classes
from fer.methods.catalog import build_method, keys_of, method_for
from fer.methods.configs import EnsembleConfig, Mixing, parse_config, stored_form
from fer.methods.ensemble import Ensemble, ballots, select_weights

TASK = Task("flow", "flow", Classes(names=tuple("abcd")))
RESTORING = Task("flow", "flow", TASK.target, restoring=True)
LABELS = np.array([0, 1, 3] * 20)  # no fold has class c
TRAIN, TEST = np.arange(48), np.arange(48, 60)
FOLD = Fold(TRAIN, LABELS[TRAIN], TRAIN // 6, seed=7, epoch_size=48)


def maps(seed=0):
    """Noise, with one row of the map moving down for each class."""
    rows = np.random.default_rng(seed).normal(size=(60, 28, 28, 3)).astype(np.float32)
    rows[np.arange(60), LABELS * 7 + 3, :, 1] += 4
    return rows


def pair(task=TASK, **settings):
    return method_for(
        "pair", {"features": "flow", "blocks": 4, "classifier": "svm", **settings}, task
    )


def fusion(task=TASK, **settings):
    members = {
        "blind": pair(task, blocks=1),
        "svm": pair(task),
        "knn": pair(task, classifier="knn"),
    }
    return ensemble(members, settings, task)


def ensemble(members, settings, task):
    configs = {name: member.config for name, member in members.items()}
    return Ensemble(EnsembleConfig(members=configs, mixing=Mixing(**settings)), task, members)


def restored(model):
    method = build_method("stored", parse_config(stored_form(model.config)), RESTORING)
    return method, method.restore(model.state())


class Scores(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.module, self.recipes = model.module(), model.config.recipes

    def forward(self, rows):
        return self.module(dict.fromkeys(self.recipes, rows))[0]


def encode(method, rows):
    return method.encode(Prepared({recipe: Arrays(rows, recipe) for recipe in method.recipes}))


def fitted(method, rows=None, fold=FOLD):
    inputs = encode(method, maps() if rows is None else rows)
    (model,) = method.fit(inputs, [fold])
    return model, model.scores(inputs, TEST)


EXPORTABLE = [
    (pair, {}),
    (pair, {"kernel": "rbf", "pca": 6, "mirror": True, "C": [1, 10]}),
    (pair, {"kernel": "poly"}),
    (pair, {"features": "biwoof", "kernel": "chi2"}),
    (pair, {"features": "folded-flow", "blocks": 7}),
    (pair, {"classifier": "knn", "pca": 0.9}),
    (pair, {"classifier": "lvq"}),
    (pair, {"classifier": "kmeans"}),
    (pair, {"classifier": "sklearn.linear_model.LogisticRegression", "C": 50}),
    (pair, {"classifier": RidgeClassifier(), "pca": 5}),
    (fusion, {}),
    (fusion, {"rule": "vote", "weighting": "equal"}),
]
STORABLE = EXPORTABLE + [(pair, {"classifier": name}) for name in ("id3", "hmm", "hcrf")]


@pytest.mark.parametrize(("build", "settings"), STORABLE)
def test_learns_stores_and_ignores_held_out_rows(build, settings):
    model, scores = fitted(pickle.loads(pickle.dumps(build(**settings))))
    assert (scores.argmax(1) == LABELS[TEST]).mean() > 0.8
    assert not scores[:, 2].any()
    np.testing.assert_allclose(scores.sum(1), 1, rtol=2e-7)

    method, again = restored(model)
    alone = again.scores(encode(method, maps()[TEST]), np.arange(12))
    np.testing.assert_allclose(alone, scores, atol=1e-5)
    assert again.holds_training_data == model.holds_training_data

    changed = np.concatenate([maps()[TRAIN], 9 * maps(1)[TEST]])
    other = fitted(build(**settings), changed)[0].state()
    assert all(other[key].tobytes() == value.tobytes() for key, value in model.state().items())


@pytest.mark.parametrize(("build", "settings"), EXPORTABLE)
@pytest.mark.parametrize("classes", [(0, 1, 3), (0, 3), (1,)])
def test_the_module_gives_the_same_scores(build, settings, classes):
    fold = FOLD.subset(np.flatnonzero(np.isin(FOLD.labels, classes)))
    model, scores = fitted(build(**settings), fold=fold)
    np.testing.assert_allclose(Scores(model)(torch.tensor(maps()[TEST])), scores, atol=1e-4)


def test_every_layer_exports_to_onnx(tmp_path):
    members = {str(at): build(**settings) for at, (build, settings) in enumerate(EXPORTABLE[:7])}
    model, scores = fitted(ensemble(members, {"rule": "vote", "weighting": "equal"}, TASK))
    example, shapes = (torch.tensor(maps()[:2]),), ({0: torch.export.Dim("batch")},)
    path = tmp_path / "model.onnx"
    torch.onnx.export(Scores(model).eval(), example, path, dynamic_shapes=shapes, verbose=False)
    (exported,) = onnxruntime.InferenceSession(path).run(None, {"rows": maps()[TEST]})
    np.testing.assert_allclose(exported, scores, atol=1e-4)


@pytest.mark.parametrize("settings", [{"mirror": True}, {"features": "folded-flow"}])
def test_a_mirror_image_gets_the_same_scores(settings):
    method = pair(**settings)
    model, scores = fitted(method)
    mirrored = maps()[:, :, ::-1] * np.float32([-1, 1, 1])
    np.testing.assert_allclose(model.scores(encode(method, mirrored), TEST), scores, atol=1e-5)


@pytest.mark.parametrize("name", [*CLASSIFIERS, "sklearn.svm.SVC"])
def test_a_fold_with_one_class_predicts_it(name):
    _, scores = fitted(pair(classifier=name), fold=FOLD.subset(np.flatnonzero(FOLD.labels == 3)))
    assert (scores[:, 3] == 1).all()


class OnlyPredicts(BaseEstimator):
    def fit(self, rows, labels):
        self.inner_ = SVC().fit(rows, labels)

    def predict(self, rows):
        return self.inner_.predict(rows)


@pytest.mark.parametrize(
    "estimator",
    [
        OnlyPredicts(),
        SVM("rbf"),
        SVC(kernel="linear"),  # its coef_ is one-versus-one, in the shape of one-versus-all
        SVC(decision_function_shape="ovo"),
        make_pipeline(StandardScaler(), RandomForestClassifier(20)),
        GridSearchCV(LogisticRegression(), {"C": [1, 10]}, cv=GroupKFold(2)),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_any_estimator_is_evaluated_and_saving_says_why_not(estimator):
    model, scores = fitted(pair(classifier=estimator))
    assert (scores.argmax(1) == LABELS[TEST]).mean() > 0.9
    np.testing.assert_array_equal(fitted(pair(classifier=estimator))[1], scores)
    assert (
        type(model.fitted.estimator) is type(estimator) and model.fitted.estimator is not estimator
    )
    with pytest.raises(UserError, match="not saved"):
        model.state()


def test_a_model_file_imports_nothing_that_it_names():
    model, scores = fitted(pair(classifier=LogisticRegression()))
    method = pair(RESTORING, classifier="no_such_package.Classifier")
    again = method.restore(model.state()).scores(encode(method, maps()), TEST)
    np.testing.assert_allclose(again, scores, atol=1e-5)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"classifier": "svn"}, "Did you mean 'svm'"),
        ({"C": -1}, "C=-1"),
        ({"C": []}, r"C=\[\]"),
        ({"pca": 2.5}, "number of components"),
        ({"kernel": "chi2"}, "can be negative"),
        ({"features": "biwoof", "kernel": "chi2", "pca": 3}, "Leave out pca"),
        ({"classifier": "fractions.Fraction"}, "no fit"),
        ({"classifier": "math.pi"}, "no fit"),
        ({"classifier": "sklearn.pipeline.Pipeline"}, "can't build"),
        ({"classifier": "sklearn.svm.SVC", "kernel": "rfb"}, "could not be fitted"),
        ({"classifier": LinearRegression()}, "not classes"),
    ],
)
def test_mistakes_are_explained(settings, message):
    with pytest.raises(UserError, match=message):
        fitted(pair(**settings))


def test_keys_follow_the_classifier():
    keys = set(keys_of({"features": "lbp", "classifier": "knn"}))
    assert {"k", "pca", "mirror", "radius"} <= keys and "C" not in keys
    assert "max_depth" in keys_of(
        {"features": "lbp", "classifier": "sklearn.ensemble.RandomForestClassifier"}
    )


def test_an_ensemble_drops_a_member_that_only_memorises():
    members = {"parrot": pair(blocks=1, classifier="knn", k=1), "svm": pair()}
    model, _ = fitted(ensemble(members, {"rule": "vote"}, TASK))
    assert model.details.chosen == {"parrot weight": 0, "svm weight": 1}
    assert not model.holds_training_data


def test_selection_joins_members_whose_errors_differ():
    labels = np.arange(30) % 2
    right = np.eye(2)[labels]
    members = np.stack([right, right, right, 1 - right])
    for member in range(3):
        members[member, member::3] = 1 - right[member::3]
    weights = select_weights(members, labels, Classes(names=("a", "b")))
    assert weights[3] == 0
    assert (np.tensordot(weights, members, 1).argmax(1) == labels).all()


def test_a_vote_counts_heads_and_scores_break_its_ties():
    scores = torch.tensor([[0.51, 0.49], [0.51, 0.49], [0.0, 1.0]])
    assert ballots(scores, "score", "softmax").sum(0).argmax() == 1
    assert ballots(scores, "vote", "softmax").sum(0).argmax() == 0
    assert ballots(scores[1:], "vote", "softmax").sum(0).argmax() == 1
