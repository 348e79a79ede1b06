"""The keys of a network, and their resolution to a `NetworkConfig`."""

import inspect
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator
from torch import nn

from fer.core.config import CorpusConfig, InputsConfig
from fer.core.errors import UserError, unknown
from fer.core.method import Task
from fer.core.modelfile import ModelFile
from fer.core.settings import Document, Settings, arguments_for, plain_defaults
from fer.core.views import FLOW_VIEWS, IMAGE_VIEWS, VIEWS, ViewName
from fer.features.catalog import FEATURES
from fer.methods.architecture import (
    BUILT_IN,
    CLASS_COUNT,
    FactoryArchitecture,
    factory_of,
    require_built_in,
)
from fer.methods.bases import network_of, open_base
from fer.methods.configs import BRANCHED, BranchedConfig, FactoryConfig, NetworkConfig, Start
from fer.methods.inputs import INPUT_KEYS, input_keys_of, resolve_inputs
from fer.methods.keys import Keys, keys_in
from fer.methods.parts import (
    SegmentKeys,
    backbone_defaults,
    backbone_keys,
    transform_arguments,
    transform_keys,
)
from fer.methods.training_keys import OWN_STEP_KEYS, TRAINING_KEYS, resolve_training
from fer.models.backbone import BackboneSettings
from fer.models.calling import trains_itself
from fer.models.head import HeadSettings
from fer.models.spec import spec_of
from fer.models.video import backbone_class

INHERITED = "inherited"  # the network of the model under `from`
SMALL_CORPUS = 10_000
_EVERY_VIEW: tuple[ViewName, ...] = (*IMAGE_VIEWS, *FLOW_VIEWS, "sequence")


class BranchKeys(Settings):
    """The branches of the built-in network.

    Attributes:
        backbone: `alexnet`, `alexnet2012`, a timm name, a torchvision video network, or `none`.
        branches: Fixed transforms beside it, such as `[dct, wavelet]`.
    """

    backbone: str | None = None
    branches: tuple[str, ...] = ()

    @field_validator("backbone")
    @classmethod
    def _none_is_none(cls, name: str | None) -> str | None:
        return None if name is None or name.lower() == "none" else name

    @field_validator("branches", mode="before")
    @classmethod
    def _known_transforms(cls, given: Any) -> Any:
        names = given.split(",") if isinstance(given, str) else given or ()
        for name in names if isinstance(names, list | tuple) else ():
            if not isinstance(name, str) or name not in FEATURES:
                raise unknown("branch", name, FEATURES)
        return names


class StartKeys(Settings):
    """The weights that a network starts from.

    Attributes:
        start_from: A model file, a shipped model, a Lightning checkpoint or a plain state dict.
        freeze: `all`, `none`, or how many of the first stages stay fixed. `auto` is `all` for a
            pretrained backbone on fewer than 10,000 samples, and otherwise `none`.
        pretrain: A second corpus to train on first, inside each fold and without its test
            subjects: a table, or `{dataset: NAME, root: PATH}`.
        pretrain_epochs: The epochs on that corpus; by default as many as `epochs`.
    """

    start_from: str | None = None
    freeze: Literal["auto", "all", "none"] | bool | Annotated[int, Field(ge=0)] = "auto"
    pretrain: CorpusConfig | None = None
    pretrain_epochs: int | None = Field(default=None, ge=1)


def _base_network(document: Document) -> NetworkConfig | None:
    """Return the network that `network: inherited` stands for."""
    if document["network"] != INHERITED or not document.get("from"):
        return None
    base = network_of(document["from"])
    require_built_in(base, document["from"])
    return base


def _with_structure(document: Document, base: NetworkConfig | None) -> Document:
    if base is None:
        return document
    keys: Document = {"head": base.training.objective.head}
    if isinstance(base.model, BranchedConfig):
        keys |= {"backbone": base.model.backbone, "branches": list(base.model.transforms)}
    return keys | input_keys_of(base.inputs) | document | {"network": base.model.network}


def keys(document: Document) -> Keys:
    document = _with_structure(document, _base_network(document))
    common = INPUT_KEYS | keys_in(StartKeys)
    if document["network"] == INHERITED:
        return common | TRAINING_KEYS
    if document["network"] != BRANCHED:
        factory = factory_of(document["network"])
        own = {} if isinstance(factory, nn.Module) else keys_in(factory, without=CLASS_COUNT)
        kind = factory if isinstance(factory, type) else type(factory)
        return own | common | (OWN_STEP_KEYS if trains_itself(kind) else TRAINING_KEYS)
    chosen = BranchKeys.pick(document)
    own = keys_in(BranchKeys, HeadSettings) | (
        backbone_keys(chosen.backbone) if chosen.backbone else {}
    )
    for name in chosen.branches:
        own |= transform_keys(name)
    return own | common | TRAINING_KEYS


