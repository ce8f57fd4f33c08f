"""What a MIMIC analysis found, as tables."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from promdif.estimators.data.design import Term
from promdif.estimators.data.weighted_rows import WeightedRows
from promdif.estimators.inference.dif_effects import DifFit, GroupEffect, build_group_table
from promdif.estimators.methods.mimic.refit import CONSTANT, TRAIT, LogisticFit
from promdif.estimators.methods.mimic.search import SearchResult
from promdif.estimators.methods.mimic.structure import ProbitFit, ProbitStructure
from promdif.estimators.tables import build_table


class _StepRow(NamedTuple):
    step: int
    item: str | None
    covariate: str | None
    chisq: float
    df: int
    difftest: float = np.nan
    difftest_df: int | None = None
    p_value: float = np.nan
    freed: bool = False


class _ParameterRow(NamedTuple):
    link: str
    parameter: str
    item: str | None
    covariate: str | None
    level: str | None
    step: int | None
    estimate: float
    se: float


@dataclass(frozen=True, repr=False, kw_only=True)
class MimicFit(DifFit):
    """`loglik` is the logistic refit's: a pseudo-likelihood under survey weights.

    It is not `admissible` if a WLSMV loading exceeds 1, which implies a negative residual variance.
    """

    steps: pd.DataFrame
    parameters: pd.DataFrame
    searched: bool

    def tables(self) -> dict[str, pd.DataFrame]:
        """The result tables, by warehouse name."""
        return {"mimic_steps": self.steps, "mimic_parameters": self.parameters} | super().tables()

    def headline(self) -> str:
        """The largest material effects."""
        if self.searched:
            return super().headline()
        if self.dif_effects.empty:
            return "No direct effect was named, so DIF was not examined."
        return f"{super().headline()} Only the named effects were examined."


def build_step_table(names: tuple[str, ...], null: ProbitFit, search: SearchResult) -> pd.DataFrame:
    """The table `mimic_steps`; step 0 is the `null` model."""
    rows = [_StepRow(0, None, None, null.sem.chisq, null.sem.df)]
    for number, step in enumerate(search.steps, 1):
        labels = (number, names[step.pair.item], step.pair.covariate)
        freed = step.pair in search.final.pairs
        test = (step.test.statistic, step.test.df, step.p_value)
        rows.append(_StepRow(*labels, step.fit.statistic, step.fit.df, *test, freed))
    return build_table(_StepRow, rows)


def build_trait_table(
    sample: WeightedRows, unadjusted: LogisticFit, adjusted: LogisticFit
) -> pd.DataFrame:
    """The table `group_effects`, from the refits without and with direct effects."""
    effects = [
        GroupEffect(sample.design.terms[key.column], value, refit.errors[key], 1.0, is_adjusted)
        for refit, is_adjusted in ((unadjusted, False), (adjusted, True))
        for key, value in refit.estimates.items()
        if key.item == TRAIT
    ]
    return build_group_table("mimic", effects)


def build_parameter_table(
    sample: WeightedRows, structure: ProbitStructure, model: ProbitFit, refit: LogisticFit
) -> pd.DataFrame:
    """The table `mimic_parameters`: the WLSMV fit, then the logistic refit."""
    rows = [*_list_probit_rows(structure, model), *_list_logit_rows(sample, refit)]
    return build_table(_ParameterRow, rows)


def _list_probit_rows(structure: ProbitStructure, model: ProbitFit) -> Iterator[_ParameterRow]:
    names, terms = structure.stage.names, structure.design.terms
    loadings, trait, direct = structure.unpack_parameters(
        model.free, np.sqrt(np.diag(model.sem.covariance))
    )
    for item, name in enumerate(names):
        yield _build_row("probit", name, None, model.loadings[item], loadings[item])
    for item, term in np.argwhere(model.free):
        yield _build_row(
            "probit", names[item], terms[term], model.direct[item, term], direct[item, term]
        )
    for term in np.flatnonzero(trait):
        yield _build_row("probit", None, terms[term], model.trait_effects[term], trait[term])


def _list_logit_rows(sample: WeightedRows, refit: LogisticFit) -> Iterator[_ParameterRow]:
    names = sample.responses.names
    for key, estimate in refit.estimates.items():
        name = None if key.item == TRAIT else names[key.item]
        term = None if key.column == CONSTANT else sample.design.terms[key.column]
        yield _build_row("logit", name, term, estimate, refit.errors[key])
    chosen = zip(names, sample.categories, strict=True)
    steps = [(name, int(code)) for name, codes in chosen for code in codes[1:]]
    for (name, step), *values in zip(steps, refit.thresholds, refit.threshold_errors, strict=True):
        yield _ParameterRow("logit", "threshold", name, None, None, step, *values)


def _build_row(
    link: str, item: str | None, term: Term | None, value: float, se: float
) -> _ParameterRow:
    if term is None:
        return _ParameterRow(link, "loading", item, None, None, None, value, se)
    kind = "trait effect" if item is None else "direct effect"
    value, se = value / term.unit, se / term.unit
    return _ParameterRow(link, kind, item, term.covariate, term.level, None, value, se)
