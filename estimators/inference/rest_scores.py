"""Rest scores by item and category: the statistics behind the coding check.

Under any monotone item model the mean rest score rises with an item's category, even where
thresholds are disordered. A `scores` table has shape (items, categories + 1). Its last column
stands for no answer, and NaN marks a category that is read as no answer.
"""

from dataclasses import dataclass

import numpy as np

from promdif.estimators.types import Bools, Floats, Ints

_TINY = 1e-9
_SCALING_ITERATIONS = 25


@dataclass(frozen=True)
class Profile:
    """The count and mean of the standardised rest score, each (items, categories + 1)."""

    counts: Floats
    means: Floats

    def pool_items(self, items: Ints, signs: Floats) -> "Profile":
        """Average over items, each oriented by its sign; the result has one row."""
        counts = self.counts[items].sum(axis=0)
        sums = (self.counts * self.means * signs[:, None])[items].sum(axis=0)
        return Profile(counts, sums / np.maximum(counts, _TINY))

    def compare_categories(self, items: Ints, signs: Floats) -> tuple[Floats, Floats]:
        """Return the gap of category a over b within items, and its weight, as [a, b]."""
        counts, means = self.counts[items], self.means[items] * signs[items, None]
        weights = counts[:, :, None] * counts[:, None]
        weights /= np.maximum(counts[:, :, None] + counts[:, None], _TINY)
        gaps = (weights * (means[:, :, None] - means[:, None])).sum(axis=0)
        return gaps / np.maximum(weights.sum(axis=0), _TINY), weights.sum(axis=0)


