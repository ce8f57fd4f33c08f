"""DIF by proportional odds, conditional on the log total score (Cole et al. 2000).

logit P(Y_j > c) = b_j·ln(1 + total) + κ_j′x − τ_jc, so exp(κ_j) is the odds ratio of a higher
answer among people with the same total.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from promdif.estimators.data.alignment import align_rows
from promdif.estimators.data.design import Design, Term
from promdif.estimators.data.responses import Responses, group_rows
from promdif.estimators.data.screening import (
    MIN_ITEMS,
    describe_inestimable_effects,
    select_estimable_rows,
)
from promdif.estimators.data.weighted_rows import WeightedRows
from promdif.estimators.errors import NotEstimable
from promdif.estimators.inference.dif_effects import (
    ALPHA,
    DifEffect,
    DifFit,
    GroupEffect,
    build_dif_table,
    build_group_table,
)
from promdif.estimators.inference.item_regression import ItemRegression, fit_item_regression
from promdif.estimators.inference.linear_regression import compute_sandwich, fit_linear_regression
from promdif.estimators.item_models.cumulative import LOGIT
from promdif.estimators.types import Bools, Floats

METHOD = "proportional_odds"
# No covariate of a study can have an empty name.
_TOTAL = Term("", None, None)


def fit_proportional_odds(
    items: pd.DataFrame,
    covariates: pd.DataFrame,
    *,
    counts: ArrayLike | None = None,
    survey: pd.DataFrame | None = None,
    alpha: float = ALPHA,
) -> DifFit:
    """Every item's odds ratio for every covariate, each adjusted for the other covariates.

    `items` (people, items) holds codes from 0, or NaN; rows with at least half of the answers are
    used. `covariates`, `survey` (any of the columns weight, strata and cluster) and a Series of
    `counts` (people per row) pair with it by index. `alpha` is the level of each Wald test.
    The result's `loglik` sums over the items; one whose regression fails is excluded, with a note.
    """
    covariates = align_rows(items.index, covariates, "covariates")
    survey = align_rows(items.index, survey, "survey")
    everybody = Responses.from_frame(items, counts)
    responses = _require_half_answered(everybody)
    sample, notes, exclusions = select_estimable_rows(responses, covariates, survey)
    if (everybody.usable & ~responses.usable).any():
        exclusions = ("answers to fewer than half of the items", *exclusions)
    names, all_items = responses.names, np.ones(len(responses.names), dtype=bool)
    total = _compute_log_total(sample, all_items)
    matched = _append_total(sample, total)
    effects, loglik = [], 0.0
    estimable = np.ones((len(names), len(sample.design.terms)), dtype=bool)
    for item, name in enumerate(names):
        if (regression := fit_item_regression(matched, item, LOGIT)) is None:
            notes.append(f"{name} is not estimable: its answers vary too little at a given total")
            continue
        effects += _list_item_effects(matched, name, regression, alpha)
        estimable[item], loglik = regression.estimable[:-1], loglik + regression.loglik
    if not effects:
        raise NotEstimable("no item's answers vary enough among people with the same total")
    notes += describe_inestimable_effects(names, sample.design, estimable)
    table = build_dif_table(METHOD, effects, len(effects), sample.df)
    groups = _fit_group_effects(sample, total, adjusted=False)
    invariant = ~np.isin(names, table.loc[table["material"], "item"])
    purified = _compute_log_total(sample, invariant)
    if 2 * invariant.sum() >= invariant.size and (
        adjusted := _fit_group_effects(sample, purified, True)
    ):
        groups += adjusted
    else:
        notes.append("too few items are free of material DIF to adjust the group effects")
    return DifFit(
        n=round(sample.responses.n),
        loglik=loglik,
        dif_effects=table,
        group_effects=build_group_table(METHOD, groups),
        examined_pairs=frozenset((effect.item, effect.term.covariate) for effect in effects),
        notes=tuple(notes),
        exclusions=exclusions,
    )


def _require_half_answered(responses: Responses) -> Responses:
    asked = int((responses.n_categories > 0).sum())
    if asked < MIN_ITEMS:
        raise NotEstimable(f"matching on a total score needs {MIN_ITEMS} items or more")
    return replace(
        responses, counts=responses.counts * (2 * responses.answered.sum(axis=1) >= asked)
    )


def _compute_log_total(sample: WeightedRows, counted: Bools) -> Floats:
    """ln(1 + total) over the `counted` items; NaN for a row that answered none of them.

    A partial total is scaled up by the items' means, so that skipping a rare symptom is not taken
    for skipping a common one.
    """
    weights = sample.responses.counts
    score, expected, full_mean = np.zeros(weights.size), np.zeros(weights.size), 0.0
    for codes, original, counts in zip(
        sample.responses.codes.T, sample.categories, counted, strict=True
    ):
        points, answered = np.append(original, 0)[codes], codes >= 0
        mean = weights @ points / (weights @ answered) if answered.any() else 0.0
        full_mean += mean
        if counts:
            score, expected = score + points, expected + mean * answered
    return np.log1p(score * (full_mean / np.where(expected > 0, expected, np.nan)))


def _append_total(sample: WeightedRows, total: Floats) -> WeightedRows:
    """The sample with the log total as its last design column."""
    total = np.nan_to_num(total)
    pattern, example = group_rows([sample.pattern, total])
    matrix = np.column_stack([sample.design.matrix[sample.pattern[example]], total[example]])
    return replace(
        sample, pattern=pattern, design=Design(matrix, (*sample.design.terms, _TOTAL), {})
    )


def _list_item_effects(
    sample: WeightedRows, name: str, regression: ItemRegression, alpha: float
) -> list[DifEffect]:
    variance = regression.covariance
    if sample.survey is not None:
        variance = compute_sandwich(sample, variance, regression.compute_scores)
    errors = np.zeros(regression.slopes.size)
    errors[regression.fitted] = np.sqrt(np.diag(variance))[regression.thresholds.size :]
    effects = []
    for column in np.flatnonzero(regression.estimable[:-1]):
        size = (float(regression.slopes[column]), float(errors[column]))
        detected = sample.compute_p_value(size[0] / size[1]) < alpha
        term = sample.design.terms[column]
        effects.append(DifEffect(name, term, "uniform", *size, *size, detected))
    return effects


def _fit_group_effects(sample: WeightedRows, total: Floats, adjusted: bool) -> list[GroupEffect]:
    """The linear regression of the log total on the covariates; nothing if a level has no total."""
    if (fit := fit_linear_regression(sample, total)) is None:
        return []
    effects = zip(sample.design.terms, fit.slopes, fit.errors, strict=True)
    return [GroupEffect(term, slope, se, fit.residual_sd, adjusted) for term, slope, se in effects]
