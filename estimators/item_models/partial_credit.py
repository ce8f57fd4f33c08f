"""The partial credit model (Masters 1982): P(X_j = c | θ) = exp(cθ − β_jc) / Z_j(θ).

`cumulative` (items, categories) holds β_jc, the sum of item j's first c thresholds, and +inf for a
category that an item lacks. The kernels can be called from Python or from numba.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit

from promdif.estimators.types import Floats, Ints


@dataclass(frozen=True)
class PartialCreditItems:
    """An `ItemModel` with `thresholds` (items, steps); a step that an item lacks is +inf."""

    thresholds: Floats

    def compute_probabilities(self, trait: Floats) -> Floats:
        """P(answer = category | trait), (items, categories, nodes), for `trait` (nodes,)."""
        return compute_category_probabilities(cumulate_thresholds(self.thresholds), trait)[0]

    def compute_derivatives(self, trait: Floats) -> Floats:
        """The derivatives of `compute_probabilities` in the trait, with the same shape."""
        probabilities = self.compute_probabilities(trait)
        scores = np.arange(probabilities.shape[1])
        return np.asarray(probabilities * (scores[:, None] - (scores @ probabilities)[:, None]))


def cumulate_thresholds(thresholds: Floats) -> Floats:
    """`cumulative` from thresholds (..., items, steps), where a step that is lacking is +inf."""
    cumulative = np.zeros((*thresholds.shape[:-1], thresholds.shape[-1] + 1))
    np.cumsum(thresholds, axis=-1, out=cumulative[..., 1:])
    return cumulative


@njit(cache=True, error_model="numpy")
def compute_category_probabilities(cumulative: Floats, trait: Floats) -> tuple[Floats, Floats]:
    """P(X_j = c | θ) as (items, categories, nodes), and log Z_j(θ) as (items, nodes)."""
    n_items, n_categories = cumulative.shape
    top, n_nodes = n_categories - 1, trait.size
    # exp(cθ) and exp(−β) are each scaled to at most 1, and multiplied: few exponentials.
    powers = np.empty((n_categories, n_nodes))
    for q in range(n_nodes):
        ratio, power = np.exp(-abs(trait[q])), 1.0
        for c in range(n_categories):
            powers[top - c if trait[q] > 0 else c, q] = power
            power *= ratio
    probabilities = np.empty((n_items, n_categories, n_nodes))
    log_normalisers = np.zeros((n_items, n_nodes))
    for j in range(n_items):
        min_cumulative, total = np.inf, log_normalisers[j]
        for c in range(n_categories):
            min_cumulative = min(min_cumulative, cumulative[j, c])
        for c in range(n_categories):
            easiness = np.exp(min_cumulative - cumulative[j, c])
            for q in range(n_nodes):
                probabilities[j, c, q] = easiness * powers[c, q]
                total[q] += easiness * powers[c, q]
        for c in range(n_categories):
            for q in range(n_nodes):
                probabilities[j, c, q] /= total[q]
        for q in range(n_nodes):
            total[q] = np.log(total[q]) - min_cumulative + top * max(trait[q], 0.0)
    return probabilities, log_normalisers


@njit(cache=True)
def compute_step_probabilities(
    easiness: Floats, bounds: Ints, trait: Floats
) -> tuple[Floats, Floats]:
    """P(U = 1 | θ) as (steps, nodes), and log Z_j(θ) as (items, nodes)."""
    n_items, max_steps = bounds.size - 1, 0
    for j in range(n_items):
        max_steps = max(max_steps, bounds[j + 1] - bounds[j])
    cumulative = np.empty((n_items, max_steps + 1))
    for j in range(n_items):
        cumulative[j, 0] = 0.0
        for c in range(max_steps):
            s = bounds[j] + c
            cumulative[j, c + 1] = cumulative[j, c] - easiness[s] if s < bounds[j + 1] else np.inf
    probabilities, log_normalisers = compute_category_probabilities(cumulative, trait)
    exceedance = np.empty((easiness.size, trait.size))
    for j in range(n_items):
        for c in range(bounds[j + 1] - bounds[j], 0, -1):
            for q in range(trait.size):
                exceedance[bounds[j] + c - 1, q] = probabilities[j, c, q]
                probabilities[j, c - 1, q] += probabilities[j, c, q]
    return exceedance, log_normalisers
