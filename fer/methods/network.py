"""A network as a `Method`: frozen parts computed once, the rest trained per fold."""

from collections.abc import Sequence
from itertools import groupby
from typing import Annotated, Literal

import numpy as np
import torch
from pydantic import Field
from torch import nn

from fer.core.errors import UserError
from fer.core.method import Fold, Method, Model, Prepared, State, Task
from fer.core.progress import log
from fer.core.settings import Document, Settings
from fer.features.base import as_tensor, to_channels_first
from fer.methods.architecture import (
    BUILT_IN,
    BranchedArchitecture,
    architecture_keys,
    architecture_views,
    build_architecture,
)
from fer.methods.encoding import encode_rows
from fer.methods.network_model import NetworkInputs, NetworkModel, run_in_batches
from fer.methods.recipes import RECIPE_KEYS, recipe_for
from fer.methods.transfer import Transfer
from fer.models.backbone import Backbone
from fer.models.branched import BranchedNetwork
from fer.models.state import load_state
from fer.training.batches import RowSource, device_memory
from fer.training.folds import train_folds
from fer.training.settings import TrainSettings
from fer.training.stack import copies_that_fit

SMALL_CORPUS = 10_000
_ROWS_FOR_BALANCE = 1024
# A linear head on balanced features is convex; plain descent then ends near an SVM's solution.
_HEAD_ONLY = {"optimizer": "sgd", "learning_rate": 4.0}
_HEAD_DECAY = {"softmax": 1e-4, "hinge": 1e-3}  # softmax needs larger outputs than a margin of 1


class FreezeSettings(Settings):
    """Attributes:
    freeze: How many of the backbone's stages stay fixed. `auto` is `all` for a pretrained
        backbone on fewer than `SMALL_CORPUS` samples, and otherwise `none`.
    """

    freeze: Literal["auto", "all", "none"] | bool | Annotated[int, Field(ge=0)] = "auto"


