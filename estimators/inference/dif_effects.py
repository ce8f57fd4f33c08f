"""The tables that every item-level DIF method writes, and the one rule for `material`."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from promdif.estimators.data.design import Term
from promdif.estimators.results import Result
from promdif.estimators.tables import build_table
from promdif.estimators.wording import format_names

ALPHA = 0.05
Z_95 = float(special.ndtri(1 - ALPHA / 2))
# Cole's rule: an odds ratio above 2 or below 0.5 is large.
LARGE_LOG_ODDS = float(np.log(2))

_MAX_NAMED = 3


@dataclass(frozen=True)
class DifEffect:
    """One effect of a design column on an item; positive means answering higher.

    `estimate` is on the method's own logit scale, per unit of the design column. `size` is on
    the scale that all methods share: the log cumulative odds ratio of a higher answer at the same
    trait value. `step` is None for an effect on the whole item.
    """

    item: str
    term: Term
    form: str
    estimate: float
    se: float
    size: float
    size_se: float
    detected: bool
    step: int | None = None


@dataclass(frozen=True)
class GroupEffect:
    """The effect of a design column on the trait, whose SD within groups is `trait_sd`."""

    term: Term
    estimate: float
    se: float
    trait_sd: float
    adjusted: bool


@dataclass(frozen=True, repr=False, kw_only=True)
class DifFit(Result):
    """A DIF regression on `n` people. A fit that does not converge raises an error."""

    n: int
    loglik: float
    dif_effects: pd.DataFrame
    group_effects: pd.DataFrame
    examined_pairs: frozenset[tuple[str, str]]
    notes: tuple[str, ...]
    exclusions: tuple[str, ...]
    admissible: bool = True
    converged: bool = True

    def list_examined_pairs(self) -> set[tuple[str, str]]:
        """The (item, covariate) pairs in which DIF could have been found."""
        return set(self.examined_pairs)

    def tables(self) -> dict[str, pd.DataFrame]:
        """The result tables, by warehouse name."""
        return {"dif_effects": self.dif_effects, "group_effects": self.group_effects}

    def headline(self) -> str:
        """Names the largest material effects, and counts the rest."""
        effects = self.dif_effects
        material = effects[effects["material"]].sort_values("size", key=abs, ascending=False)
        n_other = int(effects["detected"].sum()) - len(material)
        material = material.drop_duplicates(["item", "covariate", "form"])
        others = f" Other effects detected, but small or uncertain: {n_other}." if n_other else ""
        if material.empty:
            return f"No material DIF.{others}"
        named = format_names(map(_format_effect, material.to_dict("records")), _MAX_NAMED, "; ")
        return f"Material DIF: {named}.{others}"


class _DifRow(NamedTuple):
    method: str
    item: str
    covariate: str
    level: str | None
    reference: str | None
    step: int | None
    form: str
    estimate: float
    se: float
    odds_ratio: float
    ci_low: float
    ci_high: float
    p_value: float
    size: float
    size_se: float
    detected: bool
    material: bool


class _GroupRow(NamedTuple):
    method: str
    covariate: str
    level: str | None
    reference: str | None
    estimate: float
    se: float
    estimate_in_sds: float
    adjusted: bool


def is_material(size: float, size_se: float, n_examined: int, df: float = np.inf) -> bool:
    """Large by Cole's rule, and significant after Bonferroni over `n_examined` effects."""
    significant = abs(size) > size_se * special.stdtrit(df, 1 - ALPHA / (2 * max(n_examined, 1)))
    return bool(abs(size) > LARGE_LOG_ODDS and significant)


def build_dif_table(
    method: str, effects: Iterable[DifEffect], n_examined: int, df: float = np.inf
) -> pd.DataFrame:
    """`dif_effects`. A numeric covariate's estimate is per original unit, its size per two SDs.

    `df` is a survey design's degrees of freedom, for t in place of the normal distribution.
    """
    rows, critical = [], special.stdtrit(df, 1 - ALPHA / 2)
    for effect in effects:
        term = effect.term
        estimate, se = effect.estimate / term.unit, effect.se / term.unit
        odds, low, high = np.exp(estimate + critical * se * np.array([0, -1, 1]))
        p_value = float(2 * special.stdtr(df, -abs(estimate / se)))
        material = effect.detected and is_material(effect.size, effect.size_se, n_examined, df)
        labels = (method, effect.item, term.covariate, term.level, term.reference)
        sizes = (estimate, se, odds, low, high, p_value, effect.size, effect.size_se)
        rows.append(_DifRow(*labels, effect.step, effect.form, *sizes, effect.detected, material))
    return build_table(_DifRow, rows)


def build_group_table(method: str, effects: Iterable[GroupEffect]) -> pd.DataFrame:
    """`group_effects`. A numeric covariate's effect is per original unit."""
    rows = []
    for effect in effects:
        term = effect.term
        estimate, se = effect.estimate / term.unit, effect.se / term.unit
        labels = (method, term.covariate, term.level, term.reference)
        rows.append(_GroupRow(*labels, estimate, se, estimate / effect.trait_sd, effect.adjusted))
    return build_table(_GroupRow, rows)


def _format_effect(row: dict[Any, Any]) -> str:
    contrast = (
        "per 2 SDs" if pd.isna(row["level"]) else f"{row['level']} against {row['reference']}"
    )
    growth = ", per SD of the trait" if row["form"] == "non-uniform" else ""
    odds = f"odds ratio {np.exp(row['size']):.2f}{growth}"
    return f"{row['item']} by {row['covariate']} ({contrast}: {odds})"
