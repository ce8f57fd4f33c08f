"""ROSALI-DIF FORWARD and BACKWARD (Dubuy et al. 2023, Table 1)."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import pandas as pd
from numpy.typing import ArrayLike

from promdif.estimators.data.covariate_counts import count_by_covariates
from promdif.estimators.errors import EstimationError
from promdif.estimators.inference.dif_effects import (
    ALPHA,
    DifEffect,
    GroupEffect,
    build_dif_table,
    build_group_table,
)
from promdif.estimators.inference.partial_credit.dif_models import DifModels, DifPair, get_trait_sd
from promdif.estimators.inference.partial_credit.effects import compute_effects, format_dif_headline
from promdif.estimators.inference.partial_credit.selection import Decision, DifSearch
from promdif.estimators.methods.rosali_dif.backward import eliminate_backward
from promdif.estimators.methods.rosali_dif.screening import screen_pairs
from promdif.estimators.results import Result
from promdif.estimators.solvers.constrained import ConstrainedFit
from promdif.estimators.solvers.stepwise import has_enough_anchors
from promdif.estimators.tables import build_table

_SEARCHES: dict[str, Callable[[DifSearch, list[DifPair]], ConstrainedFit]] = {
    "forward": DifSearch.select_forward,
    "backward": eliminate_backward,
}


class ModelRow(NamedTuple):
    """A row of `rosali_models`."""

    method: str
    model: str
    loglik: float
    n_params: int
    trait_sd: float


@dataclass(frozen=True)
class Selection:
    """The result of one direction."""

    method: str
    decisions: tuple[Decision, ...]
    models: tuple[ModelRow, ...]
    dif: tuple[DifEffect, ...]
    groups: tuple[GroupEffect, ...]

    def build_tables(self, n_examined: int, design_df: float) -> dict[str, pd.DataFrame]:
        """This direction's rows, where `n_examined` counts the item–contrast pairs."""
        tests = build_table(Decision, self.decisions)
        tests.insert(0, "method", self.method)
        tests.insert(1, "sequence", tests.index + 1)
        return {
            "dif_effects": build_dif_table(self.method, self.dif, n_examined, design_df),
            "group_effects": build_group_table(self.method, self.groups),
            "rosali_tests": tests,
            "rosali_models": build_table(ModelRow, self.models),
        }


@dataclass(frozen=True)
class RosaliDif(Result):
    """Every underlying fit converged and is admissible; otherwise an error is raised."""

    selections: tuple[Selection, ...]
    n: int
    n_examined: int
    examined_pairs: frozenset[tuple[str, str]]
    design_df: float
    notes: tuple[str, ...]
    exclusions: tuple[str, ...] = ()
    converged: bool = True
    admissible: bool = True

    @property
    def loglik(self) -> float:
        """Of the final model; FORWARD's if both directions were run."""
        return self.selections[0].models[-1].loglik

    def list_examined_pairs(self) -> set[tuple[str, str]]:
        """The (item, covariate) pairs in which DIF could have been found."""
        return set(self.examined_pairs)

    def tables(self) -> dict[str, pd.DataFrame]:
        """`dif_effects`, `group_effects`, `rosali_tests` and `rosali_models`."""
        by_direction = [
            selection.build_tables(self.n_examined, self.design_df) for selection in self.selections
        ]
        return {
            name: pd.concat([tables[name] for tables in by_direction], ignore_index=True)
            for name in by_direction[0]
        }

    def headline(self) -> str:
        """A summary of the result, for a report."""
        return " ".join(
            format_dif_headline(
                selection.method.replace("rosali_", "ROSALI-DIF "),
                build_dif_table(selection.method, selection.dif, self.n_examined, self.design_df),
            )
            for selection in self.selections
        )


def rosali_dif(
    items: pd.DataFrame,
    covariates: pd.DataFrame,
    direction: Literal["forward", "backward", "both"] = "forward",
    *,
    interactions: Sequence[tuple[str, str]] = (),
    alpha: float = ALPHA,
    min_effect: float = 0.1,
    counts: ArrayLike | None = None,
    survey: pd.DataFrame | None = None,
) -> RosaliDif:
    """Find the item–covariate pairs with DIF, and the group effects that remain.

    Args:
        items: (people, items), whole-number codes from 0; NaN is a missing answer.
        covariates: (people, covariates), aligned with `items` by index.
        direction: the search in step 5.
        interactions: pairs of covariate names whose product is also examined.
        alpha: the level of each test, before Bonferroni.
        min_effect: a pair that moves no threshold by this many logits stays invariant.
        counts: (people,), the frequency weight of each row.
        survey: any of the columns weight, strata and cluster, aligned with `items` by index.
    """
    if direction not in (*_SEARCHES, "both"):
        raise EstimationError(f"direction must be forward, backward or both, not {direction!r}")
    models = DifModels(count_by_covariates(items, covariates, counts, interactions, survey))
    models.require_three_items()
    invariant, non_invariant = models.invariant, models.fit_non_invariant()
    first = DifSearch(models, alpha, min_effect)
    candidates = screen_pairs(first, non_invariant)
    selections, notes = [], list(models.list_notes())
    for name in _SEARCHES if direction == "both" else [direction]:
        search = DifSearch(models, alpha, min_effect, list(first.decisions))
        method, final = f"rosali_{name}", _SEARCHES[name](search, candidates)
        fits = {"non-invariant": non_invariant, "invariant": invariant, "final": final}
        summaries = tuple(
            ModelRow(method, model, fit.loglik, fit.parameters.size, get_trait_sd(fit))
            for model, fit in fits.items()
        )
        effects = compute_effects(models, final)
        selections.append(Selection(method, tuple(search.decisions), summaries, *effects))
        notes += _list_anchor_notes(search)
    n_examined = int((models.support > 0).sum())
    return RosaliDif(
        tuple(selections),
        round(models.data.n),
        n_examined,
        models.named_pairs,
        models.design_df,
        tuple(dict.fromkeys(notes)),
        models.data.exclusions,
    )


def _list_anchor_notes(search: DifSearch) -> list[str]:
    examined = Counter(pair.covariate for pair in search.models.pairs)
    freed = Counter(pair.covariate for pair in search.freed)
    names = ", ".join(
        name for name, n_items in examined.items() if not has_enough_anchors(freed[name], n_items)
    )
    return [f"most items differ by {names}, so effects are from the median item"] if names else []
