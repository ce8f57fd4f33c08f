"""Part 2 of ROSALI: which items shift, in whom, and in what form."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from promdif.estimators.data.support import EACH_STEP, WHOLE_ITEM
from promdif.estimators.inference.hypothesis_tests import (
    compute_likelihood_ratio_test,
    compute_wald_test,
)
from promdif.estimators.inference.partial_credit.selection import (
    FittedCandidate,
    select_most_significant,
)
from promdif.estimators.methods.rosali_response_shift.models import Recalibration, ShiftModels
from promdif.estimators.solvers.chi_square import ChiSquareTest
from promdif.estimators.solvers.constrained import ConstrainedFit
from promdif.estimators.solvers.stepwise import SearchState, has_enough_anchors, search_stepwise
from promdif.estimators.types import Floats


class ShiftTestRow(NamedTuple):
    """A row of `rosali_shift_tests`, without its sequence number."""

    part: int
    test: str
    item: str | None
    level: str | None
    statistic: float
    df: int
    p_value: float
    alpha: float
    significant: bool


@dataclass
class ShiftSearch:
    """`tests` are rows of `rosali_shift_tests`. `levels` name the groups; (None,) without any."""

    models: ShiftModels
    levels: tuple[str | None, ...]
    alpha: float
    min_effect: float
    tests: list[ShiftTestRow] = field(default_factory=list)
    found: list[Recalibration] = field(default_factory=list)
    anchors_exhausted: bool = False

    def run_steps(self, anchors: Collection[str]) -> ConstrainedFit:
        """Steps 1 to 5, on the items that are not `anchors`. Returns model 4, with interaction."""
        models, fit = self.models, self.models.without_shift
        examined = np.flatnonzero(models.support).tolist()
        in_each_group = {item: self._build_group_columns(item) for item in examined}
        df = sum(columns.shape[1] for columns in in_each_group.values()) - models.n_groups
        overall = compute_likelihood_ratio_test(fit, models.fit_saturated(), df)
        if not self.record_test("overall", overall):
            return fit
        candidates = [item for item in examined if models.steps.items[item] not in anchors]
        # With two items and no anchor, the shifted item is not identified.
        item_count = len(examined) if len(examined) > 2 or candidates != examined else 0

        def select_addition(
            state: SearchState[int, ConstrainedFit],
        ) -> tuple[int, ConstrainedFit] | None:
            columns = {item: in_each_group[item] for item in state.candidates}
            best = select_most_significant(state.model, columns, models.fit_design, self.min_effect)
            if not (
                best and self.record_test("selection", best.test, best.key, None, len(columns))
            ):
                return None
            self.anchors_exhausted = not has_enough_anchors(len(state.freed) + 1, item_count)
            if self.anchors_exhausted or not (shifts := self._classify_shift(best)):
                return None
            self.found += shifts
            return best.key, models.fit_design(models.build_design(self.found), best.fit)

        return search_stepwise(fit, candidates, select_addition=select_addition).model

    def record_test(
        self,
        name: str,
        test: ChiSquareTest,
        item: int | None = None,
        group: int | None = None,
        divisor: int = 1,
    ) -> bool:
        """Record a test at the level alpha / divisor, and say whether it is significant."""
        item_name = None if item is None else self.models.steps.items[item]
        level = None if group is None else self.levels[group]
        p_value, alpha = test.p_value, self.alpha / divisor
        significant = p_value < alpha
        self.tests.append(
            ShiftTestRow(
                2, name, item_name, level, test.statistic, test.df, p_value, alpha, significant
            )
        )
        return significant

    def _build_group_columns(self, item: int) -> Floats:
        models = self.models
        shifts = [Recalibration(item, g, models.support[item]) for g in range(models.n_groups)]
        return np.hstack(list(map(models.build_columns, shifts)))

    def _classify_shift(self, best: FittedCandidate[int]) -> list[Recalibration]:
        """Step 5: common or differential, and then uniform or not."""
        models, item, fit = self.models, best.key, best.fit
        by_group = best.contrasts.reshape(models.n_groups, -1, fit.parameters.size)
        if models.n_groups == 1:
            return [self._select_form(fit, by_group[0], item, None)]
        if self.record_test(
            "differential", compute_wald_test(fit, np.vstack(by_group[1:] - by_group[0])), item
        ):
            return [
                self._select_form(fit, contrasts, item, group)
                for group, contrasts in enumerate(by_group)
                if self.record_test(
                    "in group", compute_wald_test(fit, contrasts), item, group, models.n_groups
                )
            ]
        common = Recalibration(item, None, models.support[item])
        fit = models.fit_design(models.build_design([*self.found, common]), fit)
        return [
            self._select_form(fit, np.eye(fit.parameters.size)[-by_group.shape[1] :], item, None)
        ]

    def _select_form(
        self, fit: ConstrainedFit, shift: Floats, item: int, group: int | None
    ) -> Recalibration:
        unequal = np.diff(shift, axis=0)
        by_step = len(unequal) and self.record_test(
            "form", compute_wald_test(fit, unequal), item, group
        )
        return Recalibration(item, group, EACH_STEP if by_step else WHOLE_ITEM)
