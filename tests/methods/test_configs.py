"""Keys resolve to one typed config, which is stored whole."""

import json
from pathlib import Path

import pytest

import fer
from fer.classical.catalog import CLASSIFIERS
from fer.core.method import Task
from fer.core.settings import flattened, parse_yaml
from fer.core.targets import Classes, Continuous, MultiLabel
from fer.features.catalog import FEATURES
from fer.methods.catalog import configure, resolve
from fer.methods.configs import parse_config, stored_form
from fer.methods.documents import documents_of, presets
from fer.workflows.listing import method_keys

CLASSES = Classes(names=("a", "b"))
SINGLE = [name for name in presets() if name != "finetune"]
PAIRS = [*(f"{name}+svm" for name in FEATURES), *(f"alexnet+{name}" for name in CLASSIFIERS)]


def config(method, settings=None, target=CLASSES):
    (document,) = configure(documents_of([method], "clip", Path()), settings or {}).values()
    return resolve("m", document, Task("clip", "photos", target))


@pytest.mark.parametrize("method", [*SINGLE, *PAIRS])
def test_giving_a_default_changes_nothing_and_each_key_has_a_meaning(method):
    plain, keys = config(method), method_keys(method)
    assert json.loads(json.dumps(stored_form(parse_config(stored_form(plain))))) == stored_form(
        plain
    )
    assert not [key.name for key in keys if not key.meaning]
    for key in (key for key in keys if " for " not in key.default):
        given = config(method, {key.name: parse_yaml(key.default, key.name)})
        assert stored_form(given) == stored_form(plain), key


@pytest.mark.parametrize(
    ("settings", "target", "expected"),
    [
        ({}, CLASSES, ("sgd", 4, "hinge", "sampling")),
        ({"hidden": 0}, CLASSES, ("sgd", 4, "hinge", "sampling")),
        ({"hidden": 8}, CLASSES, ("adamw", 1e-3, "hinge", "sampling")),
        (
            {"optimizer": "adamw", "head": "softmax"},
            MultiLabel.of_units(),
            ("adamw", 1e-3, "cross-entropy", "weights"),
        ),
        ({"head": "softmax"}, Continuous(names=("v",)), ("sgd", 0.25, "ccc", "none")),
    ],
)
def test_what_is_stored_is_what_is_used(settings, target, expected):
    stored = flattened(stored_form(config("dct-hinge", settings, target)))
    assert (
        tuple(stored[key] for key in ("optimizer", "learning_rate", "loss", "balance")) == expected
    )


def test_brightness_and_the_luminance_factor_are_two_keys():
    both = config("dct-softmax", {"brightness": 0.2})
    assert (
        both.training.augmentation.brightness == 0.2 and both.model == config("dct-softmax").model
    )
    assert not config("dct-softmax", {"luminance_factor": 1.2}).training.augmentation.brightness


def test_finetune_lists_the_training_keys():
    assert {"from", "epochs", "freeze", "backbone"} <= {key.name for key in method_keys("finetune")}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"views": ["onset", "deep"]}, "unknown view 'deep'"),
        ({"search": {"learning_rat": [1]}}, "Did you mean 'learning_rate'"),
        ({"search": {"epochs": 3}}, "list of values"),
        ({"search": {"epochs": [0]}}, "epochs=0"),
        ({"search": {key: [*range(2, 30)] for key in ("epochs", "batch_size")}}, "the limit is"),
        ({"optimizer": "adamv"}, "Did you mean"),
        ({"optimizer": "torch.optim.Nothing"}, "can't import"),
        ({"loss": "ccc"}, "unknown loss"),
        ({"loss": "network"}, "needs a network with"),
        ({"monitor": "f1", "keep": "best"}, "unknown monitor"),
        ({"keep": "best", "holdout": 0}, "holdout above 0"),
        ({"baseline": "reference", "clip": "flow"}, "neutral face"),
    ],
)
def test_mistakes_are_named(settings, message):
    with pytest.raises(fer.UserError, match=message):
        config("dct-softmax", settings)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("split: []", "split"),
        ("seed: 2024-13-45", "month"),
        ("seed: " + "[" * 2000, "nested"),
        ("methods: &a [*a]", "contains itself"),
    ],
    ids=lambda text: text[:12],
)
def test_a_broken_experiment_file_is_named(tmp_path, line, message):
    (tmp_path / "e.yaml").write_text(line)
    with pytest.raises(fer.UserError, match=message):
        fer.evaluate("table", "samples.csv", config=tmp_path / "e.yaml")
