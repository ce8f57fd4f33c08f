"""The search for the maximum: BFGS on gradients, then Newton on the exact observed information."""

from dataclasses import replace
from functools import partial
from itertools import compress

import numpy as np

from promdif.estimators.data.responses import Responses
from promdif.estimators.errors import NotConverged
from promdif.estimators.likelihood.graded_blocks import build_blocks
from promdif.estimators.methods.grm.grid import build_graded_grid
from promdif.estimators.methods.grm.likelihood import GradedLikelihood
from promdif.estimators.methods.grm.model import GradedLayout
from promdif.estimators.methods.grm.start import compute_start_values
from promdif.estimators.solvers.newton import Optimum, invert_information, maximise_newton
from promdif.estimators.types import Floats
from promdif.estimators.wording import format_names

# Only a diverging fit exceeds this: it is a factor loading of 0.998.
MAX_SLOPE = 30.0
_SAMPLE_ROWS = 3000
# The grid is rebuilt between rounds, because steeper slopes need closer nodes.
_MAX_ROUNDS = 12
_ROUND_ITERATIONS = 25
# Limits on g′I⁻¹g per person, so the estimates do not depend on the scale of the counts.
_WARM_UP_TOLERANCE = 1e-2
_TOLERANCE = 1e-9
# A slope's variance inflation factor above this prompts the check for a ridge.
_MAX_VARIANCE_INFLATION = 50.0


def maximise_likelihood(
    responses: Responses, category_totals: list[Floats]
) -> tuple[Optimum, Floats]:
    """The converged optimum, and the standard errors from its exact observed information.

    `responses` has sorted, distinct rows, and `category_totals` (one array per item) no zeros.
    """
    layout, sample = GradedLayout(responses.n_categories), _select_sample(responses)
    blocks = build_blocks(responses)
    sample_blocks = blocks if sample is responses else build_blocks(sample)
    maximise = partial(
        maximise_newton, tolerance=_TOLERANCE * responses.n, max_iterations=_ROUND_ITERATIONS
    )

    def update_grid(current: GradedLikelihood, parameters: Floats) -> GradedLikelihood:
        _check_slopes(responses.names, parameters[layout.slope_indexes])
        required = build_graded_grid(layout, parameters)
        if current.grid.covers_grid(required):
            return current
        return GradedLikelihood(layout, blocks, required)

    start = compute_start_values(sample, category_totals)
    likelihood = GradedLikelihood(layout, blocks, build_graded_grid(layout, start))
    # Far from the maximum the observed information may be indefinite; the complete one never is.
    optimum = maximise(
        likelihood.evaluate_gradient,
        start,
        information=likelihood.compute_complete_information(start),
        tolerance=_WARM_UP_TOLERANCE * responses.n,
    )
    likelihood = update_grid(likelihood, optimum.parameters)
    for _ in range(_MAX_ROUNDS):
        information = likelihood.compute_observed_information(optimum.parameters, sample_blocks)
        optimum = maximise(
            likelihood.evaluate_gradient, optimum.parameters, information=information
        )
        likelihood = update_grid(likelihood, optimum.parameters)
        if optimum.converged:
            optimum = maximise(likelihood.evaluate_information, optimum.parameters)
            previous, likelihood = likelihood, update_grid(likelihood, optimum.parameters)
            if optimum.converged and likelihood is previous:
                return optimum, _compute_standard_errors(likelihood, optimum)
    raise NotConverged(
        f"the graded response model did not converge in {_MAX_ROUNDS} rounds of up to "
        f"{_ROUND_ITERATIONS} iterations"
    )


def _compute_standard_errors(likelihood: GradedLikelihood, optimum: Optimum) -> Floats:
    """Raises NotConverged unless the maximum is unique.

    On a ridge, the curvature is proportional to the remaining gradient, so it can be positive
    by accident. One more Newton step then changes the variances, which at a maximum it does not.
    """
    error = NotConverged(
        "the graded response model is not identified: the observed information at the "
        "estimates is singular or indefinite"
    )
    covariance = invert_information(optimum.information)
    if covariance is None:
        raise error
    variances = covariance.diagonal()
    inflation = (variances * optimum.information.diagonal())[likelihood.layout.slope_indexes]
    if inflation.max() > _MAX_VARIANCE_INFLATION:
        refined = optimum.parameters + covariance @ optimum.gradient
        information = likelihood.evaluate_information(refined)[2]
        covariance = None if information is None else invert_information(information)
        if covariance is None or not np.allclose(
            covariance.diagonal(), variances, rtol=0.1, atol=0
        ):
            raise error
    return np.sqrt(variances)


def _check_slopes(names: tuple[str, ...], slopes: Floats) -> None:
    if diverging := list(compress(names, np.abs(slopes) > MAX_SLOPE)):
        raise NotConverged(
            f"the graded response model did not converge: the slope of {format_names(diverging)} "
            f"exceeds {MAX_SLOPE:g} in absolute value, as when an item duplicates another"
        )


def _select_sample(responses: Responses) -> Responses:
    """A systematic sample with probability proportional to count, weighted up to the same total."""
    if responses.counts.size <= _SAMPLE_ROWS:
        return responses
    interval = responses.n / _SAMPLE_ROWS
    draws = np.diff(np.round(np.cumsum(responses.counts) / interval), prepend=0)
    return replace(responses, counts=draws * interval).select_rows(draws > 0)
