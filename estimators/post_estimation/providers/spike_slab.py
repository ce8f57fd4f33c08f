"""The spike-and-slab posterior of each unit's item effects, under a Gaussian likelihood.

An effect is in the spike (state 0) or in one of the slabs. Given the states the posterior is
normal, and a change of one state is a rank-one update of it, so the effects are integrated out.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from promdif.estimators.types import Floats, Ints

_BURN_IN = 20


class Prior(NamedTuple):
    """The prior that all units share.

    Attributes:
        variances: (parameters, states).
        kinds: (parameters,), each one's row of `log_set_priors`; -1 if it has no slab.
        log_set_priors: (kinds, counts), the log prior of one particular set of effects in slabs.
    """

    variances: Floats
    kinds: Ints
    log_set_priors: Floats


class Normal(NamedTuple):
    """One unit's posterior given `states`; `counts` (kinds,) are the effects in slabs."""

    mean: Floats
    covariance: Floats
    states: Ints
    counts: Ints


@njit(cache=True, error_model="numpy")
def find_modes(precision: Floats, linear: Floats, prior: Prior) -> tuple[Floats, Floats, Ints]:
    """Each unit's posterior mean, covariance and states, at the most probable states found."""
    means, covariances = np.empty_like(linear), np.empty_like(precision)
    states = np.zeros(linear.shape, dtype=np.int64)
    for unit in range(len(linear)):
        mode = _find_mode(precision[unit], linear[unit], prior)
        means[unit], covariances[unit], states[unit] = mode.mean, mode.covariance, mode.states
    return means, covariances, states


@njit(cache=True, error_model="numpy")
def sample_effects(
    precision: Floats, linear: Floats, prior: Prior, draw_count: int, rng: np.random.Generator
) -> Floats:
    """Collapsed Gibbs draws (units, draws, parameters), started at each unit's mode."""
    unit_count, size = linear.shape
    draws, odds = np.empty((unit_count, draw_count, size)), np.empty(prior.variances.shape[1])
    for unit in range(unit_count):
        normal = _find_mode(precision[unit], linear[unit], prior)
        factor = np.linalg.cholesky(normal.covariance)
        for sweep in range(-_BURN_IN, draw_count):
            has_changed = False
            for index in range(size):
                if prior.kinds[index] < 0:
                    continue
                total = 0.0
                for state in range(odds.size):
                    total += math.exp(min(_compute_log_odds(normal, prior, index, state), 500.0))
                    odds[state] = total
                state = int(np.searchsorted(odds, rng.random() * total))
                if state != normal.states[index]:
                    _set_state(normal, prior, index, state)
                    has_changed = True
            if has_changed:
                factor = np.linalg.cholesky(normal.covariance)
            draws[unit, max(sweep, 0)] = normal.mean + factor @ rng.standard_normal(size)
    return draws


@njit(cache=True, error_model="numpy")
def _find_mode(precision: Floats, linear: Floats, prior: Prior) -> Normal:
    """Ascend from no DIF, and where the link is in doubt, from each item as the only anchor."""
    covariance = np.linalg.inv(precision + np.diag(1 / prior.variances[:, 0]))
    covariance = (covariance + covariance.T) / 2
    states, counts = np.zeros(linear.size, np.int64), np.zeros(len(prior.log_set_priors), np.int64)
    null = Normal(covariance @ linear, covariance, states, counts)
    best = _copy_normal(null)
    best_gain = _ascend_states(best, prior)
    shifts = np.flatnonzero(prior.kinds == 0)
    # With named anchors, a majority of items can have DIF although no single change gains.
    has_named_anchors = shifts.size < prior.log_set_priors.shape[1] - 1
    if best.counts[0] < 2 and not has_named_anchors:
        return best
    for anchor in shifts:
        rival, gain = _copy_normal(null), 0.0
        for index in shifts[shifts != anchor]:
            gain += _compute_log_odds(rival, prior, index, prior.variances.shape[1] - 1)
            _set_state(rival, prior, index, prior.variances.shape[1] - 1)
        gain += _ascend_states(rival, prior)
        if gain > best_gain + 1e-6:
            best, best_gain = rival, gain
    return best


@njit(cache=True, error_model="numpy")
def _ascend_states(normal: Normal, prior: Prior) -> float:
    """Make the best change of one state until none gains; returns the gain in log posterior."""
    total = 0.0
    while True:
        best_gain, best_index, best_state = 1e-6, -1, 0
        for index in range(prior.kinds.size):
            if prior.kinds[index] < 0:
                continue
            for state in range(prior.variances.shape[1]):
                gain = _compute_log_odds(normal, prior, index, state)
                if gain > best_gain:
                    best_gain, best_index, best_state = gain, index, state
        if best_index < 0:
            return total
        _set_state(normal, prior, best_index, best_state)
        total += best_gain


@njit(cache=True, error_model="numpy", inline="always")
def _compute_log_odds(normal: Normal, prior: Prior, index: int, state: int) -> float:
    """The log posterior odds of `state` against the present state of effect `index`."""
    present, kind = normal.states[index], prior.kinds[index]
    if state == present:
        return 0.0
    old, new = prior.variances[index, present], prior.variances[index, state]
    change, count = 1 / new - 1 / old, normal.counts[kind]
    ratio = 1 + change * normal.covariance[index, index]
    new_count = count + (state > 0) - (present > 0)
    log_prior = prior.log_set_priors[kind, new_count] - prior.log_set_priors[kind, count]
    deviance = math.log(ratio * new / old) + change * normal.mean[index] ** 2 / ratio
    return float(log_prior - deviance / 2)


@njit(cache=True, error_model="numpy")
def _set_state(normal: Normal, prior: Prior, index: int, state: int) -> None:
    present, column = normal.states[index], normal.covariance[index].copy()
    change = 1 / prior.variances[index, state] - 1 / prior.variances[index, present]
    scale, mean = change / (1 + change * column[index]), normal.mean[index]
    for row in range(column.size):
        normal.mean[row] -= scale * mean * column[row]
        for other in range(column.size):
            normal.covariance[row, other] -= scale * (column[row] * column[other])
    normal.counts[prior.kinds[index]] += (state > 0) - (present > 0)
    normal.states[index] = state


@njit(cache=True)
def _copy_normal(normal: Normal) -> Normal:
    mean, covariance, states, counts = normal
    return Normal(mean.copy(), covariance.copy(), states.copy(), counts.copy())
