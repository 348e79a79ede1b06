"""A trained network as a `Model`."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from fer.classical.sections import nested
from fer.core.method import Details, Model, SecondCorpus, State
from fer.methods.architecture import blank_inputs
from fer.methods.baseline import Tensors, relative_tensor
from fer.methods.configs import NetworkConfig
from fer.models.calling import call_network, find_classifier, scored_output
from fer.models.state import state_of
from fer.training.kernels import exact_kernels
from fer.training.score_map import ScoreMap
from fer.training.sources import Sources, scoring_batches

SCORE_MAP = "fer_score_map"  # the name of its section, among the network's own arrays


@dataclass(frozen=True)
class NetworkInputs:
    """What the trained part of a network reads, in the main corpus and in one to pretrain on."""

    sources: Sources
    second: tuple[SecondCorpus, "NetworkInputs"] | None = None


def score_map_state(score_map: ScoreMap) -> State:
    return nested(SCORE_MAP, state_of(score_map))


def network_state(state: State) -> State:
    """Return a stored model's arrays without those of its score map."""
    return {key: value for key, value in state.items() if not key.startswith(f"{SCORE_MAP}.")}


class NetworkModel(Model):
    """A trained network. A hinge head's margins become scores as logits do.

    Attributes:
        head_only: Its inputs are the features of its fixed branches.
    """

    config: NetworkConfig

    def __init__(
        self,
        config: NetworkConfig,
        network: nn.Module,
        score_map: ScoreMap,
        head_only: bool,
        details: Details | None = None,
    ) -> None:
        self.config, self.network, self.score_map = config, network.eval(), score_map
        self.head_only, self.details = head_only, details or Details()

    @property
    def device(self) -> torch.device:
        return self.score_map.scale.device

    @torch.no_grad()
    def outputs(self, inputs: NetworkInputs, rows: np.ndarray) -> Tensor:
        part = self.network.get_submodule("head") if self.head_only else self.network
        batches = scoring_batches(inputs.sources, np.asarray(rows), self.device)
        with exact_kernels(self.device):
            return torch.cat([scored_output(call_network(part, batch)) for batch in batches])

    def scores(self, inputs: NetworkInputs, rows: np.ndarray) -> np.ndarray:
        return self.score_map(self.outputs(inputs, rows)).cpu().numpy()

    def state(self) -> State:
        return state_of(self.network) | score_map_state(self.score_map)

    def module(self) -> nn.Module:
        return _NetworkModule(self).eval()


class _NetworkModule(nn.Module):
    """Prepared rows in; scores, and what the classifier layer read, out."""

    def __init__(self, model: NetworkModel) -> None:
        super().__init__()
        self.network, self.score_map = model.network, model.score_map
        self.inputs, self.head_only = model.config.inputs, model.head_only
        blank = {name: one.to(model.device) for name, one in blank_inputs(self.inputs, 2).items()}
        self.classifier = find_classifier(self.network, blank)

    def _as_inputs(self, rows: Mapping[str, Tensor]) -> dict[str, Tensor]:
        return {
            name: recipe.view.to_input(rows[name]) for name, recipe in self.inputs.views.items()
        }

    def _outputs(self, rows: Tensors, baseline: Tensors | None) -> Tensor:
        relative = partial(relative_tensor, inputs=self.inputs, rows=rows, baseline=baseline)
        if self.head_only:
            branches, head = (self.network.get_submodule(name) for name in ("branches", "head"))
            return head(relative(lambda views: call_network(branches, self._as_inputs(views))))
        views = {n: relative(itemgetter(n), view=r.view) for n, r in self.inputs.views.items()}
        return scored_output(call_network(self.network, self._as_inputs(views)))

    def forward(self, rows: Tensors, baseline: Tensors | None = None) -> tuple[Tensor, Tensor]:
        read: list[Tensor] = []

        def keep(_: nn.Module, arguments: tuple[Any, ...]) -> None:
            read.extend(arguments[:1])

        with self.network.get_submodule(self.classifier or "").register_forward_pre_hook(keep):
            outputs = self._outputs(rows, baseline)
        embedding = read[-1] if self.classifier and read else outputs
        return self.score_map(outputs), embedding.flatten(1)
