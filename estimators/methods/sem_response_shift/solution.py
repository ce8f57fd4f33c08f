"""A fitted stage 2 model, read as loadings, variances and shifts."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from promdif.estimators.inference.dif_effects import Z_95
from promdif.estimators.inference.fit_indices import compute_srmr
from promdif.estimators.inference.shift_effects import (
    NON_UNIFORM,
    RECONCEPTUALISATION,
    REPRIORITISATION,
    UNIFORM,
    Shift,
)
from promdif.estimators.item_models.cumulative import LOGITS_PER_PROBIT
from promdif.estimators.methods.sem_response_shift.model import Parameter, Part, ShiftModel
from promdif.estimators.solvers.least_squares import Estimator, SemFit, fit_least_squares
from promdif.estimators.solvers.moments import Moments
from promdif.estimators.types import Floats

# An item with a smaller standardised loading no longer indicates the factor.
_MIN_LOADING = 0.2
# With loadings near 1, sampling error alone puts a residual variance this far from 0.
_VARIANCE_TOLERANCE = 0.1


@dataclass(frozen=True, repr=False)
class Solution:
    """A model and its fit to `moments`."""

    model: ShiftModel
    fit: SemFit
    moments: Moments
    estimator: Estimator

    @property
    def estimates(self) -> dict[Parameter, float]:
        return dict(zip(self.model.free, self.fit.parameters, strict=True))

    def refit_model(self, model: ShiftModel) -> "Solution":
        """Another model of the same moments, started from this one."""
        return fit_shift_model(model, self.estimates, self.moments, self.estimator)

    def get_values(self, part: Part) -> Floats:
        """The estimates of every element of `part`; 0 where fixed."""
        return self.model.evaluate_part(part, self.fit.parameters).value

    def compute_se(self, combination: Floats) -> float:
        """The standard error of a linear `combination` (free parameters,)."""
        return float(np.sqrt(combination @ self.fit.covariance @ combination))

    @property
    def mean_change(self) -> float:
        return float(self.get_values(Part.MEAN_CHANGE)[0])

    @property
    def factor_variance(self) -> float:
        """Afterwards; before, it is 1."""
        return 1 + float(self.get_values(Part.VARIANCE_CHANGE)[0])

    @property
    def factor_covariance(self) -> float:
        return float(self.get_values(Part.FACTOR_COVARIANCE)[0])

    @property
    def loadings(self) -> Floats:
        """(occasions, items)."""
        before = self.get_values(Part.LOADING)
        return np.array([before, before + self.get_values(Part.LOADING_CHANGE)])

    @property
    def residual_variances(self) -> Floats:
        """(occasions, items)."""
        before, after = self.loadings**2
        changed = (1 - before) * (1 + self.get_values(Part.RESIDUAL_GROWTH))
        changed += self.get_values(Part.RESIDUAL_CHANGE)
        remainder = 1 - after * self.factor_variance
        return np.array([1 - before, np.where(self.model.standardised, remainder, changed)])

    @property
    def variances_after(self) -> Floats:
        return np.asarray(self.loadings[1] ** 2 * self.factor_variance + self.residual_variances[1])

    @property
    def srmr(self) -> float:
        n_items = self.model.standardised.size
        return compute_srmr((self.moments.values - self.fit.implied)[4 * n_items :], 2 * n_items)

    @property
    def admissible(self) -> bool:
        return self.usable and bool((self.residual_variances > 0).all())

    @property
    def usable(self) -> bool:
        """Solved, and admissible but for a residual variance slightly below 0."""
        proper = self.factor_covariance**2 < self.factor_variance
        return bool(
            self.fit.solved and proper and (self.residual_variances > -_VARIANCE_TOLERANCE).all()
        )

    @property
    def residual_sds(self) -> Floats:
        return _compute_floored_sds(self.residual_variances)

    def compute_jacobian(self, candidates: list[Parameter]) -> Floats:
        """The Jacobian in parameters that are now fixed."""
        padded = np.append(self.fit.parameters, np.zeros(len(candidates)))
        return self.model.free_parameters(*candidates)(padded)[1][:, self.fit.parameters.size :]

    def describe_shift(self, parameter: Parameter, items: tuple[str, ...]) -> Shift:
        """A freed change, with its size in log odds, in a usable solution."""
        part, (item,) = parameter
        se = self.compute_se(self.model.evaluate_part(part, self.fit.parameters).slope[item])
        kind, sign = (NON_UNIFORM, -1) if part is Part.RESIDUAL_CHANGE else (UNIFORM, 1)
        if part is Part.LOADING_CHANGE:
            kind = RECONCEPTUALISATION if self._has_pattern_change(item) else REPRIORITISATION
            sign = np.sign(self.loadings[:, item].sum())
        estimate, logits = sign * self.estimates[parameter], self.compute_logit_scale(parameter)
        return Shift(items[item], kind, estimate, se, estimate * logits, se * logits, True)

    def compute_logit_scale(self, parameter: Parameter) -> float:
        """What a change of an intercept, loading or residual variance is worth in log odds."""
        part, (item,) = parameter
        if part is not Part.RESIDUAL_CHANGE:
            return float(LOGITS_PER_PROBIT / self.residual_sds[:, item].mean())
        # The probit slope is λ/√θ, and 1/√a − 1/√b = (b − a) / (√a √b (√a + √b)).
        change = self.get_values(part)[item]
        sds = _compute_floored_sds(self.residual_variances[1, item] - np.array([change, 0]))
        return float(LOGITS_PER_PROBIT * abs(self.loadings[0, item]) / (sds.prod() * sds.sum()))

    def _has_pattern_change(self, item: int) -> bool:
        """Whether the item indicates the factor at only one occasion, or turns against it."""
        before = self.model.evaluate_part(Part.LOADING, self.fit.parameters).slope[item]
        after = (
            before + self.model.evaluate_part(Part.LOADING_CHANGE, self.fit.parameters).slope[item]
        )
        loadings = self.loadings[:, item]
        standardised = loadings * np.sqrt([1, self.factor_variance / self.variances_after[item]])
        significant = abs(loadings) > Z_95 * np.array(
            [self.compute_se(before), self.compute_se(after)]
        )
        directions = np.sign(loadings) * (significant & (abs(standardised) > _MIN_LOADING))
        return bool(directions[0] != directions[1])


def _compute_floored_sds(variances: Floats) -> Floats:
    """What turns a shift into probits; a variance near 0 would magnify any shift."""
    return np.asarray(np.sqrt(np.maximum(variances, _VARIANCE_TOLERANCE)))


def fit_shift_model(
    model: ShiftModel, start: Mapping[Parameter, float], moments: Moments, estimator: Estimator
) -> Solution:
    """Parameters that `start` lacks start at 0."""
    values = np.array([start.get(parameter, 0.0) for parameter in model.free])
    fit = fit_least_squares(model, values, moments, estimator)
    return Solution(model, fit, moments, estimator)
