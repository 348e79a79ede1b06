"""`fer list`: every name that the commands take."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from fer.classical.catalog import CLASSIFIERS
from fer.core.method import Task
from fer.core.modelfile import DEFAULT_MODEL, ModelFile, find_model, shipped_models
from fer.core.settings import Document, flattened
from fer.core.targets import Classes
from fer.datasets.catalog import DATASETS
from fer.evaluation.splits import SPLITS
from fer.features.catalog import FEATURES
from fer.methods.catalog import keys_of, resolve
from fer.methods.configs import stored_form
from fer.methods.documents import documents_of, plain, presets
from fer.methods.keys import Key
from fer.methods.network_keys import INHERITED
from fer.methods.spotter import spotter_keys
from fer.models.weights import VIDEO_NETWORKS
from fer.spotting.config import BUILT_IN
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
            "r3d_18, ...": "torchvision's video networks: " + ", ".join(VIDEO_NETWORKS) + ".",
            "embedding": "The network given with --from. A model's name or file works here too.",
        },
        "Spotters, for --protocol spotting": {
            "motion": "Patches of the face that leave their place and return.",
            "lbp": "Differences of block LBP histograms (Moilanen et al., 2014).",
        },
        "Classifiers": {name: _first_line(classifier) for name, classifier in CLASSIFIERS.items()},
        "Experiments, for --config": {n: _first_comment(p) for n, p in shipped_configs().items()},
        "Shipped models": {name: ", ".join(info.classes) for name, info in models.items()},
    }


@dataclass(frozen=True)
class KeyHelp:
    """A `--set` key of a method, with the value that the method gives it."""

    name: str
    default: str
    meaning: str


def _shown(value: Any) -> str:
    return yaml.safe_dump([plain(value)], default_flow_style=True, width=1000).strip()[1:-1]


def method_keys(method: str) -> list[KeyHelp]:
    """Return the keys of a method, with their defaults for classes on a small corpus of clips."""
    if method in BUILT_IN:
        keys = spotter_keys({"spotter": method})
        return [KeyHelp(name, _shown(key.default), key.meaning) for name, key in keys.items()]
    (name, document), *_ = documents_of([method], "still", Path()).items()
    if document.get("network") == INHERITED:
        document = {"from": DEFAULT_MODEL} | document  # the other keys depend on the model
    keys, task = keys_of(document), Task("clip", "photos", Classes(names=("a", "b")))
    used = _values_by_part(name, document, stored_form(resolve(name, document, task)))

    def default(name: str, key: Key) -> str:
        # One key reaches every member and every branch that has it.
        each = {part: _shown(values[name]) for part, values in used.items() if name in values}
        if len(set(each.values())) > 1:
            return ", ".join(f"{value} for {part}" for part, value in each.items())
        return next(iter(each.values()), _shown(key.default))

    return [KeyHelp(name, default(name, key), key.meaning) for name, key in keys.items()]


def _values_by_part(name: str, document: Document, stored: Document) -> dict[str, Document]:
    """Return the resolved values of a method, its branches and its members, by their names."""
    if stored["family"] == "search":
        stored = next(iter(stored["members"].values()))
    branches = stored.get("model", {}).get("transforms", {})
    # What these three resolve to depends on the corpus and the device.
    hidden = {"freeze", "precision", "views"}.union(*branches.values())
    own = {key: value for key, value in flattened(stored).items() if key not in hidden}
    parts = branches | {name: own | document}
    for member, values in stored.get("members", {}).items():
        parts |= _values_by_part(member, document["members"][member], values)
    return parts
