"""A network's config to plain, untrained networks."""

import copy
import inspect
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor, nn

from fer.core.config import InputsConfig
from fer.core.errors import UserError, unknown
from fer.core.imports import import_object, is_path
from fer.core.settings import arguments_for, parameters_of
from fer.features.base import Feature
from fer.methods.configs import BRANCHED, BranchedConfig, FactoryConfig, NetworkConfig
from fer.methods.parts import build_backbone, build_transform
from fer.models.branched import BranchedNetwork, Branches, branch_name, view_of
from fer.models.calling import call_network
from fer.models.head import Head
from fer.models.networks import NETWORKS, published_network

BUILT_IN = (BRANCHED, *NETWORKS)
CLASS_COUNT = ("num_classes", "n_classes", "classes")


def blank_inputs(inputs: InputsConfig, count: int) -> dict[str, Tensor]:
    """Return a batch with the shapes that a network will be given."""
    return {
        name: recipe.view.to_input(torch.zeros(count, *recipe.shape))
        for name, recipe in inputs.views.items()
    }


class BranchedArchitecture:
    """Builds networks of branches under a head.

    Args:
        load: Whether a backbone gets its own pretrained weights.

    Attributes:
        branches: As they are before training. Folds share them if they stay fixed.
        cache_keys: By branch, what decides its output besides its weights.
    """

    def __init__(
        self, model: BranchedConfig, inputs: InputsConfig, outputs: int, load: bool
    ) -> None:
        self.model, self.inputs, self.outputs = model, inputs, outputs
        kinds = [*(["backbone"] if model.backbone else []), *model.transforms]
        views = list(inputs.views) if len(inputs.views) > 1 else [""]
        parts = {branch_name(k, v): self._branch(k, v, load) for v in views for k in kinds}
        self.branches = Branches({name: module for name, (module, _) in parts.items()})
        self.cache_keys = {name: key for name, (_, key) in parts.items()}
        try:
            with torch.no_grad():
                features = call_network(self.branches.eval().each, blank_inputs(inputs, 1))
        except RuntimeError as error:
            raise UserError(
                f"the network fails: {error}", "See --set frames and resolution."
            ) from error
        if len({one.shape[:-1] for one in features}) > 1:
            raise UserError(
                "some branches give features for each frame, and others for the whole clip",
                "Make them the members of an ensemble instead.",
            )
        self.widths, self.has_frames = [one.shape[-1] for one in features], features[0].ndim == 3
        if model.layers.temporal != "mean" and not self.has_frames:
            raise UserError(
                f"temporal={model.layers.temporal} joins the frames that an image backbone reads",
                "Pass --set clip=sequence, on a corpus of clips.",
            )

    def _branch(self, kind: str, view_name: str, load: bool) -> tuple[Feature, str]:
        model, view = self.model, self.inputs.views.get(view_name, self.inputs.first).view
        if kind != "backbone":
            return build_transform(kind, model.transforms[kind], model.segments, view)
        assert model.backbone and model.backbone_settings
        return build_backbone(model.backbone, model.backbone_settings, view, load)

    def __call__(self, shared: bool = False, redraw: bool = False) -> BranchedNetwork:
        """Return a network with a new head. With `redraw`, its backbones get new random weights."""
        branches = self.branches if shared else copy.deepcopy(self.branches)
        for name in branches if redraw and not shared else ():
            if name.endswith("backbone"):
                branches[name] = self._branch("backbone", view_of(name), load=False)[0]
        head = Head(self.widths, self.outputs, self.model.layers, self.has_frames)
        return BranchedNetwork(branches, head)


class FactoryArchitecture:
    """Builds a published network, or a user's class, function or module."""

    def __init__(
        self, model: FactoryConfig, outputs: int, inputs: InputsConfig | None = None
    ) -> None:
        self.factory, self.inputs = factory_of(model.network), inputs
        self.arguments = {}
        if not isinstance(self.factory, nn.Module):
            self.arguments = arguments_for(self.factory, model.arguments)
            parameters = inspect.signature(self.factory).parameters
            required = [
                name
                for name in parameters_of(self.factory)
                if parameters[name].default is inspect.Parameter.empty
                and name not in self.arguments
            ]
            if takes_count := [name for name in CLASS_COUNT if name in parameters] or required:
                self.arguments[takes_count[0]] = outputs
            elif inspect.isfunction(self.factory) and any(
                p.kind is p.VAR_KEYWORD for p in parameters.values()
            ):
                self.arguments["num_classes"] = outputs  # as torchvision's builders take it

    def __call__(self, shared: bool = False, redraw: bool = False) -> nn.Module:
        network = self._build()
        if self.inputs and any(map(nn.parameter.is_lazy, network.parameters())):
            with torch.no_grad(), suppress(RuntimeError, TypeError):  # the method's check names it
                call_network(network.eval(), blank_inputs(self.inputs, 2))
        return network

    def _build(self) -> nn.Module:
        if isinstance(self.factory, nn.Module):
            return copy.deepcopy(self.factory)
        try:
            network = self.factory(**self.arguments)
        except TypeError as error:
            raise UserError(f"can't build the network {self.factory}", str(error)) from error
        if not isinstance(network, nn.Module):
            raise UserError(f"{self.factory} gave a {type(network).__name__}, not an nn.Module")
        return network


def factory_of(network: Any) -> Callable[..., Any]:
    """Return the class, function or module that a `network` key names."""
    if isinstance(network, str):
        if network in NETWORKS:
            return published_network(network)
        if not is_path(network):
            raise UserError(*unknown("network", network, BUILT_IN).args, "or a class path")
        network = import_object(network)
    if not callable(network):
        raise UserError(f"the network {network!r} is not a class, a function or an nn.Module")
    return network


def require_built_in(config: NetworkConfig, source: object) -> None:
    """Refuse to import what a model file names."""
    if config.model.network not in BUILT_IN:
        raise UserError(
            f"{source} uses the network '{config.model.network}', which isn't built in",
            "A model file never makes fer import code. If you trust that code, name it yourself "
            "with --method FILE.yaml; or use the model's ONNX export.",
        )


def build_architecture(
    config: NetworkConfig, outputs: int, load: bool
) -> BranchedArchitecture | FactoryArchitecture:
    if isinstance(config.model, BranchedConfig):
        return BranchedArchitecture(config.model, config.inputs, outputs, load)
    return FactoryArchitecture(config.model, outputs, config.inputs)
