"""Iterated principal axes, the starting values of every factor model."""

import numpy as np

from promdif.estimators.types import Floats

_ITERATIONS = 10


def compute_principal_loadings(correlations: Floats, n_factors: int) -> Floats:
    """Approximate loadings (items, factors), with a positive sum on each factor."""
    reduced = np.where(np.isnan(correlations), 0, correlations)
    for _ in range(_ITERATIONS):
        values, axes = np.linalg.eigh(reduced)
        loadings = axes[:, -n_factors:] * np.sqrt(np.maximum(values[-n_factors:], 0.01))
        np.fill_diagonal(reduced, np.minimum((loadings**2).sum(axis=1), 1))
    return np.asarray(loadings * np.copysign(1, loadings.sum(axis=0)))
