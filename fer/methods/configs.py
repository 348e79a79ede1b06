"""The typed configs of methods. `catalog.resolve` builds them from what a user typed."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, TypeAdapter

from fer.core.config import CorpusConfig, InputsConfig, MethodConfig
from fer.core.recipe import Recipe
from fer.core.segments import WHOLE_FACE
from fer.core.settings import Document, Settings
from fer.features.frames import Pool
from fer.methods.documents import plain
from fer.models.backbone import BackboneSettings
from fer.models.head import HeadSettings
from fer.training.settings import TrainingConfig

BRANCHED = "branched"
SEARCH_FOLDS = 3
Change = Callable[[Recipe], Recipe]


class BranchedConfig(Settings):
    """A backbone and fixed transforms under one head.

    Attributes:
        transforms: The arguments of each fixed transform, by its name.
    """

    network: Literal["branched"] = "branched"
    backbone: str | None = None
    backbone_settings: BackboneSettings | None = None
    transforms: dict[str, Document] = {}
    segments: str = WHOLE_FACE
    layers: HeadSettings = HeadSettings()


class FactoryConfig(Settings):
    """A published network by its name, or a user's class, function or module."""

    network: Any
    arguments: Document = {}


class Start(Settings):
    """The weights that a network starts from, and which of them stay fixed.

    Attributes:
        keeps_head: The model under `start_from` has the same head, whose weights are taken too.
    """

    start_from: str | None = None
    keeps_head: bool = False
    freeze: Literal["all", "none"] | int = "none"
    pretrain: CorpusConfig | None = None
    pretrain_epochs: int | None = None


class _OnePart(MethodConfig):
    inputs: InputsConfig

    @property
    def inputs_of_parts(self) -> list[InputsConfig]:
        return [self.inputs]

    def with_recipes(self, change: Change) -> Self:
        return self.model_copy(update={"inputs": self.inputs.with_recipes(change)})


class NetworkConfig(_OnePart):
    """A network, built in or a user's own."""

    family: Literal["network"] = "network"
    model: Annotated[BranchedConfig | FactoryConfig, Field(union_mode="left_to_right")]
    start: Start = Start()
    training: TrainingConfig = TrainingConfig()

    @property
    def base_model(self) -> str | None:
        return self.start.start_from

    @property
    def second_corpus(self) -> CorpusConfig | None:
        return self.start.pretrain

    @property
    def has_fixed_branches(self) -> bool:
        """Whether only its head trains."""
        model = self.model
        return isinstance(model, BranchedConfig) and (
            not model.backbone or self.start.freeze == "all"
        )


class FeaturesConfig(Settings):
    """A fixed transform with its `arguments`, a backbone, or the embedding of a `base` network.

    Attributes:
        base_outputs: The number of outputs that `base` was trained with.
    """

    features: str
    segments: str = WHOLE_FACE
    pool: Pool = "mean"
    arguments: Document = {}
    backbone_settings: BackboneSettings | None = None
    start_from: str | None = None
    base: NetworkConfig | None = None
    base_outputs: int | None = Field(default=None, ge=1, le=10_000)


class PairConfig(_OnePart):
    """Features with a built-in classifier, or with a scikit-learn estimator."""

    family: Literal["pair"] = "pair"
    extractor: FeaturesConfig
    classifier: Any
    arguments: Document = {}
    mirror: bool = False

    @property
    def base_model(self) -> str | None:
        return self.extractor.start_from


class Mixing(Settings):
    """How the decisions of an ensemble's members are mixed.

    Attributes:
        rule: `score` averages the members' scores, and `vote` counts their predictions.
        weighting: `search` chooses members and weights on inner subject folds, `best` takes the
            one member that is best on them, and `equal` weighs all the same.
        inner_folds: The number of those folds.
    """

    rule: Literal["score", "vote"] = "score"
    weighting: Literal["search", "best", "equal"] = "search"
    inner_folds: int = Field(default=5, ge=2)


class _Composite(MethodConfig):
    """A method that is made of others."""

    members: dict[str, "AnyConfig"] = Field(min_length=1)

    @property
    def parts(self) -> list[MethodConfig]:
        return [part for member in self.members.values() for part in member.parts]

    @property
    def inputs_of_parts(self) -> list[InputsConfig]:
        return [inputs for member in self.members.values() for inputs in member.inputs_of_parts]

    def with_recipes(self, change: Change) -> Self:
        members = {name: member.with_recipes(change) for name, member in self.members.items()}
        return self.model_copy(update={"members": members})


class EnsembleConfig(_Composite):
    """Methods whose decisions are mixed."""

    family: Literal["ensemble"] = "ensemble"
    mixing: Mixing = Mixing()


class SearchConfig(_Composite):
    """A member for each combination of the values under `search`. Each fold chooses one."""

    family: Literal["search"] = "search"
    search: dict[str, list[Any]]
    search_folds: int = Field(default=SEARCH_FOLDS, ge=2)


AnyConfig = Annotated[
    NetworkConfig | PairConfig | EnsembleConfig | SearchConfig, Field(discriminator="family")
]
for _config in (_Composite, EnsembleConfig, SearchConfig):
    _config.model_rebuild()


def portable_detector(detector: str) -> str:
    return detector if detector in ("builtin", "cascade") else "yunet"


def with_portable_detector(recipe: Recipe) -> Recipe:
    return recipe.model_copy(update={"detector": portable_detector(recipe.detector)})


def stored_form(config: MethodConfig) -> Document:
    """Return a config as plain values, with its files named without their folders."""
    return _without_folders(plain(config.with_recipes(with_portable_detector).model_dump()))


def _without_folders(value: Any, key: str = "") -> Any:
    if isinstance(value, Mapping):
        return {name: _without_folders(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_without_folders(item, key) for item in value]
    is_file = key in ("weights", "start_from", "from", "roots") and isinstance(value, str)
    return Path(value).name if is_file else value


def parse_config(stored: Document) -> MethodConfig:
    """Return the config that `stored_form` wrote."""
    return TypeAdapter(AnyConfig).validate_python(stored)
