"""A temperature and a shift towards rare classes, both chosen on held-out images."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from fer.core.targets import Target
from fer.methods.calibration import fit_temperature

STRENGTHS = np.arange(21) / 20
ACCURACY_TO_SPARE = 0.003


@dataclass(frozen=True)
class Calibration:
    """Logits become `(logits + offsets) / temperature`.

    Attributes:
        strength: The offsets are minus this times the log of each class's share of the votes, as
            in logit adjustment (Menon et al., 2021).
    """

    strength: float
    offsets: np.ndarray
    temperature: float


def calibrate(
    logits: np.ndarray, labels: np.ndarray, shares: np.ndarray, target: Target
) -> Calibration:
    """Favour rare classes as far as `ACCURACY_TO_SPARE` allows, then fit the temperature."""
    rows, rarity = np.arange(len(labels)), -np.log(shares)

    def log_scores(strength: float, temperature: float) -> np.ndarray:
        return log_softmax((logits + strength * rarity) / temperature, axis=1)

    def loss(strength: float, temperature: float) -> float:
        return -log_scores(strength, temperature)[rows, labels].mean()

    # Counted hits would turn on a few images, so the best-fitting scores give the expected hits.
    chances = np.exp(log_scores(*minimize(lambda p: loss(*p), [0, 1], method="Nelder-Mead").x))
    expected = np.array([chances[rows, log_scores(s, 1).argmax(1)].mean() for s in STRENGTHS])
    strength = float(STRENGTHS[expected >= expected.max() - ACCURACY_TO_SPARE].max())
    offsets = strength * rarity
    temperature = fit_temperature(labels, softmax(logits + offsets, axis=1), target)
    return Calibration(strength, offsets, temperature)
