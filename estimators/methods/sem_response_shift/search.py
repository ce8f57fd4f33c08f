"""Stage 2, step 3: release the constraint that helps most, until none does."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from promdif.estimators.inference.dif_effects import ALPHA
from promdif.estimators.inference.shift_effects import Shift
from promdif.estimators.methods.sem_response_shift.baselines import Baselines
from promdif.estimators.methods.sem_response_shift.model import Parameter, Part
from promdif.estimators.methods.sem_response_shift.solution import Solution
from promdif.estimators.methods.sem_response_shift.underlying import Underlying
from promdif.estimators.solvers.least_squares import compute_difference_test
from promdif.estimators.solvers.stepwise import SearchState, Step, search_stepwise

# Modification indices only shortlist: when the misfit is large they can rank wrongly. A
# candidate is refitted if they predict this share of the χ² and of the size that it needs.
_MAX_REFITS = 3
_MARGIN = 0.75
# In log odds. At registry size smaller shifts are significant, and would use up the anchors.
_MIN_SIZE = 0.1

_State = SearchState[Parameter, Solution]


@dataclass(frozen=True, repr=False)
class ShiftSearch:
    """`shifted_items` are those whose shifts bear on true change.

    `anchor_limited` means that a further shift was significant, but had to stay fixed.
    """

    steps: tuple[Step[Parameter, Solution], ...]
    final: Solution
    shifts: tuple[Shift, ...]
    shifted_items: set[int]
    anchor_limited: bool


def list_candidate_shifts(baselines: Baselines, data: Underlying) -> list[Parameter]:
    """A binary item's two moments cannot tell a loading's change from recalibration."""
    return [
        Parameter(part, (int(item),))
        for item in np.flatnonzero(~data.unlinked)
        for part in (Part.INTERCEPT_CHANGE, Part.LOADING_CHANGE, Part.RESIDUAL_CHANGE)
        if part is not Part.LOADING_CHANGE
        or not (data.binary[item] or baselines.structure.equal_loadings)
    ]


def search_shifts(
    baselines: Baselines, data: Underlying, items: tuple[str, ...], anchors: set[int]
) -> ShiftSearch:
    """The search starts only if the no-shift model fits worse than the measurement model."""
    current = baselines.no_shift
    if not compute_difference_test(current.fit, baselines.measurement.fit).p_value < ALPHA:
        return ShiftSearch((), current, (), set(), anchor_limited=False)
    candidates = list_candidate_shifts(baselines, data)
    critical = float(special.chdtri(1, ALPHA / len(candidates)))
    candidates = [shift for shift in candidates if shift.indexes[0] not in anchors]

    def select_addition(state: _State) -> tuple[Parameter, Solution] | None:
        allowed = [s for s in state.candidates if _keeps_enough_anchors([*state.freed, s], data)]
        return _select_release(state.model, allowed, critical, items)

    def select_removal(state: _State) -> tuple[Parameter, Solution] | None:
        return _select_superseded(state.model, state.freed[:-1], critical, items)

    state = search_stepwise(
        current, candidates, select_addition=select_addition, select_removal=select_removal
    )
    final, freed = state.model, state.freed
    blocked = [s for s in state.candidates if not _keeps_enough_anchors([*freed, s], data)]
    anchor_limited = _select_release(final, blocked, critical, items) is not None
    shifts = tuple(final.describe_shift(shift, items) for shift in freed)
    shifted_items = _find_shifted_items(freed, data)
    return ShiftSearch(tuple(state.steps), final, shifts, shifted_items, anchor_limited)


def _find_shifted_items(shifts: list[Parameter], data: Underlying) -> set[int]:
    """A residual variance does not bear on true change, unless it sets a binary item's scale."""
    return {j for part, (j,) in shifts if part is not Part.RESIDUAL_CHANGE or data.binary[j]}


def _keeps_enough_anchors(shifts: list[Parameter], data: Underlying) -> bool:
    """Whether half of the items, rounded down, and two of three, still carry the change."""
    n_anchors = data.n_items - data.unlinked.sum() - len(_find_shifted_items(shifts, data))
    return bool(n_anchors >= max(data.n_items // 2, min(data.n_items - 1, 2)))


def _select_release(
    current: Solution, candidates: list[Parameter], critical: float, items: tuple[str, ...]
) -> tuple[Parameter, Solution] | None:
    if not candidates:
        return None
    indices, changes = current.fit.compute_modification_indices(
        current.compute_jacobian(candidates)
    )
    found: list[tuple[float, Parameter, Solution]] = []
    for index in np.argsort(-indices, kind="stable"):
        if len(found) == _MAX_REFITS or indices[index] < critical * _MARGIN:
            break
        shift = candidates[index]
        if abs(changes[index]) * current.compute_logit_scale(shift) < _MIN_SIZE * _MARGIN:
            continue
        trial = current.refit_model(current.model.free_parameters(shift))
        if trial.usable:
            gain = compute_difference_test(current.fit, trial.fit).statistic
            if gain > critical and abs(trial.describe_shift(shift, items).size) >= _MIN_SIZE:
                found.append((gain, shift, trial))
    return max(found, key=lambda release: release[0])[1:] if found else None


def _select_superseded(
    current: Solution, freed: list[Parameter], critical: float, items: tuple[str, ...]
) -> tuple[Parameter, Solution] | None:
    """The weakest earlier shift that is no longer significant, or no longer of any size."""
    shifts = {parameter: current.describe_shift(parameter, items) for parameter in freed}
    wald = {parameter: (shift.estimate / shift.se) ** 2 for parameter, shift in shifts.items()}
    for parameter in sorted(freed, key=wald.__getitem__):
        negligible = abs(shifts[parameter].size) < _MIN_SIZE
        if negligible or wald[parameter] < critical:
            trial = current.refit_model(current.model.fix_parameter(parameter))
            if trial.usable:
                gain = compute_difference_test(trial.fit, current.fit).statistic
                if negligible or gain <= critical:
                    return parameter, trial
    return None
