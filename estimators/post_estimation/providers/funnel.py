"""Case-mix adjustment, and funnel limits that allow for over-dispersion (Spiegelhalter 2005)."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse, special

from promdif.estimators.types import Floats, Ints

# From the lowest to the highest.
BANDS = ("below 99.8%", "below 95%", "within limits", "above 95%", "above 99.8%")
_LIMITS = special.ndtri([0.001, 0.025, 0.975, 0.999])
_WINSORISED_SHARE = 0.1
# With fewer providers, one outlier would set the limits that it is judged by.
_MIN_DISPERSION_PROVIDERS = 10


@dataclass(frozen=True, repr=False)
class CaseMixRegression:
    """Least squares within providers, so that their quality cannot leak into the coefficients.

    `providers` (people,) numbers them from 0 without gaps, and `weights` is (people,).
    """

    providers: Ints
    weights: Floats

    def average_providers(self, values: Floats) -> Floats:
        """Each provider's weighted mean of `values` (people, ...)."""
        shares = self.weights / np.bincount(self.providers, self.weights)[self.providers]
        averaging = sparse.csr_array((shares, (self.providers, np.arange(shares.size))))
        return np.asarray(averaging @ values)

    def adjust_outcomes(self, design: Floats, outcomes: Floats) -> tuple[Floats, Floats, Floats]:
        """Regress `outcomes` (people, outcomes) on `design` (people, columns).

        Returns the providers' means at the average case mix, the coefficients and the residuals.
        """
        design_means, means = self.average_providers(design), self.average_providers(outcomes)
        within, deviations = design - design_means[self.providers], outcomes - means[self.providers]
        weighted = within.T * self.weights
        # The ridge gives 0 to a column that does not vary within any provider.
        products = weighted @ within + 1e-9 * self.weights.sum() * np.eye(design.shape[1])
        coefficients = np.linalg.solve(products, weighted @ deviations)
        excess = design_means - self.weights @ design / self.weights.sum()
        return means - excess @ coefficients, coefficients, deviations - within @ coefficients


def estimate_overdispersion(z_scores: Floats) -> float:
    """The multiplicative factor φ, at least 1, from z-scores winsorised at 10% in each tail."""
    if z_scores.size < _MIN_DISPERSION_PROVIDERS:
        return 1.0
    low, high = np.quantile(z_scores, (_WINSORISED_SHARE, 1 - _WINSORISED_SHARE))
    return max(float(np.mean(np.clip(z_scores, low, high) ** 2)), 1.0)


def assign_bands(z_scores: Floats) -> list[str | None]:
    """The band of each z-score; None for NaN."""
    return [None if np.isnan(z) else BANDS[np.searchsorted(_LIMITS, z)] for z in z_scores]
