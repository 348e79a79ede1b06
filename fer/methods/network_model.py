"""A trained network as a `Model`, and the inputs that it scores."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from fer.core.method import Details, Model, State
from fer.features.base import as_tensor, to_channels_first
from fer.methods.encoding import batch_rows
from fer.models.state import state_of


@dataclass(frozen=True)
class NetworkInputs:
    """Prepared rows and, where only the head trains, (rows, plain and mirrored, width) features."""

    rows: np.ndarray
    features: np.ndarray | None = None

    @property
    def data(self) -> np.ndarray:
        return self.rows if self.features is None else self.features


@torch.no_grad()
def run_in_batches(module: nn.Module, data: np.ndarray, rows: np.ndarray, device: str) -> Tensor:
    module.eval()
    size = batch_rows(data, device)
    batches = (as_tensor(data[rows[at : at + size]], device) for at in range(0, len(rows), size))
    return torch.cat([module(to_channels_first(batch)) for batch in batches])


class _Scores(nn.Module):
    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, rows: Tensor) -> Tensor:
        return self.network(to_channels_first(rows)).softmax(-1)


class NetworkModel(Model):
    """A trained network. A hinge head's margins become scores by softmax too."""

    def __init__(
        self, network: nn.Module, device: str, frozen: bool = False, loss: Sequence[float] = ()
    ) -> None:
        self.network, self.device, self.frozen = network.eval(), device, frozen
        self.details = Details(loss=list(loss))

    @torch.no_grad()
    def scores(self, inputs: NetworkInputs, rows: np.ndarray) -> np.ndarray:
        if self.frozen and inputs.features is not None:
            outputs = self.network(as_tensor(inputs.features[rows, 0], self.device))
        else:
            outputs = run_in_batches(self.network, inputs.rows, np.asarray(rows), self.device)
        return outputs.softmax(-1).cpu().numpy()

    def state(self) -> State:
        return state_of(self.network)

    def module(self) -> nn.Module:
        return _Scores(self.network).eval()
