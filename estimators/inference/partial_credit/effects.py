"""A fitted model's DIF and group effects, as rows of the shared tables."""

import numpy as np
import pandas as pd

from promdif.estimators.data.support import WHOLE_ITEM
from promdif.estimators.inference.dif_effects import DifEffect, GroupEffect
from promdif.estimators.inference.hypothesis_tests import compute_score_test
from promdif.estimators.inference.partial_credit.dif_models import DifModels, get_trait_sd
from promdif.estimators.inference.partial_credit.effect_sizes import (
    compute_shift_sizes,
    compute_step_covariances,
    compute_step_weights,
)
from promdif.estimators.solvers.constrained import ConstrainedFit
from promdif.estimators.types import Floats
from promdif.estimators.wording import format_names

HOMOGENEOUS, NON_HOMOGENEOUS = "homogeneous", "non-homogeneous"


def compute_effects(
    models: DifModels, fit: ConstrainedFit, from_median: bool = True
) -> tuple[tuple[DifEffect, ...], tuple[GroupEffect, ...]]:
    """The DIF effects; and the group effects, without DIF and then adjusted for it.

    At registry size a search frees nearly every item, and the anchor that is left is merely the
    one that is measured worst. `from_median` therefore counts the median item's shift as part of
    the group effect. It changes nothing while half the items are anchors.
    """
    dif, raw, adjusted = [], [], []
    is_gamma, no_shift = np.arange(fit.parameters.size) >= models.n_base, np.zeros(models.n_base)
    for term in range(len(models.data.terms)):
        midpoint = _compute_midpoint_easiness(models, fit, term)
        within = compute_step_covariances(models.steps, midpoint, get_trait_sd(fit))
        items = np.flatnonzero(models.support[term]).tolist()
        gammas = {j: fit.design[models.get_rows(term, j)] * is_gamma for j in items}
        origin = np.zeros(fit.parameters.size)
        if from_median and items:
            shifts = np.array([compute_step_weights(within[j]) @ gammas[j] for j in items])
            origin = shifts[find_median_item(shifts @ fit.parameters)]
        for j in items:
            dif += _compute_item_effects(models, fit, (term, j), gammas[j], origin, within[j])
        raw.append(_compute_group_effect(models, models.invariant, term, no_shift, False))
        adjusted.append(_compute_group_effect(models, fit, term, origin, True))
    return tuple(dif), (*raw, *adjusted)


def find_median_item(shifts: Floats) -> int:
    """Of two in the middle, the one nearer to 0."""
    middle = np.argsort(shifts)[[(shifts.size - 1) // 2, shifts.size // 2]]
    return int(middle[np.abs(shifts[middle]).argmin()])


def _compute_item_effects(
    models: DifModels,
    fit: ConstrainedFit,
    index: tuple[int, int],
    gamma: Floats,
    origin: Floats,
    within: Floats,
) -> list[DifEffect]:
    """The model's own DIF is detected. An anchor gets one Newton step's homogeneous estimate."""
    term, item = index
    detected, by_step = bool(gamma.any()), bool((gamma != gamma[0]).any())
    if detected or origin.any():
        shift, covariance = fit.estimate_contrasts(gamma - origin)
    elif trial := compute_score_test(fit, models.build_block(term, item, WHOLE_ITEM)):
        shift = np.full(len(gamma), trial.estimates[0])
        covariance = np.full((shift.size, shift.size), trial.covariance[0, 0])
    else:
        return []
    form = NON_HOMOGENEOUS if by_step else HOMOGENEOUS
    labels = (models.steps.items[item], models.data.terms[term], form)
    return [
        DifEffect(*labels, row.estimate, row.se, row.size, row.size_se, detected, row.step)
        for row in compute_shift_sizes(within, shift, covariance, by_step)
    ]


def _compute_group_effect(
    models: DifModels, fit: ConstrainedFit, term: int, origin: Floats, adjusted: bool
) -> GroupEffect:
    contrast = origin.copy()
    contrast[models.steps.size + term] = 1
    estimate, variance = map(float, fit.estimate_contrasts(contrast))
    sd = get_trait_sd(fit)
    return GroupEffect(models.data.terms[term], estimate, variance**0.5, sd, adjusted)


def format_dif_headline(name: str, table: pd.DataFrame) -> str:
    """What one method's `dif_effects` say, with the largest material effects first."""
    found = table[table["detected"]].sort_values("size", key=np.abs, ascending=False)
    n_found = len(found.drop_duplicates(["item", "covariate"]))
    if not n_found:
        return f"{name} detected no DIF."
    material = found[found["material"]].drop_duplicates(["item", "covariate"])
    named = format_names(material["item"] + " by " + material["covariate"])
    verdict = f"material: {named}" if named else "none material"
    return f"{name} detected DIF in {n_found} item–covariate pair{'s' * (n_found > 1)}; {verdict}."


def _compute_midpoint_easiness(models: DifModels, fit: ConstrainedFit, term: int) -> Floats:
    """Easiness midway between a term's level and its reference, with other covariates average."""
    x = models.data.means.copy()
    x[models.terms_by_covariate[models.data.terms[term].covariate]] = 0
    x[term] = 0.5 * models.data.is_indicator[term]
    return np.asarray(
        np.append(1, x) @ fit.evaluation.parameters[:-1].reshape(-1, models.steps.size)
    )
