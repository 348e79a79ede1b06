"""What the HMM and the HCRF share: a left-to-right chain of hidden states over a row's steps."""

from dataclasses import dataclass

import numpy as np

from fer.classical.base import Classifier
from fer.classical.layers import Layer, NumpyOnly
from fer.classical.maps import Map
from fer.classical.pca import step_components
from fer.classical.points import Points
from fer.classical.search import Setting
from fer.core.method import State

IMPOSSIBLE = -1e30  # a log weight that, unlike -inf, survives subtraction


@dataclass(frozen=True)
class Posterior:
    """What a chain believes about each sequence.

    Attributes:
        log_total: The log of the summed weight of all paths, shaped (...).
        occupancy: The probability of each state, shaped (steps, states, ...).
        moves: The expected number of times that each state is kept and left, (2, states, ...).
    """

    log_total: np.ndarray
    occupancy: np.ndarray
    moves: np.ndarray


def forward(emissions: np.ndarray, moves: np.ndarray) -> np.ndarray:
    """Return the log weight of the paths from the first state to each step and state.

    Args:
        emissions: Log weights, shaped (steps, states, ...).
        moves: Log weights of keeping each state and of leaving it for the next, (2, states, ...).
    """
    reach = np.full(emissions.shape, IMPOSSIBLE)
    reach[0, 0] = emissions[0, 0]
    for step in range(1, len(emissions)):
        reach[step] = reach[step - 1] + moves[0]
        reach[step, 1:] = np.logaddexp(reach[step, 1:], reach[step - 1, :-1] + moves[1, :-1])
        reach[step] += emissions[step]
    return reach


def log_total(emissions: np.ndarray, moves: np.ndarray) -> np.ndarray:
    """Return the log of the summed weight of the paths from the first state to the last."""
    return forward(emissions, moves)[-1, -1]


def posterior(emissions: np.ndarray, moves: np.ndarray) -> Posterior:
    """Run the forward-backward algorithm."""
    reach = forward(emissions, moves)
    kept_share = np.exp(np.minimum(reach[:-1] + moves[0] + emissions[1:] - reach[1:], 0))
    occupancy, counts = np.zeros(emissions.shape), np.zeros((2, *emissions.shape[1:]))
    occupancy[-1, -1] = 1
    for step in range(len(emissions) - 2, -1, -1):
        kept = occupancy[step + 1] * kept_share[step]
        left = (occupancy[step + 1] - kept)[1:]
        occupancy[step] = kept
        occupancy[step, :-1] += left
        counts[0] += kept
        counts[1, :-1] += left
    return Posterior(reach[-1, -1], occupancy, counts)


@dataclass(frozen=True)
class StepProjection:
    """Reduces every step of a row by the same (width, components) basis."""

    basis: np.ndarray

    def layers(self) -> list[Layer]:
        return [NumpyOnly(self._reduced)]

    def state(self) -> State:
        return {"basis": self.basis}

    def _reduced(self, points: Points) -> np.ndarray:
        sequences = points.sequences()
        reduced = sequences.reshape(-1, sequences.shape[2]) @ self.basis
        return reduced.reshape(*sequences.shape[:2], -1)


class SequenceClassifier(Classifier):
    """Reads a row's steps in order. Its `pca` reduces each step, not the whole row."""

    @property
    def shared_metric(self) -> None:
        return None

    def fit_projection(self, points: Points) -> Map | None:
        if self.pca and self.pca < points.features.shape[2]:
            return StepProjection(step_components(points, self.pca))
        return None

    def common_state(self, chosen: Setting, projection: Map | None) -> State:
        basis = projection.state() if projection else {"basis": np.empty(0)}
        return super().common_state(chosen, None) | basis

    def restore_common(self, state: State) -> tuple[Setting, Map | None]:
        chosen, _ = super().restore_common(state)
        return chosen, StepProjection(state["basis"]) if state["basis"].size else None
