"""The adjusted change of everyone who started, when drop-out depends on what was observed before.

Occasion by occasion, the adjusted total of those who answered is regressed on their covariates and
earlier totals, and the regression fills in for those who did not (sequential regression
imputation). The error follows from the influence of each row on the filled-in mean.

That is right if drop-out depends on the earlier answers. If it depends on the earlier trait, the
regression needs a correction for the totals' measurement error. The data cannot tell the two apart,
so the estimate lies halfway, and its error covers both.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from promdif.estimators.post_estimation.impact.estimates import ImpactEstimator
from promdif.estimators.post_estimation.over_time.panel import ABSENT, Panel
from promdif.estimators.types import Bools, Floats, Ints

_RIDGE = 0.5
_MIN_RELIABILITY = 0.5


class _Step(NamedTuple):
    """One occasion's regression; the last predictor is the total at the occasion before."""

    row_indexes: Ints
    predictors: Floats
    inverse: Floats
    weighted_residuals: Floats
    carry_over: float


@dataclass(frozen=True, repr=False)
class ImputedChanges:
    """`changes` (starters,) of the people whose earlier rows are `start_indexes`.

    `corrections` (starters,) would be added if drop-out depended on the trait.
    """

    estimator: ImpactEstimator
    start_indexes: Ints
    changes: Floats
    corrections: Floats
    steps: tuple[_Step, ...]

    def estimate_mean(self, terms: list[tuple[float, Bools]]) -> tuple[float, float]:
        """Σ coefficient × mean change of the starters in a row mask, and its sampling error."""
        weights = self.estimator.rows.weights
        value, influence = 0.0, np.zeros(weights.size)
        loadings = np.zeros(self.changes.size)
        for coefficient, mask in terms:
            shares = weights[self.start_indexes] * mask[self.start_indexes]
            shares /= shares.sum()
            mean = float(shares @ self.changes)
            value += coefficient * mean
            influence[self.start_indexes] += coefficient * shares * (self.changes - mean)
            loadings += coefficient * shares
        correction = float(loadings @ self.corrections)
        for step in reversed(self.steps):
            loadings = loadings * (step.row_indexes == ABSENT)
            leverages = step.predictors @ (step.inverse @ (loadings @ step.predictors))
            influence[self.start_indexes] += leverages * step.weighted_residuals
            loadings = loadings * step.carry_over
        se = self.estimator.compute_standard_error(influence)
        return value + correction / 2, float(np.hypot(se, correction / 2))


def impute_changes(
    estimator: ImpactEstimator, panel: Panel, adjusted_totals: Floats, earlier: str, later: str
) -> ImputedChanges:
    """Fill in the totals at `later` for those with answers at `earlier`."""
    rows = estimator.rows
    is_starter = panel.get_rows(earlier) != ABSENT
    start_indexes = panel.get_rows(earlier)[is_starter]
    weights, baseline = rows.weights[start_indexes], adjusted_totals[start_indexes]
    model = estimator.posterior.model
    moderators = model.moderators
    covariates = moderators.encode_main_effects(rows.covariates.iloc[start_indexes])
    scale = estimator.score_sd
    centred = (baseline - np.average(baseline, weights=weights))[:, None] / scale
    traits = estimator.posterior.traits[start_indexes, :1]
    fixed = np.hstack([covariates, covariates * centred, centred**2, centred**3, traits])

    first, last = panel.occasions.index(earlier), panel.occasions.index(later)
    totals, corrections, steps = baseline, np.zeros(baseline.size), []
    design = moderators.append_interactions(covariates)
    scores = model.items.compute_scores(design @ model.coefficients, traits[:, 0])
    error_variance = float(np.average(scores.variances.sum(axis=1), weights=weights))
    for occasion in (*panel.occasions[first + 1 : last], later):
        row_indexes = panel.get_rows(occasion)[is_starter]
        observed_weights = weights * (row_indexes != ABSENT)
        predictors = np.column_stack([fixed, totals / scale])
        products = (predictors.T * observed_weights) @ predictors
        inverse = np.linalg.inv(products + _RIDGE * np.eye(len(products)))
        # The ridge shrinks towards no change from the occasion before.
        increments = adjusted_totals[row_indexes] - totals
        coefficients = inverse @ ((observed_weights * increments) @ predictors)
        fitted = predictors @ coefficients
        residuals = observed_weights * (increments - fitted)
        steps.append(
            _Step(row_indexes, predictors, inverse, residuals, 1 + coefficients[-1] / scale)
        )
        deviations, slope = _estimate_attenuation(
            covariates, totals, totals + increments, observed_weights, error_variance
        )
        corrections = (row_indexes == ABSENT) * (
            corrections * steps[-1].carry_over + slope * deviations
        )
        totals = totals + np.where(row_indexes == ABSENT, fitted, increments)
    return ImputedChanges(estimator, start_indexes, totals - baseline, corrections, tuple(steps))


def _estimate_attenuation(
    covariates: Floats, earlier: Floats, later: Floats, weights: Floats, error_variance: float
) -> tuple[Floats, float]:
    """Deviations of `earlier` from its mean given `covariates`; and the slope lost to its error."""
    products = (covariates.T * weights) @ covariates
    means = covariates @ np.linalg.lstsq(products, (weights * earlier) @ covariates)[0]
    deviations = earlier - means
    squares = max(float(weights @ deviations**2), 1e-9)
    reliability = max(1 - error_variance * weights.sum() / squares, _MIN_RELIABILITY)
    return deviations, float(weights @ (deviations * later)) / squares * (1 / reliability - 1)
