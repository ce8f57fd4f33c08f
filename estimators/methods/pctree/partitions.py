"""The best way to divide a nominal covariate's levels in two."""

from dataclasses import dataclass

import numpy as np

from promdif.estimators.data.score_counts import ScoreCounts, ScoredRows
from promdif.estimators.inference.partial_credit.conditional import ConditionalFit, fit_score_counts
from promdif.estimators.methods.pctree.covariate import Covariate
from promdif.estimators.methods.pctree.cuts import (
    compute_tie_tolerance,
    find_admissible_cuts,
    find_best_cut,
)
from promdif.estimators.methods.pctree.instability import compute_level_deviations
from promdif.estimators.methods.pctree.scores import Scores
from promdif.estimators.types import Bools, Floats

MAX_EXHAUSTIVE_LEVELS = 10
_DIRECTIONS = 2


@dataclass(frozen=True)
class _Children:
    """The fits on both sides of a split."""

    first: ConditionalFit
    second: ConditionalFit

    def refit_children(self, first: ScoreCounts, overall: ScoreCounts) -> "_Children":
        """The children of another split, starting from these."""
        return _Children(
            fit_score_counts(first, self.first), fit_score_counts(overall - first, self.second)
        )

    @property
    def loglik(self) -> float:
        return self.first.loglik + self.second.loglik


def find_best_partition(
    parent: ConditionalFit, rows: ScoredRows, covariate: Covariate, min_size: int
) -> Bools | None:
    """Which levels go to the second child; never the first level. None if no split is allowed."""
    search = (
        _search_exhaustively
        if covariate.values.size <= MAX_EXHAUSTIVE_LEVELS
        else _search_heuristically
    )
    second = search(parent, rows, covariate, min_size)
    return None if second is None else second ^ second[0]


def _search_exhaustively(
    parent: ConditionalFit, rows: ScoredRows, covariate: Covariate, min_size: int
) -> Bools | None:
    """All 2^(G−1) − 1 partitions, in Gray code order so that each starts from a near one."""
    n_levels = covariate.values.size
    numbers = np.arange(1, 2 ** (n_levels - 1))
    sides = ((numbers ^ numbers >> 1)[:, None] << 1 >> np.arange(n_levels) & 1).astype(bool)
    sides = sides[
        np.minimum(sides @ covariate.frequencies, ~sides @ covariate.frequencies) >= min_size
    ]
    if len(sides) < 2:
        return sides[0] if len(sides) else None
    rows, ends = covariate.sort_rows(rows)
    levels = [
        rows.slice_rows(*span).count_scores() for span in zip([0, *ends[:-1]], ends, strict=True)
    ]
    totals = np.stack([level.totals for level in levels], axis=-1)
    frequencies = np.stack([level.frequencies for level in levels], axis=-1)
    overall = rows.count_scores()
    children, logliks = _Children(parent, parent), []
    for first in ~sides:
        counts = ScoreCounts(rows.cells, totals @ first, frequencies @ first)
        children = children.refit_children(counts, overall)
        logliks.append(children.loglik)
    best = max(logliks)
    return np.asarray(sides[np.argmax(np.array(logliks) >= best - compute_tie_tolerance(best))])


def _search_heuristically(
    parent: ConditionalFit, rows: ScoredRows, covariate: Covariate, min_size: int
) -> Bools | None:
    """Order the levels along a principal axis of their mean scores, cut exactly, then refine."""
    deviations = compute_level_deviations(parent, rows, covariate)
    _, axes = np.linalg.eigh((deviations.T * covariate.frequencies) @ deviations)
    best, best_loglik = None, -np.inf
    for position in (deviations @ axes[:, ::-1][:, :_DIRECTIONS]).T:
        # An axis has no sign of its own, and rounding must not order levels that are alike.
        position = np.round(position / position[np.abs(position).argmax()], 6)
        order = np.argsort(position, kind="stable")
        ranked = covariate.reorder_levels(order)
        cuts = find_admissible_cuts(ranked, min_size)
        if cuts.size:
            second = np.argsort(order) > find_best_cut(parent, rows, ranked, cuts)
            second, loglik = _refine_partition(parent, rows, covariate, second, min_size)
            if loglik - compute_tie_tolerance(loglik) > best_loglik:
                best, best_loglik = second, loglik
    return best


def _refine_partition(
    parent: ConditionalFit, rows: ScoredRows, covariate: Covariate, second: Bools, min_size: int
) -> tuple[Bools, float]:
    """Move each level to the child whose thresholds fit it better, while the likelihood rises."""

    def count_levels(levels: Bools) -> ScoreCounts:
        chosen = np.append(levels, False)[covariate.codes]
        return rows.replace_counts(rows.counts * chosen).count_scores()

    def compute_level_logliks(fit: ConditionalFit) -> Floats:
        return Scores.evaluate_fit(fit, rows).sum_by_group(covariate.codes, second.size + 1)[
            :-1, -1
        ]

    overall = count_levels(np.ones_like(second))
    children = _Children(parent, parent).refit_children(count_levels(~second), overall)
    while True:
        margin = compute_tie_tolerance(children.loglik)
        gain = compute_level_logliks(children.second) - compute_level_logliks(children.first)
        moved = np.where(np.abs(gain) > margin, gain > 0, second)
        if (moved == second).all() or min(
            covariate.frequencies @ moved, covariate.frequencies @ ~moved
        ) < min_size:
            return second, children.loglik
        trial = children.refit_children(count_levels(~moved), overall)
        if trial.loglik <= children.loglik + margin:
            return second, children.loglik
        second, children = moved, trial
