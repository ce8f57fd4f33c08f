"""The family of partial credit models between no DIF and DIF on every step (Dubuy et al. 2023).

Free parameters are, in order: each step's easiness, each term's effect β on the trait, the trait's
SD, and then the DIF parameters γ. Here γ is added easiness, so a positive γ answers higher.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from promdif.estimators.data.covariate_counts import CovariateCounts
from promdif.estimators.data.support import (
    EACH_STEP,
    NOT_ESTIMABLE,
    SEPARATION_RIDGE,
    WHOLE_ITEM,
    build_step_basis,
    get_supported_forms,
)
from promdif.estimators.errors import NotEstimable
from promdif.estimators.inference.hypothesis_tests import (
    compute_design_effects,
    compute_likelihood_ratio_test,
)
from promdif.estimators.inference.partial_credit.survey_variance import compute_score_variance
from promdif.estimators.likelihood.partial_credit.marginal import MIN_TRAIT_SD, MarginalLikelihood
from promdif.estimators.solvers.chi_square import ChiSquareTest
from promdif.estimators.solvers.constrained import (
    ConstrainedFit,
    fit_constrained,
    refit_constrained,
)
from promdif.estimators.types import Floats, Ints


class DifPair(NamedTuple):
    """An item index and a covariate name."""

    item: int
    covariate: str


class DifModels:
    """`support` (terms, items) says in what form each term's DIF on each item can be estimated."""

    def __init__(self, data: CovariateCounts) -> None:
        self.data, self.steps = data, data.counts.steps
        self.likelihood = MarginalLikelihood(data.counts)
        self.terms_by_covariate: dict[str, list[int]] = {}
        for index, term in enumerate(data.terms):
            self.terms_by_covariate.setdefault(term.covariate, []).append(index)
        self.support = self._compute_support()
        self.base = self._build_base_design()
        self.pairs = [
            DifPair(item, covariate)
            for covariate, terms in self.terms_by_covariate.items()
            for item in np.flatnonzero(self.support[terms].any(axis=0)).tolist()
        ]

    @property
    def n_base(self) -> int:
        return int(self.base.shape[1])

    @property
    def design_df(self) -> float:
        """The survey design's degrees of freedom; infinite without one."""
        return np.inf if self.data.sample is None else self.data.sample.df

    @property
    def named_pairs(self) -> frozenset[tuple[str, str]]:
        """`pairs`, with item names in place of indexes."""
        return frozenset((self.steps.items[item], covariate) for item, covariate in self.pairs)

    @cached_property
    def invariant(self) -> ConstrainedFit:
        """The model without DIF."""
        fit = fit_constrained(self.likelihood, self.base, "the PCM without DIF")
        if get_trait_sd(fit) < MIN_TRAIT_SD:
            raise NotEstimable("the items share no trait; check that none needs reversing")
        if self.data.sample is None:
            return fit
        # As in a score test, the variance under no DIF serves every model of the search.
        parameters = fit.evaluation.parameters
        variance = compute_score_variance(self.likelihood, parameters, self.data.sample)
        return replace(fit, score_variance=variance)

    def require_three_items(self) -> None:
        """Of two items, DIF in one is the opposite DIF in the other plus a group difference."""
        if self.support.any(axis=0).sum() < 3:
            raise NotEstimable("to tell which item has DIF, groups must have three items in common")

    def get_rows(self, term: int, item: int) -> slice:
        """Where a term's easiness on an item's steps lies among the full parameters."""
        steps, offset = self.steps.get_slice(item), (1 + term) * self.steps.size
        return slice(offset + steps.start, offset + steps.stop)

    def build_block(self, term: int, item: int, form: int) -> Floats:
        """The design columns of one term's DIF on one item."""
        basis = build_step_basis(self.steps.per_item[item], form)
        columns = np.zeros((len(self.base), basis.shape[1]))
        columns[self.get_rows(term, item)] = basis
        return columns

    def get_forms(self, pair: DifPair, form: int = EACH_STEP) -> dict[int, int]:
        """`form` for each of the pair's terms, or as much of it as the answers support."""
        return {
            t: min(form, self.support[t, pair.item])
            for t in self.terms_by_covariate[pair.covariate]
        }

    def build_columns(self, pair: DifPair, form: int = EACH_STEP) -> Floats:
        """The design columns (full parameters, added) of the DIF of `pair`, in `form`."""
        return np.hstack(
            [
                self.build_block(t, pair.item, supported)
                for t, supported in self.get_forms(pair, form).items()
            ]
        )

    def fit_pairs(self, freed: Mapping[DifPair, int], warm_start: ConstrainedFit) -> ConstrainedFit:
        """The model with these pairs freed, each in its form. Their γ follow in that order."""
        if not freed:
            return self.invariant
        design = np.hstack([self.base, *(self.build_columns(*entry) for entry in freed.items())])
        return self.fit_design(design, warm_start)

    def fit_design(self, design: Floats, warm_start: ConstrainedFit) -> ConstrainedFit:
        """Fit `design` (full parameters, free parameters), starting from `warm_start`."""
        fit = refit_constrained(self.likelihood, design, warm_start.evaluation, "the PCM with DIF")
        return replace(fit, score_variance=warm_start.score_variance)

    def fit_non_invariant(self) -> ConstrainedFit:
        """Model A: all γ are free, and absorb the β."""
        blocks = [
            self.build_block(term, item, max(int(form), WHOLE_ITEM))
            for (term, item), form in np.ndenumerate(self.support)
            if self.steps.per_item[item]
        ]
        shared = self.base[:, [*range(self.steps.size), -1]]
        design = np.hstack([shared, *blocks])
        if design.shape[1] >= self.data.n:
            raise NotEstimable("DIF on every item has as many parameters as there are people")
        ridge = SEPARATION_RIDGE * (np.arange(design.shape[1]) >= shared.shape[1])
        fit = refit_constrained(
            self.likelihood, design, self.invariant.evaluation, "the PCM with all DIF", ridge
        )
        return replace(fit, score_variance=self.invariant.score_variance)

    def compute_overall_test(self, non_invariant: ConstrainedFit) -> ChiSquareTest:
        """Model A against model B."""
        return compute_likelihood_ratio_test(self.invariant, non_invariant, self._count_gammas())

    def compute_design_effect(self, non_invariant: ConstrainedFit) -> float:
        """The mean design effect of model A's γ; 1 without a survey design."""
        if (variance := self.invariant.score_variance) is None:
            return 1.0
        design_effects = compute_design_effects(self.invariant, non_invariant.design, variance)
        return float(np.trace(design_effects)) / self._count_gammas()

    def has_anchor(self, freed: Iterable[DifPair]) -> bool:
        """Whether each term still has an invariant item, which identifies its β."""
        anchors = self.support > NOT_ESTIMABLE
        required = anchors.any(axis=1)
        for item, covariate in freed:
            anchors[self.terms_by_covariate[covariate], item] = False
        return bool(anchors[required].any(axis=1).all())

    def list_notes(self) -> tuple[str, ...]:
        """A sentence for each covariate or item that could not be examined."""
        notes = list(self.data.notes)
        limits = {NOT_ESTIMABLE: "not estimable", WHOLE_ITEM: "examined for homogeneous DIF only"}
        for covariate, terms in self.terms_by_covariate.items():
            for form, limit in limits.items():
                affected = np.flatnonzero(self.support[terms].min(axis=0) == form)
                if affected.size:
                    items = ", ".join(self.steps.items[item] for item in affected)
                    notes.append(f"{items}: {limit} in a level of {covariate} (empty categories)")
        return tuple(notes)

    def _count_gammas(self) -> int:
        """The γ of model A that can be estimated, less the β that they absorb."""
        n_gammas = np.where(self.support == EACH_STEP, self.steps.per_item, self.support).sum()
        return int(n_gammas - self.support.any(axis=1).sum())

    def _compute_support(self) -> Ints:
        overall, by_term = self.data.counts.totals[0], self.data.counts.totals[1:]
        level, reference = np.empty_like(by_term), np.empty_like(by_term)
        for terms in self.terms_by_covariate.values():
            indicators = self.data.is_indicator[terms].all()
            level[terms] = by_term[terms] if indicators else overall
            reference[terms] = overall - by_term[terms].sum(axis=0) if indicators else overall
        return np.asarray(get_supported_forms(self.steps, np.stack([level, reference])).min(axis=0))

    def _build_base_design(self) -> Floats:
        n_steps, n_terms = self.steps.size, len(self.data.terms)
        column = np.repeat(np.arange(n_terms + 1), [*[n_steps] * n_terms, 1])
        return np.eye(n_steps + n_terms + 1)[np.append(np.arange(n_steps), n_steps + column)]


def get_trait_sd(fit: ConstrainedFit) -> float:
    """The trait's SD given the covariates, in a fit of `DifModels`."""
    return abs(float(fit.evaluation.parameters[-1]))
