"""The settings of `evaluate` and `train`: from a YAML file, from flags, or both."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import yaml
from pydantic import Field

from fer.core.config import CorpusConfig
from fer.core.errors import UserError, unknown
from fer.core.files import bundled
from fer.core.imports import add_code_folder, code_folders_of
from fer.core.samples import Input, Kind, Samples
from fer.core.settings import Document, Settings, read_document
from fer.datasets.catalog import SPOTTING, choose_protocol, read, read_long_videos
from fer.methods.documents import documents_of, located_method, plain, with_absolute_files
from fer.spotting.config import BUILT_IN

# A name, a YAML file, a dict of keys, a network (or its class or factory), or an estimator.
MethodLike = str | Path | Mapping[str, Any] | object
Seed = Annotated[int, Field(ge=0)]
_SPELLINGS = {"method": "methods", "root": "roots", "settings": "set", "start_from": "from"}


class Experiment(Settings):
    """Everything that decides a result.

    Attributes:
        target, action_units, subject: As `datasets.catalog.read` takes them.
        split: A list makes a run for each, shown side by side.
        methods: Names, YAML files, dicts of settings, networks or estimators.
        seeds: A count, or the seeds themselves.
        set: Settings for the methods, as `KEY` or `METHOD.KEY`. `from` names a model to start from.
        model: A finished model to score. With `restrict` it chooses among the corpus's classes.
        predictions: Files of predictions that other code made.
        against: The method that is planned to be tested against each of the others.
        keep_weights: Whether `evaluate` writes each fold's model.
        logger: A Lightning logger, or its name or class path.
        validation: For `train`, the share of subjects held out to report on; 0 trains on all.
        allow_training_data: Lets `train` write a model that holds training features.
    """

    dataset: str
    roots: list[Path] = Field(min_length=1)
    protocol: str | None = None
    input: Input | None = None
    target: str | None = None
    action_units: list[int] | None = None
    subject: str | None = None
    split: str | Annotated[list[str], Field(min_length=1)] | None = None
    methods: list[Any] = Field(default_factory=list)
    set: dict[str, Any] = Field(default_factory=dict)
    device: str = "auto"
    skip_unusable: bool = False

    seeds: Annotated[int, Field(ge=1, le=1000)] | Annotated[list[Seed], Field(min_length=1)] = 1
    model: str | None = None
    restrict: bool = False
    explain: bool = False
    predictions: list[Path] = Field(default_factory=list)
    against: str | None = None
    keep_weights: bool = False

    seed: Seed = 0
    validation: float = Field(default=0.1, ge=0, lt=1)
    licence: str = ""
    allow_training_data: bool = False
    devices: int = Field(default=1, ge=1)
    nodes: int = Field(default=1, ge=1)
    logger: Any = None

    @classmethod
    def gather(cls, config: Path | str | None, flags: Mapping[str, Any]) -> "Experiment":
        """Return the file's settings under those of the flags. A flag that is None is unset."""
        values: Document = {}
        if config is not None:
            path = _find_config(config)
            values = _normalised(read_document(path), path.absolute().parent)
        given = _normalised({k: v for k, v in flags.items() if v is not None}, Path.cwd())
        inherited = {
            target: value
            for target, value in values.get("set", {}).items()
            if target.rpartition(".")[2] not in given.get("set", {})
        }
        merged = values | given | {"set": inherited | given.get("set", {})}
        for folder in merged.pop("code", ()):
            add_code_folder(folder)
        for key in merged.keys() - cls.model_fields.keys():
            raise unknown("setting", key, [*cls.model_fields, "from", "code"])
        if "dataset" not in merged or "roots" not in merged:
            raise UserError(
                "name a dataset and where it lies, as in: fer evaluate casme2 data/CASME2",
                "`fer list` shows the datasets.",
            )
        return cls.parse(merged)

    @property
    def seed_list(self) -> list[int]:
        if isinstance(self.seeds, int):
            return list(range(self.seed, self.seed + self.seeds))
        return list(dict.fromkeys(self.seeds))

    @property
    def only_outside(self) -> bool:
        """Whether it scores files of predictions and runs nothing."""
        return bool(self.predictions) and not (self.methods or self.model or "from" in self.set)

    @property
    def is_spotting(self) -> bool:
        return choose_protocol(self.dataset, self.protocol, self.target) == SPOTTING

    def read_videos(self) -> Samples:
        """Read the long videos of a spotting experiment."""
        if self.target or self.action_units:
            raise UserError("spotting predicts events, so it takes no --target", "Leave it out.")
        need_files = not self.only_outside
        corpus = read_long_videos(
            self.dataset, self.roots, subject=self.subject, need_files=need_files
        )
        return corpus.as_samples(SPOTTING, self.input or "photos")

    def read_samples(self) -> Samples:
        keys = self.model_dump(include={"target", "action_units", "subject"})
        return read(
            self.dataset,
            self.roots,
            self.protocol,
            self.input,
            need_files=not self.only_outside,
            **keys,
        )

    def read_second(self, corpus: CorpusConfig) -> Samples:
        """Read a corpus to pretrain on. Unless it says otherwise, it is read as the main one is."""
        is_own = corpus.dataset in ("table", "folder")
        return read(
            corpus.dataset,
            corpus.roots,
            corpus.protocol,
            corpus.input or (self.input if is_own else None),
            target=corpus.target or self.target,
            action_units=None if corpus.target else self.action_units,
            subject=corpus.subject,
        )

    def documents(self, kind: Kind) -> dict[str, Document]:
        """Return the chosen methods, or else the default one, before `set` is applied."""
        if self.only_outside:
            return {}
        recommended = ["finetune" if "from" in self.set else "recommended"]
        default = list(BUILT_IN) if kind == "video" else recommended
        return documents_of(self.methods or default, kind, Path.cwd())

    def as_yaml(self, kind: Kind) -> str:
        """Return a file that repeats the experiment. Methods from files are written into it."""
        values = self.model_dump(exclude_defaults=True, exclude={"methods", "set", "logger"})
        values |= {"logger": self.logger} if isinstance(self.logger, str | type) else {}
        methods: list[Any] = []
        for method in self.methods:
            if isinstance(method, str) and not method.lower().endswith((".yaml", ".yml")):
                methods.append(method)
            else:
                documents = documents_of([method], kind, Path.cwd())
                methods += [{"name": name, **document} for name, document in documents.items()]
        values |= {key: v for key, v in {"methods": methods, "set": self.set}.items() if v}
        if code := code_folders_of(str(plain([methods, self.set, values.get("logger")]))):
            values["code"] = code
        return yaml.safe_dump(plain(values), sort_keys=False, allow_unicode=True)


