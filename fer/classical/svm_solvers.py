"""Solving support vector machines, in the dual from a kernel matrix or in the primal."""

import numpy as np
from scipy.optimize import minimize

# SVC calls this too, after checks that take longer than a small problem's whole solution.
from sklearn.svm import _libsvm
from threadpoolctl import ThreadpoolController

from fer.classical.svm_admm import solve_together
from fer.classical.svm_interior import solve_low_rank
from fer.classical.svm_problems import Problems, Solution

_CLASSIFICATION, _REGRESSION = 0, 3  # LIBSVM's numbers for C-SVC and epsilon-SVR
_THREAD_POOLS = ThreadpoolController()


def solve_dual(gram: np.ndarray, problems: Problems, rank: int | None = None) -> Solution:
    """Return a coefficient for each machine and row, to the tolerance of LIBSVM.

    Args:
        rank: An upper bound on that of `gram`, if one is known. It only chooses the solver.
    """
    found = Solution(np.zeros(problems.costs.shape), np.zeros(len(problems)))
    # Where one output suits every row, as for an action unit that never occurs, that is the answer.
    least, most = problems.low.max(1), problems.high.min(1)
    constant = least <= most
    ends = np.stack([least, most])[:, constant]
    found.offsets[constant] = ends.mean(0, where=np.isfinite(ends))
    waiting = np.flatnonzero(~constant)
    if rank is not None and 3 * rank < len(gram):
        chosen, solve = waiting[_quicker_by_newton(problems[waiting], rank)], solve_low_rank
    else:
        chosen, solve = waiting[_quicker_together(problems[waiting])], solve_together
    if len(chosen):
        # NumPy and SciPy each have their own BLAS threads, which hold each other up between the
        # many short calls that these solvers make.
        with _THREAD_POOLS.limit(limits=1, user_api="blas"):
            together, solved = solve(gram, problems[chosen])
        found.coefficients[chosen], found.offsets[chosen] = together.coefficients, together.offsets
        waiting = np.setdiff1d(waiting, chosen[solved], assume_unique=True)

    last_with_labels: dict[bytes, int] = {}
    for machine in waiting.tolist():
        low, high, costs = problems.low[machine], problems.high[machine], problems.costs[machine]
        other = last_with_labels.get(low.tobytes())
        # If a machine with the same labels has no coefficient at the bounds of either problem, its
        # solution is optimal for this one too.
        if other is not None and np.all(
            abs(found.coefficients[other]) < 0.999 * np.minimum(costs, problems.costs[other])
        ):
            answer = found.coefficients[other], found.offsets[other]
        else:
            answer = _libsvm_machine(gram, low, high, costs)
        found.coefficients[machine], found.offsets[machine] = answer
        last_with_labels[low.tobytes()] = machine
    return found


# The next two functions estimate which machines a solver finishes sooner than LIBSVM would. Their
# constants are typical times, in nanoseconds per entry of the kernel matrix. LIBSVM is slower with
# a larger C, and for numbers, where each row has two coefficients.
def _quicker_together(problems: Problems) -> np.ndarray:
    machines, rows = problems.costs.shape
    factor, steps, overhead = 0.003 * rows, 5 + 0.9 * machines, 2e6 / rows**2
    coefficients = 1 + np.isfinite(problems.high[:, 0] - problems.low[:, 0])
    one_by_one = np.clip(4 * problems.costs.mean(1) ** 0.4, 3, 15) @ coefficients
    return np.full(machines, factor + steps + overhead < one_by_one)


def _quicker_by_newton(problems: Problems, rank: int) -> np.ndarray:
    rows = problems.costs.shape[1]
    saved = 5 + 0.9 * problems.costs.mean(1) - (0.9 * rank**2 + 1500) / rows
    return (saved > 0) & (saved.clip(0).sum() > 2.4e6 / rows**2)


def _libsvm_machine(
    gram: np.ndarray, low: np.ndarray, high: np.ndarray, costs: np.ndarray
) -> tuple[np.ndarray, float]:
    if np.isfinite(high[0] - low[0]):
        kind, labels, epsilon, sign = _REGRESSION, (low + high) / 2, (high[0] - low[0]) / 2, 1
    else:  # LIBSVM takes the lower label for the positive side
        kind, labels, epsilon, sign = _CLASSIFICATION, np.isfinite(low) * 1.0, 0.0, -1
    _libsvm.set_verbosity_wrap(0)
    support, _, _, weights, offset, *_ = _libsvm.fit(
        gram, labels, svm_type=kind, kernel="precomputed", epsilon=epsilon, sample_weight=costs
    )
    coefficients = np.zeros(len(gram))
    coefficients[support] = sign * weights[0]
    return coefficients, sign * offset[0]


def solve_primal(rows: np.ndarray, problems: Problems) -> Solution:
    """Return a weight for each machine and dimension, under the square of the loss.

    All machines share each pass over the rows, which LIBLINEAR would copy at 16 bytes a value.
    """
    shape = (rows.shape[1] + 1, len(problems))
    if not len(problems):
        return Solution(np.zeros((0, rows.shape[1])), np.zeros(0))
    low, high, costs = problems.low.T, problems.high.T, problems.costs.T
    # The offset's curvature is that of all dimensions together; this evens them out.
    unit = rows.shape[1] ** -0.5

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weights, offsets = flat.reshape(shape)[:-1], flat.reshape(shape)[-1] * unit
        outputs = rows @ weights.astype(rows.dtype) + offsets
        excess = outputs - outputs.clip(low, high)
        pull = 2 * costs * excess
        slopes = [weights + (pull.T.astype(rows.dtype) @ rows).T, pull.sum(0) * unit]
        return (weights**2).sum() / 2 + (costs * excess**2).sum(), np.vstack(slopes).ravel()

    options = {"maxiter": 300, "ftol": 1e-5}
    found = minimize(loss, np.zeros(shape).ravel(), jac=True, method="L-BFGS-B", options=options)
    return Solution(found.x.reshape(shape)[:-1].T, found.x.reshape(shape)[-1] * unit)
