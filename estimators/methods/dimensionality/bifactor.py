"""A bifactor model of item clusters, and its indices (Rodriguez, Reise and Haviland 2016)."""

from dataclasses import dataclass

import numpy as np

from promdif.estimators.solvers.principal_axes import compute_principal_loadings
from promdif.estimators.types import Floats, Ints


@dataclass(frozen=True)
class Bifactor:
    """Each item's cluster, and its loading on that cluster's factor; both are (items,).

    `general_loadings` (clusters,) are those of the clusters' factors on the general one.
    """

    clusters: Ints
    loadings: Floats
    general_loadings: Floats

    @property
    def general(self) -> Floats:
        """The items' loadings on the general factor (Schmid and Leiman 1957)."""
        return self.loadings * self.general_loadings[self.clusters]

    @property
    def specific(self) -> Floats:
        """The items' loadings on what their cluster's factor does not share."""
        return np.asarray(self.loadings * np.sqrt(1 - self.general_loadings**2)[self.clusters])

    @property
    def ecv(self) -> float:
        """The explained common variance: the general factor's share of all factors' variance."""
        return float(np.sum(self.general**2) / np.sum(self.loadings**2))

    @property
    def omega_hierarchical(self) -> float:
        """The general factor's share of the variance of the sum of the underlying variables."""
        return float(self.general.sum() ** 2 / (self._common_variance + self._unique_variance))

    @property
    def omega_total(self) -> float:
        """The share of that variance that all factors explain."""
        return self._common_variance / (self._common_variance + self._unique_variance)

    def compute_misfit(self, correlations: Floats) -> float:
        """The sum of squared residual correlations."""
        same_cluster = self.clusters[:, None] == self.clusters
        implied = np.outer(self.general, self.general)
        implied += np.outer(self.specific, self.specific) * same_cluster
        return float(np.sum(np.triu(correlations - implied, 1) ** 2))

    @property
    def _common_variance(self) -> float:
        by_cluster = np.bincount(self.clusters, self.specific)
        return float(self.general.sum() ** 2 + np.sum(by_cluster**2))

    @property
    def _unique_variance(self) -> float:
        return float(np.sum(1 - self.loadings**2))


def fit_bifactor(correlations: Floats, clusters: Ints) -> Bifactor:
    """One factor for each cluster, then one factor of their correlations, by least squares."""
    pattern = np.zeros((clusters.size, clusters.max() + 1))
    for cluster, column in enumerate(pattern.T):
        members = clusters == cluster
        block = correlations[np.ix_(members, members)]
        column[members] = compute_principal_loadings(block, 1)[:, 0].clip(-1, 1)
    variances = np.sum(pattern**2, axis=0)
    between = (pattern.T @ correlations @ pattern / np.outer(variances, variances)).clip(-1, 1)
    np.fill_diagonal(between, 1)
    if len(between) == 2:
        # Only the product of the two loadings is identified. The stronger cluster defines the
        # general factor, as in the bifactor-(S − 1) model; no other choice has a larger ECV.
        general = between[variances.argmax()]
    else:
        general = compute_principal_loadings(between, 1)[:, 0].clip(-1, 1)
    return Bifactor(clusters, pattern.sum(axis=1), general)