def shipped_configs() -> dict[str, Path]:
    return {path.stem: path for path in sorted((bundled("configs") / "experiments").glob("*.yaml"))}


def _find_config(config: Path | str) -> Path:
    shipped = shipped_configs()
    if Path(config).is_file() or Path(config).suffix:
        return Path(config)
    if str(config) not in shipped:
        raise unknown("config", config, shipped)
    return shipped[str(config)]


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _normalised(given: Mapping[str, Any], folder: Path) -> Document:
    """Return the values under their proper names, with paths that are relative to `folder`."""
    names = {key: str(key).strip().lower().replace("-", "_") for key in given}
    values = {_SPELLINGS.get(names[key], names[key]): value for key, value in given.items()}
    settings = values.pop("set", None) or {}
    if not isinstance(settings, Mapping):
        raise UserError("`set` should hold 'key: value' lines")
    settings = dict(settings)
    for key in settings.keys() & Experiment.model_fields.keys():
        values[key] = settings.pop(key)
    if "from" in values:
        settings["from"] = values.pop("from")
    values["set"] = with_absolute_files(settings, folder)
    if "model" in values:
        values["model"] = with_absolute_files({"from": values["model"]}, folder)["from"]
    for key in ("dataset", "protocol", "input"):
        if values.get(key) is not None:
            values[key] = str(values[key]).strip().lower()
    if isinstance(values.get("target"), list | tuple):
        values["target"] = ",".join(map(str, values["target"]))
    for key in ("roots", "predictions", "code"):
        if paths := _as_list(values.pop(key, None) or []):
            values[key] = [folder / Path(str(path)).expanduser() for path in paths]
    if methods := _listed_methods(values.pop("methods", None), folder):
        values["methods"] = methods
    return values


def _listed_methods(methods: Any, folder: Path) -> Sequence[Any]:
    if methods is None:
        return []
    families = {"network", "classifier", "features", "members", "spotter", "extends"}
    if isinstance(methods, Mapping) and not families & methods.keys():  # by name
        methods = [{"name": name, "extends": method} for name, method in methods.items()]
    return [located_method(method, folder) for method in _as_list(methods)]
