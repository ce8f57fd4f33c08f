"""Step 4 of both stages: true change, and each item's decomposed change."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from promdif.estimators.inference.shift_effects import TrueChange
from promdif.estimators.methods.sem_response_shift.model import Part
from promdif.estimators.methods.sem_response_shift.paired_items import PairedItems
from promdif.estimators.methods.sem_response_shift.skew import compute_normal_scores
from promdif.estimators.methods.sem_response_shift.solution import Solution
from promdif.estimators.methods.sem_response_shift.underlying import Underlying
from promdif.estimators.types import Floats


class _Decomposition(NamedTuple):
    """Columns (items,) of `sem_item_change` that need stage 2."""

    loading_before: Floats | float = np.nan
    loading_after: Floats | float = np.nan
    modelled_effect: Floats | float = np.nan
    recalibration_effect: Floats | float = np.nan
    reprioritisation_effect: Floats | float = np.nan
    true_effect: Floats | float = np.nan


@dataclass(frozen=True, repr=False)
class Scoring:
    """From underlying variables to questionnaire points, by the baseline `thresholds`."""

    paired_items: PairedItems
    thresholds: tuple[Floats, ...]
    skews: Floats

    def convert_to_points(self, means: Floats, sds: Floats) -> tuple[float, float]:
        """The rise in total score that these later means and SDs give, and the observed one."""
        items = zip(self.paired_items.points, self.thresholds, self.skews, means, sds, strict=True)
        expected = 0.0
        for points, cuts, skew, mean, sd in items:
            later = compute_normal_scores((cuts - mean) / sd, skew)
            expected += float(np.diff(points) @ (special.ndtr(cuts) - special.ndtr(later)))
        return expected, float(self.paired_items.observed_change.sum())


def compute_factor_change(solution: Solution, scoring: Scoring, adjusted: bool) -> TrueChange:
    """The change in the common factor, whose baseline SD is 1."""
    change, loadings = solution.mean_change, solution.loadings[0]
    se = solution.compute_se(
        solution.model.evaluate_part(Part.MEAN_CHANGE, solution.fit.parameters).slope[0]
    )
    sd = np.sqrt(1 + solution.factor_variance - 2 * solution.factor_covariance)
    sds = np.sqrt(1 + np.minimum(loadings**2, 1) * (solution.factor_variance - 1))
    return TrueChange(
        change, se, change / sd, *scoring.convert_to_points(loadings * change, sds), adjusted
    )


def compute_single_item_change(data: Underlying, scoring: Scoring, adjusted: bool) -> TrueChange:
    """With one item there is no factor, and the trait is its underlying variable."""
    change, se, sd = data.change[0], data.change_se[0], data.change_sd[0]
    return TrueChange(
        change, se, change / sd, *scoring.convert_to_points(data.change, data.sds_after), adjusted
    )


def build_item_change_table(
    paired_items: PairedItems, data: Underlying, final: Solution | None
) -> pd.DataFrame:
    """Observed, underlying and modelled change. Each effect is over its own SD of change."""
    observed = pd.Series(paired_items.observed_change)
    table = pd.DataFrame(
        {
            "item": paired_items.items,
            "observed_points": observed,
            "observed_effect": observed
            / pd.Series(paired_items.observed_change_sd).replace(0, np.nan),
            "underlying_change": data.change,
            "underlying_se": data.change_se,
            "underlying_sd": np.where(data.unlinked, np.nan, data.sds_after),
            "underlying_effect": data.change / data.change_sd,
        }
    )
    decomposition = _Decomposition() if final is None else _decompose_change(final, data)
    return table.assign(**decomposition._asdict())


def _decompose_change(solution: Solution, data: Underlying) -> _Decomposition:
    """μ₂ − μ₁ = (τ₂ − τ₁) + (Λ₂ − Λ₁)κ₂ + Λ₁κ₂ (Oort 2005)."""
    (before, after), change = solution.loadings, solution.mean_change
    parts = np.array(
        [solution.get_values(Part.INTERCEPT_CHANGE), (after - before) * change, before * change]
    )
    residuals = np.zeros((2 * data.n_items,) * 2)
    residuals[np.triu_indices_from(residuals, 1)] = solution.get_values(Part.RESIDUAL_COVARIANCE)
    item_part = np.diag(residuals, data.n_items) * np.sqrt(solution.variances_after)
    covariance = before * after * solution.factor_covariance + item_part
    variance = 1 + solution.variances_after - 2 * covariance
    effects = parts / np.sqrt(np.where(data.unlinked | (variance <= 0), np.nan, variance))
    after = np.where(data.unlinked, np.nan, after)
    return _Decomposition(before, after, effects.sum(axis=0), *effects)
