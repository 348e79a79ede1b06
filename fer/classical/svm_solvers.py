"""One-versus-all SVM problems, solved in the dual from a kernel matrix or in the primal."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from sklearn import config_context
from sklearn.svm import SVC

from fer.core.balance import balancing_weights

Solution = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class OneVersusAll:
    """A binary problem for each class; for two classes only the second's, and for one class none.

    Attributes:
        signs: +1 for a problem's own class and -1 for the rest, shaped (rows, problems).
        costs: Each row's share of C in each problem.
    """

    signs: np.ndarray
    costs: np.ndarray

    @classmethod
    def of(cls, labels: np.ndarray, balanced: float) -> "OneVersusAll":
        classes = np.arange(labels.max() + 1)
        own = labels[:, None] == (classes if len(classes) > 2 else classes[1:])
        costs = np.ones(own.shape)
        for problem in range(own.shape[1]):
            costs[:, problem] = balancing_weights(own[:, problem].astype(np.int64), balanced)
        return cls(np.where(own, 1, -1), costs)

    def dual(self, gram: np.ndarray, C: float, earlier: tuple[float, Solution] | None) -> Solution:
        """Return coefficients (rows, problems) and offsets under the hinge loss, from LIBSVM.

        Args:
            earlier: Another C and its solution on the same matrix. Where no coefficient reaches
                either bound, that is the solution here too.
        """
        coefficients, offsets = np.zeros(self.signs.shape), np.zeros(self.signs.shape[1])
        for problem, (signs, costs) in enumerate(zip(self.signs.T, self.costs.T, strict=True)):
            if earlier:
                other_C, (known, known_offsets) = earlier
                if (abs(known[:, problem]) < 0.999 * min(C, other_C) * costs).all():
                    coefficients[:, problem] = known[:, problem]
                    offsets[problem] = known_offsets[problem]
                    continue
            with config_context(assume_finite=True, skip_parameter_validation=True):
                machine = SVC(C=C, kernel="precomputed", random_state=0)
                machine.fit(gram, signs, sample_weight=costs.copy())
            coefficients[machine.support_, problem] = machine.dual_coef_[0]
            offsets[problem] = machine.intercept_[0]
        return coefficients, offsets

    def primal(self, rows: np.ndarray, C: float) -> Solution:
        """Return weights (dimensions, problems) and offsets under the squared hinge loss.

        All problems share each pass over the rows, which LIBLINEAR would copy at 16 bytes a value.
        """
        shape = (rows.shape[1] + 1, self.signs.shape[1])
        if not shape[1]:
            return np.zeros((rows.shape[1], 0)), np.zeros(0)
        # The offset's curvature is that of all dimensions together; this evens them out.
        unit = rows.shape[1] ** -0.5

        def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
            weights, offsets = flat.reshape(shape)[:-1], flat.reshape(shape)[-1] * unit
            slack = np.maximum(1 - self.signs * (rows @ weights.astype(rows.dtype) + offsets), 0)
            pull = -2 * C * self.costs * self.signs * slack
            slopes = [weights + (pull.T.astype(rows.dtype) @ rows).T, pull.sum(0) * unit]
            value = (weights**2).sum() / 2 + C * (self.costs * slack**2).sum()
            return value, np.vstack(slopes).ravel()

        options = {"maxiter": 300, "ftol": 1e-5}
        found = minimize(
            loss, np.zeros(shape).ravel(), jac=True, method="L-BFGS-B", options=options
        )
        return found.x.reshape(shape)[:-1], found.x.reshape(shape)[-1] * unit
