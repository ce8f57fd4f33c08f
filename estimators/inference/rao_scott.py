"""Rao and Scott's (1984) second-order correction of a χ² from a weighted pseudo-likelihood."""

import numpy as np

from promdif.estimators.solvers.chi_square import ChiSquareTest
from promdif.estimators.types import Floats


def correct_test(test: ChiSquareTest, design_effects: Floats, design_df: float) -> ChiSquareTest:
    """The χ² on Satterthwaite's degrees of freedom that has the p-value of the corrected F.

    `design_effects` is the design-based covariance of the tested parameters times the inverse of
    their model-based one. Unlike a design-based Wald test, this needs no more clusters than
    parameters.
    """
    trace = float(np.trace(design_effects))
    if not (test.df and trace > 0):
        return ChiSquareTest(0.0, test.df)
    # The unbiased estimate of tr(Δ²) from a Wishart matrix on `design_df` degrees of freedom.
    squares = float(np.sum(design_effects * design_effects.T)) - trace**2 / design_df
    squares *= design_df**2 / ((design_df - 1) * (design_df + 2))
    df = max(1, round(trace**2 / max(squares, trace**2 / test.df)))
    # F on (df, df · design_df) as a χ², by Bartlett's transformation; p itself would underflow.
    statistic = (df * design_df + df / 2 - 1) * np.log1p(test.statistic / trace / design_df)
    return ChiSquareTest(float(statistic), df)
