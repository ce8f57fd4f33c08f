"""A fitted tree: its pruning, its leaves and its tables."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from promdif.estimators.errors import EstimationError
from promdif.estimators.inference.dif_effects import ALPHA
from promdif.estimators.methods.pctree.covariate import encode_covariates
from promdif.estimators.methods.pctree.nodes import Node
from promdif.estimators.methods.pctree.recurrence import Recurrence
from promdif.estimators.methods.pctree.tables import (
    build_effect_table,
    build_node_table,
    build_test_table,
    build_threshold_table,
)
from promdif.estimators.results import Result
from promdif.estimators.types import Ints
from promdif.estimators.wording import format_names

_ITEMS_IN_HEADLINE = 4


@dataclass(frozen=True, repr=False)
class PcTree(Result):
    """`nodes` is the published method's tree. `untested` covariates had no test at the root."""

    items: tuple[str, ...]
    nodes: tuple[Node, ...]
    min_node_size: int
    recurrence: dict[int, Recurrence]
    untested: tuple[str, ...]

    @property
    def loglik(self) -> float:
        """The conditional log-likelihood, summed over the leaves."""
        return sum(leaf.loglik for leaf in self.get_leaves())

    @property
    def converged(self) -> bool:
        return math.isfinite(self.loglik)

    @property
    def admissible(self) -> bool:
        """Whether every node has thresholds; one that has none is a leaf, and says so."""
        return all(np.isfinite(node.thresholds).any() for node in self.nodes)

    @cached_property
    def material(self) -> frozenset[int]:
        """The nodes whose split, or a split below it, has an item beyond class A."""
        found: set[int | None] = set()
        for node in reversed(self.nodes):
            if node.number in found or node.effect_class in ("B", "C"):
                found |= {node.number, node.parent}
        return frozenset(number for number in found if number is not None)

    @cached_property
    def pruned_nodes(self) -> tuple[Node, ...]:
        """The tree with only its material splits. Nodes keep their numbers."""
        return tuple(
            node
            if node.split is None or node.number in self.material
            else replace(node, split=None, effects=None, stop_reason="no material split below it")
            for node in self.nodes
            if node.parent is None or node.parent in self.material
        )

    @cached_property
    def material_items(self) -> dict[str, tuple[str, ...]]:
        """For each covariate that has any, the items beyond class A in a split on it."""
        found: dict[str, dict[str, None]] = {}
        for node in sorted(self.nodes, key=lambda node: -node.n):
            if node.split and node.effects:
                for item in np.flatnonzero(node.effects.classes != "A"):
                    found.setdefault(node.split.covariate, {})[self.items[item]] = None
        return {covariate: tuple(items) for covariate, items in found.items()}

    def get_leaves(self, pruned: bool = False) -> list[Node]:
        """The terminal nodes of the full tree, or of the `pruned` one."""
        return [n for n in (self.pruned_nodes if pruned else self.nodes) if n.split is None]

    def list_examined_pairs(self) -> set[tuple[str, str]]:
        """The (item, covariate) pairs in which DIF could have been found.

        A covariate that was unstable wherever it was tested, yet always lost the split to another,
        has no item-level result.
        """
        tests = [test for node in self.nodes for test in node.tests]
        judged = {test.covariate for test in tests if test.log_p > math.log(ALPHA)}
        judged |= {node.split.covariate for node in self.nodes if node.split}
        estimable = np.flatnonzero(np.isfinite(self.nodes[0].thresholds).any(axis=1))
        return {(self.items[item], covariate) for item in estimable for covariate in judged}

    def assign(self, covariates: pd.DataFrame, pruned: bool = False) -> Ints:
        """The number of each row's leaf. A missing value or a new level joins the larger child."""
        nodes = self.pruned_nodes if pruned else self.nodes
        required = sorted({node.split.covariate for node in nodes if node.split})
        covariates = covariates.rename(columns=str)
        if absent := [name for name in required if name not in covariates]:
            raise EstimationError(f"the tree needs the covariates {', '.join(absent)}")
        encoded = {
            entry.name: entry
            for entry in encode_covariates(covariates[required], np.ones(len(covariates)))
        }
        leaf = np.empty(len(covariates), dtype=np.int64)
        stack = [np.arange(len(covariates))]
        for node in nodes:
            rows = stack.pop()
            if node.split is None:
                leaf[rows] = node.number
            else:
                second = node.split.is_second_child(encoded[node.split.covariate], rows)
                stack += [rows[second], rows[~second]]
        return leaf

    def tables(self) -> dict[str, pd.DataFrame]:
        """The full and pruned nodes, and the full tree's tests, effects and thresholds."""
        material, recurrence = self.material, self.recurrence
        return {
            "tree_nodes": build_node_table(self.nodes, material, recurrence),
            "pruned_tree_nodes": build_node_table(self.pruned_nodes, material, recurrence),
            "tree_tests": build_test_table(self.nodes),
            "tree_effects": build_effect_table(self.nodes, self.items),
            "tree_thresholds": build_threshold_table(self.nodes, self.items),
        }

    def headline(self) -> str:
        """A summary of the result, for a report."""
        root = self.nodes[0]
        if root.split is None:
            return f"The tree has no split: {root.stop_reason}."
        grown = f"The tree has {len(self.get_leaves())} leaves"
        if not self.material:
            return f"{grown}, but no split is large enough to matter."
        causes = "; ".join(
            f"{name} ({format_names(items, _ITEMS_IN_HEADLINE)})"
            for name, items in self.material_items.items()
        )
        if len(self.pruned_nodes) < len(self.nodes):
            grown += f", {len(self.get_leaves(pruned=True))} once pruned to the splits that matter"
        return f"{grown}. Moderate or large differences by {causes}."
