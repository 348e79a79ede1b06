"""Facial action units as smooth deformations, and expressions as sets of them."""

from collections.abc import Mapping

import numpy as np

Actions = Mapping[int, float]  # strengths by action unit; 1 is a full movement

# Pulls on the left of the picture, mirrored on the right: where (x, y), how widely (x, y) and how
# far (x, y), in face coordinates.
_PULLS: dict[int, list[tuple[float, ...]]] = {
    1: [(0.42, 0.27, 0.07, 0.07, 0.000, -0.035)],  # inner brow raiser
    2: [(0.25, 0.26, 0.08, 0.07, 0.000, -0.035)],  # outer brow raiser
    4: [(0.39, 0.28, 0.09, 0.055, 0.016, 0.028)],  # brow lowerer
    5: [(0.315, 0.345, 0.06, 0.025, 0.000, -0.010)],  # upper lid raiser
    6: [(0.27, 0.49, 0.09, 0.07, -0.004, -0.024)],  # cheek raiser
    7: [(0.315, 0.41, 0.06, 0.025, 0.000, -0.010)],  # lid tightener
    9: [(0.43, 0.54, 0.06, 0.09, 0.000, -0.022)],  # nose wrinkler
    10: [(0.43, 0.69, 0.06, 0.05, 0.000, -0.020)],  # upper lip raiser
    12: [(0.34, 0.735, 0.07, 0.08, -0.040, -0.042)],  # lip corner puller
    14: [(0.34, 0.745, 0.05, 0.05, -0.026, -0.004)],  # dimpler
    15: [(0.35, 0.765, 0.055, 0.06, -0.004, 0.032)],  # lip corner depressor
    17: [(0.46, 0.85, 0.08, 0.08, 0.000, -0.017)],  # chin raiser
    20: [(0.34, 0.765, 0.08, 0.06, -0.036, 0.012)],  # lip stretcher
    23: [(0.36, 0.745, 0.06, 0.05, 0.020, 0.000)],  # lip tightener
    25: [],  # lips part, which is only painted
    26: [(0.42, 0.92, 0.14, 0.11, 0.000, 0.030)],  # jaw drop
}
_ONE_SIDED = {14}

EXPRESSIONS: dict[str, tuple[int, ...]] = {
    "anger": (4, 5, 7, 17, 23),
    "contempt": (14,),
    "disgust": (4, 9, 10, 25),
    "fear": (1, 2, 4, 5, 20, 25),
    "happiness": (6, 12, 25),
    "neutral": (),
    "sadness": (1, 4, 15, 17),
    "surprise": (1, 2, 5, 25, 26),
    "repression": (15, 17),
    "other": (4, 7),
}


def perform(
    expression: str, strength: float, rng: np.random.Generator, strays: int = 1
) -> dict[int, float]:
    """Return an expression's units at random strengths, with weak unrelated units added."""
    others = rng.choice(list(_PULLS), strays, replace=False).tolist()
    stray = {unit: strength * rng.uniform(0, 0.6) for unit in others}
    return stray | {unit: strength * rng.uniform(0.4, 1.2) for unit in EXPRESSIONS[expression]}


def displacement(actions: Actions, points: np.ndarray) -> np.ndarray:
    """Return how far the skin at (..., 2) points moves."""
    moved = np.zeros_like(points)
    for unit, strength in actions.items():
        for x, y, spread_x, spread_y, move_x, move_y in _PULLS[unit]:
            band = ((points[..., 1] - y) / spread_y) ** 2
            for centre, move in [(x, move_x), (1 - x, -move_x)][: 1 if unit in _ONE_SIDED else 2]:
                distance = band + ((points[..., 0] - centre) / spread_x) ** 2
                weight = strength * np.exp(-0.5 * np.minimum(distance, 50))
                moved[..., 0] += move * weight
                moved[..., 1] += move_y * weight
    return moved
