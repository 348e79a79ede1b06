"""`fer list`: every name that the commands take."""

from pathlib import Path

from fer.classical.catalog import CLASSIFIERS
from fer.core.modelfile import ModelFile, find_model, shipped_models
from fer.datasets.catalog import DATASETS
from fer.evaluation.splits import SPLITS
from fer.features.catalog import FEATURES
from fer.methods.catalog import keys_of
from fer.methods.documents import documents_of, presets
from fer.workflows.experiment import shipped_configs


def _first_comment(path: Path) -> str:
    return path.read_text(encoding="utf-8").partition("\n")[0].removeprefix("# ")


def _first_line(named: object) -> str:
    return (named.__doc__ or "").partition("\n")[0]


def listing() -> dict[str, dict[str, str]]:
    """Return, by heading, each name with a few words on it."""
    models = {name: ModelFile.open(find_model(name)).info for name in shipped_models()}
    return {
        "Datasets [protocols, the default first]": {
            name: f"{entry.summary} [{', '.join(entry.protocols)}]"
            for name, entry in DATASETS.items()
        },
        "Splits": SPLITS,
        "Methods": {name: _first_comment(path) for name, path in presets().items()},
        "Features, for a method FEATURES+CLASSIFIER": {
            **{name: _first_line(feature) for name, feature in FEATURES.items()},
            "alexnet": "ImageNet AlexNet at any of its five layers.",
            "resnet18, ...": "Any timm backbone.",
            "embedding": "The network given with --from. A model's name or file works here too.",
        },
        "Classifiers": {name: _first_line(classifier) for name, classifier in CLASSIFIERS.items()},
        "Experiments, for --config": {n: _first_comment(p) for n, p in shipped_configs().items()},
        "Shipped models": {name: ", ".join(info.classes) for name, info in models.items()},
    }


def method_keys(method: str) -> list[str]:
    """Return the `--set` keys of a method."""
    documents = documents_of([method], "still", Path()).values()
    return sorted(set().union(*map(keys_of, documents)), key=str.lower)
