"""Multinomial regression of a subgroup on the covariates: Sajobi et al.'s Tables 2 and 4."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from promdif.estimators.data.design import (
    Design,
    build_design,
    get_covariate_kind,
    group_covariate_rows,
)
from promdif.estimators.data.listwise import CaseSelection
from promdif.estimators.data.responses import group_rows
from promdif.estimators.inference.dif_effects import Z_95
from promdif.estimators.solvers.multinomial import fit_multinomial
from promdif.estimators.types import Floats, Ints

# The odds between two subgroups do not depend on the others, so leaving small ones out is safe.
MAX_SUBGROUPS = 10
# A coefficient with a larger error is diverging.
_MAX_SE = 3.0
_SEPARATES = "it tells some of the subgroups apart perfectly, as one that defines them does"
_EMPTY = "almost nobody has this combination of subgroup and covariate"


class OddsRow(NamedTuple):
    """A row of `subgroup_odds`."""

    subgroup_kind: str
    subgroup: int | None
    reference_subgroup: int | None
    covariate: str
    level: str | None = None
    reference: str | None = None
    odds_ratio: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    p_value: float | None = None
    vif: float | None = None
    not_estimable: str | None = None


def build_odds_rows(
    kind: str, subgroup: Ints, covariates: pd.DataFrame, counts: Floats
) -> list[OddsRow]:
    """Adjusted odds of each subgroup against the largest, among those with all the covariates."""
    largest = _sort_by_size(subgroup, counts)[:MAX_SUBGROUPS]
    if largest.size < 2:
        return []
    # The answers no longer tell rows apart, so there are far fewer.
    row, example = group_covariate_rows(covariates, subgroup)
    subgroup, covariates = subgroup[example], covariates.iloc[example]
    counts = np.bincount(row, counts).astype(np.float64)
    used = np.isin(subgroup, largest)
    left_out = {
        str(name): _SEPARATES
        for name, column in covariates.items()
        if _has_separation(column[used], subgroup[used])
    }
    others = covariates.loc[:, [str(name) not in left_out for name in covariates.columns]]
    selection = CaseSelection(others, counts, used)
    selection.exclude_incomplete_rows()
    others, used = selection.covariates, selection.kept
    left_out |= selection.left_out
    rows: list[OddsRow] = []
    if _sort_by_size(subgroup[used], counts[used]).size < 2:
        left_out |= dict.fromkeys(
            map(str, others.columns), "too few people have all the covariates"
        )
    else:
        design = build_design(others[used], counts[used])
        left_out |= design.left_out
        rows = _fit_odds_ratios(kind, design, subgroup[used], counts[used]) if design.terms else []
    return rows + [
        OddsRow(kind, None, None, name, not_estimable=reason) for name, reason in left_out.items()
    ]


def compute_variance_inflation(matrix: Floats, counts: Floats) -> Floats:
    """1 / (1 − R²) of each column on the others."""
    shares = counts / counts.sum()
    means = shares @ matrix
    covariance = (matrix.T * shares) @ matrix - np.outer(means, means)
    return np.asarray(np.diag(np.linalg.inv(covariance)) * np.diag(covariance))


def _sort_by_size(subgroup: Ints, counts: Floats) -> Ints:
    frequencies = np.bincount(subgroup, counts)
    return np.argsort(-frequencies, kind="stable")[: np.count_nonzero(frequencies)]


def _has_separation(column: "pd.Series[Any]", subgroup: Ints) -> bool:
    """Whether two subgroups have no level, or no range of values, in common."""
    if get_covariate_kind(column) == "numeric":
        ranges = column.groupby(subgroup).agg(["min", "max"]).dropna()
        return len(ranges) > 1 and bool(ranges["max"].min() < ranges["min"].max())
    codes = pd.Categorical(column).codes
    is_present = np.zeros((subgroup.max() + 1, int(codes.max()) + 2), dtype=bool)
    is_present[subgroup, codes] = True
    is_present = is_present[is_present[:, :-1].any(axis=1), :-1]
    return not (is_present @ is_present.T).all()


def _fit_odds_ratios(kind: str, design: Design, subgroup: Ints, counts: Floats) -> list[OddsRow]:
    order = _sort_by_size(subgroup, counts)
    rank = np.zeros(subgroup.max() + 1, dtype=np.int64)
    rank[order] = np.arange(order.size)
    cell, example = group_rows(design.matrix.T)
    members = np.zeros((order.size, example.size))
    np.add.at(members, (rank[subgroup], cell), counts)
    matrix = np.column_stack([np.ones(example.size), design.matrix[example]])
    optimum = fit_multinomial(matrix, members).require_convergence(
        "the regression of subgroup on covariates"
    )
    # Under separation the information is singular, yet the other coefficients keep their errors.
    curvatures, axes = np.linalg.eigh(optimum.information)
    variances = axes**2 @ (1 / np.maximum(curvatures, 1e-9))
    estimates, errors = (
        values.reshape(order.size - 1, -1)[:, 1:] for values in (optimum.parameters, variances**0.5)
    )
    vifs = compute_variance_inflation(matrix[:, 1:], members.sum(axis=0))
    rows: list[OddsRow] = []
    for other in np.argsort(order[1:]):
        for term, b, se, vif in zip(
            design.terms, estimates[other], errors[other], vifs, strict=True
        ):
            labels = kind, order[other + 1], order[0], term.covariate, term.level, term.reference
            if se > _MAX_SE:
                rows.append(OddsRow(*labels, vif=vif, not_estimable=_EMPTY))
            else:
                odds, low, high = np.exp(np.array([b, b - Z_95 * se, b + Z_95 * se]) / term.unit)
                rows.append(OddsRow(*labels, odds, low, high, 2 * special.ndtr(-abs(b / se)), vif))
    return rows
