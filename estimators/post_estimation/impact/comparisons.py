"""Comparisons of mean totals, as weighted sums over groups of rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from promdif.estimators.data.moderators import compute_quantiles
from promdif.estimators.methods.mnlfa.rows import ModelRows
from promdif.estimators.types import Bools, Floats, Ints

DIF, RESPONSE_SHIFT, DIFFERENCE_IN_CHANGE = "DIF", "response shift", "difference in change"
THIRDS = ("lowest third", "middle third", "highest third")
ABOVE_MEAN, BELOW_MEAN = "1 SD above the mean", "1 SD below the mean"


@dataclass(frozen=True, eq=False, repr=False)
class Group:
    """Some of the rows. `shares` are their weights, summing to 1; `size` is their head count."""

    indexes: Ints
    shares: Floats
    size: float

    @classmethod
    def select_rows(cls, rows: ModelRows, indexes: Ints, factors: Floats | float = 1.0) -> "Group":
        """The group of `indexes`, with each weight multiplied by its entry of `factors`."""
        weights = rows.weights[indexes] * factors
        return cls(indexes, weights / max(weights.sum(), 1e-300), rows.counts[indexes].sum())


@dataclass(frozen=True, repr=False)
class Comparison:
    """The sum over `terms` of coefficient × the group's mean total.

    The first term is the level's and the last the reference's. `varied` names the covariates that
    define the groups.
    """

    covariate: str
    kind: str
    occasion: str | None
    level: str
    reference: str
    terms: tuple[tuple[float, Group], ...]
    varied: tuple[str, ...]

    @property
    def smallest_size(self) -> float:
        return min(group.size for _, group in self.terms)


def is_numeric(values: "pd.Series[Any]") -> bool:
    """Whether a column of `convert_covariates` is numeric."""
    return not isinstance(values.dtype, pd.CategoricalDtype)


def split_levels(rows: ModelRows, covariate: str) -> dict[str, Bools]:
    """A row mask for each level that anybody has; a numeric covariate's levels are its thirds."""
    values = rows.covariates[covariate]
    if not is_numeric(values):
        codes = values.cat.codes.to_numpy()
        masks = {level: codes == code for code, level in enumerate(values.cat.categories)}
    elif (is_known := values.notna().to_numpy()).any():
        numbers = values.to_numpy()
        low, high = compute_quantiles(numbers[is_known], rows.weights[is_known], (1 / 3, 2 / 3))
        is_low, is_high = numbers <= low, numbers > high
        if not is_high.any():
            # A third or more of the people share the largest value.
            is_high = numbers == high
            is_low &= ~is_high
        masks = dict(zip(THIRDS, (is_low, is_known & ~is_low & ~is_high, is_high), strict=True))
    else:
        masks = {}
    return {level: mask for level, mask in masks.items() if mask.any()}


def list_level_pairs(
    levels: list[str], values: "pd.Series[Any]", reference: str | None
) -> list[tuple[str, str]]:
    """(level, reference) for each level; thirds are all compared with each other."""
    if is_numeric(values):
        return [(higher, lower) for lower, higher in combinations(levels, 2)]
    base = reference or next(iter(levels), "")
    return [(level, base) for level in levels if level != base]


def list_group_comparisons(
    rows: ModelRows, covariate: str, reference: str | None, occasion: str | None, is_in: Bools
) -> Iterator[Comparison]:
    """The comparisons of one covariate among the rows marked in `is_in`."""
    values = rows.covariates[covariate]
    masks = split_levels(rows, covariate)
    groups = {
        level: Group.select_rows(rows, np.flatnonzero(masks[level] & is_in)) for level in masks
    }
    if is_numeric(values) and (terms := _build_slope_terms(rows, values.to_numpy(), is_in)):
        yield Comparison(covariate, DIF, occasion, ABOVE_MEAN, BELOW_MEAN, terms, (covariate,))
    for level, base in list_level_pairs(list(groups), values, reference):
        terms = (1.0, groups[level]), (-1.0, groups[base])
        yield Comparison(covariate, DIF, occasion, level, base, terms, (covariate,))


def _build_slope_terms(
    rows: ModelRows, values: Floats, is_in: Bools
) -> tuple[tuple[float, Group], ...]:
    """The least-squares slope over two SDs, as a contrast of the rows above and below the mean."""
    indexes = np.flatnonzero(is_in & ~np.isnan(values))
    if not indexes.size or np.ptp(values[indexes]) == 0:
        return ()
    shares = rows.weights[indexes] / rows.weights[indexes].sum()
    centred = values[indexes] - shares @ values[indexes]
    coefficient = float(shares @ np.abs(centred) / np.sqrt(shares @ centred**2))
    return tuple(
        (sign * coefficient, Group.select_rows(rows, indexes[side], np.abs(centred[side])))
        for sign, side in ((1, centred > 0), (-1, centred < 0))
    )