def resolve(document: Document, task: Task) -> NetworkConfig:
    base = _base_network(document)
    document = _with_structure(document, base)
    model: BranchedConfig | FactoryConfig
    kind: type = nn.Module
    if document["network"] == BRANCHED:
        model = _branched(_normalisation(document, task) | document, base.model if base else None)
        inputs = resolve_inputs(
            backbone_defaults(model.backbone) | document, task, _readable(model), "this network"
        )
    elif task.restoring and document["network"] not in BUILT_IN:  # so it must not be imported
        own = {k: v for k, v in document.items() if k not in ("network", "luminance_factor")}
        model = FactoryConfig(network=document["network"], arguments=own)
        inputs = resolve_inputs(document, task, _EVERY_VIEW, "this network")
    else:
        model = _factory_config(document, base.model if base else None)
        kind = _class_of(model, task)
        inputs = _factory_inputs(document, task, kind)
    config = NetworkConfig(inputs=inputs, model=model, start=_start(document, task, model, inputs))
    training = resolve_training(document, task, config, kind)
    if training.augmentation.albumentations and not all(r.view.is_image for r in inputs.recipes):
        raise UserError("albumentations changes images, and this method reads flow")
    start = config.start
    if start.pretrain:
        start = start.model_copy(
            update={"pretrain_epochs": start.pretrain_epochs or training.budget.epochs}
        )
    return config.model_copy(update={"training": training, "start": start})


def _normalisation(document: Document, task: Task) -> Document:
    """Weights that were trained on standardised images are of no use on others."""
    if (
        task.restoring
        or not document.get("from")
        or not isinstance(open_base(document["from"]), ModelFile)
    ):
        return {}
    settings = getattr(network_of(document["from"]).model, "backbone_settings", None)
    return {"standardise": settings.standardise} if settings else {}


def _branched(document: Document, base: object) -> BranchedConfig:
    old = base if isinstance(base, BranchedConfig) else BranchedConfig()
    chosen = BranchKeys.pick(document)
    if not chosen.backbone and not chosen.branches:
        raise UserError("the network has no branch", "Set backbone, branches or both.")
    return BranchedConfig(
        backbone=chosen.backbone,
        backbone_settings=BackboneSettings.pick(old.backbone_settings, document)
        if chosen.backbone
        else None,
        transforms={
            n: transform_arguments(n, old.transforms.get(n, {}) | document) for n in chosen.branches
        },
        segments=SegmentKeys.pick(old, document).segments,
        layers=HeadSettings.pick(old.layers, document),
    )


def _readable(model: BranchedConfig) -> list[ViewName]:
    """Return what all branches can read. One that reads images reads a sequence frame by frame."""
    parts = [FEATURES[name] for name in model.transforms]
    parts += [backbone_class(model.backbone)] if model.backbone else []
    each = [{*part.views, *(["sequence"] if "apex" in part.views else [])} for part in parts]
    if not (views := [view for view in _EVERY_VIEW if all(view in one for one in each)]):
        raise UserError("the network's branches can't read the same images or flow maps")
    return views


def _factory_config(document: Document, base: object) -> FactoryConfig:
    factory = factory_of(document["network"])
    if isinstance(factory, nn.Module):
        return FactoryConfig(network=factory)
    given = plain_defaults(factory) | getattr(base, "arguments", {}) | document
    arguments = arguments_for(factory, {k: v for k, v in given.items() if k not in CLASS_COUNT})
    return FactoryConfig(network=document["network"], arguments=arguments)


def _class_of(model: FactoryConfig, task: Task) -> type:
    factory = factory_of(model.network)
    if isinstance(factory, type):
        return factory
    return type(
        factory
        if isinstance(factory, nn.Module)
        else FactoryArchitecture(model, len(task.target.names))()
    )


def _factory_inputs(document: Document, task: Task, kind: type) -> InputsConfig:
    """Without `views`, a network reads those of its spec, or those that `forward` asks for."""
    forward = inspect.signature(getattr(kind, "forward", lambda self, inputs: None))
    _, *parameters = forward.parameters.values()
    named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    views = spec_of(kind).views or tuple(p.name for p in named if p.default is p.empty)
    if len(views) > 1:
        return resolve_inputs(document, task, _EVERY_VIEW, "this network", views)
    alike = [v for own in spec_of(kind).views for v in (own, *VIEWS) if VIEWS[v] is VIEWS[own]]  # type: ignore[index]
    return resolve_inputs(document, task, list(dict.fromkeys(alike)) or _EVERY_VIEW, "this network")  # type: ignore[arg-type]


def _start(
    document: Document, task: Task, model: BranchedConfig | FactoryConfig, inputs: InputsConfig
) -> Start:
    given = StartKeys.pick(document, {"start_from": document.get("from")})
    freeze = "all" if given.freeze is True else given.freeze or "none"
    if freeze == "auto":
        backbone = model.backbone_settings if isinstance(model, BranchedConfig) else None
        pretrained = backbone is not None and (backbone.pretrained or bool(given.start_from))
        freeze = (
            "all" if pretrained and task.samples < SMALL_CORPUS and not given.pretrain else "none"
        )
    keeps_head = False
    if given.start_from and not task.restoring and isinstance(model, BranchedConfig):
        found = open_base(given.start_from)
        if isinstance(found, ModelFile):
            base = network_of(given.start_from)
            keeps_head = _head_layout(base.model, base.inputs) == _head_layout(model, inputs)
        else:
            keeps_head = any(key.endswith("head.balance.mean") for key in found)
    return Start.pick(given, {"freeze": freeze, "keeps_head": keeps_head})


def _head_layout(model: BranchedConfig | FactoryConfig, inputs: InputsConfig) -> object:
    """Return what must be equal for one network's head to suit another."""
    if not isinstance(model, BranchedConfig):
        return None
    layers, layer = model.layers, getattr(model.backbone_settings, "layer", None)
    features = (model.backbone, layer, model.transforms, model.segments, len(inputs.views))
    return features, layers.hidden, layers.kernel, layers.fourier_features, layers.temporal == "gru"
