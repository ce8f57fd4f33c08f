"""χ² tests. The logarithm of p keeps them in order where p itself underflows."""

import math
from dataclasses import dataclass

from scipy import special


@dataclass(frozen=True)
class ChiSquareTest:
    """A χ² statistic. With `df` 0 there is no test: `p_value` is NaN, and `log_p` is 0."""

    statistic: float
    df: int

    @property
    def log_p(self) -> float:
        return compute_chi_square_log_p(self.statistic, self.df)

    @property
    def p_value(self) -> float:
        return math.exp(self.log_p) if self.df else math.nan


def compute_chi_square_log_p(statistic: float, df: int) -> float:
    """ln P(χ² > `statistic`) on `df` degrees of freedom; 0 if `df` is 0."""
    if df == 0 or statistic <= 0:
        return 0.0
    b, z = df / 2, statistic / 2
    p = special.gammaincc(b, z)
    if p > 1e-280:
        return math.log(p)
    # The continued fraction of the incomplete gamma function.
    fraction = z + 1 - b - (1 - b) / (z + 3 - b - 2 * (2 - b) / (z + 5 - b))
    return b * math.log(z) - z - math.lgamma(b) - math.log(fraction)