class RestScores:
    """Distinct rows of answers, (rows, items) with -1 for none, and the people behind each."""

    def __init__(self, answers: Ints, counts: Ints, category_count: int) -> None:
        self.shape = (answers.shape[1], category_count + 1)
        self.answers = np.ascontiguousarray(np.where(answers < 0, category_count, answers).T)
        self.cells = self.answers + np.arange(self.shape[0])[:, None] * self.shape[1]
        self.counts = counts.astype(float)
        self.frequencies = self._sum_by_cell(np.broadcast_to(self.counts, self.cells.shape))

    def count_people(self, items: Ints) -> Floats:
        """Count the people who chose each category on any of the items."""
        chosen = np.zeros((self.shape[1], self.counts.size), dtype=bool)
        chosen[self.answers[items], np.arange(self.counts.size)] = True
        return np.asarray(chosen @ self.counts)

    def get_varied_mask(self) -> Bools:
        """Mask out straight-lining: rows with one code throughout."""
        is_answered = self.answers < self.shape[1] - 1
        return np.asarray(self.answers.min(axis=0) < (self.answers * is_answered).max(axis=0))

    def correlate_items(self, scores: Floats, rows: Bools | bool = True) -> tuple[Floats, Floats]:
        """Return pairwise correlations, with a zero diagonal, and the people behind each."""
        values, is_valid = self._standardise_scores(scores)
        weighted, valid = is_valid * (self.counts * rows), is_valid.astype(float)
        sizes = weighted @ valid.T
        sums = (weighted * values) @ valid.T / np.sqrt(np.maximum(sizes, _TINY))
        squares = np.maximum((weighted * values**2) @ valid.T - sums**2, _TINY)
        products = (weighted * values) @ values.T - sums * sums.T
        correlations = np.where(sizes > 2, products / np.sqrt(squares * squares.T), 0)
        np.fill_diagonal(correlations, 0)
        return np.clip(correlations, -1, 1), sizes

    def compute_profile(self, scores: Floats, mask: Bools | bool = True) -> Profile:
        """Profile the mean of a person's other answers; `mask` (items, rows) selects the cells."""
        values, is_valid = self._standardise_scores(scores)
        other_counts = is_valid.sum(axis=0) - is_valid
        rest = (values.sum(axis=0) - values) / np.maximum(other_counts, 1)
        weights = ((other_counts > 0) & mask) * self.counts
        weights *= self.answers < self.shape[1] - 1
        counts, sums = self._sum_by_cell(weights), self._sum_by_cell(weights * rest)
        total = np.maximum(counts.sum(axis=1), _TINY)
        centre = sums.sum(axis=1) / total
        sds = np.sqrt(np.maximum((weights * rest**2).sum(axis=1) / total - centre**2, _TINY))
        means = (sums / np.maximum(counts, _TINY) - centre[:, None]) / sds[:, None]
        return Profile(counts, means * (counts > 0))

    def compute_spreads(self, scores: Floats, items: Ints) -> Floats:
        """Return the trait's variance among those who chose each category, relative to everybody.

        It is the covariance between two other answers, so their number and noise do not enter.
        """
        values, is_valid = self._standardise_scores(scores)
        other_counts, rest = is_valid.sum(axis=0) - is_valid, values.sum(axis=0) - values
        products = rest**2 - ((values**2).sum(axis=0) - values**2)
        partner_counts = np.maximum(other_counts - 1, 0)
        terms = (other_counts * partner_counts, rest * partner_counts, products)
        pairs, sums, cross = (self._sum_by_cell(t * self.counts)[items, :-1] for t in terms)
        within = (cross - sums**2 / np.maximum(pairs, _TINY)).sum(axis=0)
        overall = cross.sum() - (sums.sum(axis=1) ** 2 / np.maximum(pairs.sum(axis=1), _TINY)).sum()
        spreads = within / np.maximum(pairs.sum(axis=0), _TINY) * pairs.sum() / max(overall, _TINY)
        return np.asarray(np.clip(spreads, 0, 1.5))

    def fit_scores(self, scores: Floats) -> Floats:
        """Find the category scores that make the items agree most, by reciprocal averaging."""
        varies = self.get_varied_mask()
        for _ in range(_SCALING_ITERATIONS):
            fitted = self.compute_profile(scores, varies).means + 0 * scores
            # Without averaging, two sets of items can swap their scores for ever.
            fitted += 0.2 * np.nan_to_num(self._scale_table(scores))
            change, scores = np.nanmax(np.abs(fitted - scores)), fitted
            if change < 0.005:
                break
        return scores

    def _sum_by_cell(self, values: Floats) -> Floats:
        size = self.shape[0] * self.shape[1]
        return (
            np.bincount(self.cells.ravel(), values.ravel(), size).reshape(self.shape).astype(float)
        )

    def _scale_table(self, scores: Floats) -> Floats:
        weights = self.frequencies * ~np.isnan(scores)
        weights /= np.maximum(weights.sum(axis=1, keepdims=True), _TINY)
        centred = scores - np.nansum(weights * scores, axis=1, keepdims=True)
        sds = np.sqrt(np.nansum(weights * centred**2, axis=1, keepdims=True))
        return np.asarray(centred / np.where(sds > 1e-6, sds, np.inf))

    def _standardise_scores(self, scores: Floats) -> tuple[Floats, Bools]:
        table = self._scale_table(scores)
        return np.nan_to_num(table).take(self.cells), (~np.isnan(table)).take(self.cells)


def find_signs(correlations: Floats) -> Floats:
    """Orient the items: 1 for the majority, or on a tie the first item's side, and -1 for the rest.

    Two blocks are opposed only if they correlate at least half as strongly as within themselves;
    otherwise they are two traits, and only single items that oppose their rest are turned.
    """
    signs = np.ones(len(correlations))
    if correlations.min() < 0:
        split = np.where(np.linalg.eigh(correlations).eigenvectors[:, -1] < 0, -1.0, 1.0)
        is_cross = np.outer(split, split) < 0
        within = correlations[~is_cross].sum() / max((~is_cross).sum() - signs.size, 1)
        if is_cross.any() and -correlations[is_cross].mean() > within / 2:
            signs = split
    while (agreement := signs * (correlations @ signs)).min() < -_TINY:
        signs[agreement.argmin()] *= -1
    return signs if (signs.sum(), signs[0]) > (0, 0) else -signs


def correlate_with_sum(correlations: Floats, weights: Floats) -> Floats:
    """Return each item's correlation with the weighted sum of the other standardised items."""
    others = weights * (1 - np.eye(weights.size))
    variances = ((others @ correlations) * others).sum(axis=1) + (others**2).sum(axis=1)
    return np.asarray(np.clip(correlations @ weights / np.sqrt(np.maximum(variances, 1)), -1, 1))
