"""Sums of casewise scores (gradients of the log-likelihood), computed in chunks."""

from collections.abc import Iterator
from dataclasses import dataclass

import numba
import numpy as np
from numpy.typing import NDArray

from promdif.estimators.data.responses import MISSING
from promdif.estimators.data.score_counts import ScoredRows
from promdif.estimators.inference.partial_credit.conditional import ConditionalFit
from promdif.estimators.likelihood.partial_credit.symmetric import compute_conditional_probabilities
from promdif.estimators.types import Floats, Ints

_CHUNK_SIZE = 2048


@dataclass(frozen=True)
class Scores:
    """A person's score is 1[x_j = c] − P(X_j = c | cell), for each free parameter (j, c) of a fit.

    Every sum has one column more, the log-likelihood. A person who chose a category that the fit
    does not have adds nothing.
    """

    rows: ScoredRows
    log_weights: Floats
    column: Ints  # (items, categories): the parameter's index, or -1
    expected: Floats  # (cells, parameters + 1): the probabilities, then ln γ

    @classmethod
    def evaluate_fit(cls, fit: ConditionalFit, rows: ScoredRows) -> "Scores":
        """The scores of `rows` at the estimates of `fit`."""
        logs, probabilities = compute_conditional_probabilities(fit.log_weights, rows.cells)
        expected = np.empty((logs.size, fit.n_params + 1))
        expected[:, :-1], expected[:, -1] = probabilities[:, fit.free], logs
        column = np.full(fit.log_weights.shape, -1)
        column.ravel()[fit.free] = np.arange(fit.n_params)
        return cls(rows, fit.log_weights, column, expected)

    def sum_by_group(self, group: Ints, n_groups: int) -> Floats:
        """Each group's sum, (groups, parameters + 1)."""
        return self._sum_scores(self.rows, self.rows.counts, group, n_groups)

    def iterate_cumulative_sums(self, stops: Ints) -> Iterator[tuple[slice, Floats]]:
        """The sums over the rows before each of the ascending `stops`, some stops at a time."""
        first, carry = 0, np.zeros(self.expected.shape[1])
        for start in range(0, stops.size, _CHUNK_SIZE):
            part = slice(start, start + _CHUNK_SIZE)
            ends = stops[part]
            rows, sizes = self.rows.slice_rows(first, ends[-1]), np.diff(ends, prepend=first)
            group = np.arange(ends.size, dtype=np.int32).repeat(sizes)
            sums = self._sum_scores(rows, rows.counts, group, ends.size)
            _accumulate_rows(sums, carry)
            first = ends[-1]
            yield part, sums

    def sum_outer_products(self, counts: Floats) -> Floats:
        """Σ count · s s′, (parameters, parameters)."""
        total = np.zeros((self.expected.shape[1],) * 2)
        for first in range(0, counts.size, _CHUNK_SIZE):
            roots = np.sqrt(counts[first : first + _CHUNK_SIZE])
            rows, entry = self.rows.slice_rows(first, first + _CHUNK_SIZE), np.arange(roots.size)
            scores = self._sum_scores(rows, roots, entry.astype(np.int32), roots.size)
            total += scores.T @ scores
        return total[:-1, :-1]

    def _sum_scores(self, rows: ScoredRows, weights: Floats, group: Ints, n_groups: int) -> Floats:
        sums = np.zeros((n_groups, self.expected.shape[1]))
        model = self.log_weights, self.column, self.expected
        _add_scores(rows.codes, rows.cell, weights, group, *model, sums)
        return sums


@numba.njit(cache=True, nogil=True)
def _add_scores(
    codes: NDArray[np.int8],
    cell: Ints,
    weights: Floats,
    group: Ints,
    log_weights: Floats,
    column: Ints,
    expected: Floats,
    sums: Floats,
) -> None:
    last = expected.shape[1] - 1
    for row in range(len(codes)):
        log_weight = 0.0
        for item in range(codes.shape[1]):
            if codes[row, item] != MISSING:
                log_weight += log_weights[item, codes[row, item]]
        if log_weight == -np.inf:
            continue
        target, weight, own_cell = group[row], weights[row], cell[row]
        for index in range(last + 1):
            sums[target, index] -= weight * expected[own_cell, index]
        for item in range(codes.shape[1]):
            if codes[row, item] != MISSING:
                index = column[item, codes[row, item]]
                sums[target, index] += weight * (index >= 0)
        sums[target, last] += weight * log_weight


@numba.njit(cache=True, nogil=True)
def _accumulate_rows(sums: Floats, carry: Floats) -> None:
    """A cumulative sum in place; NumPy's is several times slower down columns."""
    for row in range(len(sums)):
        for index in range(len(carry)):
            carry[index] += sums[row, index]
            sums[row, index] = carry[index]
