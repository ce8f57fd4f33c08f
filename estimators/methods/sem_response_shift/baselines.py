"""Stage 2, steps 1 and 2: the measurement model, and the model of no response shift."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import chain, combinations
from typing import Literal

import numpy as np

from promdif.estimators.errors import NotConverged, NotEstimable
from promdif.estimators.inference.dif_effects import ALPHA
from promdif.estimators.inference.fit_indices import ApproximateFit
from promdif.estimators.methods.sem_response_shift.model import (
    Parameter,
    Part,
    ShiftModel,
    create_residual_covariance,
)
from promdif.estimators.methods.sem_response_shift.solution import Solution, fit_shift_model
from promdif.estimators.methods.sem_response_shift.underlying import Underlying
from promdif.estimators.solvers.least_squares import Estimator, compute_difference_test
from promdif.estimators.solvers.principal_axes import compute_principal_loadings
from promdif.estimators.solvers.stepwise import SearchState, search_stepwise
from promdif.estimators.types import Bools

EstimatorChoice = Literal["auto", "wls", "wlsmv"]
ItemPair = tuple[int, int]

_CLOSE_RMSEA = 0.05
# Full WLS inverts Γ. With fewer people than this for each moment, its tests reject too often.
_PEOPLE_PER_MOMENT = 50
# Where the model is only approximate, WLS can miss every correlation on the same side, and so
# bias true change, while its RMSEA still looks good.
_WLS_SRMR = 0.08


@dataclass(frozen=True)
class Structure:
    """What all of a scale's models share. `related` pairs covary within each occasion."""

    equal_loadings: bool = False
    same_item_covariances: bool = True
    related: tuple[ItemPair, ...] = ()

    def list_loadings(self, part: Part, n_items: int) -> list[Parameter]:
        """One parameter of `part` for each item, or one for all under `equal_loadings`."""
        if self.equal_loadings:
            return [Parameter(part, tuple(range(n_items)))]
        return _list_parameters(part, np.ones(n_items, dtype=bool))

    def list_parameters(self, data: Underlying) -> list[Parameter]:
        """The free parameters that the measurement and no-shift models share."""
        n_items = data.n_items
        # A correlation that the data could not give has no residual to explain.
        known = np.isfinite(data.moments.values[data.threshold_means.size :])
        both_occasions = [
            create_residual_covariance(j, n_items + j, n_items) for j in range(n_items)
        ]
        return [
            *self.list_loadings(Part.LOADING, n_items),
            *_list_parameters(Part.THRESHOLD_MEAN, np.isfinite(data.threshold_means[:2]).ravel()),
            Parameter(Part.FACTOR_COVARIANCE),
            *(
                pair
                for pair in both_occasions
                if self.same_item_covariances and known[pair.indexes]
            ),
            *(
                covariance
                for pair in self.related
                for covariance in _list_pair_covariances(pair, n_items)
            ),
        ]


@dataclass(frozen=True, repr=False)
class Baselines:
    """The two models that the search compares first."""

    structure: Structure
    measurement: Solution
    no_shift: Solution


def choose_baselines(data: Underlying, estimator: EstimatorChoice) -> tuple[Baselines, str]:
    """The models by WLS where that can be trusted, and a clause that says which was used."""
    if estimator != "auto":
        return _fit_baselines(data, estimator), f"fitted by {estimator.upper()}"
    reason = "the sample is too small for WLS"
    if data.moments.n >= _PEOPLE_PER_MOMENT * np.isfinite(data.moments.values).sum():
        try:
            baselines = _fit_baselines(data, "wls")
        except (NotConverged, NotEstimable):
            reason = "WLS found no solution"
        else:
            if (srmr := baselines.measurement.srmr) <= _WLS_SRMR:
                return baselines, "fitted by WLS"
            reason = f"WLS does not reproduce the correlations (SRMR {srmr:.2f})"
    return _fit_baselines(data, "wlsmv"), f"fitted by WLSMV, because {reason}"


def _fit_baselines(data: Underlying, estimator: Estimator) -> Baselines:
    """Two items need one more constraint; of the paper's two, the better-fitting is kept.

    They are compared without response shift, so that a shift is no artefact of the choice.
    """
    structures = [Structure()]
    if data.n_items == 2:
        structures = [Structure(same_item_covariances=False)]
        if data.binary[0] == data.binary[1] and not data.unlinked.any():
            structures.append(Structure(equal_loadings=True))
    fitted = []
    for structure in structures:
        structure, measurement = _add_related_pairs(structure, data, estimator)
        fitted.append(Baselines(structure, measurement, fit_no_shift(structure, data, estimator)))
    solved = [one for one in fitted if one.measurement.fit.solved and one.no_shift.fit.solved]
    if not solved:
        raise NotConverged(
            "no one-factor model could be fitted; the items may have too little in common"
        )
    return max(solved, key=lambda one: (one.no_shift.usable, _score_fit(one.no_shift)))


