"""Step 5 of ROSALI-DIF BACKWARD."""

import numpy as np

from promdif.estimators.data.support import EACH_STEP
from promdif.estimators.inference.hypothesis_tests import compute_wald_test
from promdif.estimators.inference.partial_credit.dif_models import DifPair
from promdif.estimators.inference.partial_credit.selection import DifSearch
from promdif.estimators.solvers.constrained import ConstrainedFit
from promdif.estimators.solvers.stepwise import SearchState, search_stepwise


def eliminate_backward(search: DifSearch, candidates: list[DifPair]) -> ConstrainedFit:
    """Free the `candidates`, which come most significant first; then fix the weakest in turn."""
    models = search.models
    freed: list[DifPair] = []
    for pair in candidates:
        if models.has_anchor([*freed, pair]):
            freed.append(pair)

    def select_removal(
        state: SearchState[DifPair, ConstrainedFit],
    ) -> tuple[DifPair, ConstrainedFit] | None:
        fit = state.model
        sizes = [models.build_columns(pair).shape[1] for pair in state.freed]
        blocks = np.split(np.eye(fit.parameters.size)[models.n_base :], np.cumsum(sizes)[:-1])
        contrasts = dict(zip(state.freed, blocks, strict=True))
        tests = {pair: compute_wald_test(fit, rows) for pair, rows in contrasts.items()}
        small = [pair for pair, rows in contrasts.items() if not search.is_large(fit, rows)]
        weakest = max(small or tests, key=lambda pair: tests[pair].log_p)
        if search.record_test(5, "elimination", weakest, tests[weakest], len(tests)) and not small:
            return None
        remaining = {pair: EACH_STEP for pair in state.freed if pair != weakest}
        return weakest, models.fit_pairs(remaining, fit)

    start = models.fit_pairs(dict.fromkeys(freed, EACH_STEP), models.invariant)
    final = search_stepwise(start, freed=freed, select_removal=select_removal)
    search.freed = {pair: search.select_form(pair, final.model) for pair in final.freed}
    return models.fit_pairs(search.freed, final.model)
