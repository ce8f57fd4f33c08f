"""The conditional PCM's sufficient statistics. They add up over sets of people."""

from dataclasses import dataclass, replace

import numba
import numpy as np
from numpy.typing import NDArray

from promdif.estimators.data.responses import MISSING, Responses, group_rows
from promdif.estimators.types import Bools, Floats, Ints

# What subtracting fractional counts can leave behind, as a share of the people.
_ROUNDING = 1e-12


@dataclass(frozen=True)
class ScoreCells:
    """Distinct pairs of a missingness pattern and a raw score, sorted by pattern.

    `patterns` (patterns, items) says which items were answered; `pattern` and `score` are (cells,).
    """

    patterns: Bools
    pattern: Ints
    score: Ints

    def take_cells(self, cells: Bools | Ints | slice) -> "ScoreCells":
        """The selected `cells`, with the same patterns."""
        return ScoreCells(self.patterns, self.pattern[cells], self.score[cells])


@dataclass(frozen=True)
class ScoreCounts:
    """`totals` (items, categories) counts the answers, and `frequencies` (cells,) the people."""

    cells: ScoreCells
    totals: Floats
    frequencies: Floats

    def __add__(self, other: "ScoreCounts") -> "ScoreCounts":
        return ScoreCounts(
            self.cells, self.totals + other.totals, self.frequencies + other.frequencies
        )

    def __sub__(self, other: "ScoreCounts") -> "ScoreCounts":
        return ScoreCounts(
            self.cells, self.totals - other.totals, self.frequencies - other.frequencies
        )

    def drop_uninformative(self) -> "ScoreCounts":
        """Drop the cells whose score determines their answers, and whose likelihood is 1.

        These are the extreme scores and the patterns of one item. A category that only they contain
        is then empty, which can make further scores extreme.
        """
        totals, frequencies, cells = self.totals.copy(), self.frequencies.copy(), self.cells
        _remove_determined(totals, frequencies, cells.patterns, cells.pattern, cells.score)
        kept = frequencies.nonzero()[0]
        return ScoreCounts(cells.take_cells(kept), totals, frequencies[kept])


@dataclass(frozen=True)
class ScoredRows:
    """`codes` (rows, items), with each row's weight in `counts` and its index in `cells`."""

    codes: NDArray[np.int8]
    counts: Floats
    cell: Ints
    cells: ScoreCells
    n_categories: int

    @classmethod
    def encode_responses(cls, responses: Responses) -> "ScoredRows":
        """`responses` must have at least one row."""
        if not responses.counts.all():
            responses = replace(
                responses,
                codes=np.where(responses.counts[:, None] > 0, responses.codes, np.int8(MISSING)),
            )
        answered, scores = responses.answered, responses.raw_scores
        pattern: Ints
        if answered.all():
            pattern, patterns = np.zeros(len(scores), dtype=np.int64), answered[:1].copy()
        else:
            pattern, example = group_rows(np.packbits(answered, axis=1).view(np.int8).T)
            patterns = answered[example]
        cell, example = group_rows([pattern * (scores.max() + 1) + scores])
        cells = ScoreCells(np.ascontiguousarray(patterns), pattern[example], scores[example])
        width = max(int(responses.n_categories.max(initial=0)), 2)
        # One layout and writeability, so that each kernel is compiled once.
        codes = np.require(responses.codes, requirements=["C", "W"])
        counts = np.require(responses.counts, requirements=["C", "W"])
        return cls(codes, counts, cell, cells, width)

    def take_rows(self, rows: Ints) -> "ScoredRows":
        """Some of the rows, in that order, with only their own cells."""
        cell = self.cell[rows]
        present = np.bincount(cell, minlength=self.cells.score.size) > 0
        codes, renumbered = self.codes.take(rows, axis=0), (present.cumsum() - 1)[cell]
        cells = self.cells.take_cells(present)
        return ScoredRows(codes, self.counts[rows], renumbered, cells, self.n_categories)

    def slice_rows(self, first: int, last: int) -> "ScoredRows":
        """A view of consecutive rows, with the same cells."""
        rows = slice(first, last)
        codes, counts, cell = self.codes[rows], self.counts[rows], self.cell[rows]
        return ScoredRows(codes, counts, cell, self.cells, self.n_categories)

    def replace_counts(self, counts: Floats) -> "ScoredRows":
        """The same rows with the weights `counts` (rows,)."""
        return replace(self, counts=counts)

    def count_scores(self) -> ScoreCounts:
        """The sufficient statistics of these rows."""
        totals = np.zeros((self.codes.shape[1], self.n_categories))
        frequencies = np.zeros(self.cells.score.size)
        _accumulate_counts(self.codes, self.counts, self.cell, totals, frequencies)
        return ScoreCounts(self.cells, totals, frequencies)


@numba.njit(cache=True, nogil=True)
def _accumulate_counts(
    codes: NDArray[np.int8], counts: Floats, cell: Ints, totals: Floats, frequencies: Floats
) -> None:
    for row in range(len(codes)):
        frequencies[cell[row]] += counts[row]
        for item in range(codes.shape[1]):
            if codes[row, item] != MISSING:
                totals[item, codes[row, item]] += counts[row]


@numba.njit(cache=True, nogil=True)
def _remove_determined(
    totals: Floats, frequencies: Floats, patterns: Bools, pattern: Ints, score: Ints
) -> None:
    n_items, width = totals.shape
    zero_tolerance = _ROUNDING * frequencies.sum()
    low, top = np.zeros(n_items, np.int64), np.zeros(n_items, np.int64)
    removed = True
    while removed:
        for item in range(n_items):
            low[item], top[item] = width, 0
            for category in range(width):
                if totals[item, category] > zero_tolerance:
                    low[item], top[item] = min(low[item], category), category
                else:
                    totals[item, category] = 0.0
        removed = False
        for cell in range(len(frequencies)):
            if frequencies[cell] <= zero_tolerance:
                frequencies[cell] = 0.0
                continue
            min_score = max_score = n_varying = 0
            for item in range(n_items):
                if patterns[pattern[cell], item]:
                    min_score, max_score = min_score + low[item], max_score + top[item]
                    n_varying += top[item] > low[item]
            if min_score < score[cell] < max_score and n_varying > 1:
                continue
            for item in range(n_items):
                if patterns[pattern[cell], item]:
                    totals[item, min(low[item] + score[cell] - min_score, top[item])] -= (
                        frequencies[cell]
                    )
            frequencies[cell], removed = 0.0, True
