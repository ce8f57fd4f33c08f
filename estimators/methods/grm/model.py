"""The graded response model's parameter vector, and its category probabilities with derivatives.

The categories of all items are numbered consecutively. The parameters are a, d_1, d_2, … of the
first item, then those of the second, so an item has as many parameters as categories.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from promdif.estimators.types import Floats, Ints


@dataclass(frozen=True)
class GradedLayout:
    """The indexes of categories and parameters, for items with `n_categories` (items,) ≥ 2."""

    n_categories: Ints

    @cached_property
    def size(self) -> int:
        return int(self.n_categories.sum())

    @cached_property
    def slope_indexes(self) -> Ints:
        """Each item's slope among the parameters, and its lowest category among the categories."""
        return np.cumsum(self.n_categories) - self.n_categories

    @cached_property
    def parameter_indexes(self) -> Ints:
        """(categories, 3): a, d_k and d_k+1 of category k; `size` for an infinite intercept."""
        slope, own = self.slope_indexes.repeat(self.n_categories), np.arange(self.size)
        lower = np.where(own == slope, self.size, own)
        return np.column_stack([slope, lower, np.roll(lower, -1)])

    def split_parameters(self, parameters: Floats) -> tuple[Floats, Floats, Floats]:
        """a, d_k and d_k+1 of each category k, as columns (categories, 1)."""
        slope, lower, upper = self.parameter_indexes.T[:, :, None]
        intercepts_below = np.append(parameters, np.inf)[lower]
        return parameters[slope], intercepts_below, np.append(parameters, -np.inf)[upper]


@dataclass(frozen=True)
class CategoryCurves:
    """P(y = k) = F(aθ + d_k) · (1 − F(aθ + d_k+1)) · (1 − exp(d_k+1 − d_k)), for the logistic F.

    Unlike the difference of two cumulative probabilities, the product has no cancellation error.
    """

    nodes: Floats
    at_least: Floats  # P(y ≥ k), (categories, nodes)
    at_most: Floats  # P(y ≤ k), (categories, nodes)
    gap_factor: Floats  # the third factor, (categories, 1)

    @classmethod
    def from_parameters(
        cls, layout: GradedLayout, parameters: Floats, nodes: Floats
    ) -> "CategoryCurves":
        slope, lower, upper = layout.split_parameters(parameters)
        at_least = special.expit(slope * nodes + lower)
        at_most = special.expit(-slope * nodes - upper)
        return cls(nodes, at_least, at_most, -np.expm1(upper - lower))

    @cached_property
    def probabilities(self) -> Floats:
        """(categories, nodes), all positive."""
        return np.maximum(self.at_least * self.at_most * self.gap_factor, np.finfo(float).tiny)

    @cached_property
    def scores(self) -> Floats:
        """The derivatives of the first two log factors in a, d_k and d_k+1, (categories, 3, nodes).

        The third factor does not depend on θ, so it adds nothing to a posterior covariance.
        """
        lower, upper = 1 - self.at_least, self.at_most - 1
        return np.stack([self.nodes * (lower + upper), lower, upper], axis=1)

    def compute_gradient(self, totals: Floats) -> Floats:
        """The gradient of Σ `totals` · log P(y = k) over the nodes, (categories, 3)."""
        gap = totals.sum(axis=1, keepdims=True) * (1 / self.gap_factor - 1)
        return np.asarray(np.einsum("csq,cq->cs", self.scores, totals) + gap * [0, 1, -1])

    def compute_information(self, totals: Floats) -> Floats:
        """Minus the Hessian of Σ `totals` · log P(y = k) over the nodes, (categories, 3, 3)."""
        powers = self.nodes[:, None] ** np.arange(3)
        lower = (totals * self.at_least * (1 - self.at_least)) @ powers
        upper = (totals * self.at_most * (1 - self.at_most)) @ powers
        gap = (totals * (1 - self.gap_factor) / self.gap_factor**2).sum(axis=1)
        entries = [
            [lower[:, 2] + upper[:, 2], lower[:, 1], upper[:, 1]],
            [lower[:, 1], lower[:, 0] + gap, -gap],
            [upper[:, 1], -gap, upper[:, 0] + gap],
        ]
        return np.moveaxis(np.array(entries), -1, 0)
