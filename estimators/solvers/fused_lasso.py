"""The exact minimum of a quadratic plus a fused lasso penalty.

The penalty is Σ size_i |x_i| + Σ fusion_i |x_i − x_{i+1}|. Descent along single coordinates can
stall on it. Descent along every run of neighbours cannot: any direction splits into such runs,
and the penalty's slope is the sum of its slopes along them.
"""

from itertools import pairwise

import numpy as np
from numba import njit

from promdif.estimators.types import Floats, Ints

_MAX_SWEEPS = 20_000
# Squared standard errors that a sweep may still move.
_SETTLED = 1e-13
_ROUNDING = 1e-12


def list_runs(bounds: Ints) -> Ints:
    """Every (first, past the last) run inside the blocks that `bounds` delimit."""
    runs = [
        (first, last)
        for low, high in pairwise(bounds)
        for first in range(low, high)
        for last in range(first + 1, high + 1)
    ]
    return np.array(runs, dtype=np.int64).reshape(-1, 2)


@njit(cache=True, error_model="numpy")
def minimise_fused_lasso(
    start: Floats, gradient: Floats, information: Floats, size: Floats, fusion: Floats, runs: Ints
) -> Floats:
    """Minimise −g′d + d′Id / 2 + penalty(start + d), and return start + d. `fusion[-1]` is 0."""
    x, residual, n = start.copy(), gradient.copy(), start.size
    run_information, curvatures = np.zeros((len(runs), n)), np.zeros(len(runs))
    for run in range(len(runs)):
        for i in range(runs[run, 0], runs[run, 1]):
            for k in range(n):
                run_information[run, k] += information[i, k]
        for i in range(runs[run, 0], runs[run, 1]):
            curvatures[run] += run_information[run, i]
    breakpoints, weights = np.empty(n + 2), np.empty(n + 2)
    for _ in range(_MAX_SWEEPS):
        largest = 0.0
        for run in range(len(runs)):
            first, last, slope = runs[run, 0], runs[run, 1], 0.0
            breakpoints[0], weights[0] = x[first - 1] - x[first], fusion[first - 1]
            breakpoints[1], weights[1] = x[last % n] - x[last - 1], fusion[last - 1]
            for i in range(first, last):
                breakpoints[2 + i - first], weights[2 + i - first] = -x[i], size[i]
                slope += residual[i]
            move = _minimise_along_run(
                slope, max(curvatures[run], _ROUNDING), breakpoints, weights, 2 + last - first
            )
            if move != 0:
                for i in range(first, last):
                    x[i] += move
                for k in range(n):
                    residual[k] -= move * run_information[run, k]
                largest = max(largest, curvatures[run] * move**2)
        if largest < _SETTLED:
            break
    for i in range(n):
        if abs(x[i]) < _ROUNDING:
            x[i] = 0.0
        elif fusion[i - 1] > 0 and abs(x[i] - x[i - 1]) < _ROUNDING:
            x[i] = x[i - 1]
    return x


@njit(cache=True, error_model="numpy")
def _minimise_along_run(
    slope: float, curvature: float, breakpoints: Floats, weights: Floats, n: int
) -> float:
    """Minimise −slope·t + curvature·t² / 2 + Σ weight·|t − kink|, walking from t = 0."""
    threshold = 0.0
    for k in range(n):
        slope += weights[k] * np.sign(breakpoints[k])
        threshold += weights[k] * (breakpoints[k] == 0)
    if abs(slope) <= threshold:
        return 0.0
    direction, net_slope, position = np.sign(slope), abs(slope) - threshold, 0.0
    while True:
        next_breakpoint = np.inf
        for k in range(n):
            if position < direction * breakpoints[k] < next_breakpoint:
                next_breakpoint = direction * breakpoints[k]
        if net_slope <= curvature * next_breakpoint:
            return float(direction * max(position, net_slope / curvature))
        position = next_breakpoint
        for k in range(n):
            net_slope -= 2 * weights[k] * (direction * breakpoints[k] == position)
