"""How much the two sides of a split differ on each item, among people with the same score.

Partial gamma for polytomous items, Mantel–Haenszel for binary ones, with the A/B/C classes of
Henninger and colleagues. A positive effect means that the second side answers higher.
"""

import math
from dataclasses import dataclass

import numba
import numpy as np
from numpy.typing import NDArray
from scipy import special

from promdif.estimators.data.responses import MISSING, group_rows
from promdif.estimators.data.score_counts import ScoredRows
from promdif.estimators.inference.dif_effects import ALPHA, Z_95
from promdif.estimators.solvers.stepwise import has_enough_anchors
from promdif.estimators.types import Bools, Floats, Ints

NEITHER_SIDE = 2
_ETS_DELTA = 2.35
# Where classes B and C begin.
_GAMMA_LIMITS, _DELTA_LIMITS = (0.21, 0.31), (1.0, 1.5)
# Missingness patterns that are matched on their own; the others share prorated scores.
_MAX_PATTERN_STRATA, _MIN_PATTERN_COUNT = 32, 100


@dataclass(frozen=True)
class ItemEffects:
    """Each field is (items,). An item that the two sides cannot be compared on has NaN.

    `estimate` is Δ for a `binary` item and γ for any other. `size` is the log cumulative odds
    ratio (Liu and Agresti 1996). `log_p` is adjusted for the search, and not capped at 0. `anchor`
    marks the items of the purified matching score.
    """

    binary: Bools
    estimate: Floats
    se: Floats
    size: Floats
    size_se: Floats
    log_p: Floats
    anchor: Bools

    @property
    def classes(self) -> NDArray[np.str_]:
        """A (negligible), B (moderate) or C (large)."""
        moderate, large = _get_class_limits(self.binary)
        magnitude = np.abs(self.estimate)
        with np.errstate(divide="ignore", invalid="ignore"):
            excess, mirrored = (magnitude - moderate) / self.se, (magnitude + moderate) / self.se
        # For Δ, the noncentral χ² of one df.
        beyond = special.ndtr(-excess) + special.ndtr(-mirrored) < ALPHA
        is_large = (magnitude >= large) & np.where(self.binary, beyond, excess > Z_95)
        significant = (self.log_p < math.log(ALPHA)) & (
            np.sign(self.size) == np.sign(self.estimate)
        )
        is_moderate = (magnitude >= moderate) & significant
        return np.where(is_moderate, np.where(is_large, "C", "B"), "A")


def compute_item_effects(
    rows: ScoredRows, side: Ints, binary: Bools, log_splits: float
) -> ItemEffects:
    """Effects for `side` (rows,): 0, 1 or NEITHER_SIDE; it was the best of exp(`log_splits`)."""
    usage = _count_categories(rows, side)
    comparable = np.asarray(usage.any(axis=2).all(axis=0))
    tops = (usage.any(axis=0) * np.arange(rows.n_categories)).max(axis=1) * comparable
    strata = _assign_pattern_strata(rows, comparable)
    shape = binary.size, strata.max() + 1, tops.sum() + 1, 2, rows.n_categories
    anchor, row_strata = comparable.copy(), strata[rows.cell]
    # One item with DIF gives all others the opposite effect, so purify one item at a time.
    while True:
        tables = np.zeros(shape)
        _tabulate_strata(rows.codes, rows.counts, row_strata, side, anchor, tops, tables)
        tables = tables.reshape(binary.size, -1, 2, rows.n_categories)
        effects = _estimate_effects(
            tables[:, tables.any(axis=(0, 2, 3))], binary, anchor, log_splits
        )
        suspect = anchor & (np.abs(effects.estimate) >= _get_class_limits(binary)[0])
        freed_count = comparable.sum() - anchor.sum() + 1
        if not (suspect.any() and has_enough_anchors(freed_count, comparable.sum())):
            return effects
        anchor[np.where(suspect, effects.log_p, np.inf).argmin()] = False


def _get_class_limits(binary: Bools) -> Floats:
    return np.where(binary[:, None], _DELTA_LIMITS, _GAMMA_LIMITS).T


def _count_categories(rows: ScoredRows, side: Ints) -> Floats:
    """Category totals, (sides, items, categories)."""
    return np.array(
        [rows.replace_counts(rows.counts * (side == s)).count_scores().totals for s in (0, 1)]
    )


