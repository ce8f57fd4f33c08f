"""Logarithms of the score tests' p-values, which underflow at registry size."""

import math

import numpy as np
from numpy.polynomial import legendre
from scipy import special

from promdif.estimators.solvers.chi_square import compute_chi_square_log_p
from promdif.estimators.types import Floats

_LOG_FAR_TAIL = math.log(1e-7)
_DRAWS, _MIN_EXCEEDANCES = 10_000, 50

# Polynomials on [-1, 1] that vanish at 1, and their slopes, at Gauss–Legendre nodes.
_NODES, _WEIGHTS = legendre.leggauss(64)
_POLYNOMIALS = np.eye(21, 20) - np.eye(21, 20, k=-1)
_BASIS = legendre.legval(_NODES, _POLYNOMIALS).T
_SLOPES = legendre.legval(_NODES, legendre.legder(_POLYNOMIALS)).T


def compute_sup_lm_log_p(statistic: float, k: int, trim: float) -> float:
    """P(sup ‖B(t)‖² / (t(1 − t)) > statistic) for a k-variate Brownian bridge, trim ≤ t ≤ 1 − trim.

    It is the exact limit (Andrews 1993), and Estrella's (2003) tail form below 1e-7.
    """
    b, z, duration = k / 2, statistic / 2, 2 * math.log((1 - trim) / trim)
    at_one_point = compute_chi_square_log_p(statistic, k)
    if duration <= 0 or at_one_point > -1e-6:
        return at_one_point
    if statistic > k:
        crossings = duration * (1 - k / statistic) + 2 / statistic
        tail = b * math.log(z) - z - math.lgamma(b) + math.log(crossings)
        if tail < _LOG_FAR_TAIL and at_one_point < _LOG_FAR_TAIL:
            return max(tail, at_one_point)
    return math.log1p(-_compute_survival_probability(z, b, duration))


def compute_max_lm_log_p(statistic: float, k: int, shares: Floats) -> float:
    """The same supremum over a few `shares` t only (Merkle, Fan and Zeileis 2014).

    It is simulated; in the tail, where draws are too few, it is Bonferroni's bound.
    """
    bound = min(compute_chi_square_log_p(statistic, k) + math.log(shares.size), 0.0)
    if bound < math.log(_MIN_EXCEEDANCES / _DRAWS):
        return bound
    rng, odds = np.random.default_rng(0), shares / (1 - shares)
    highest = current = rng.chisquare(k, _DRAWS)
    for kept in odds[:-1] / odds[1:]:
        current = (1 - kept) * rng.noncentral_chisquare(k, current * kept / (1 - kept))
        highest = np.maximum(highest, current)
    return min(math.log((np.count_nonzero(highest > statistic) + 1) / (_DRAWS + 1)), bound)


def adjust_log_p(log_p: float, n_tests: int) -> float:
    """1 − (1 − p)^m, which is Bonferroni's m · p for a small p."""
    if log_p <= math.log(1e-3):
        return min(log_p + math.log(n_tests), 0.0)
    return math.log1p(-((-math.expm1(log_p)) ** n_tests))


def _compute_survival_probability(z: float, b: float, duration: float) -> float:
    """Σ (weight of a mode) · exp(−rate · duration), by Galerkin's method.

    In log-odds time, half the statistic is a diffusion whose stationary law is Gamma(b). Its modes
    under absorption at z are expanded in polynomials of y = √z.
    """
    low, high = math.sqrt(special.gammaincinv(b, 1e-14)), math.sqrt(z)
    half = (high - low) / 2
    y = low + half * (_NODES + 1)
    density = 2 * np.exp((2 * b - 1) * np.log(y) - y * y - math.lgamma(b))
    roots = np.sqrt(density * half * _WEIGHTS)
    orthonormal, triangle = np.linalg.qr(_BASIS * roots[:, None])
    slopes = _SLOPES * (roots / (2 * half))[:, None] @ np.linalg.inv(triangle)
    rates, modes = np.linalg.eigh(slopes.T @ slopes)
    return float((roots @ orthonormal @ modes) ** 2 @ np.exp(-rates * duration))
