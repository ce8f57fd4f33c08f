"""Each row's scores in the marginal partial credit model, for sandwich variances and tests."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from promdif.estimators.data.steps import Steps
from promdif.estimators.item_models.partial_credit import compute_step_probabilities
from promdif.estimators.likelihood.quadrature import Grid
from promdif.estimators.types import Floats, Ints


def compute_casewise_scores(
    parameters: Floats, steps: Steps, grid: Grid, codes: NDArray[np.int8], matrix: Floats
) -> tuple[Floats, Floats]:
    """The scores of `MarginalLikelihood`'s `parameters`, and those of each item's own slope.

    `codes` is (rows, items), and `matrix` (rows, terms) has no intercept. The results are
    (parameters, rows) and (items, rows). σ is the common slope, so its score is the items' sum.
    """
    x = np.column_stack([np.ones(len(codes)), matrix])
    easiness = x @ parameters[:-1].reshape(-1, steps.size)
    by_step, by_slope = _integrate_residuals(
        np.ascontiguousarray(codes),
        easiness,
        float(parameters[-1]),
        steps.bounds,
        grid.nodes,
        grid.log_weights,
    )
    by_term = (x.T[:, None] * by_step.T).reshape(-1, len(codes))
    return np.vstack([by_term, by_slope.sum(axis=1)]), by_slope.T


@njit(cache=True)
def _integrate_residuals(
    codes: NDArray[np.int8],
    easiness: Floats,
    sd: float,
    bounds: Ints,
    nodes: Floats,
    log_weights: Floats,
) -> tuple[Floats, Floats]:
    """The posterior means of U_s − P(U_s = 1 | z) by step, and of z times their sum by item."""
    by_step, by_slope = np.zeros(easiness.shape), np.zeros(codes.shape)
    trait, logs = sd * nodes, np.empty(nodes.size)
    exceedance, log_normalisers = compute_step_probabilities(easiness[0], bounds, trait)
    for row in range(len(codes)):
        if row and (easiness[row] != easiness[row - 1]).any():
            exceedance, log_normalisers = compute_step_probabilities(easiness[row], bounds, trait)
        logs[:] = log_weights
        for j in range(codes.shape[1]):
            if codes[row, j] >= 0:
                for q in range(nodes.size):
                    logs[q] += codes[row, j] * trait[q] - log_normalisers[j, q]
        posterior = np.exp(logs - logs.max())
        posterior /= posterior.sum()
        for j in range(codes.shape[1]):
            if codes[row, j] >= 0:
                for s in range(bounds[j], bounds[j + 1]):
                    reached = 1.0 if codes[row, j] > s - bounds[j] else 0.0
                    mean = moment = 0.0
                    for q in range(nodes.size):
                        residual = posterior[q] * (reached - exceedance[s, q])
                        mean += residual
                        moment += residual * nodes[q]
                    by_step[row, s] = mean
                    by_slope[row, j] += moment
    return by_step, by_slope
