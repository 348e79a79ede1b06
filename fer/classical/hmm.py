"""A Gaussian hidden Markov model for each class."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field
from scipy.special import softmax

from fer.classical.base import Components, Count
from fer.classical.chain import SequenceClassifier, log_total, posterior
from fer.classical.points import Points


class HMM(SequenceClassifier):
    """Left-to-right Gaussian HMMs fitted by Baum-Welch; the class with the best likelihood wins.

    Every path starts in the first state and ends in the last.

    Args:
        states: The number of hidden states for each class, at most one for each step.
        shrinkage: How far a state's covariance moves to its variances pooled over all classes.
        covariance: `diagonal` or `full`.
        iterations: The number of training iterations.
    """

    stored = ("means", "whiteners", "log_scales", "moves")

    def __init__(
        self,
        states: Count = 6,
        covariance: Literal["diagonal", "full"] = "diagonal",
        shrinkage: Annotated[float, Field(ge=0, le=1)] = 0.5,
        iterations: Count = 5,
        pca: Components = 32,
    ) -> None:
        self.states = states
        self.covariance = covariance
        self.shrinkage = shrinkage
        self.iterations = iterations
        self.pca = pca

    def _learn(self, points: Points, labels: np.ndarray) -> None:
        sequences = points.sequences().astype(np.float64)
        steps = sequences.shape[1]
        states = min(self.states, steps)
        by_class = [sequences[labels == label] for label in range(len(self.classes_))]
        floor = 1e-6 * float(sequences.var(0).mean()) or 1e-6

        even = np.eye(states)[np.arange(steps) * states // steps]
        beliefs = [np.repeat(even[..., None], len(own), 2) for own in by_class]
        self._maximise(by_class, beliefs, floor)
        for _ in range(self.iterations if 1 < states < steps else 0):  # else there is one path
            beliefs = [
                posterior(self._emissions(own, label), self.moves_[label, ..., None]).occupancy
                for label, own in enumerate(by_class)
            ]
            self._maximise(by_class, beliefs, floor)

    def _maximise(
        self, by_class: list[np.ndarray], beliefs: list[np.ndarray], floor: float
    ) -> None:
        """Set the parameters from each class's sequences and (steps, states, rows) occupancy."""
        full = self.covariance == "full"
        means, spreads, visits = [], [], []
        for sequences, occupancy in zip(by_class, beliefs, strict=True):
            frames = sequences.reshape(-1, sequences.shape[2])
            weights = occupancy.transpose(1, 2, 0).reshape(-1, len(frames))
            visits.append(weights.sum(1) / len(sequences))
            weights = weights / weights.sum(1, keepdims=True)
            means.append(weights @ frames)
            if full:
                offsets = frames - means[-1][:, None]
                spreads.append((offsets * weights[..., None]).mT @ offsets)
            else:
                spreads.append(np.maximum(weights @ frames**2 - means[-1] ** 2, 0))
        self.means_, spread = np.array(means), np.array(spreads)

        variances = np.diagonal(spread, axis1=2, axis2=3) if full else spread
        prior = self.shrinkage * variances.mean(0) + floor
        if full:
            covariances = (1 - self.shrinkage) * spread + prior[..., None] * np.eye(prior.shape[1])
            self.whiteners_ = np.linalg.inv(np.linalg.cholesky(covariances)).mT
            diagonals = np.diagonal(self.whiteners_, axis1=2, axis2=3)
        else:
            self.whiteners_ = diagonals = ((1 - self.shrinkage) * spread + prior) ** -0.5
        self.log_scales_ = np.log(diagonals / np.sqrt(2 * np.pi)).sum(2)

        # A path leaves each state once, except the last, which it never leaves.
        leave = np.clip(1 / np.array(visits), 0.01, 0.99)
        self.moves_ = np.log(np.stack([1 - leave, leave], axis=1))
        self.moves_[:, 0, -1] = 0

    def _emissions(self, sequences: np.ndarray, label: int) -> np.ndarray:
        """Return (steps, states, rows) log densities under one class."""
        frames = sequences.reshape(-1, sequences.shape[2])
        means, whiteners = self.means_[label], self.whiteners_[label]
        if self.covariance == "full":
            squares = np.square((frames - means[:, None]) @ whiteners).sum(2)
        else:
            precisions = whiteners**2
            squares = precisions @ (frames**2).T - 2 * (precisions * means) @ frames.T
            squares += (precisions * means**2).sum(1, keepdims=True)
        densities = self.log_scales_[label, :, None] - squares / 2
        return densities.reshape(len(means), *sequences.shape[:2]).transpose(2, 0, 1)

    def log_likelihoods(self, sequences: np.ndarray) -> np.ndarray:
        """Return (rows, classes) log likelihoods of sequences that are already reduced."""
        totals = [
            log_total(self._emissions(sequences, label), moves[..., None])
            for label, moves in enumerate(self.moves_)
        ]
        return np.stack(totals, axis=1)

    def _scores(self, points: Points) -> np.ndarray:
        sequences = points.sequences().astype(np.float64)
        # Divided by the number of steps, or the scores would all be 0 or 1, which an ensemble can't
        # use.
        return softmax(self.log_likelihoods(sequences) / sequences.shape[1], axis=1)
