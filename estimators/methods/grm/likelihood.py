"""The marginal log-likelihood on one grid, with its gradient and information matrices."""

from dataclasses import dataclass

import numpy as np

from promdif.estimators.likelihood.graded_blocks import (
    Blocks,
    sum_posteriors,
    sum_score_covariances,
)
from promdif.estimators.likelihood.quadrature import Grid
from promdif.estimators.methods.grm.model import CategoryCurves, GradedLayout
from promdif.estimators.types import Floats


@dataclass(frozen=True)
class _Evaluation:
    parameters: Floats
    curves: CategoryCurves
    loglik: float
    totals: Floats  # the expected people in each category at each node


class GradedLikelihood:
    """The objectives for `maximise_newton`. Calls at the same parameters share one pass."""

    def __init__(self, layout: GradedLayout, blocks: Blocks, grid: Grid) -> None:
        self.layout, self.blocks, self.grid = layout, blocks, grid
        self._last: _Evaluation | None = None

    def evaluate_gradient(self, parameters: Floats) -> tuple[float, Floats, None]:
        """The log-likelihood and its gradient; -inf unless each item's intercepts decrease."""
        _, lower, upper = self.layout.split_parameters(parameters)
        if not (lower > upper).all():
            return -np.inf, np.zeros_like(parameters), None
        evaluation = self._get_evaluation(parameters)
        terms = evaluation.curves.compute_gradient(evaluation.totals)
        gradient = np.bincount(self.layout.parameter_indexes.ravel(), terms.ravel())[:-1]
        return evaluation.loglik, gradient.astype(np.float64), None

    def evaluate_information(self, parameters: Floats) -> tuple[float, Floats, Floats | None]:
        """As `evaluate_gradient`, with the exact observed information."""
        loglik, gradient, _ = self.evaluate_gradient(parameters)
        if not np.isfinite(loglik):
            return loglik, gradient, None
        return loglik, gradient, self.compute_observed_information(parameters, self.blocks)

    def compute_complete_information(self, parameters: Floats) -> Floats:
        """The posterior mean of the information that an observed trait would give."""
        evaluation, indexes = self._get_evaluation(parameters), self.layout.parameter_indexes
        information = np.zeros((parameters.size + 1, parameters.size + 1))
        terms = evaluation.curves.compute_information(evaluation.totals)
        np.add.at(information, (indexes[:, :, None], indexes[:, None, :]), terms)
        return information[:-1, :-1]

    def compute_observed_information(self, parameters: Floats, sample: Blocks) -> Floats:
        """The complete information minus the score's posterior covariance (Louis 1982).

        The covariance is summed over `sample`: all rows, or a weighted sample for an estimate.
        """
        curves, indexes = self._get_evaluation(parameters).curves, self.layout.parameter_indexes
        return self.compute_complete_information(parameters) - sum_score_covariances(
            sample, curves.probabilities, self.grid.weights, curves.scores, indexes
        )

    def _get_evaluation(self, parameters: Floats) -> _Evaluation:
        if self._last is None or not np.array_equal(self._last.parameters, parameters):
            curves = CategoryCurves.from_parameters(self.layout, parameters, self.grid.nodes)
            loglik, totals = sum_posteriors(self.blocks, curves.probabilities, self.grid.weights)
            self._last = _Evaluation(parameters, curves, loglik, totals)
        return self._last
