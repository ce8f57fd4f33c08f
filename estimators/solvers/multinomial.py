"""Maximum likelihood for the multinomial logit of `likelihood.multinomial`."""

import numpy as np

from promdif.estimators.likelihood.multinomial import (
    compute_class_log_probabilities,
    compute_multinomial_information,
)
from promdif.estimators.solvers.newton import Optimum, maximise_newton
from promdif.estimators.types import Floats

_CHUNK_SIZE = 32_768


def fit_multinomial(matrix: Floats, members: Floats, start: Floats | None = None) -> Optimum:
    """Maximum likelihood, where `members` (classes, rows) counts each row's people by class.

    Under separation it converges with huge coefficients and information near 0 in their direction.
    """
    size = (len(members) - 1) * matrix.shape[1]

    def evaluate_objective(coefficients: Floats) -> tuple[float, Floats, Floats]:
        value, gradient, information = 0.0, np.zeros(size), np.zeros((size, size))
        for first in range(0, len(matrix), _CHUNK_SIZE):
            rows, seen = (
                matrix[first : first + _CHUNK_SIZE],
                members[:, first : first + _CHUNK_SIZE],
            )
            logs, totals = compute_class_log_probabilities(rows, coefficients), seen.sum(axis=0)
            probabilities = np.exp(logs)
            value += float((seen * logs).sum())
            gradient += ((seen - totals * probabilities)[1:] @ rows).ravel()
            information += compute_multinomial_information(rows, probabilities, totals)
        return value, gradient, information

    return maximise_newton(evaluate_objective, np.zeros(size) if start is None else start)
