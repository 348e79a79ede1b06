"""A method's `network` setting to plain, untrained networks."""

import copy
import inspect
from collections.abc import Callable
from typing import Any

from pydantic import field_validator
from torch import nn

from fer.core.errors import UserError, unknown
from fer.core.method import Task
from fer.core.recipe import Recipe
from fer.core.settings import Document, Settings, arguments_for, parameters_of
from fer.core.views import ViewName
from fer.features.catalog import FEATURES
from fer.methods.imports import import_object
from fer.methods.parts import backbone_keys, build_backbone, build_transform, transform_keys
from fer.models.backbone import Backbone, BackboneSettings
from fer.models.branched import BranchedNetwork, Branches
from fer.models.flow_networks import FLOW_NETWORKS
from fer.models.head import Head, HeadSettings

BRANCHED = "branched"
BUILT_IN = (BRANCHED, *FLOW_NETWORKS)
_CLASS_COUNT = ("num_classes", "n_classes", "classes")


class BranchSettings(Settings):
    """Attributes:
    backbone: `alexnet`, `alexnet2012`, a timm name, or none.
    branches: Fixed transforms beside it.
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
        for name in names:
            if name not in FEATURES:
                raise unknown("branch", name, FEATURES)
        return names


class BranchedArchitecture:
    """A backbone and fixed transforms under one head.

    Attributes:
        branches: As they are before training. A frozen network shares them between folds.
        branch_settings: By branch, what decides its output besides its weights.
    """

    def __init__(self, document: Document, task: Task, recipe: Recipe) -> None:
        chosen, flow = BranchSettings.pick(document), recipe.clip == "flow"
        parts = {name: build_transform(name, document, flow) for name in chosen.branches}
        if chosen.backbone:
            parts = {"backbone": build_backbone(chosen.backbone, document, task, flow), **parts}
        if not parts:
            raise UserError("the network has no branch", "Set backbone, branches or both.")
        self.branches = Branches({name: module for name, (module, _) in parts.items()})
        self.branch_settings = {name: settings for name, (_, settings) in parts.items()}
        self.widths = self.branches.widths(recipe.shape[-2])
        self.head, self.classes = HeadSettings.pick(document), len(task.classes)
        pretrained = BackboneSettings.pick(document).pretrained or "from" in document
        self.from_scratch = bool(chosen.backbone) and not pretrained
        self._backbone = (str(chosen.backbone), document, task, flow)

    def __call__(self, frozen: bool = False) -> BranchedNetwork:
        branches = self.branches if frozen else copy.deepcopy(self.branches)
        if self.from_scratch and not frozen:
            branches["backbone"] = build_backbone(*self._backbone)[0]
        return BranchedNetwork(branches, Head(self.widths, self.classes, self.head))


class FactoryArchitecture:
    """A flow network, or a user's class, function or module."""

    def __init__(self, document: Document, task: Task) -> None:
        self.factory = _factory(document["network"])
        self.arguments: Document = {}
        if not isinstance(self.factory, nn.Module):
            self.arguments = arguments_for(self.factory, document)
            parameters = inspect.signature(self.factory).parameters
            required = [
                name
                for name in parameters_of(self.factory)
                if parameters[name].default is inspect.Parameter.empty and name not in document
            ]
            if takes_count := [name for name in _CLASS_COUNT if name in parameters] or required:
                self.arguments[takes_count[0]] = len(task.classes)

    def __call__(self, frozen: bool = False) -> nn.Module:
        if isinstance(self.factory, nn.Module):
            return copy.deepcopy(self.factory)
        try:
            network = self.factory(**self.arguments)
        except TypeError as error:
            raise UserError(f"can't build the network {self.factory}", str(error)) from error
        if not isinstance(network, nn.Module):
            raise UserError(f"{self.factory} gave a {type(network).__name__}, not an nn.Module")
        return network


def _factory(network: Any) -> Callable[..., Any]:
    if isinstance(network, str):
        if network in FLOW_NETWORKS:
            return FLOW_NETWORKS[network]
        if "." not in network and ":" not in network:
            raise UserError(*unknown("network", network, BUILT_IN).args, "or a class path")
        network = import_object(network)
    if not callable(network):
        raise UserError(f"the network {network!r} is not a class, a function or an nn.Module")
    return network


def architecture_keys(document: Document) -> set[str]:
    if document["network"] != BRANCHED:
        factory = _factory(document["network"])
        return (
            set() if isinstance(factory, nn.Module) else {*parameters_of(factory)} - {*_CLASS_COUNT}
        )
    chosen = BranchSettings.pick(document)
    return {
        *BranchSettings.model_fields,
        *HeadSettings.model_fields,
        *(backbone_keys(chosen.backbone) if chosen.backbone else ()),
        *(key for name in chosen.branches for key in transform_keys(name)),
    }


def architecture_views(document: Document) -> tuple[ViewName, ...]:
    """Return what the network can read, with its default for a clip first."""
    if document["network"] in FLOW_NETWORKS:
        return ("flow",)
    if document["network"] != BRANCHED:
        return (*Backbone.views, "sequence")
    branches = [FEATURES[name] for name in BranchSettings.pick(document).branches]
    views = tuple(view for view in Backbone.views if all(view in b.views for b in branches))
    if not views:
        raise UserError("the network's branches can't read the same images or flow maps")
    return views


def build_architecture(
    document: Document, task: Task, recipe: Recipe
) -> BranchedArchitecture | FactoryArchitecture:
    if document["network"] == BRANCHED:
        return BranchedArchitecture(document, task, recipe)
    return FactoryArchitecture(document, task)
