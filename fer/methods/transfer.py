"""Starting from a trained network: to fine-tune it, or to use it as features."""

import json
import pickle
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from fer.core.errors import UserError
from fer.core.method import State, Task
from fer.core.modelfile import ModelFile, ModelInfo, find_model
from fer.core.recipe import Recipe
from fer.core.settings import Document
from fer.datasets.labels import canonical
from fer.features.base import Feature
from fer.methods.architecture import BUILT_IN, build_architecture
from fer.models.backbone import resize
from fer.models.state import load_state
from fer.training.settings import TrainSettings


def open_model(model: Path | str) -> ModelFile:
    """Open a model file, a shipped model, or one of our Lightning checkpoints."""
    path = find_model(model)
    if path.suffix.lower() == ".onnx":
        raise UserError(f"{path} is for prediction only", "Name the .safetensors file instead.")
    if path.suffix.lower() != ".ckpt":
        return ModelFile.open(path)
    try:
        checkpoint = torch.load(path, map_location="cpu", weights_only=True)
        ours, tensors = checkpoint["fer"], checkpoint["state_dict"]
        info = ModelInfo.from_metadata(json.loads(ours["info"]), path)
        state = {key.removeprefix("network."): value.numpy() for key, value in tensors.items()}
        return ModelFile(info, state, ours["seen"].numpy().view(np.uint64))
    except (pickle.UnpicklingError, RuntimeError, EOFError, LookupError, TypeError, ValueError):
        raise UserError(
            f"{path} is damaged, or is not one of our Lightning checkpoints",
            "Name one written by `fer train` or by a module from fer.lightning_module.",
        ) from None


def with_base(document: Document) -> Document:
    """Return the settings with what the model under `from` adds: its architecture and recipe."""
    info = open_model(document["from"]).info
    if "network" not in info.architecture:
        raise UserError(
            f"{document['from']} is not a network, so nothing can start from it",
            "Score it with `fer evaluate --model`, or name a trained network.",
        )
    training = {*TrainSettings.model_fields, "freeze", "weights"} - {"head"}
    layers = {key: value for key, value in info.architecture.items() if key not in training}
    recipe = info.preparation[0].model_dump(mode="json", exclude={"input", "source"})
    if document.get("network") == "inherited":
        require_built_in(layers, document["from"])
        recipe.pop("detector")
        if recipe["clip"] == "apex":
            recipe.pop("clip")
        return {**layers, **recipe, **document, "network": layers["network"]}
    if "network" in document:
        return document
    require_built_in(layers, document["from"])
    view = {} if recipe["clip"] == "apex" else {"clip": recipe["clip"]}
    return {**view, **document, "base": {**layers, **recipe, "classes": len(info.classes)}}


def require_built_in(architecture: Document, source: object) -> None:
    """Refuse to import what a model file names."""
    if architecture["network"] not in BUILT_IN:
        raise UserError(
            f"{source} uses the network '{architecture['network']}', which isn't built in",
            "A model file never makes fer import code. If you trust that code, name it yourself "
            "with --method FILE.yaml; or use the model's ONNX export.",
        )


def _last_layer(network: nn.Module) -> tuple[str, nn.Module]:
    layers = [
        pair for pair in network.named_modules() if isinstance(pair[1], nn.Linear | nn.Conv2d)
    ]
    return layers[-1] if layers else ("", network)


@dataclass(frozen=True)
class Transfer:
    """What of a trained network fits a new one.

    Attributes:
        tensors: Those with the same name and shape, apart from the last layer's.
        last: The last layer's, whose `old_rows` go to the new network's `new_rows`.
    """

    tensors: State
    last: State
    old_rows: list[int]
    new_rows: list[int]
    summary: str

    @classmethod
    def plan(cls, source: str, network: nn.Module, classes: tuple[str, ...]) -> "Transfer":
        base, own = open_model(source), network.state_dict()
        layer_name, layer = _last_layer(network)
        last = {f"{layer_name}.{name}".lstrip(".") for name in layer.state_dict()}
        old = [canonical(name) for name in base.info.classes]

        def fits(key: str) -> bool:
            skip = int(key in last)
            return key in base.state and base.state[key].shape[skip:] == own[key].shape[skip:]

        fitting = {key: base.state[key] for key in own if fits(key)}
        if not all(key in fitting for key in own if key.startswith("head.")):
            fitting = {key: value for key, value in fitting.items() if not key.startswith("head.")}
        backbone = [key for key in own if key.startswith("branches.backbone.")]
        if not fitting or not all(key in fitting for key in backbone):
            raise UserError(
                f"the weights of {source} don't fit this method's network",
                "Leave out --method to keep the model's own architecture.",
            )
        kept = [name for name in classes if canonical(name) in old and last <= fitting.keys()]
        new = [name for name in classes if name not in kept]
        summary = (
            f"loaded {len(fitting)} of {len(own)} tensors from {source}; head rows kept: "
            f"{', '.join(kept) or 'none'}; new: {', '.join(new) or 'none'}"
        )
        return cls(
            {key: value for key, value in fitting.items() if key not in last},
            {key: value for key, value in fitting.items() if key in last},
            [old.index(canonical(name)) for name in kept],
            [classes.index(name) for name in kept],
            summary,
        )

    @torch.no_grad()
    def apply(self, network: nn.Module) -> None:
        own = network.state_dict()
        for key, value in self.tensors.items():
            own[key].copy_(torch.tensor(value))
        for key, value in self.last.items():
            own[key][self.new_rows] = torch.tensor(value[self.old_rows]).to(own[key])


class _Embedding(Feature):
    def __init__(self, network: nn.Module, side: int) -> None:
        super().__init__()
        self.network, self.side = network, side

    def forward(self, inputs: Tensor) -> Tensor:
        return self.network(resize(inputs, self.side)).flatten(1)[:, None]


def embedding_of(document: Document, task: Task, flow: bool) -> Feature:
    """Return, as a feature, what the last layer of the network under `from` reads."""
    if "base" not in document:
        raise UserError("the features 'embedding' need a trained network", "Pass --from MODEL.")
    base = document["base"]
    require_built_in(base, "the model")
    recipe = Recipe.pick(base)
    if flow != (recipe.clip == "flow"):
        raise UserError(f"that model reads '{recipe.clip}', which these samples don't give")
    unloaded = replace(task, classes=("",) * min(base["classes"], 10_000), restoring=True)
    network = build_architecture(base, unloaded, recipe)()
    if not task.restoring:
        load_state(network, open_model(document["from"]).state)
    network.set_submodule(_last_layer(network)[0], nn.Identity())
    return _Embedding(network, recipe.shape[-2])
