"""Weighted linear regression on a sample's design matrix, with sandwich standard errors."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from promdif.estimators.data.survey import split_into_chunks
from promdif.estimators.data.weighted_rows import WeightedRows
from promdif.estimators.solvers.newton import invert_information
from promdif.estimators.types import Floats


class LinearFit(NamedTuple):
    """`slopes` and their `errors` are (terms,), without the intercept."""

    slopes: Floats
    errors: Floats
    residual_sd: float


def fit_linear_regression(sample: WeightedRows, outcome: Floats) -> LinearFit | None:
    """Regress `outcome` (rows,), without its NaNs; None if a level has no value."""
    known = np.isfinite(outcome)
    outcome, weights = np.nan_to_num(outcome), sample.responses.counts * known
    matrix = np.pad(sample.design.matrix, ((0, 0), (0, 1)), constant_values=1)
    by_pattern = partial(np.bincount, sample.pattern)
    if (bread := invert_information((matrix.T * by_pattern(weights)) @ matrix)) is None:
        return None
    slopes = bread @ (by_pattern(weights * outcome) @ matrix)
    residuals = (outcome - (matrix @ slopes)[sample.pattern]) * known

    def compute_scores(rows: slice, x: Floats) -> Floats:
        return np.vstack([x.T * residuals[rows], residuals[rows]])

    errors = np.sqrt(np.diag(compute_sandwich(sample, bread, compute_scores)))
    sd = float(np.sqrt(weights @ residuals**2 / weights.sum()))
    return LinearFit(slopes[:-1], errors[:-1], sd)


def compute_sandwich(
    sample: WeightedRows, bread: Floats, scores: Callable[[slice, Floats], Floats]
) -> Floats:
    """`scores` maps a slice of rows and their design matrix to (parameters, rows)."""
    products = sample.create_score_products(len(bread))
    for rows in split_into_chunks(sample.pattern.size):
        products.add_scores(rows, scores(rows, sample.design.matrix[sample.pattern[rows]]))
    return bread @ products.compute_variance() @ bread
