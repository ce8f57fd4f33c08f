"""The counts and design terms of a partial credit model with covariates."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from promdif.estimators.data.alignment import align_rows
from promdif.estimators.data.cell_counts import CellCounts, count_cells
from promdif.estimators.data.design import (
    Design,
    Term,
    build_design,
    group_covariate_rows,
    has_levels,
)
from promdif.estimators.data.listwise import CaseSelection
from promdif.estimators.data.responses import MISSING, Responses, group_rows
from promdif.estimators.data.screening import screen_cases
from promdif.estimators.data.survey import collapse_rows
from promdif.estimators.data.weighted_rows import WeightedRows
from promdif.estimators.errors import EstimationError, NotEstimable
from promdif.estimators.types import Bools, Floats

# (1 + contrasts) × thresholds: the side of the information matrix.
MAX_PARAMETERS = 4000
MIN_SAMPLE_SIZE = 30


@dataclass(frozen=True)
class CovariateCounts:
    """`is_indicator` marks the terms whose column is 0 or 1. `notes` say what was left out.

    Under a survey design the counts are sums of weights, and `sample` has the rows behind them.
    """

    counts: CellCounts
    terms: tuple[Term, ...]
    is_indicator: Bools
    means: Floats
    n: float
    notes: tuple[str, ...]
    exclusions: tuple[str, ...]
    sample: WeightedRows | None


def count_by_covariates(
    items: pd.DataFrame,
    covariates: pd.DataFrame,
    counts: ArrayLike | None,
    interactions: Sequence[tuple[str, str]] = (),
    survey: pd.DataFrame | None = None,
) -> CovariateCounts:
    """Count the rows with an answer and complete `covariates` (listwise deletion)."""
    required = {name for pair in interactions for name in pair}
    if unknown := required - set(map(str, covariates.columns)):
        raise EstimationError(f"interactions must name columns of covariates, got {min(unknown)!r}")
    responses = Responses.from_frame(items, counts)
    survey = align_rows(items.index, survey, "survey")
    selection = _select_cases(
        responses, align_rows(items.index, covariates, "covariates"), survey, required
    )
    covariates, rows, survey_design = selection.covariates, selection.kept, None
    if responses.counts @ rows < MIN_SAMPLE_SIZE:
        raise NotEstimable(f"fewer than {MIN_SAMPLE_SIZE} people have answers and all covariates")
    if survey is not None:
        keys = [group_covariate_rows(covariates)[0], *responses.codes.T]
        example, weights, survey_design = collapse_rows(keys, responses.counts * rows, survey)
        responses = replace(responses.select_rows(example), counts=weights)
        covariates = covariates.iloc[example]
    elif not rows.all():
        responses, covariates = responses.select_rows(rows), covariates[rows]
    design = build_design(covariates, responses.counts)
    products, left_out = _select_products(design, interactions, responses.counts)
    left_out = selection.left_out | design.left_out | left_out
    notes = selection.notes + [f"{name} was left out: {why}" for name, why in left_out.items()]
    if not design.terms:
        raise NotEstimable("; ".join(["no covariate can be examined", *notes]))
    terms = design.terms + tuple(_build_product_term(design, *pair) for pair in products)
    if (1 + len(terms)) * (responses.n_categories - 1).sum() > MAX_PARAMETERS:
        limit = f"{MAX_PARAMETERS} pairs of a threshold and a contrast"
        raise NotEstimable(f"the model has more than {limit}; name fewer covariates")

    def expand_products(matrix: Floats) -> Floats:
        return np.column_stack([matrix, *(matrix[:, a] * matrix[:, b] for a, b in products)])

    main = [term.level is not None for term in design.terms]
    is_indicator = np.array(main + [main[a] and main[b] for a, b in products])
    means = responses.counts @ expand_products(design.matrix) / responses.n
    cells = count_cells(responses, design.matrix, expand_products)
    sample = None
    if survey_design is not None:
        pattern, example = group_rows(design.matrix.T)
        expanded = Design(expand_products(design.matrix[example]), terms, {})
        categories = tuple(map(np.arange, responses.n_categories))
        sample = WeightedRows(responses, categories, pattern, expanded, survey_design)
    exclusions = tuple(selection.exclusions)
    return CovariateCounts(
        cells, terms, is_indicator, means, responses.n, tuple(notes), exclusions, sample
    )


def _select_cases(
    responses: Responses, covariates: pd.DataFrame, survey: pd.DataFrame | None, required: set[str]
) -> CaseSelection:
    """Only design-based standard errors need a minimum number of people and clusters in a level."""
    if survey is None:
        selection = CaseSelection.from_responses(responses, covariates)
        selection.exclude_incomplete_rows(required)
    else:
        selection = screen_cases(responses, covariates, survey, required)
    _exclude_extreme_levels(responses, selection)
    return selection


def _exclude_extreme_levels(responses: Responses, selection: CaseSelection) -> None:
    """Exclude the levels that are all at the floor or all at the ceiling, and name them.

    Such a level's mean is infinite, and its people say nothing about the other parameters.
    """
    codes = responses.codes
    above = (codes > 0).any(axis=1)
    below = ((codes < responses.n_categories - 1) & (codes != MISSING)).any(axis=1)
    for name, column in selection.covariates.items():
        if not has_levels(column):
            continue
        rows = selection.kept
        level, labels = pd.factorize(column, sort=True, use_na_sentinel=False)
        present, has_above_floor, has_below_ceiling = (
            np.bincount(level[rows & kept], minlength=len(labels)) > 0
            for kept in (rows, above, below)
        )
        extreme = present & ~(has_above_floor & has_below_ceiling)
        if selection.exclude_rows(extreme[level], f"a level of {name} with only extreme scores"):
            level_names = ", ".join(map(str, labels[extreme][:5]))
            selection.notes.append(
                f"levels of {name} with only extreme scores were left out ({level_names})"
            )


def _select_products(
    design: Design, interactions: Sequence[tuple[str, str]], counts: Floats
) -> tuple[list[tuple[int, int]], dict[str, str]]:
    """The pairs of columns to multiply, less those that other columns determine."""
    requested = [
        pair
        for first, second in interactions
        for pair in product(design.get_column_indexes(first), design.get_column_indexes(second))
    ]
    if requested:
        columns = [
            *design.matrix.T,
            *(design.matrix[:, a] * design.matrix[:, b] for a, b in requested),
        ]
        dropped = build_design(pd.DataFrame(dict(enumerate(columns))), counts).left_out
        requested = [p for i, p in enumerate(requested, len(design.terms)) if str(i) not in dropped]
    kept = {_build_product_term(design, *pair).covariate for pair in requested}
    names = [f"{first} × {second}" for first, second in interactions]
    return requested, {name: "the other terms determine it" for name in names if name not in kept}


def _build_product_term(design: Design, first: int, second: int) -> Term:
    one, other = design.terms[first], design.terms[second]
    level = " × ".join(term.level for term in (one, other) if term.level is not None)
    reference = " × ".join(term.reference for term in (one, other) if term.reference is not None)
    name = f"{one.covariate} × {other.covariate}"
    return Term(name, level or None, reference or None, unit=one.unit * other.unit)
