"""Score tests of whether a node's thresholds change along a covariate (Zeileis and Hornik 2007)."""

import math
from typing import Literal, NamedTuple

import numpy as np

from promdif.estimators.data.score_counts import ScoredRows
from promdif.estimators.inference.partial_credit.conditional import ConditionalFit
from promdif.estimators.methods.pctree import p_values
from promdif.estimators.methods.pctree.covariate import Covariate
from promdif.estimators.methods.pctree.scores import Scores
from promdif.estimators.solvers.chi_square import compute_chi_square_log_p
from promdif.estimators.types import Floats

OrderedTest = Literal["levels", "trend"]

_TRIM = 0.1
_SINGULAR = 1e-10


class ScoreTest(NamedTuple):
    """`log_p` is adjusted for the number of covariates tested in the node."""

    covariate: str
    statistic: float
    log_p: float


def run_score_tests(
    fit: ConditionalFit,
    rows: ScoredRows,
    covariates: list[Covariate],
    min_size: int,
    ordered_test: OrderedTest,
) -> list[ScoreTest]:
    """A test for each covariate that has one; none if the scores' covariance is singular."""
    scores = Scores.evaluate_fit(fit, rows)
    products = scores.sum_outer_products(rows.counts)
    overall = np.zeros(fit.n_params), _compute_inverse_root(products)
    if overall[1].shape[1] < fit.n_params:
        return []
    found = {}
    for covariate in covariates:
        if covariate.values.size < 2 or covariate.frequencies.sum() < 2 * min_size:
            continue
        total, whitener = _whiten_observed(scores, covariate) if covariate.has_missing else overall
        if not whitener.size:
            continue
        by_level = covariate.kind == "nominal" or covariate.values.size == 2
        if by_level or (covariate.kind == "ordered" and ordered_test == "levels"):
            found[covariate.name] = _test_levels(scores, covariate, total, whitener)
        elif test := _test_order(fit, rows, covariate, total, whitener, min_size):
            found[covariate.name] = test
    return [
        ScoreTest(name, statistic, p_values.adjust_log_p(log_p, len(found)))
        for name, (statistic, log_p) in found.items()
    ]


def compute_level_deviations(fit: ConditionalFit, rows: ScoredRows, covariate: Covariate) -> Floats:
    """Each level's mean decorrelated score, (levels, parameters)."""
    scores = Scores.evaluate_fit(fit, rows)
    return _compute_deviations(scores, covariate, *_whiten_observed(scores, covariate))


def _compute_inverse_root(products: Floats) -> Floats:
    """A matrix A with A′ · products · A = I, and as many columns as `products` has rank."""
    variances, axes = np.linalg.eigh(products)
    kept = variances > _SINGULAR * max(variances[-1], 1.0)
    return np.asarray(axes[:, kept] / np.sqrt(variances[kept]))


def _whiten_observed(scores: Scores, covariate: Covariate) -> tuple[Floats, Floats]:
    """The sum and the whitener of the scores of those who have a value; theirs is not 0."""
    known = covariate.codes < covariate.values.size
    total = scores.sum_by_group(known.astype(np.int32), 2)[1, :-1]
    products = scores.sum_outer_products(scores.rows.counts * known)
    return total, _compute_inverse_root(
        products - np.outer(total, total) / covariate.frequencies.sum()
    )


def _compute_deviations(
    scores: Scores, covariate: Covariate, total: Floats, whitener: Floats
) -> Floats:
    sums = scores.sum_by_group(covariate.codes, covariate.values.size + 1)[:-1, :-1]
    return np.asarray(
        (sums / covariate.frequencies[:, None] - total / covariate.frequencies.sum()) @ whitener
    )


def _test_levels(
    scores: Scores, covariate: Covariate, total: Floats, whitener: Floats
) -> tuple[float, float]:
    """Σ_g ‖Σ_{i∈g} u_i‖² / (n_g / n), against χ² on k(G − 1) df."""
    deviations, frequencies = (
        _compute_deviations(scores, covariate, total, whitener),
        covariate.frequencies,
    )
    statistic = float(frequencies.sum() * frequencies @ (deviations**2).sum(axis=1))
    return statistic, compute_chi_square_log_p(
        statistic, whitener.shape[1] * (frequencies.size - 1)
    )


def _test_order(
    fit: ConditionalFit,
    rows: ScoredRows,
    covariate: Covariate,
    total: Floats,
    whitener: Floats,
    min_size: int,
) -> tuple[float, float] | None:
    """max ‖W(t)‖² / (t(1 − t)) over the boundaries between distinct values."""
    reached = covariate.frequencies.cumsum()
    n, smaller_side = reached[-1], np.minimum(reached, reached[-1] - reached)
    trim = max(math.ceil(_TRIM * n), min_size)
    # Where nine in ten share a value, no boundary is that far from both ends.
    if covariate.kind == "ordered" or smaller_side.max() < trim:
        trim = min_size
    boundaries = np.flatnonzero(smaller_side >= trim)
    if not boundaries.size:
        return None
    in_order, ends = covariate.sort_rows(rows)
    shares, statistic, drift = reached[boundaries] / n, 0.0, total @ whitener
    for part, sums in Scores.evaluate_fit(fit, in_order).iterate_cumulative_sums(ends[boundaries]):
        t, process = shares[part], sums[:, :-1] @ whitener
        if covariate.has_missing:
            process -= t[:, None] * drift
        statistic = max(statistic, (np.einsum("ij,ij->i", process, process) / (t - t * t)).max())
    k = whitener.shape[1]
    if covariate.kind == "ordered":
        return statistic, p_values.compute_max_lm_log_p(statistic, k, shares)
    return statistic, p_values.compute_sup_lm_log_p(statistic, k, trim / n)
