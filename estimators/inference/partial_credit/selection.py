"""The forward selection that ROSALI-DIF and longitudinal ROSALI share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from promdif.estimators.data.support import EACH_STEP, WHOLE_ITEM
from promdif.estimators.errors import EstimationError
from promdif.estimators.inference.hypothesis_tests import (
    compute_score_test,
    compute_wald_test,
)
from promdif.estimators.inference.partial_credit.dif_models import DifModels, DifPair
from promdif.estimators.solvers.chi_square import ChiSquareTest
from promdif.estimators.solvers.constrained import ConstrainedFit
from promdif.estimators.solvers.stepwise import SearchState, search_stepwise
from promdif.estimators.types import Floats

Key = TypeVar("Key")

# Score and Wald tests rank candidates alike, so only those close to the best are fitted.
_SHORTLIST_SIZE = 3
_SHORTLIST_LOG_P_RATIO = 0.85


@dataclass(frozen=True)
class FittedCandidate(Generic[Key]):
    """`fit` has the candidate's parameters last; `contrasts` selects them."""

    key: Key
    fit: ConstrainedFit
    contrasts: Floats
    test: ChiSquareTest


def select_most_significant(
    current: ConstrainedFit,
    candidates: Mapping[Key, Floats],
    fit_design: Callable[[Floats, ConstrainedFit], ConstrainedFit],
    min_effect: float,
) -> FittedCandidate[Key] | None:
    """The candidate whose design columns, added to `current`, have the smallest Wald p-value.

    A candidate that would move no threshold by `min_effect` logits is skipped.
    """
    log_p = {
        key: score.test.log_p
        for key, columns in candidates.items()
        if (score := compute_score_test(current, columns))
        and np.abs(score.estimates).max() >= min_effect
    }
    fitted: list[FittedCandidate[Key]] = []
    for key in sorted(log_p, key=log_p.__getitem__):
        if len(fitted) == _SHORTLIST_SIZE:
            break
        if fitted and log_p[key] > _SHORTLIST_LOG_P_RATIO * log_p[fitted[0].key]:
            break
        try:
            fit = fit_design(np.hstack([current.design, candidates[key]]), current)
        except EstimationError:
            continue
        contrasts = np.eye(fit.parameters.size)[current.parameters.size :]
        fitted.append(FittedCandidate(key, fit, contrasts, compute_wald_test(fit, contrasts)))
    return min(fitted, key=lambda candidate: candidate.test.log_p, default=None)


class Decision(NamedTuple):
    """A row of `rosali_tests`, without its method and sequence number."""

    step: int
    test: str
    item: str | None
    covariate: str | None
    statistic: float
    df: int
    p_value: float
    alpha: float
    significant: bool


@dataclass
class DifSearch:
    """The `decisions` of a ROSALI-DIF search so far, and the form of each `freed` pair."""

    models: DifModels
    alpha: float
    min_effect: float
    decisions: list[Decision] = field(default_factory=list)
    freed: dict[DifPair, int] = field(default_factory=dict)

    def record_test(
        self, step: int, name: str, pair: DifPair | None, test: ChiSquareTest, divisor: int = 1
    ) -> bool:
        """Record `test` at the level alpha / `divisor`, and return whether it is significant."""
        item, covariate = (
            (self.models.steps.items[pair.item], pair.covariate) if pair else (None, None)
        )
        p_value, alpha = test.p_value, self.alpha / divisor
        self.decisions.append(
            Decision(
                step,
                name,
                item,
                covariate,
                test.statistic,
                test.df,
                p_value,
                alpha,
                p_value < alpha,
            )
        )
        return p_value < alpha

    def is_large(self, fit: ConstrainedFit, contrasts: Floats) -> bool:
        """Whether any of `contrasts` (rows, free parameters) reaches `min_effect`."""
        return bool(np.abs(contrasts @ fit.parameters).max() >= self.min_effect)

    def select_forward(self, candidates: list[DifPair]) -> ConstrainedFit:
        """Step 5: free the most significant pair repeatedly, with Bonferroni over those left."""
        models = self.models
        columns = {pair: models.build_columns(pair) for pair in candidates}

        def select_addition(
            state: SearchState[DifPair, ConstrainedFit],
        ) -> tuple[DifPair, ConstrainedFit] | None:
            allowed = {
                pair: columns[pair]
                for pair in state.candidates
                if models.has_anchor([*state.freed, pair])
            }
            best = select_most_significant(state.model, allowed, models.fit_design, self.min_effect)
            if not (best and self.record_test(5, "selection", best.key, best.test, len(allowed))):
                return None
            form = self.freed[best.key] = self.select_form(best.key, best.fit)
            return best.key, best.fit if form == EACH_STEP else models.fit_pairs(
                self.freed, best.fit
            )

        return search_stepwise(models.invariant, candidates, select_addition=select_addition).model

    def select_form(self, pair: DifPair, fit: ConstrainedFit) -> int:
        """Non-homogeneous if the pair's γ, free in `fit`, differ between steps."""
        unequal = [
            np.diff(fit.design[self.models.get_rows(term, pair.item)], axis=0)
            for term, form in self.models.get_forms(pair).items()
            if form == EACH_STEP
        ]
        if not sum(map(len, unequal)):
            return WHOLE_ITEM
        differ = self.record_test(5, "form", pair, compute_wald_test(fit, np.vstack(unequal)))
        return EACH_STEP if differ else WHOLE_ITEM
