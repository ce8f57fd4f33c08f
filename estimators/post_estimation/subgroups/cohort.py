"""The cohort's description: Table 1 of Sajobi et al. (2023)."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from promdif.estimators.data.design import get_covariate_kind
from promdif.estimators.tables import build_table
from promdif.estimators.types import Floats

# The mean and SD of fewer people come close to disclosing their values.
_MIN_COUNT_FOR_MEAN = 10


class CohortRow(NamedTuple):
    """A row of `cohort`."""

    covariate: str
    level: str | None
    is_missing: bool
    n: int
    share: float
    mean: float | None = None
    sd: float | None = None


def describe_cohort(covariates: pd.DataFrame, counts: Floats) -> pd.DataFrame:
    """A row for each level or numeric covariate, and one for those who lack the covariate."""
    rows = []
    total = counts.sum()
    for name, column in covariates.items():
        known = column.notna().to_numpy()
        if get_covariate_kind(column) == "numeric":
            n = float(counts @ known)
            moments = _compute_moments(column[known].to_numpy(float), counts[known])
            rows.append(CohortRow(str(name), None, False, round(n), n / total, *moments))
        else:
            levels = pd.Categorical(column)
            frequencies = np.bincount(levels.codes[known], counts[known], len(levels.categories))
            for level, n in zip(levels.categories, frequencies, strict=True):
                rows.append(CohortRow(str(name), str(level), False, round(n), n / total))
        if missing_count := float(counts @ ~known):
            rows.append(
                CohortRow(str(name), None, True, round(missing_count), missing_count / total)
            )
    return build_table(CohortRow, rows)


def _compute_moments(values: Floats, counts: Floats) -> tuple[float, float]:
    n = counts.sum()
    if n < _MIN_COUNT_FOR_MEAN:
        return np.nan, np.nan
    mean = counts @ values / n
    return mean, np.sqrt(counts @ (values - mean) ** 2 / (n - 1))