def _assign_pattern_strata(rows: ScoredRows, comparable: Bools) -> Ints:
    """For each cell, its common missingness pattern's number from 1; or 0 if that is rare."""
    cells = rows.cells
    if len(cells.patterns) == 1:
        return np.zeros(cells.score.size, dtype=np.int64)
    answered = np.packbits(cells.patterns[cells.pattern] & comparable, axis=1)
    pattern, _ = group_rows(answered.view(np.int8).T)
    frequencies = np.bincount(pattern[rows.cell], rows.counts)
    commonest = np.argsort(-frequencies, kind="stable")[:_MAX_PATTERN_STRATA]
    commonest = commonest[frequencies[commonest] >= _MIN_PATTERN_COUNT]
    number = np.zeros(frequencies.size, dtype=np.int64)
    number[commonest] = np.arange(1, commonest.size + 1)
    return number[pattern]


@numba.njit(cache=True, nogil=True)
def _tabulate_strata(
    codes: NDArray[np.int8],
    counts: Floats,
    strata: Ints,
    side: Ints,
    anchor: Bools,
    tops: Ints,
    tables: Floats,
) -> None:
    """Count (item, pattern, matching score, side, answer).

    The matching score is over the anchors and the item itself, prorated for missing answers.
    """
    full = 0
    for item in range(len(tops)):
        full += tops[item] * anchor[item]
    for row in range(len(codes)):
        if side[row] == NEITHER_SIDE:
            continue
        score = possible = 0
        for item in range(len(tops)):
            if codes[row, item] != MISSING:
                score += codes[row, item] * anchor[item]
                possible += tops[item] * anchor[item]
        for item in range(len(tops)):
            answer = codes[row, item]
            if answer == MISSING or tops[item] == 0:
                continue
            matched, item_range = (score, 0) if anchor[item] else (score + answer, tops[item])
            if possible < full:
                matched = int(matched * (full + item_range) / (possible + item_range) + 0.5)
            tables[item, strata[row], matched, side[row], answer] += counts[row]


def _estimate_effects(
    tables: Floats, binary: Bools, anchor: Bools, log_splits: float
) -> ItemEffects:
    """From `tables` (items, strata, sides, categories)."""
    codes = np.arange(tables.shape[3])
    gap = (codes - codes[:, None]).astype(np.float64)
    frequencies = np.maximum(tables.sum(axis=(2, 3), keepdims=True), 1e-300)
    with np.errstate(divide="ignore", invalid="ignore"):
        log_pairs, pairs_se = _compute_log_pair_ratio(
            tables, np.heaviside(gap, 0), np.ones_like(frequencies)
        )
        size, size_se = _compute_log_pair_ratio(tables, np.maximum(gap, 0), 1 / frequencies)
        gamma = np.tanh(log_pairs / 2)
        log_p = _test_association(tables, np.sign(gap)) + math.log(binary.size) + log_splits
    estimate = np.where(binary, _ETS_DELTA * size, gamma)
    se = np.where(binary, _ETS_DELTA * size_se, pairs_se * (1 - gamma**2) / 2)
    return ItemEffects(binary, estimate, se, size, size_se, log_p, anchor)


def _compute_log_pair_ratio(
    tables: Floats, pair_weights: Floats, weight: Floats
) -> tuple[Floats, Floats]:
    """ln(C / D) over pairs from opposite sides of a stratum, with its delta-method error.

    A pair with answers a on the first side and b on the second adds `weight · pair_weights[a, b]`
    to C, and `weight · pair_weights[b, a]` to D. Unweighted, tanh(ln(C / D) / 2) is γ = (C − D) /
    (C + D).
    """
    first, second = tables[:, :, 0], tables[:, :, 1]
    concordant = weight * np.stack([second @ pair_weights.T, first @ pair_weights], axis=2)
    discordant = weight * np.stack([second @ pair_weights, first @ pair_weights.T], axis=2)
    c, d = ((tables * x).sum(axis=(1, 2, 3), keepdims=True) / 2 for x in (concordant, discordant))
    variance = (tables * (concordant / c - discordant / d) ** 2).sum(axis=(1, 2, 3))
    return np.log(c / d).ravel(), np.sqrt(variance)


def _test_association(tables: Floats, signs: Floats) -> Floats:
    """The stratified rank test; for a binary item, the Mantel–Haenszel test.

    The delta-method error would not do: it shrinks to 0 as γ nears ±1 by chance in a small node.
    """
    answers, sides = tables.sum(axis=2), tables.sum(axis=3)
    n = sides.sum(axis=2)
    ranks = answers @ signs / np.maximum(n, 1)[:, :, None]
    excess = (tables[:, :, 1] * ranks).sum(axis=(1, 2))
    sum_of_squares = sides.prod(axis=2) * (answers * ranks**2).sum(axis=2) / (n * (n - 1))
    variance = sum_of_squares.sum(axis=1, where=n > 1)
    z = np.where(variance > 0, excess / np.sqrt(variance), 0.0)
    return np.asarray(math.log(2) + special.log_ndtr(-np.abs(z)))
