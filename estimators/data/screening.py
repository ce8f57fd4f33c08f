"""Exclusion of the rows, levels and covariates that a DIF regression cannot estimate."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from promdif.estimators.data.design import Design, has_levels, has_variation
from promdif.estimators.data.listwise import CaseSelection
from promdif.estimators.data.responses import Responses, group_rows
from promdif.estimators.data.survey import encode_sampling_units
from promdif.estimators.data.weighted_rows import WeightedRows, build_weighted_rows
from promdif.estimators.errors import NotEstimable
from promdif.estimators.types import Bools, Floats, Ints

MIN_ITEMS = 3
MIN_PEOPLE = 50
MAX_LEVELS = 50
# Robust errors are far too small for a level with fewer people or clusters than these.
MIN_LEVEL_SIZE = 10
MIN_LEVEL_CLUSTERS = 4


class EstimableRows(NamedTuple):
    """`notes` name the excluded covariates and levels; `exclusions` say why rows are missing."""

    sample: WeightedRows
    notes: list[str]
    exclusions: tuple[str, ...]


def select_estimable_rows(
    responses: Responses,
    covariates: pd.DataFrame,
    survey: pd.DataFrame | None,
    required: Collection[str] = (),
) -> EstimableRows:
    """The rows that `screen_cases` keeps, collapsed, with their design matrix."""
    selection = screen_cases(responses, covariates, survey, required)
    counts = responses.counts * selection.kept
    if counts.sum() < MIN_PEOPLE:
        raise NotEstimable(f"fewer than {MIN_PEOPLE} people have answers and all of the covariates")
    sample = build_weighted_rows(replace(responses, counts=counts), selection.covariates, survey)
    reasons = selection.left_out | sample.design.left_out
    notes = selection.notes + [f"{name} is not estimable: {why}" for name, why in reasons.items()]
    if not sample.design.terms:
        raise NotEstimable("; ".join(["there is no covariate to examine", *notes]))
    return EstimableRows(sample, notes, tuple(selection.exclusions))


def screen_cases(
    responses: Responses,
    covariates: pd.DataFrame,
    survey: pd.DataFrame | None,
    required: Collection[str] = (),
) -> CaseSelection:
    """The complete cases, without the levels that are too small for robust standard errors.

    Covariates are screened before listwise deletion, so an excluded one removes no rows. Those in
    `required` are kept however many values they lack. `covariates` and `survey` are in the row
    order of `responses`.
    """
    selection = CaseSelection.from_responses(responses, covariates, survey)
    clusters = (
        encode_sampling_units(survey)[1] if survey is not None and "cluster" in survey else None
    )
    screen = _LevelScreen(responses.counts, _get_non_extreme_mask(responses), clusters)
    for name, column in covariates.items():
        if reason := screen.get_exclusion_reason(column, selection.kept):
            selection.drop_covariate(str(name), reason)
    selection.exclude_incomplete_rows(required)
    for name, column in selection.covariates.items():
        if has_levels(column):
            sparse = screen.get_sparse_level_mask(column, selection.kept)
            if selection.exclude_rows(sparse, f"a level of {name} that is too small"):
                selection.notes.append(f"levels of {name} that are too small are left out")
    return selection


def describe_inestimable_effects(
    items: tuple[str, ...], design: Design, estimable: Bools
) -> list[str]:
    """A note for each covariate with a False in `estimable` (items, terms)."""
    notes = []
    for covariate in design.covariates:
        inestimable = np.flatnonzero(
            ~estimable[:, design.get_column_indexes(covariate)].all(axis=1)
        )
        if inestimable.size:
            names = ", ".join(items[item] for item in inestimable)
            notes.append(
                f"DIF by {covariate} is not estimable on {names} for a level that gave "
                "no answer, or always the same one"
            )
    return notes


@dataclass(frozen=True, repr=False)
class _LevelScreen:
    """For each row: its count, whether its answers bound the trait, and its cluster."""

    counts: Floats
    non_extreme: Bools
    clusters: Ints | None

    def get_exclusion_reason(self, column: "pd.Series[Any]", kept: Bools) -> str | None:
        """Why the covariate cannot be examined in the `kept` rows; None if it can."""
        present = kept & column.notna().to_numpy()
        values = column[present]
        if not has_variation(values):
            return "it is constant, or missing for everybody"
        if not has_levels(column):
            return None
        if values.nunique() > MAX_LEVELS:
            return f"it has more than {MAX_LEVELS} levels"
        if column[present & ~self.get_sparse_level_mask(column, kept)].nunique() < 2:
            across = "" if self.clusters is None else f" from {MIN_LEVEL_CLUSTERS} clusters"
            return f"fewer than two of its levels have {MIN_LEVEL_SIZE} people{across}"
        return None

    def get_sparse_level_mask(self, column: "pd.Series[Any]", kept: Bools) -> Bools:
        """Rows of a level that is too small, or whose mean trait would be infinite."""
        level, counts = pd.factorize(column, use_na_sentinel=False)[0], self.counts * kept
        sparse = np.bincount(level, counts) < MIN_LEVEL_SIZE
        sparse |= np.bincount(level, counts * self.non_extreme) == 0
        if self.clusters is not None and kept.any():
            one_per_cluster = group_rows([level[kept], self.clusters[kept]])[1]
            n_clusters = np.bincount(level[kept][one_per_cluster], minlength=sparse.size)
            sparse |= n_clusters < MIN_LEVEL_CLUSTERS
        return np.asarray(sparse[level])


def _get_non_extreme_mask(responses: Responses) -> Bools:
    tops = (responses.n_categories - 1).astype(np.int8)
    below_top = responses.answered & (responses.codes < tops)
    return np.asarray((responses.codes > 0).any(axis=1) & below_top.any(axis=1))
