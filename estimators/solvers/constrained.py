"""Fits under linear constraints: full parameters = design · free parameters."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from promdif.estimators.errors import NotConverged, NotEstimable
from promdif.estimators.likelihood.protocol import Evaluation, Likelihood, QuadratureLikelihood
from promdif.estimators.likelihood.quadrature import UNBOUNDED_MESSAGE
from promdif.estimators.solvers.newton import Optimum, compute_ascent_direction, maximise_newton
from promdif.estimators.types import Floats

# Estimates end within 0.0003 standard errors of the maximum.
_TOLERANCE = 1e-7
_TRUST_RADIUS = 2.0
_MAX_GRID_REFINEMENTS = 6


class ScoreVariance(NamedTuple):
    """The design-based variance of the gradient in the full parameters, and the design's df."""

    matrix: Floats
    df: float


@dataclass(frozen=True)
class ConstrainedFit:
    """A converged and identified fit. `covariance` is the free `parameters`' inverse information.

    A fit of a weighted pseudo-likelihood has a `score_variance`.
    """

    design: Floats
    parameters: Floats
    covariance: Floats
    evaluation: Evaluation
    score_variance: ScoreVariance | None = None

    @property
    def loglik(self) -> float:
        return self.evaluation.loglik

    def estimate_contrasts(self, contrasts: Floats) -> tuple[Floats, Floats]:
        """Linear combinations (rows) of the free parameters, and their covariance.

        With a `score_variance`, that is the sandwich.
        """
        estimates = contrasts @ self.parameters
        if self.score_variance is None:
            return estimates, contrasts @ self.covariance @ contrasts.T
        influence = contrasts @ self.covariance @ self.design.T
        return estimates, influence @ self.score_variance.matrix @ influence.T


def fit_constrained(likelihood: QuadratureLikelihood, design: Floats, name: str) -> ConstrainedFit:
    """Fit from `likelihood.start`, and refine the grid for the fits that follow.

    `design` is (full parameters, free parameters); `name` identifies the model in errors.
    """
    start = _project_parameters(design, likelihood.start)
    for _ in range(_MAX_GRID_REFINEMENTS):
        optimum, evaluation = _maximise_constrained(likelihood, design, start, 0.0)
        if not likelihood.refine_grid(evaluation.parameters):
            return _build_fit(design, optimum, evaluation, name)
        start = optimum.parameters
    raise NotConverged(UNBOUNDED_MESSAGE)


def refit_constrained(
    likelihood: Likelihood,
    design: Floats,
    warm_start: Evaluation,
    name: str,
    ridge: Floats | float = 0.0,
) -> ConstrainedFit:
    """Fit from one Newton step beyond `warm_start`. The penalty is Σ ridge · parameter² / 2."""
    projection = design.T @ warm_start.information
    information = projection @ design + np.diag(ridge * np.ones(design.shape[1]))
    target = projection @ warm_start.parameters + design.T @ warm_start.gradient
    start = compute_ascent_direction(target, information)
    if np.abs(design @ start - warm_start.parameters).max() > _TRUST_RADIUS:
        start = _project_parameters(design, warm_start.parameters)
    return _build_fit(design, *_maximise_constrained(likelihood, design, start, ridge), name)


def invert_identified(information: Floats, min_information: Floats) -> Floats | None:
    """None if, given those before it, a parameter has less information than `min_information`."""
    factor, failed = lapack.dpotrf(information)
    if failed or (factor.diagonal() ** 2 < min_information).any():
        return None
    root = lapack.dtrtri(factor)[0]
    return np.asarray(root @ root.T)


def _project_parameters(design: Floats, full: Floats) -> Floats:
    return compute_ascent_direction(full @ design, design.T @ design)


def _maximise_constrained(
    likelihood: Likelihood, design: Floats, start: Floats, ridge: Floats | float
) -> tuple[Optimum, Evaluation]:
    penalty = np.diag(ridge * np.ones(start.size))
    last: Evaluation

    def evaluate_objective(parameters: Floats) -> tuple[float, Floats, Floats]:
        nonlocal last
        last, shrinkage = likelihood.evaluate_at(design @ parameters), ridge * parameters
        value = last.loglik - float(shrinkage @ parameters) / 2
        information = design.T @ last.information @ design + penalty
        return value, last.gradient @ design - shrinkage, information

    optimum = maximise_newton(
        evaluate_objective, start, tolerance=_TOLERANCE, max_iterations=100, max_step=2.0
    )
    if not optimum.converged:
        last = likelihood.evaluate_at(design @ optimum.parameters)
    return optimum, last


def _build_fit(
    design: Floats, optimum: Optimum, evaluation: Evaluation, name: str
) -> ConstrainedFit:
    if not optimum.converged:
        raise NotConverged(f"{name} did not converge")
    covariance = invert_identified(optimum.information, 1e-12 * optimum.information.diagonal())
    if covariance is None:
        raise NotEstimable(f"{name} is not identified by these answers")
    return ConstrainedFit(design, optimum.parameters, covariance, evaluation)
