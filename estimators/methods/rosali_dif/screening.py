"""Steps 3 and 4 of ROSALI-DIF: the overall test, and the screen of item–covariate pairs."""

import numpy as np

from promdif.estimators.data.support import NOT_ESTIMABLE, WHOLE_ITEM
from promdif.estimators.inference.dif_effects import Z_95
from promdif.estimators.inference.hypothesis_tests import compute_wald_test
from promdif.estimators.inference.partial_credit.dif_models import DifModels, DifPair
from promdif.estimators.inference.partial_credit.effects import find_median_item
from promdif.estimators.inference.partial_credit.selection import DifSearch
from promdif.estimators.solvers.constrained import ConstrainedFit
from promdif.estimators.types import Floats


def _build_contrasts(models: DifModels, fit: ConstrainedFit) -> dict[DifPair, Floats]:
    """Each pair's γ in model A, less the shift that a real group difference gives every item."""
    centres = [_compute_common_shift(models, fit, term) for term in range(len(models.support))]
    contrasts = {}
    for pair in models.pairs:
        rows = []
        for term, form in models.get_forms(pair).items():
            centred = fit.design[models.get_rows(term, pair.item)] - centres[term]
            rows.append(centred[:form] if form in (NOT_ESTIMABLE, WHOLE_ITEM) else centred)
        contrasts[pair] = np.vstack(rows)
    return contrasts


def _compute_common_shift(models: DifModels, fit: ConstrainedFit, term: int) -> Floats:
    """The mean shift of the middle half of the items, if the median item has clearly shifted.

    The paper screens γ against 0. With a real group difference that flags the sound items, and
    clears an item whose DIF happens to cancel the difference.
    """
    shifts = []
    for item in np.flatnonzero(models.support[term]).tolist():
        steps = models.steps.get_slice(item)
        weights = fit.evaluation.information[steps, steps].diagonal()
        shifts.append(weights / weights.sum() @ fit.design[models.get_rows(term, item)])
    if len(shifts) < 2:
        return np.zeros(fit.parameters.size)
    contrasts = np.array(shifts)
    estimates, covariance = fit.estimate_contrasts(contrasts)
    median = find_median_item(estimates)
    if abs(estimates[median]) < Z_95 * np.sqrt(covariance[median, median]):
        return np.zeros(fit.parameters.size)
    nearest = np.argsort(np.abs(estimates - estimates[median]))[: max(2, (len(shifts) + 1) // 2)]
    return np.asarray(contrasts[nearest].mean(axis=0))


def screen_pairs(search: DifSearch, non_invariant: ConstrainedFit) -> list[DifPair]:
    """Steps 3 and 4: the candidate pairs, most significant first."""
    models = search.models
    if not search.record_test(3, "overall", None, models.compute_overall_test(non_invariant)):
        return []
    contrasts = _build_contrasts(models, non_invariant)
    tests = {pair: compute_wald_test(non_invariant, rows) for pair, rows in contrasts.items()}
    candidates = [
        pair
        for pair, test in tests.items()
        if search.record_test(4, "screening", pair, test)
        and search.is_large(non_invariant, contrasts[pair])
    ]
    return sorted(candidates, key=lambda pair: tests[pair].log_p)
