"""ROSALI's longitudinal models, as designs over the two-occasion likelihood.

Free parameters are, in order: each step's easiness, the trait's three, the groups' effects, their
DIF at baseline, the time effect, any group × time interaction, and then the shifts.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from promdif.estimators.data.pair_counts import PairCounts
from promdif.estimators.data.support import (
    SEPARATION_RIDGE,
    WHOLE_ITEM,
    build_step_basis,
    get_supported_forms,
)
from promdif.estimators.errors import NotEstimable
from promdif.estimators.likelihood.partial_credit.bivariate_trait import BivariateTrait
from promdif.estimators.likelihood.partial_credit.longitudinal import LongitudinalLikelihood
from promdif.estimators.solvers.constrained import (
    ConstrainedFit,
    fit_constrained,
    refit_constrained,
)
from promdif.estimators.types import Floats

_BOTH, _AFTER = np.array([1.0, 1.0]), np.array([0.0, 1.0])
# On the log scale, a trait SD that tends to 0 stops below this.
_MIN_TRAIT_SD = 0.02


class Recalibration(NamedTuple):
    """A change of an item's thresholds, in one group or (None) in all alike."""

    item: int
    group: int | None
    form: int


class ShiftModels:
    """`baseline_dif` maps an item to the form of its DIF between groups, at both occasions."""

    def __init__(self, counts: PairCounts, baseline_dif: Mapping[int, int]) -> None:
        self.steps, self.n_groups = counts.steps, len(counts.totals)
        self.likelihood = LongitudinalLikelihood(counts)
        cells = get_supported_forms(self.steps, counts.totals)
        if not cells.any(axis=2).all():
            raise NotEstimable("at one occasion a whole group has no answers, or only extreme ones")
        self.support = cells.min(axis=(0, 1))
        others = range(1, self.n_groups)
        easiness = self._expand_columns(None, _BOTH, np.eye(self.steps.size))
        dif = [
            self._expand_columns(
                group,
                _BOTH,
                self._build_item_basis(item, min(form, cells[[0, group], 0, item].min())),
            )
            for item, form in baseline_dif.items()
            for group in others
        ]
        trait = np.eye(len(easiness))[:, -3:]
        level = np.ones((self.steps.size, 1))
        groups = [self._expand_columns(group, _BOTH, level) for group in others]
        self._at_baseline = np.hstack([easiness, trait, *groups, *dif])
        self._changes = np.hstack([self._expand_columns(g, _AFTER, level) for g in (None, *others)])
        self.first_group_effect, self.time_effect = self.steps.size + 3, self._at_baseline.shape[1]

    @cached_property
    def without_shift(self) -> ConstrainedFit:
        """Model 2."""
        fit = fit_constrained(
            self.likelihood, self.build_design(()), "the PCM without response shift"
        )
        if BivariateTrait.unpack_parameters(fit.evaluation.parameters).sds.min() < _MIN_TRAIT_SD:
            raise NotEstimable("at one occasion the items share no trait")
        return fit

    def fit_saturated(self) -> ConstrainedFit:
        """Model 1, whose shifts absorb the time effect and the interaction."""
        shifts = [
            self.build_columns(Recalibration(item, group, max(self.support[item], WHOLE_ITEM)))
            for item in np.flatnonzero(self.steps.per_item).tolist()
            for group in range(self.n_groups)
        ]
        design = np.hstack([self._at_baseline, *shifts])
        ridge = SEPARATION_RIDGE * (np.arange(design.shape[1]) >= self.time_effect)
        name = "the PCM in which every item shifts"
        return refit_constrained(
            self.likelihood, design, self.without_shift.evaluation, name, ridge
        )

    def build_design(self, shifts: Sequence[Recalibration], interaction: bool = True) -> Floats:
        """The design (full parameters, free parameters), with `shifts` in the last columns."""
        changes = self._changes if interaction else self._changes[:, :1]
        return np.hstack([self._at_baseline, changes, *map(self.build_columns, shifts)])

    def fit_design(self, design: Floats, warm_start: ConstrainedFit) -> ConstrainedFit:
        """Shifts can change the trait's spread enough to need another grid."""
        name = "the PCM with response shift"
        fit = refit_constrained(self.likelihood, design, warm_start.evaluation, name)
        refined = self.likelihood.refine_grid(fit.evaluation.parameters)
        return refit_constrained(self.likelihood, design, fit.evaluation, name) if refined else fit

    def build_columns(self, shift: Recalibration) -> Floats:
        """The design columns of `shift`."""
        return self._expand_columns(
            shift.group, _AFTER, self._build_item_basis(shift.item, shift.form)
        )

    def _build_item_basis(self, item: int, form: int) -> Floats:
        basis = build_step_basis(self.steps.per_item[item], form)
        on_steps = np.zeros((self.steps.size, basis.shape[1]))
        on_steps[self.steps.get_slice(item)] = basis
        return on_steps

    def _expand_columns(self, group: int | None, occasions: Floats, on_steps: Floats) -> Floats:
        groups = np.ones(self.n_groups) if group is None else np.eye(self.n_groups)[group]
        cells = np.outer(groups, occasions).reshape(-1, 1)
        return np.vstack([np.kron(cells, on_steps), np.zeros((3, on_steps.shape[1]))])
