"""Whether a covariate's comparison depends on the item cluster by which it is made."""

from itertools import combinations

import numpy as np
import pandas as pd

from promdif.estimators.data.responses import Responses
from promdif.estimators.data.screening import select_estimable_rows
from promdif.estimators.errors import NotEstimable
from promdif.estimators.inference.dif_effects import ALPHA
from promdif.estimators.inference.linear_regression import fit_linear_regression
from promdif.estimators.types import Floats, Ints

# In trait SDs. Between two equal clusters, it moves the total by the default margin of 0.1 SD.
_MIN_DIFFERENCE = 0.2


def find_affected_covariates(
    responses: Responses, clusters: Ints, covariates: pd.DataFrame, survey: pd.DataFrame | None
) -> tuple[str, ...]:
    """Those whose standardised effect differs materially between two of `clusters` (items,).

    Each covariate is taken alone, so a missing value of another excludes nobody.
    """
    affected = []
    for name in covariates.columns:
        try:
            sample = select_estimable_rows(responses, covariates[[name]], survey).sample
        except NotEstimable:
            continue
        scores = [
            _compute_trait_scores(sample.responses.select_items(clusters == cluster))
            for cluster in range(clusters.max() + 1)
        ]
        fits = [fit_linear_regression(sample, a - b) for a, b in combinations(scores, 2)]
        alpha = ALPHA / (covariates.shape[1] * len(fits) * len(sample.design.terms))
        if any(
            abs(slope) > _MIN_DIFFERENCE and sample.compute_p_value(slope / error) < alpha
            for fit in fits
            if fit is not None
            for slope, error in zip(fit.slopes, fit.errors, strict=True)
        ):
            affected.append(str(name))
    return tuple(affected)


def _compute_trait_scores(responses: Responses) -> Floats:
    """Each row's mean standardised answer, in SDs of the true score; NaN without an answer."""
    answered, counts = responses.answered, responses.counts
    with np.errstate(divide="ignore", invalid="ignore"):
        sizes = counts @ answered
        centred = (responses.codes - counts @ (responses.codes * answered) / sizes) * answered
        standardised = np.nan_to_num(centred / np.sqrt(counts @ centred**2 / sizes))
        sums, answer_counts = standardised.sum(axis=1), answered.sum(axis=1)
        # The true score's variance is the mean correlation between different items.
        products = sums**2 - (standardised**2).sum(axis=1)
        variance = counts @ products / (counts @ (answer_counts * (answer_counts - 1)))
        return np.asarray(sums / answer_counts / np.sqrt(variance))