def fit_no_shift(structure: Structure, data: Underlying, estimator: Estimator) -> Solution:
    """Equal loadings, intercepts and residual variances, for every item with a common scale.

    Skew distorts all later polychorics alike, so residual variances may then grow or shrink as one.
    """
    free = (
        *structure.list_parameters(data),
        *_list_parameters(Part.LOADING_CHANGE, data.unlinked),
        *(Parameter(Part.MEAN_CHANGE), Parameter(Part.VARIANCE_CHANGE)),
        *[Parameter(Part.RESIDUAL_GROWTH)] * data.skewed,
    )
    model = ShiftModel(free, data.unlinked)
    return fit_shift_model(model, _compute_start_values(free, data), data.moments, estimator)


def _fit_measurement(structure: Structure, data: Underlying, estimator: Estimator) -> Solution:
    """No constraint across occasions; the factor has mean 0 and variance 1 at both."""
    standardised = data.binary | data.unlinked
    free = (
        *structure.list_parameters(data),
        *structure.list_loadings(Part.LOADING_CHANGE, data.n_items),
        *_list_parameters(Part.INTERCEPT_CHANGE, ~data.unlinked),
        *_list_parameters(Part.RESIDUAL_CHANGE, ~standardised),
    )
    model = ShiftModel(free, standardised)
    return fit_shift_model(model, _compute_start_values(free, data), data.moments, estimator)


def _add_related_pairs(
    structure: Structure, data: Underlying, estimator: Estimator
) -> tuple[Structure, Solution]:
    """While the fit is not close, let the pair that helps most covary beyond the factor."""
    n_items, start = data.n_items, _fit_measurement(structure, data, estimator)
    pairs = list(combinations(range(n_items), 2))

    def select_addition(state: SearchState[ItemPair, Solution]) -> tuple[ItemPair, Solution] | None:
        current = state.model
        if len(state.freed) >= (n_items - 2) // 2 or not current.fit.solved:
            return None
        if ApproximateFit.from_fit(current.fit).rmsea <= _CLOSE_RMSEA:
            return None
        covariances = [_list_pair_covariances(pair, n_items) for pair in state.candidates]
        jacobian = current.compute_jacobian(list(chain(*covariances)))
        indices, changes = current.fit.compute_modification_indices(jacobian)
        best = np.argmax((indices * (changes > 0)).reshape(-1, 2).sum(axis=1))
        trial = current.refit_model(current.model.free_parameters(*covariances[best]))
        if not trial.usable:
            return None
        p_value = compute_difference_test(current.fit, trial.fit).p_value
        return None if p_value >= ALPHA / len(pairs) else (state.candidates[best], trial)

    state = search_stepwise(start, pairs, select_addition=select_addition)
    return replace(structure, related=tuple(state.freed)), state.model


def _compute_start_values(free: Iterable[Parameter], data: Underlying) -> dict[Parameter, float]:
    n_items, correlations = data.n_items, np.nan_to_num(data.correlations)
    within = (correlations[:n_items, :n_items] + correlations[n_items:, n_items:]) / 2
    loadings = compute_principal_loadings(within, 1)[:, 0]
    stability = (
        loadings @ correlations[:n_items, n_items:] @ loadings / (loadings @ within @ loadings)
    )
    linked, sds = ~data.unlinked, data.sds_after
    parts = {
        Part.LOADING: loadings,
        Part.THRESHOLD_MEAN: data.threshold_means[:2].ravel(),
        Part.FACTOR_COVARIANCE: np.array([stability]),
        Part.MEAN_CHANGE: np.linalg.lstsq(loadings[linked, None], data.change[linked])[0],
        Part.VARIANCE_CHANGE: np.array([np.median(sds) ** 2 - 1]),
    }
    return {p: float(parts[p.part][p.indexes[0]]) for p in free if p.part in parts}


def _score_fit(solution: Solution) -> float:
    """χ² for each degree of freedom, negated; a p-value would underflow."""
    return -solution.fit.chisq / max(solution.fit.df, 1)


def _list_parameters(part: Part, items: Bools) -> list[Parameter]:
    return [Parameter(part, (int(item),)) for item in np.flatnonzero(items)]


def _list_pair_covariances(pair: ItemPair, n_items: int) -> list[Parameter]:
    return [create_residual_covariance(pair[0] + at, pair[1] + at, n_items) for at in (0, n_items)]