class NetworkMethod(Method):
    """A built-in network or a user's own."""

    def __init__(self, document: Document, task: Task) -> None:
        self.document, self.task = document, task
        self.fits_on_gpu = task.device != "cpu"
        self.recipe = recipe_for(document, task, architecture_views(document), "this network")
        self.recipes, self.flow = (self.recipe,), self.recipe.clip == "flow"
        self.settings = TrainSettings.pick(document)
        freeze = FreezeSettings.pick(document).freeze
        self.freeze = ("all" if freeze else "none") if isinstance(freeze, bool) else freeze
        if self.settings.albumentations and self.flow:
            raise UserError("albumentations changes images, and this method reads flow")
        self.architecture = build_architecture(document, task, self.recipe)
        network = self.architecture(frozen=True)
        self.transfer = None
        if "from" in document and not task.restoring:
            self.transfer = Transfer.plan(document["from"], network, task.classes)
            self.transfer.apply(network)  # the branches that folds share start from it too
            log.info(self.transfer.summary)
        self._check_output(network)

    @staticmethod
    def keys(document: Document) -> set[str]:
        own = {"from", "freeze", *RECIPE_KEYS, *TrainSettings.model_fields}
        return own | architecture_keys(document)

    @torch.no_grad()
    def _check_output(self, network: nn.Module) -> None:
        if self.document["network"] in BUILT_IN:
            return
        blank = to_channels_first(as_tensor(np.zeros((2, *self.recipe.shape), self.recipe.dtype)))
        expected = f"It should map {tuple(blank.shape)} to {(2, len(self.task.classes))}."
        try:
            output = network.eval()(blank)
        except RuntimeError as error:
            raise UserError(f"the network fails: {error}", expected, "See --set size.") from error
        if getattr(output, "shape", None) != (2, len(self.task.classes)):
            raise UserError(f"the network gives {getattr(output, 'shape', type(output))}", expected)

    def _frozen_stages(self, inputs_count: int) -> int | None:
        """Return how many stages stay fixed; None is all of them."""
        if isinstance(self.freeze, int):
            return self.freeze
        if self.freeze == "auto" and isinstance(self.architecture, BranchedArchitecture):
            return 0 if self.architecture.from_scratch or inputs_count >= SMALL_CORPUS else None
        return None if self.freeze == "all" else 0

    def encode(self, prepared: Prepared) -> NetworkInputs:
        arrays, shared = prepared[self.recipe], self.architecture
        plain = NetworkInputs(arrays.data)
        if not isinstance(shared, BranchedArchitecture) or self.task.restoring:
            return plain
        if not self._fixed_branches(plain) or self.settings.changes_pixels:
            return plain
        variants = (False, True) if self.settings.mirror else (False,)
        features = np.empty((len(arrays.data), len(variants), sum(shared.widths)), np.float32)
        columns = np.split(features, np.cumsum(shared.widths)[:-1], axis=2)
        for part, (name, branch) in zip(columns, shared.branches.items(), strict=True):
            for index, mirrored in enumerate(variants):
                settings, device = shared.branch_settings[name], self.task.device
                encoded = encode_rows(branch, settings, arrays, device, mirrored)
                part[:, index] = encoded.reshape(len(part), -1)
        return NetworkInputs(arrays.data, features)

    def settings_for(self, inputs: NetworkInputs) -> TrainSettings:
        """Return the training settings, with the defaults that suit what is being trained."""
        defaults: Document = {}
        if self.document["network"] not in BUILT_IN:  # their code may not be safe to capture
            defaults["cuda_graph"] = False
        tuned = {"optimizer", "learning_rate", "hidden"} & self.document.keys()
        if self._fixed_branches(inputs) and not tuned and not self._inherits_head:
            defaults |= _HEAD_ONLY | {"weight_decay": _HEAD_DECAY[self.settings.head]}
        return TrainSettings.pick(defaults | self.document)

    @property
    def _inherits_head(self) -> bool:
        """An inherited head keeps the scale of features that it was trained on."""
        return self.transfer is not None and "head.balance.mean" in self.transfer.tensors

    def _fixed_branches(self, inputs: NetworkInputs) -> bool:
        return isinstance(self.architecture, BranchedArchitecture) and (
            "backbone" not in self.architecture.branches
            or self._frozen_stages(len(inputs.rows)) is None
        )

    def start(self, inputs: NetworkInputs, fold: Fold) -> nn.Module:
        """Return the fold's untrained network on the device, scaled to its training rows."""
        torch.manual_seed(fold.seed)
        network = self.architecture(frozen=inputs.features is not None)
        if self.transfer:
            self.transfer.apply(network)
        network.to(self.task.device)
        stages = self._frozen_stages(len(inputs.rows))
        if not isinstance(network, BranchedNetwork):
            layers = [module for module in network.modules() if list(module.parameters(False))]
            for layer in layers[:-1][:stages]:
                layer.requires_grad_(False)
            return network
        for branch in network.branches.values():
            if isinstance(branch, Backbone):
                branch.freeze(stages)
        if not self._inherits_head and (self._fixed_branches(inputs) or len(network.branches) > 1):
            rows = fold.rows[:: -(-len(fold.rows) // _ROWS_FOR_BALANCE)]
            if inputs.features is None:
                features = run_in_batches(network.branches, inputs.rows, rows, self.task.device)
            else:
                features = as_tensor(inputs.features[rows], self.task.device).flatten(0, 1)
            network.head.balance.fit(features)
        return network

    def folds_at_once(self, inputs: NetworkInputs) -> int:
        device = torch.device(self.task.device)
        if self.settings.stack or device.type != "cuda" or self.settings.albumentations:
            return self.settings.stack or 1
        rows = np.zeros(self.settings.batch_size, int)
        network = self.architecture(frozen=True)
        if inputs.features is None:
            batch = to_channels_first(as_tensor(inputs.rows[rows], device))
        else:
            batch = as_tensor(inputs.features[rows, 0], device)
        return copies_that_fit(_trained_part(network, inputs), batch, device_memory(device))

    def fit(self, inputs: NetworkInputs, folds: Sequence[Fold]) -> list[Model]:
        settings = self.settings_for(inputs)
        source = RowSource(inputs.data, settings, torch.device(self.task.device))
        at_once = self.folds_at_once(inputs) if len(folds) > 1 else 1
        models: list[Model] = []
        for _, alike in groupby(folds, key=lambda fold: fold.epoch_size):
            waiting = list(alike)
            for at in range(0, len(waiting), at_once):
                group = waiting[at : at + at_once]
                networks = [self.start(inputs, fold) for fold in group]
                trained = [_trained_part(network, inputs) for network in networks]
                classes = len(self.task.classes)
                history = train_folds(trained, group, source, settings, classes, self.flow)
                models += [
                    NetworkModel(network, self.task.device, inputs.features is not None, loss)
                    for network, loss in zip(networks, history.tolist(), strict=True)
                ]
        return models

    def restore(self, state: State) -> Model:
        network = self.architecture()
        load_state(network, state)
        return NetworkModel(network.to(self.task.device), self.task.device)


def _trained_part(network: nn.Module, inputs: NetworkInputs) -> nn.Module:
    return network if inputs.features is None else network.get_submodule("head")
