"""Score tests that decide which interactions, and what shape of the trait, the model needs."""

from dataclasses import dataclass

import numpy as np

from promdif.estimators.data.moderators import MIN_GROUP_SIZE
from promdif.estimators.item_models.moderated import TRAIT_SHAPE
from promdif.estimators.methods.mnlfa.model import Model, build_design, evaluate_chunks
from promdif.estimators.methods.mnlfa.rows import ModelRows
from promdif.estimators.solvers.chi_square import compute_chi_square_log_p
from promdif.estimators.solvers.newton import compute_ascent_direction
from promdif.estimators.types import Floats

_INTERACTION_ALPHA, _SHAPE_ALPHA = 0.01, 0.001


@dataclass(frozen=True, repr=False)
class Screen:
    """A fitted `model`, with the `design` (rows, columns) and the scores of each of `rows`."""

    rows: ModelRows
    model: Model
    design: Floats
    scores: Floats

    @classmethod
    def evaluate_model(cls, rows: ModelRows, model: Model) -> "Screen":
        """Compute the scores."""
        everything = slice(0, rows.counts.size)
        scores = np.vstack([part.scores for part in evaluate_chunks(rows, model, everything)])
        return cls(rows, model, build_design(rows, model.moderators, everything), scores)

    def find_interaction(self) -> tuple[int, int] | None:
        """The columns whose product most clearly shifts items, if any does after Bonferroni."""
        candidates, design = self.model.moderators.list_interaction_candidates(), self.design
        weights, shift_scores = self.rows.weights, self.scores[:, : self.model.items.item_count]
        # The part of a product that the design explains has been fitted already.
        projection = np.linalg.pinv((design.T * weights) @ design) @ (design.T * weights)
        best, best_log_p = None, np.log(_INTERACTION_ALPHA / max(len(candidates), 1))
        for left, right in candidates:
            product = design[:, left] * design[:, right]
            residuals = product - design @ (projection @ product)
            if weights @ residuals**2 < MIN_GROUP_SIZE / 4:
                continue
            if (log_p := self._test_scores(shift_scores * residuals[:, None])) < best_log_p:
                best, best_log_p = (left, right), log_p
        return best

    def count_shaped_columns(self, current: int) -> int:
        """How many columns should move the trait's shape: none, the intercept, or main effects."""
        items, count = self.model.items, 1 + len(self.model.moderators.columns) if current else 1
        if count == current:
            return current
        start, stop = items.trait_offset, items.trait_offset + TRAIT_SHAPE
        fitted = np.hstack([self.scores, self._expand_scores(start, stop, slice(1, None))])
        if not current:
            fitted[:, stop : items.predictor_count] = 0
        tested = self._expand_scores(stop, items.predictor_count, slice(current, count))
        weighted = fitted.T * self.rows.weights
        residuals = tested - fitted @ np.linalg.lstsq(weighted @ fitted, weighted @ tested)[0]
        return count if self._test_scores(residuals) < np.log(_SHAPE_ALPHA) else current

    def _expand_scores(self, start: int, stop: int, columns: slice) -> Floats:
        products = self.design[:, columns, None] * self.scores[:, None, start:stop]
        return products.reshape(len(products), -1)

    def _test_scores(self, scores: Floats) -> float:
        """The log p-value of the hypothesis that the columns of `scores` have mean 0."""
        terms = scores * self.rows.weights[:, None]
        total, variance = terms.sum(axis=0), (terms.T / self.rows.counts) @ terms
        statistic = total @ compute_ascent_direction(total, variance)
        return compute_chi_square_log_p(statistic, total.size)
