"""Non-uniform DIF: an item whose loading depends on a covariate (the MIMIC interaction model).

The trait's SD may depend on every covariate here. Otherwise a group that is simply more varied
would seem to have steeper items.
"""

import numpy as np

from promdif.estimators.data.weighted_rows import WeightedRows
from promdif.estimators.methods.mimic.refit import (
    TRAIT,
    Coefficient,
    LogisticFit,
    LogisticLikelihood,
    fit_logistic,
)
from promdif.estimators.methods.mimic.search import (
    SearchOptions,
    can_free_pair,
    compute_test_strength,
    list_candidates,
)
from promdif.estimators.methods.mimic.structure import Pair, ProbitStructure
from promdif.estimators.parallel import SharedValue
from promdif.estimators.solvers.chi_square import ChiSquareTest
from promdif.estimators.solvers.stepwise import SearchState, search_stepwise
from promdif.estimators.types import Floats


def fit_interactions(
    shared: SharedValue[WeightedRows],
    structure: ProbitStructure,
    direct: tuple[Pair, ...],
    uniform: LogisticFit,
    options: SearchOptions,
) -> LogisticFit:
    """The refit with each interaction that a robust score test finds, after Bonferroni."""
    sd_effects = {Coefficient(TRAIT, term, 1): 0.0 for term in range(len(structure.design.terms))}
    base = fit_logistic(shared, uniform.thresholds, uniform.estimates | sd_effects)
    tests = _ScoreTests(shared, structure, base, list_candidates(structure, options.anchors))
    level = options.alpha / max(len(tests.pairs), 1)

    def select_addition(state: SearchState[Pair, LogisticFit]) -> tuple[Pair, LogisticFit] | None:
        strengths = {}
        for pair in state.candidates:
            # The direct effect is freed with the interaction, so it counts against the anchors.
            if pair in direct or can_free_pair(structure, [*direct, *state.freed], pair):
                test, change = tests.test_pair(pair, state.freed)
                if options.compute_p_value(test) < level and change >= options.min_effect:
                    strengths[pair] = compute_test_strength(test)
        return (max(strengths, key=strengths.__getitem__), base) if strengths else None

    chosen = search_stepwise(base, tests.pairs, select_addition=select_addition).freed
    if not chosen:
        return base
    added = dict.fromkeys(_list_coefficients(structure, chosen, 0, 1), 0.0)
    return fit_logistic(shared, base.thresholds, added | base.estimates)


class _ScoreTests:
    """One pass over the data gives the derivatives for every test of the forward search."""

    def __init__(
        self,
        shared: SharedValue[WeightedRows],
        structure: ProbitStructure,
        base: LogisticFit,
        pairs: list[Pair],
    ) -> None:
        self.pairs, self._structure = pairs, structure
        point = dict.fromkeys(_list_coefficients(structure, pairs, 0, 1), 0.0) | base.estimates
        likelihood = LogisticLikelihood(shared, point)
        _, self._gradient, self._information = likelihood(
            likelihood.pack_parameters(base.thresholds, point)
        )
        self._variance = likelihood.score_variance
        first = base.thresholds.size
        self._index_by_key = {
            key: index for index, key in enumerate(likelihood.coefficients, first)
        }
        self._fitted = {*range(first), *(self._index_by_key[key] for key in base.estimates)}

    def test_pair(self, pair: Pair, chosen: list[Pair]) -> tuple[ChiSquareTest, float]:
        """The generalised score test (Boos 1992), and the largest one-step estimate."""
        tested = self._get_indexes([pair], 1)
        free = sorted(
            {*self._fitted, *self._get_indexes(chosen, 0, 1), *self._get_indexes([pair], 0)}
        )
        information = self._information
        explained = np.linalg.solve(
            information[np.ix_(free, free)], information[np.ix_(free, tested)]
        )
        efficient: Floats = np.zeros((len(information), len(tested)))
        efficient[free], efficient[tested] = -explained, np.eye(len(tested))
        score = self._gradient @ efficient
        statistic = score @ np.linalg.pinv(efficient.T @ self._variance @ efficient) @ score
        change = np.linalg.solve(efficient.T @ information @ efficient, score)
        return ChiSquareTest(max(float(statistic), 0), len(tested)), float(np.abs(change).max())

    def _get_indexes(self, pairs: list[Pair], *powers: int) -> list[int]:
        return [
            self._index_by_key[key] for key in _list_coefficients(self._structure, pairs, *powers)
        ]


def _list_coefficients(
    structure: ProbitStructure, pairs: list[Pair], *powers: int
) -> list[Coefficient]:
    return [
        Coefficient(pair.item, column, power)
        for pair in pairs
        for column in structure.get_columns(pair)
        for power in powers
    ]
