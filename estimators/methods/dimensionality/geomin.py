"""Oblique geomin rotation (Yates 1987; Browne 2001)."""

from functools import partial

import numpy as np

from promdif.estimators.errors import NotConverged
from promdif.estimators.solvers.newton import maximise_newton
from promdif.estimators.types import Floats

_EPSILON = 0.001
# The criterion has many local minima.
_STARTS = 30


def rotate_geomin(loadings: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """The rotated loadings (items, factors) and the factors' correlations.

    `loadings` are those of uncorrelated factors. The result's factors point the way of their
    items, and the one that explains most comes first.
    """
    n_factors = loadings.shape[1]
    starts = np.linalg.qr(rng.normal(size=(_STARTS, n_factors, n_factors))).Q
    objective = partial(_compute_objective, loadings)
    optima = [
        maximise_newton(objective, start.ravel(), tolerance=1e-13, max_iterations=500, max_step=0.5)
        for start in starts
    ]
    if not any(optimum.converged for optimum in optima):
        raise NotConverged(f"the rotation of {n_factors} factors did not converge")
    best = max(
        (optimum for optimum in optima if optimum.converged), key=lambda optimum: optimum.value
    )
    axes = best.parameters.reshape(n_factors, n_factors)
    axes = axes / np.linalg.norm(axes, axis=0)
    rotated = loadings @ np.linalg.inv(axes).T
    axes = axes * np.where(rotated.sum(axis=0) < 0, -1, 1)
    axes = axes[:, np.argsort(-(rotated**2).sum(axis=0))]
    return loadings @ np.linalg.inv(axes).T, axes.T @ axes


def _compute_objective(loadings: Floats, directions: Floats) -> tuple[float, Floats, None]:
    """Minus the criterion, with the factors' axes along the columns of `directions`."""
    n_factors = loadings.shape[1]
    directions = directions.reshape(n_factors, n_factors)
    lengths = np.sqrt((directions**2).sum(axis=0))
    axes = directions / lengths
    inverse = np.linalg.inv(axes)
    rotated = loadings @ inverse.T
    squares = rotated**2 + _EPSILON
    geometric_means = squares.prod(axis=1) ** (1 / n_factors)
    by_loading = 2 / n_factors * rotated / squares * geometric_means[:, None]
    by_axis = (rotated.T @ by_loading @ inverse).T
    by_direction = (by_axis - axes * (axes * by_axis).sum(axis=0)) / lengths
    return -float(geometric_means.sum()), by_direction.ravel(), None
