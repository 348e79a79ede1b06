"""Solving many support vector machines on one kernel matrix together, by ADMM.

LIBSVM changes two coefficients of one machine at a time. Here all machines share one Cholesky
factor of the kernel matrix, and a step for all of them is a few matrix products. A step alternates
between the quadratic part of the dual problem and its bounds (Boyd et al., 2011), and Anderson
extrapolation shortens the way. Each answer is then checked in double precision.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg.lapack import spotrf, strtri

from fer.classical.svm_problems import Problems, Solution

Solve = Callable[[np.ndarray], np.ndarray]

# The allowed errors in a machine's output, from stopping early and from rounding. They add up to
# LIBSVM's tolerance of 1e-3.
_TOLERANCE, _ROUNDING = 5e-4, 5e-4
_RELAXATION = 1.85
_STEPS_PER_ROUND = 7
_ROUNDS, _ROWS_PER_FURTHER_ROUND = 20, 150  # the larger a problem, the dearer it is to give up
_LEAST_PIVOT = 0.035  # what a typical row adds to those before it, as a share of the variance
_BLOCK, _LAST_BLOCK = 160, 400


def _inverse(factor: np.ndarray) -> np.ndarray:
    """Return inverse(factor) by halves, as matrix products are far quicker than LAPACK's way."""
    if len(factor) <= 64:
        return strtri(factor, lower=True)[0]
    half, inverse = len(factor) // 2, np.zeros_like(factor)
    first = inverse[:half, :half] = _inverse(factor[:half, :half])
    second = inverse[half:, half:] = _inverse(factor[half:, half:])
    inverse[half:, :half] = -second @ factor[half:, :half] @ first
    return inverse


def _solver(factor: np.ndarray) -> Solve:
    """Return v -> v @ inverse(factor @ factor.T), in blocks: LAPACK is slow for few vectors."""
    if len(factor) <= _LAST_BLOCK:
        root = _inverse(factor)
        inverse = root.T @ root
        return lambda vectors: vectors @ inverse
    corner = _inverse(factor[:_BLOCK, :_BLOCK])
    below, solve_rest = factor[_BLOCK:, :_BLOCK], _solver(factor[_BLOCK:, _BLOCK:])

    def solve(vectors: np.ndarray) -> np.ndarray:
        first = vectors[:, :_BLOCK] @ corner.T
        rest = solve_rest(vectors[:, _BLOCK:] - first @ below.T)
        return np.concatenate([(first - rest @ below) @ corner, rest], axis=1)

    return solve


def _bounded(points: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """Return the proximal step of the dual's linear term and bounds.

    Args:
        limits: The two ends of the range that maps to a coefficient of 0, then the two bounds.
    """
    start, end, least, most = limits
    shifted = points - np.minimum(np.maximum(points, start), end)
    return np.minimum(np.maximum(shifted, least, out=shifted), most, out=shifted)


def _extrapolated(points: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """Return, for each machine, the mixture of its last steps that has the least residual."""
    products = (residuals @ residuals.mT).astype(np.float64)
    products += products * np.eye(_STEPS_PER_ROUND) * 1e-5 + np.eye(_STEPS_PER_ROUND) * 1e-30
    weights = np.linalg.solve(products, np.ones((len(points), _STEPS_PER_ROUND, 1)))
    weights /= weights.sum(1, keepdims=True)
    last = points[:, -1]
    return last + (weights.mT.astype(np.float32) @ (points - last[:, None]))[:, 0]


def solve_together(gram: np.ndarray, problems: Problems) -> tuple[Solution, np.ndarray]:
    """Return the machines, and which of them are solved. The others are for LIBSVM."""
    found = Solution(np.zeros(problems.costs.shape), np.zeros(len(problems)))
    variance = gram.diagonal().mean() - gram[:: len(gram) // 32 + 1].mean()
    if variance < 1e-6:
        return found, np.zeros(len(problems), bool)
    # ADMM's penalty only sets the speed. A small C puts more rows at a bound, and then a larger
    # penalty converges sooner.
    costs = problems.costs.mean(1)
    typical_cost = np.exp(np.log(costs * variance).mean())
    rho = float(variance * np.clip(0.8 * typical_cost**-0.38, 0.25, 4))
    shifted = gram.astype(np.float32)
    shifted.flat[:: len(gram) + 1] += rho
    factor, failed = spotrf(shifted.T, lower=True, overwrite_a=True)
    # Where the rows span few dimensions, the dual is nearly flat and these steps are too short.
    if failed or np.median(factor.diagonal()) ** 2 - rho < _LEAST_PIVOT * variance:
        return found, np.zeros(len(problems), bool)

    limits = np.stack([-problems.high / rho, -problems.low / rho, -problems.costs, problems.costs])
    tolerances = _TOLERANCE * np.minimum(1 / max(rho, variance * 0.6), 10 * costs)
    converged = _iterate(_solver(factor), rho, limits.astype(np.float32), tolerances, found)

    outputs = found.coefficients @ gram + found.offsets[:, None]
    bounded = _bounded(found.coefficients - outputs / rho, limits)
    optimal = abs(bounded - found.coefficients).max(1) < tolerances + _ROUNDING / rho
    # Without a coefficient inside its bounds, many offsets are optimal; LIBSVM takes the middle.
    room = np.minimum(abs(bounded), problems.costs - abs(bounded))
    return found, converged & optimal & (room.max(1) > 4 * (tolerances + _ROUNDING / rho))


def _iterate(
    solve: Solve, rho: float, limits: np.ndarray, tolerances: np.ndarray, found: Solution
) -> np.ndarray:
    """Improve the machines in `found` for a limited number of rounds; return which converged."""
    waiting, rows = np.arange(len(tolerances)), limits.shape[2]
    response = solve(np.ones((1, rows), np.float32))[0]  # of the coefficients to the offset
    offset_weights = response / response.sum()
    point = np.minimum(np.maximum(0, limits[0]), limits[1])
    for _ in range(_ROUNDS + rows // _ROWS_PER_FURTHER_ROUND):
        points, residuals = np.empty((2, len(waiting), _STEPS_PER_ROUND, rows), np.float32)
        for step in range(_STEPS_PER_ROUND):
            bounded = _bounded(point, limits)
            target = (2 * bounded - point) * rho
            offsets = target @ offset_weights  # makes the coefficients sum to zero
            coefficients = solve(target - offsets[:, None])
            residual = np.subtract(coefficients, bounded, out=residuals[:, step])
            point = np.add(point, _RELAXATION * residual, out=points[:, step])
            if step % 2 == 0 and (abs(residual).max(1) < tolerances[waiting]).all():
                break
        found.coefficients[waiting], found.offsets[waiting] = coefficients, offsets
        going = abs(residual).max(1) >= tolerances[waiting]
        waiting, limits = waiting[going], limits[:, going]
        if not len(waiting):
            break
        point = _extrapolated(points[going], residuals[going])
    return ~np.isin(np.arange(len(tolerances)), waiting)
