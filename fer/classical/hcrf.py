"""The hidden conditional random field."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from fer.classical.base import Components, Count, Positive
from fer.classical.chain import SequenceClassifier, log_total, posterior
from fer.classical.points import Points
from fer.core.balance import balancing_weights


def _potentials(parameters: np.ndarray, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a chain's emissions and moves for each class and row.

    Args:
        parameters: (states, classes, width + 2): weights, then the cost of keeping and of leaving.
        frames: (steps, width, rows).
    """
    states, classes, _ = parameters.shape
    emissions = parameters[..., :-2].reshape(states * classes, -1) @ frames
    moves = np.moveaxis(parameters[..., -2:], 2, 0)[..., None]
    return emissions.reshape(len(frames), states, classes, -1), moves


def hcrf_loss(
    parameters: np.ndarray, frames: np.ndarray, labels: np.ndarray
) -> tuple[float, np.ndarray]:
    """Return the class-balanced negative log likelihood of the labels, and its gradient."""
    states, classes, _ = parameters.shape
    belief = posterior(*_potentials(parameters, frames))
    log_scores = log_softmax(belief.log_total, axis=0)
    truth, weights = labels == np.arange(classes)[:, None], balancing_weights(labels)
    error = (np.exp(log_scores) - truth) * weights
    blame = (belief.occupancy * error).reshape(len(frames), states * classes, -1)
    slopes = (blame @ frames.mT).sum(0).reshape(states, classes, -1)
    move_slopes = np.moveaxis((belief.moves * error).sum(-1), 0, 2)
    return -(log_scores * truth * weights).sum(), np.concatenate([slopes, move_slopes], axis=2)


class HCRF(SequenceClassifier):
    """A left-to-right chain of hidden states per class, all trained to tell the classes apart.

    A path's log weight is linear in the steps that its states explain and in the moves that it
    makes. A class's score sums over the paths from its first state to its last.

    Args:
        states: The number of hidden states for each class, at most one for each step.
        penalty: The weight of the L2 term.
        iterations: The number of training iterations.
    """

    stored = ("mean", "scale", "parameters")

    def __init__(
        self,
        states: Count = 4,
        penalty: Positive = 1.0,
        iterations: Count = 25,
        pca: Components = 32,
    ) -> None:
        self.states = states
        self.penalty = penalty
        self.iterations = iterations
        self.pca = pca

    def _frames(self, points: Points) -> np.ndarray:
        """Return standardised (steps, width, rows), with a constant for each state's bias."""
        standard = ((points.sequences() - self.mean_) / self.scale_).transpose(1, 2, 0)
        return np.concatenate([standard, np.ones_like(standard[:, :1])], axis=1)

    def _learn(self, points: Points, labels: np.ndarray) -> None:
        sequences = points.sequences().astype(np.float64)
        self.mean_ = sequences.mean(0)
        self.scale_ = np.array(float(sequences.var(0).mean()) ** 0.5 or 1.0)
        frames = self._frames(points)
        shape = (min(self.states, len(frames)), len(self.classes_), frames.shape[1] + 2)

        def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
            value, gradient = hcrf_loss(flat.reshape(shape), frames, labels)
            return value + self.penalty * flat @ flat / 2, gradient.ravel() + self.penalty * flat

        start, options = np.zeros(shape).ravel(), {"maxiter": self.iterations, "ftol": 1e-4}
        found = minimize(loss, start, jac=True, method="L-BFGS-B", options=options)
        self.parameters_ = found.x.reshape(shape)

    def _scores(self, points: Points) -> np.ndarray:
        return softmax(log_total(*_potentials(self.parameters_, self._frames(points))).T, axis=1)
