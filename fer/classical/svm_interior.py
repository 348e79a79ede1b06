"""Solving support vector machines on a kernel matrix of low rank, by an interior-point method.

Where the rows span few dimensions, as after PCA, the dual problem is nearly flat, and LIBSVM and
ADMM both need very many steps. Newton's method needs about a dozen, and each solves a system that
is only as large as the rank (Ferris and Munson, 2002), with Mehrotra's predictor and corrector.
"""

import numpy as np
from scipy.linalg.lapack import dpstrf

from fer.classical.svm_problems import Problems, Solution

_NEGLIGIBLE_PIVOT = 1e-8  # of the largest diagonal entry
_GAP = 1e-6  # the mean product of a coefficient's distance to a bound and that bound's multiplier
_TOLERANCE = 1e-4  # in a machine's output
_STEPS = 40
_SIDES = np.array([1.0, -1.0])[:, None, None]  # the lower bound, then the upper one


def _factor(gram: np.ndarray) -> np.ndarray:
    """Return (rows, rank) coordinates whose products are the kernel matrix."""
    least = _NEGLIGIBLE_PIVOT * gram.diagonal().max()
    factor, order, rank, _ = dpstrf(gram.T, tol=least, lower=True)
    return np.tril(factor[:, :rank])[order.argsort()]


def solve_low_rank(gram: np.ndarray, problems: Problems) -> tuple[Solution, np.ndarray]:
    """Return the machines, and which of them are solved. The others are for LIBSVM."""
    # A coefficient for each finite end of a row's interval: one for a class, and two for a number.
    ends = np.stack([problems.low, problems.high], 1)
    if np.isfinite(ends).all():
        upward = np.broadcast_to([[True], [False]], ends.shape)
    else:
        upward = np.isfinite(ends[:, :1])
        ends = np.where(upward, ends[:, :1], ends[:, 1:])
    copies, flat = ends.shape[1], (len(problems), -1)
    costs = np.tile(problems.costs, copies)
    least = np.where(upward.reshape(flat), 0, -costs)
    factor = _factor(gram)
    design = np.tile(np.column_stack([factor, np.ones(len(factor))]), (copies, 1))
    values, offsets, converged = _newton(design, ends.reshape(flat), least, costs)

    coefficients = values.reshape(ends.shape).sum(1)
    exact = abs(coefficients @ gram - coefficients @ factor @ factor.T).max(1) < _TOLERANCE
    # Without a coefficient inside its bounds, many offsets are optimal; LIBSVM takes the middle.
    room = np.minimum(values - least, least + costs - values)
    inside = (room > 0.01 * np.minimum(costs, 1)).any(1)
    return Solution(coefficients, offsets), converged & exact & inside


def _newton(
    design: np.ndarray, ends: np.ndarray, least: np.ndarray, costs: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the coefficients, which lie from `least` to `least + costs`, the offsets and success.

    Args:
        design: The factor, with a column of ones for the offset.
        ends: The output that each coefficient pulls its row towards.
    """
    values, weights = np.zeros(costs.shape), np.zeros((len(costs), design.shape[1]))
    penalty = np.append(np.ones(design.shape[1] - 1), 0)
    waiting = np.arange(len(costs))
    slacks, multipliers = np.stack([costs, costs]) / 2, np.ones((2, *costs.shape))
    for _ in range(_STEPS):
        values[waiting] = least[waiting] + slacks[0]
        errors = ends[waiting] - weights[waiting] @ design.T
        imbalance = values[waiting] @ design - penalty * weights[waiting]
        products = slacks * multipliers
        going = (products / np.minimum(costs[waiting], 1)).mean((0, 2)) > _GAP
        going |= abs(errors + multipliers[0] - multipliers[1]).max(1) > _TOLERANCE
        going |= abs(imbalance).max(1) > _TOLERANCE / 10
        waiting, slacks, multipliers = waiting[going], slacks[:, going], multipliers[:, going]
        if not len(waiting):
            break
        step = _Step(design, penalty, slacks, multipliers, errors[going], imbalance[going])
        _, slack_change, multiplier_change = step.towards(0.0)
        gap = products[:, going].mean((0, 2))
        reached = ((slacks + slack_change) * (multipliers + multiplier_change)).mean((0, 2))
        centre = (gap * (reached / gap) ** 3)[:, None]
        change, slack_change, multiplier_change = step.towards(
            centre - slack_change * multiplier_change
        )
        weights[waiting] += change
        slacks, multipliers = slacks + slack_change, multipliers + multiplier_change
    return values, weights[:, -1], ~np.isin(np.arange(len(costs)), waiting)


class _Step:
    """The linear system of one Newton step, for each machine."""

    def __init__(
        self,
        design: np.ndarray,
        penalty: np.ndarray,
        slacks: np.ndarray,
        multipliers: np.ndarray,
        errors: np.ndarray,
        imbalance: np.ndarray,
    ) -> None:
        self.design, self.slacks, self.multipliers = design, slacks, multipliers
        self.errors, self.imbalance = errors, imbalance
        self.ratios = multipliers / slacks
        self.freedom = 1 / self.ratios.sum(0)
        scaled = (design * root[:, None] for root in np.sqrt(self.freedom))
        self.matrices = np.stack([rows.T @ rows for rows in scaled]) + np.diag(penalty)

    def towards(self, products: np.ndarray | float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the changes to the weights, slacks and multipliers, stopping short of a bound."""
        barrier = products / self.slacks
        pull = self.errors + barrier[0] - barrier[1]
        wanted = (self.freedom * pull) @ self.design + self.imbalance
        weights = np.linalg.solve(self.matrices, wanted[..., None])[..., 0]
        slacks = _SIDES * (self.freedom * (pull - weights @ self.design.T))
        multipliers = barrier - self.multipliers - self.ratios * slacks
        loss = -np.minimum(slacks / self.slacks, multipliers / self.multipliers).min((0, 2))
        length = (0.99 / np.maximum(loss, 0.99))[:, None]
        return length * weights, length * slacks, length * multipliers
