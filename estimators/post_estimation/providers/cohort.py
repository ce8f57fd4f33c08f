"""The people of a provider comparison, validated and stacked as the joint model's rows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from promdif.estimators.data.alignment import align_rows
from promdif.estimators.data.design import group_covariate_rows
from promdif.estimators.data.moderators import convert_covariates
from promdif.estimators.data.responses import Responses, group_rows
from promdif.estimators.errors import EstimationError, NotEstimable
from promdif.estimators.methods.mnlfa.rows import ModelRows, Points, build_rows, get_used_row_mask
from promdif.estimators.post_estimation.joint.inputs import (
    RowValues,
    read_column,
    read_covariates,
    read_survey,
)
from promdif.estimators.post_estimation.over_time.panel import OCCASION
from promdif.estimators.types import Ints

OCCASIONS = ("baseline", "outcome")


@dataclass(frozen=True, repr=False)
class Cohort:
    """`row_indexes` (occasions, distinct people) holds each one's rows, with the outcome's last.

    `row_providers` (rows,) indexes `provider_names`.
    """

    rows: ModelRows
    row_indexes: Ints
    row_providers: Ints
    provider_names: pd.Index


def read_cohort(
    items: pd.DataFrame,
    providers: RowValues,
    covariates: pd.DataFrame | None,
    baseline: pd.DataFrame | None,
    weights: "RowValues | None",
    counts: ArrayLike | None,
    points: Points | None,
) -> Cohort:
    """Keep the people with a provider and with answers at every occasion."""
    waves = [Responses.from_frame(items, counts)]
    if baseline is not None:
        if set(baseline.columns) != set(items.columns) or len(baseline) != len(items):
            raise EstimationError(
                f"baseline must have the columns of items and their {len(items)} rows; "
                f"got {len(baseline)} rows and the columns {', '.join(map(str, baseline.columns))}"
            )
        aligned = align_rows(items.index, baseline, "baseline")
        waves.insert(0, Responses.from_frame(aligned[items.columns]))
    frame, survey = read_covariates(items, covariates), read_survey(items, weights, None, None)
    labels = read_column(items, providers, "providers").astype("category")
    labels = convert_covariates(labels.to_frame("provider"))["provider"]
    is_used = get_used_row_mask(waves[-1], survey) & waves[0].usable & labels.notna().to_numpy()
    used = np.flatnonzero(is_used)
    labels = labels.iloc[used].cat.remove_unused_categories()
    if (provider_count := len(labels.cat.categories)) < 2:
        raise NotEstimable(f"two or more providers must have answers; got {provider_count}")

    provider_codes = labels.cat.codes.to_numpy()
    keys = [provider_codes, group_covariate_rows(frame)[0][used]]
    keys += [column for wave in waves for column in wave.codes[used].T]
    people = np.tile(group_rows(keys)[0], len(waves))
    sources, occasions = np.tile(used, len(waves)), np.repeat(np.arange(len(waves)), used.size)
    stacked = Responses(
        waves[-1].names,
        np.vstack([wave.codes[used] for wave in waves]),
        waves[-1].counts[sources],
        np.max([wave.n_categories for wave in waves], axis=0),
    )
    frame = frame.iloc[sources].reset_index(drop=True)
    if baseline is not None:
        frame[OCCASION] = pd.Categorical.from_codes(occasions, pd.Index(OCCASIONS))
    survey = None if survey is None else survey.iloc[sources].reset_index(drop=True)
    rows = build_rows(stacked, frame, survey, points, people)
    row_indexes = np.empty((len(waves), people.max() + 1), dtype=np.int64)
    origins = rows.source_indexes
    row_indexes[occasions[origins], people[origins]] = np.arange(origins.size)
    row_providers = provider_codes[origins % used.size].astype(np.int64)
    return Cohort(rows, row_indexes, row_providers, labels.cat.categories)
