"""A longitudinal fit's shifts, true change, and effects on the trait."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from promdif.estimators.data.support import EACH_STEP, build_step_basis
from promdif.estimators.inference.partial_credit.effect_sizes import (
    compute_shift_sizes,
    compute_step_covariances,
)
from promdif.estimators.inference.shift_effects import NON_UNIFORM, UNIFORM, Shift, TrueChange
from promdif.estimators.item_models.partial_credit import (
    compute_category_probabilities,
    cumulate_thresholds,
)
from promdif.estimators.likelihood.partial_credit.bivariate_trait import BivariateTrait
from promdif.estimators.likelihood.quadrature import build_trait_grid
from promdif.estimators.methods.rosali_response_shift.models import Recalibration, ShiftModels
from promdif.estimators.solvers.constrained import ConstrainedFit
from promdif.estimators.types import Floats


class TraitEffectRow(NamedTuple):
    """A row of `rosali_shift_effects`. `estimate_in_sds` is in baseline SDs."""

    effect: str
    level: str | None
    reference: str | None
    estimate: float
    se: float
    estimate_in_sds: float
    adjusted: bool


@dataclass(frozen=True)
class ShiftFit:
    """A fit of `models.build_design(shifts, interaction)`, with the groups' names and shares."""

    models: ShiftModels
    fit: ConstrainedFit
    interaction: bool
    levels: tuple[str | None, ...]
    shares: Floats

    @property
    def trait(self) -> BivariateTrait:
        return BivariateTrait.unpack_parameters(self.fit.evaluation.parameters)

    @property
    def easiness(self) -> Floats:
        """(groups, occasions, steps)."""
        return self.fit.evaluation.parameters[:-3].reshape(-1, 2, self.models.steps.size)

    def compute_shifts(self, found: Sequence[Recalibration]) -> list[Shift]:
        """The `response_shift` rows of `found`, the shifts in this fit's design."""
        steps, identity = self.models.steps, np.eye(self.fit.parameters.size)
        first = self.models.time_effect + (self.models.n_groups if self.interaction else 1)
        rows = []
        for item, group, form in found:
            basis = build_step_basis(steps.per_item[item], form)
            shift, covariance = self.fit.estimate_contrasts(
                basis @ identity[first : first + basis.shape[1]]
            )
            first += basis.shape[1]
            weights = self._get_group_weights(group)
            change = weights @ self._build_change_contrasts() @ self.fit.parameters
            # Both occasions' people, pooled.
            sd = np.sqrt((self.trait.sds**2).mean() + change**2 / 4)
            within = compute_step_covariances(steps, weights @ self.easiness.mean(axis=1), sd)[item]
            labels = (steps.items[item], NON_UNIFORM if form == EACH_STEP else UNIFORM)
            level = None if group is None else self.levels[group]
            rows += [
                Shift(*labels, row.estimate, row.se, row.size, row.size_se, True, row.step, level)
                for row in compute_shift_sizes(within, shift, covariance, form == EACH_STEP)
            ]
        return rows

    def compute_true_change(
        self, group: int | None, points: Floats, observed: float, adjusted: bool
    ) -> TrueChange:
        """Of one `group`, or overall if it is None. `points` is (items, categories)."""
        weights, changes = (
            self._get_group_weights(group),
            self._build_change_contrasts() @ self.fit.parameters,
        )
        estimate, se = self._standardise_contrast(weights @ self._build_change_contrasts())
        before, after = self.trait.sds
        gains = [
            self._compute_expected_total(easiness + change, after, points)
            - self._compute_expected_total(easiness, before, points)
            for easiness, change in zip(self.easiness[:, 0], changes, strict=True)
        ]
        sizes = (float(weights @ changes) / self.trait.sd_of_change, float(weights @ gains))
        level = None if group is None else self.levels[group]
        return TrueChange(estimate, se, *sizes, observed, adjusted, level)

    def compute_trait_effects(self, adjusted: bool) -> Iterator[TraitEffectRow]:
        """The group, time and interaction effects, labelled with `adjusted`."""
        models, (reference, *others) = self.models, self.levels
        indexes = {("group", g): i for i, g in enumerate(others, models.first_group_effect)}
        indexes["time", reference if self.interaction else None] = models.time_effect
        if self.interaction:
            indexes |= {("interaction", g): i for i, g in enumerate(others, models.time_effect + 1)}
        for (effect, level), index in indexes.items():
            estimate, se = self.fit.parameters[index], self.fit.covariance[index, index] ** 0.5
            versus, in_sds = None if effect == "time" else reference, estimate / self.trait.sds[0]
            yield TraitEffectRow(effect, level, versus, estimate, se, in_sds, adjusted)

    def _get_group_weights(self, group: int | None) -> Floats:
        return self.shares if group is None else np.eye(self.shares.size)[group]

    def _build_change_contrasts(self) -> Floats:
        """Each group's mean change, as a combination of the parameters."""
        changes = np.zeros((self.models.n_groups, self.fit.parameters.size))
        changes[:, self.models.time_effect] = 1
        if self.interaction:
            others = np.arange(1, self.models.n_groups)
            changes[others, self.models.time_effect + others] = 1
        return changes

    def _standardise_contrast(self, contrast: Floats) -> tuple[float, float]:
        """By the delta method, since the SD is estimated too."""
        gradient = contrast / self.trait.sds[0]
        estimate = float(gradient @ self.fit.parameters)
        gradient -= estimate * self.fit.design[-3]
        return estimate, float(np.sqrt(gradient @ self.fit.covariance @ gradient))

    def _compute_expected_total(self, easiness: Floats, sd: float, points: Floats) -> float:
        cumulative = cumulate_thresholds(self.models.steps.pad_values(-easiness))
        grid = build_trait_grid(cumulative, sd)
        shares = compute_category_probabilities(cumulative, sd * grid.nodes)[0] @ grid.weights
        return float((shares * points).sum())
