"""Cumulative-link item models: P(Y_j ≥ k | θ) = F(a_j θ + d_jk).

With the logistic F this is the graded response model (Samejima 1969), and with the normal F the
probit model.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from promdif.estimators.types import Floats

# Probit to logit. The first factor matches the two curves (Haley 1952), and scales published effect
# sizes. The second matches the variances of the two distributions, which marginal moments need.
LOGITS_PER_PROBIT = 1.702
LOGISTIC_SD = np.pi / np.sqrt(3)


@dataclass(frozen=True)
class Link:
    """A symmetric distribution function F, its density f, its inverse, and f′/f."""

    cdf: Callable[[Floats], Floats]
    density: Callable[[Floats], Floats]
    quantile: Callable[[Floats], Floats]
    log_density_slope: Callable[[Floats], Floats]


# The exponents are capped because underflow is slow.
def _compute_logistic_density(values: Floats) -> Floats:
    tail = np.exp(-np.minimum(np.abs(values), 500))
    return np.asarray(tail / (1 + tail) ** 2)


def _compute_logistic_slope(values: Floats) -> Floats:
    return -np.tanh(values / 2)


def _compute_normal_density(values: Floats) -> Floats:
    return np.asarray(np.exp(-np.minimum(values * values, 1000) / 2) / np.sqrt(2 * np.pi))


LOGIT = Link(special.expit, _compute_logistic_density, special.logit, _compute_logistic_slope)
PROBIT = Link(special.ndtr, _compute_normal_density, special.ndtri, np.negative)


@dataclass(frozen=True)
class CumulativeItems:
    """An `ItemModel` with `slopes` (items,) and decreasing `intercepts` (items, steps).

    A step that an item lacks has the intercept -inf.
    """

    slopes: Floats
    intercepts: Floats
    link: Link = LOGIT

    def compute_probabilities(self, trait: Floats) -> Floats:
        """P(answer = category | trait), (items, categories, nodes), for `trait` (nodes,)."""
        return _difference_steps(self.link.cdf(self._compute_predictors(trait)))

    def compute_derivatives(self, trait: Floats) -> Floats:
        """The derivatives of `compute_probabilities` in the trait, with the same shape."""
        densities = self.link.density(self._compute_predictors(trait))
        return self.slopes[:, None, None] * _difference_steps(densities)

    def _compute_predictors(self, trait: Floats) -> Floats:
        padded = np.pad(self.intercepts, ((0, 0), (1, 1)), constant_values=(np.inf, -np.inf))
        return np.asarray(padded[:, :, None] + self.slopes[:, None, None] * trait)


def _difference_steps(cumulative: Floats) -> Floats:
    return cumulative[:, :-1] - cumulative[:, 1:]
