"""A shift of a partial credit item's thresholds, as a log cumulative odds ratio.

At one trait value, easiness γ_p more on the steps p raises logit P(X ≥ c) by about
Σ_p γ_p Cov(U_c, U_p) / Var(U_c), where U_p = 1[X ≥ p]. Sizes average that over the trait, and for
a whole item over c, with the weights Var(U_c) that a proportional-odds fit gives them. The
moments are taken halfway between the two sets of thresholds, which leaves a third-order error.
"""

from dataclasses import dataclass

import numpy as np

from promdif.estimators.data.steps import Steps
from promdif.estimators.item_models.partial_credit import compute_step_probabilities
from promdif.estimators.likelihood.quadrature import Grid
from promdif.estimators.types import Floats

_GRID = Grid.build_spanning(-5, 5, 0.2)
_ZERO_VARIANCE = 1e-10


@dataclass(frozen=True)
class SizedShift:
    """`step` is None for the whole item, whose estimate is a weighted mean over its steps."""

    step: int | None
    estimate: float
    se: float
    size: float
    size_se: float


def compute_step_covariances(steps: Steps, midpoint: Floats, sd: float) -> list[Floats]:
    """Each item's Cov(U | θ), averaged over a normal trait; `midpoint` is easiness at its mean."""
    exceedance, weights = (
        compute_step_probabilities(midpoint, steps.bounds, sd * _GRID.nodes)[0],
        _GRID.weights,
    )
    means = exceedance @ weights
    both = np.minimum.outer(means, means) - (exceedance * weights) @ exceedance.T
    return [both[steps.get_slice(item), steps.get_slice(item)] for item in range(len(steps.items))]


def compute_step_weights(within: Floats) -> Floats:
    """How much each step counts in a shift of the whole item."""
    return np.asarray(within.sum(axis=0) / within.sum())


def compute_shift_sizes(
    within: Floats, shift: Floats, covariance: Floats, by_step: bool
) -> list[SizedShift]:
    """The whole item's row and, if `by_step`, each step's; but none for what is fixed at 0.

    `within` is the item's `compute_step_covariances`; `shift` is its steps' added easiness.
    """
    whole = (None, compute_step_weights(within), within.sum(axis=0) / within.trace())
    rows: list[tuple[int | None, Floats, Floats]] = [whole]
    if by_step:
        identity = np.eye(shift.size)
        rows += [(p + 1, identity[p], within[p] / within[p, p]) for p in range(shift.size)]

    def combine_steps(weights: Floats) -> tuple[float, float]:
        return float(weights @ shift), float(np.sqrt(weights @ covariance @ weights))

    return [
        SizedShift(step, *combine_steps(unscaled), *combine_steps(sized))
        for step, unscaled, sized in rows
        if unscaled @ covariance @ unscaled > _ZERO_VARIANCE * covariance.max()
    ]
