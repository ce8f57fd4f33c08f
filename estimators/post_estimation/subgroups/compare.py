"""Whether the tree and the mixture find the same subgroups (Sajobi et al. 2023)."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from promdif.estimators.data.alignment import align_rows
from promdif.estimators.data.responses import Responses
from promdif.estimators.errors import NotEstimable
from promdif.estimators.methods.mixture.result import MixtureResult
from promdif.estimators.methods.pctree.result import PcTree
from promdif.estimators.post_estimation.subgroups.agreement import (
    build_cross_table,
    compute_adjusted_rand_index,
)
from promdif.estimators.post_estimation.subgroups.cohort import describe_cohort
from promdif.estimators.post_estimation.subgroups.membership import OddsRow, build_odds_rows
from promdif.estimators.results import Result
from promdif.estimators.tables import build_table

_KINDS = {False: "leaf", True: "pruned leaf"}


class CrossRow(NamedTuple):
    """A row of `leaves_by_class`."""

    subgroup_kind: str
    node: int
    latent_class: int
    n: int


class AgreementRow(NamedTuple):
    """A row of `subgroup_agreement`."""

    subgroup_kind: str
    n_leaves: int
    n_classes: int
    reflects_dif: bool
    adjusted_rand: float


class NamedCovariateRow(NamedTuple):
    """A row of `named_covariates`."""

    covariate: str
    splits_tree: bool | None
    named_by_tree: bool | None
    named_by_mixture: bool | None


@dataclass(frozen=True, repr=False)
class SubgroupComparison(Result):
    """`agreement` and `leaves_by_class` are empty unless both methods ran."""

    n: int
    cohort: pd.DataFrame
    odds: pd.DataFrame
    leaves_by_class: pd.DataFrame
    agreement: pd.DataFrame
    named: pd.DataFrame

    def tables(self) -> dict[str, pd.DataFrame]:
        """The tables, keyed by their names in the warehouse."""
        return {
            "cohort": self.cohort,
            "subgroup_odds": self.odds,
            "leaves_by_class": self.leaves_by_class,
            "subgroup_agreement": self.agreement,
            "named_covariates": self.named,
        }

    def headline(self) -> str:
        """A summary of the result, for a report."""
        if self.agreement.empty:
            return "Leaves and classes were not compared: that needs both the tree and the mixture."
        by_tree, by_mixture = (
            ", ".join(self.named["covariate"][self.named[column].fillna(False)]) or "no covariate"
            for column in ("named_by_tree", "named_by_mixture")
        )
        names = f"The tree names {by_tree}; the mixture names {by_mixture}."
        pruned = self.agreement.iloc[-1]
        if pruned["n_classes"] > 1 and not pruned["reflects_dif"]:
            return f"{names} The classes are only the shape of the trait."
        if min(pruned["n_leaves"], pruned["n_classes"]) == 1:
            return names
        return (
            f"{names} Adjusted Rand index of pruned leaves and classes: "
            f"{pruned['adjusted_rand']:z.2f} (0 is chance, 1 the same groups)."
        )


def compare_subgroups(
    items: pd.DataFrame,
    covariates: pd.DataFrame,
    tree: PcTree | None,
    mixture: MixtureResult | None,
    *,
    counts: ArrayLike | None = None,
) -> SubgroupComparison:
    """Describe everyone who answered something, each in their leaf and their likeliest class.

    The leaves described are the pruned tree's, or the full tree's if no split is material.
    """
    responses = Responses.from_frame(items, counts)
    covariates = align_rows(items.index, covariates, "covariates")
    used = responses.usable
    if not used.any():
        raise NotEstimable("nobody answered any item")
    covariates, frequencies = covariates[used], responses.counts[used]
    pruned = bool(tree and tree.material)
    leaves = {flag: tree.assign(covariates, flag) for flag in _KINDS} if tree else {}
    odds = build_odds_rows(_KINDS[pruned], leaves[pruned], covariates, frequencies) if tree else []
    cross, agreement = [], []
    if mixture:
        classes = mixture.compute_posterior(items[used]).argmax(axis=0) + 1
        odds += build_odds_rows("class", classes, covariates, frequencies)
        for flag, leaf in leaves.items():
            table = build_cross_table(leaf, classes, frequencies)
            nodes, columns = (np.flatnonzero(table.any(axis=axis)).tolist() for axis in (1, 0))
            sizes = len(nodes), mixture.n_classes
            agreement.append(
                AgreementRow(
                    _KINDS[flag], *sizes, mixture.reflects_dif, compute_adjusted_rand_index(table)
                )
            )
            # Only one tree's: a pruned leaf's counts would disclose those hidden in its parts.
            if flag == pruned:
                cross = [
                    CrossRow(_KINDS[flag], node, column, round(table[node, column]))
                    for node in nodes
                    for column in columns
                ]
    named = [_describe_covariate(str(name), tree, mixture) for name in covariates]
    return SubgroupComparison(
        round(frequencies.sum()),
        describe_cohort(covariates, frequencies),
        build_table(OddsRow, odds),
        build_table(CrossRow, cross),
        build_table(AgreementRow, agreement),
        build_table(NamedCovariateRow, named),
    )


def _describe_covariate(
    name: str, tree: PcTree | None, mixture: MixtureResult | None
) -> NamedCovariateRow:
    """None where a method did not examine the covariate."""
    splits = by_tree = by_mixture = None
    if tree and any(test.covariate == name for node in tree.nodes for test in node.tests):
        splits = any(node.split and node.split.covariate == name for node in tree.nodes)
        by_tree = name in tree.material_items
    if mixture and not mixture.reflects_dif:
        by_mixture = False
    elif mixture and any(t.covariate == name for entry in mixture.memberships for t in entry.terms):
        by_mixture = name in mixture.named_covariates
    return NamedCovariateRow(name, splits, by_tree, by_mixture)
