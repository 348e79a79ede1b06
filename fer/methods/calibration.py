"""Temperature scaling (Guo et al., 2017), which changes no prediction."""

import numpy as np
import torch
from torch import Tensor

from fer.core.targets import Target
from fer.core.targets.base import Link

_TEMPERATURES = np.geomspace(0.02, 50, 401)
_SMALLEST = 1e-30


def tempered(scores: Tensor, temperature: float, link: Link) -> Tensor:
    """Return the scores whose logits are these ones' divided by the temperature."""
    if temperature == 1 or link == "identity":
        return scores
    logits = scores.clamp(min=_SMALLEST).log()
    if link == "softmax":
        return (logits / temperature).softmax(-1)
    return ((logits - (1 - scores).clamp(min=_SMALLEST).log()) / temperature).sigmoid()


def fit_temperature(labels: np.ndarray, scores: np.ndarray, target: Target) -> float:
    """Return the temperature under which held-out labels are most likely.

    As in Platt scaling, the labels are softened by one pseudo-count, so that a few samples without
    an error don't make the model certain.
    """
    if target.link == "identity":
        return 1.0
    one_class_each, doubt = target.link == "softmax", 2 / (len(labels) + 2)
    truth = (
        np.eye(scores.shape[1])[labels] if one_class_each else np.stack([labels, 1 - labels], -1)
    )
    truth = (1 - doubt) * truth + doubt / truth.shape[-1]
    chances = torch.tensor(
        scores if one_class_each else np.stack([scores, 1 - scores], -1)
    ).double()
    logits, shares = chances.clamp(min=_SMALLEST).log(), torch.from_numpy(truth)
    likelihoods = [float((shares * (logits / one).log_softmax(-1)).sum()) for one in _TEMPERATURES]
    return round(float(_TEMPERATURES[np.argmax(likelihoods)]), 4)
