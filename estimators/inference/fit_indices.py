"""Indices of approximate fit, from a χ² or a difference of two, its df and the sample size."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from promdif.estimators.solvers.chi_square import ChiSquareTest
from promdif.estimators.solvers.least_squares import SemFit, compute_difference_test
from promdif.estimators.types import Floats

_TAIL = 0.05
# Beyond this a noncentral χ² is as good as normal, and inverting it exactly is slow.
_NORMAL_BEYOND = 1e6


@dataclass(frozen=True)
class ApproximateFit(ChiSquareTest):
    """A test of a model, or of the constraints that make one model out of another.

    Intervals are the customary 90% ones. With no degrees of freedom there is no test, and every
    index is NaN.
    """

    n: float

    @classmethod
    def from_fit(cls, fit: SemFit) -> "ApproximateFit":
        """The overall test of `fit`."""
        return cls(fit.chisq, max(fit.df, 0), fit.n)

    @classmethod
    def from_difference(cls, restricted: SemFit, general: SemFit) -> "ApproximateFit":
        """The difference test of two nested fits."""
        test = compute_difference_test(restricted, general)
        return cls(test.statistic, test.df, general.n)

    @property
    def excess(self) -> float:
        """The estimated noncentrality."""
        return max(self.statistic - self.df, 0) if self.df else np.nan

    @property
    def rmsea(self) -> float:
        return self._convert_to_rmsea(self.excess)

    @property
    def rmsea_interval(self) -> tuple[float, float]:
        low, high = self._noncentralities
        return self._convert_to_rmsea(low), self._convert_to_rmsea(high)

    @property
    def ecvi_difference(self) -> float:
        """How much worse the constrained model is expected to fit a new sample."""
        return (self.statistic - 2 * self.df) / (self.n - 1) if self.df else np.nan

    @property
    def ecvi_difference_interval(self) -> tuple[float, float]:
        low, high = self._noncentralities
        return (low - self.df) / (self.n - 1), (high - self.df) / (self.n - 1)

    def compute_ecvi(self, n_parameters: int) -> tuple[float, float, float]:
        """The expected cross-validation index and its limits (Browne and Cudeck 1992)."""
        low, high = self._noncentralities
        misfits = (self.statistic, low + self.df, high + self.df)
        point, low, high = ((misfit + 2 * n_parameters) / (self.n - 1) for misfit in misfits)
        return point, low, high

    def compute_cfi(self, baseline: "ApproximateFit") -> float:
        """The comparative fit index, against the independence model `baseline`."""
        if not self.df:
            return np.nan
        return 1 - self.excess / max(baseline.excess, self.excess) if self.excess else 1.0

    def compute_tli(self, baseline: "ApproximateFit") -> float:
        """The Tucker–Lewis index, against the independence model `baseline`."""
        if not (self.df and baseline.excess):
            return np.nan
        return 1 - (self.statistic / self.df - 1) / (baseline.statistic / baseline.df - 1)

    def get_columns(self) -> dict[str, float]:
        """The test and its RMSEA, by column name."""
        low, high = self.rmsea_interval
        test = {"chisq": self.statistic, "df": self.df, "p_value": self.p_value}
        return test | {"rmsea": self.rmsea, "rmsea_low": low, "rmsea_high": high}

    def _convert_to_rmsea(self, noncentrality: float) -> float:
        return float(np.sqrt(noncentrality / (self.df * (self.n - 1)))) if self.df else np.nan

    @cached_property
    def _noncentralities(self) -> tuple[float, float]:
        return self._find_noncentrality(1 - _TAIL), self._find_noncentrality(_TAIL)

    def _find_noncentrality(self, percentile: float) -> float:
        """The noncentrality that puts the statistic at this percentile, floored at zero."""
        if not self.df:
            return np.nan
        if special.chdtr(self.df, max(self.statistic, 0)) <= percentile:
            return 0.0
        if self.statistic > _NORMAL_BEYOND:
            spread = np.sqrt(2 * self.df + 4 * self.excess)
            return float(self.excess - special.ndtri(percentile) * spread)
        return float(special.chndtrinc(self.statistic, self.df, percentile))


UNTESTED = ApproximateFit(np.nan, 0, np.nan)


def compute_srmr(residuals: Floats, n_variables: int) -> float:
    """From the upper triangle's residual correlations. As in lavaan, the diagonal's zeros count."""
    return float(np.sqrt(np.nansum(residuals**2) / (np.isfinite(residuals).sum() + n_variables)))
