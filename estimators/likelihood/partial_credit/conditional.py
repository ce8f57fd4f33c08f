"""The conditional likelihood of the partial credit model (Andersen 1972; Masters 1982).

Given the raw score r over the answered items, P(x | r) = exp(Σ_j w[j, x_j]) / γ_r, where w is
minus the cumulative thresholds. A category that no informative person chose has no parameter and
probability 0; the others keep their scores.
"""

import math

import numpy as np

from promdif.estimators.data.score_counts import ScoreCounts
from promdif.estimators.likelihood.partial_credit.symmetric import (
    compute_expected_totals,
    compute_total_moments,
)
from promdif.estimators.likelihood.protocol import Evaluation
from promdif.estimators.types import Floats


class ConditionalLikelihood:
    """A `Likelihood` of the informative people in `counts`.

    The parameters are the entries `free` of the flattened log weights (items, categories). Each
    item's lowest category, and the first varying item's second, are fixed at 0.
    """

    def __init__(self, counts: ScoreCounts) -> None:
        self.counts = counts.drop_uninformative()
        present = self.counts.totals > 0
        self.free = np.flatnonzero(present & (present.cumsum(axis=1) > 1))[1:]
        self._fixed_weights = np.where(present, 0.0, -np.inf)
        self._observed = self.counts.totals.take(self.free)
        self._free_block = self.free[:, None] * present.size + self.free

    def build_log_weights(self, parameters: Floats) -> Floats:
        """The log weights (items, categories); -inf for an empty category."""
        log_weights = self._fixed_weights.copy()
        log_weights.put(self.free, parameters)
        return log_weights

    def evaluate_at(self, parameters: Floats) -> Evaluation:
        """The value and exact derivatives at `parameters` (free,)."""
        log_weights, counts = self.build_log_weights(parameters), self.counts
        logs, expected, covariance = compute_total_moments(
            log_weights, counts.cells, counts.frequencies
        )
        loglik, gradient = self._compare_totals(parameters, logs, expected)
        return Evaluation(parameters, loglik, gradient, covariance.take(self._free_block))

    def compute_gradient(self, parameters: Floats) -> tuple[float, Floats]:
        """The value and gradient, without the Hessian, whose cost is quadratic in the items."""
        log_weights, counts = self.build_log_weights(parameters), self.counts
        logs, expected = compute_expected_totals(log_weights, counts.cells, counts.frequencies)
        return self._compare_totals(parameters, logs, expected)

    def _compare_totals(
        self, parameters: Floats, log_gamma: Floats, expected: Floats
    ) -> tuple[float, Floats]:
        loglik = float(self._observed @ parameters - self.counts.frequencies @ log_gamma)
        gradient = self._observed - expected.take(self.free)
        return loglik if math.isfinite(loglik) else -math.inf, gradient
