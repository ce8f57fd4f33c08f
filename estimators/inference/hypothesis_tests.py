"""Wald, score and likelihood-ratio tests of constrained fits.

A fit with a `score_variance` gets design-corrected tests.
"""

from typing import NamedTuple

import numpy as np

from promdif.estimators.inference.rao_scott import correct_test
from promdif.estimators.solvers.chi_square import ChiSquareTest
from promdif.estimators.solvers.constrained import ConstrainedFit, ScoreVariance, invert_identified
from promdif.estimators.solvers.newton import compute_ascent_direction
from promdif.estimators.types import Floats


class OneStepEstimate(NamedTuple):
    """The score test of additional parameters, and their estimates after one Newton step."""

    test: ChiSquareTest
    estimates: Floats
    covariance: Floats


def compute_wald_test(fit: ConstrainedFit, contrasts: Floats) -> ChiSquareTest:
    """Test that the independent `contrasts` (rows, free parameters) are all zero."""
    estimates, covariance = fit.estimate_contrasts(contrasts)
    model_based = contrasts @ fit.covariance @ contrasts.T
    statistic = estimates @ compute_ascent_direction(estimates, model_based)
    test = ChiSquareTest(float(statistic), estimates.size)
    if fit.score_variance is None:
        return test
    design_effects = np.linalg.pinv(model_based, hermitian=True) @ covariance
    return correct_test(test, design_effects, fit.score_variance.df)


def compute_score_test(fit: ConstrainedFit, columns: Floats) -> OneStepEstimate | None:
    """Test adding `columns` (full parameters, added) to the design; None if not identified."""
    used = np.flatnonzero(columns.any(axis=1))
    rows = columns[used].T @ fit.evaluation.information[used]
    cross, marginal = rows @ fit.design, rows @ columns
    efficient = marginal - cross @ fit.covariance @ cross.T
    covariance = invert_identified(efficient, 1e-7 * marginal.diagonal())
    if covariance is None:
        return None
    gradient = columns.T @ fit.evaluation.gradient
    estimates = covariance @ gradient
    test = ChiSquareTest(float(gradient @ estimates), gradient.size)
    if fit.score_variance is None:
        return OneStepEstimate(test, estimates, covariance)
    directions = columns - fit.design @ (fit.covariance @ cross.T)
    design_effects = covariance @ directions.T @ fit.score_variance.matrix @ directions
    corrected = correct_test(test, design_effects, fit.score_variance.df)
    return OneStepEstimate(corrected, estimates, design_effects @ covariance)


def compute_likelihood_ratio_test(
    restricted: ConstrainedFit, general: ConstrainedFit, df: int
) -> ChiSquareTest:
    """Test the `restricted` model against the `general` one in which it is nested."""
    test = ChiSquareTest(max(0.0, 2 * (general.loglik - restricted.loglik)), max(df, 0))
    if (variance := restricted.score_variance) is None:
        return test
    design_effects = compute_design_effects(restricted, general.design, variance)
    return correct_test(test, design_effects, variance.df)


def compute_design_effects(
    restricted: ConstrainedFit, design: Floats, variance: ScoreVariance
) -> Floats:
    """A matrix whose eigenvalues are the design effects of what `design` adds to `restricted`."""
    information = design.T @ restricted.evaluation.information @ design
    added = design @ np.linalg.pinv(information, rcond=1e-10, hermitian=True) @ design.T
    added -= restricted.design @ restricted.covariance @ restricted.design.T
    return np.asarray(added @ variance.matrix)
