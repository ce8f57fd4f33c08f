"""The recursion: fit, test, split on the least stable covariate, and repeat in both children."""

import math
from dataclasses import dataclass, replace

import numpy as np

from promdif.estimators.data.score_counts import ScoredRows
from promdif.estimators.inference.partial_credit.conditional import ConditionalFit, fit_score_counts
from promdif.estimators.methods.pctree.covariate import Covariate
from promdif.estimators.methods.pctree.cuts import find_admissible_cuts, find_best_cut
from promdif.estimators.methods.pctree.effect_sizes import NEITHER_SIDE, compute_item_effects
from promdif.estimators.methods.pctree.instability import OrderedTest, run_score_tests
from promdif.estimators.methods.pctree.nodes import Condition, Node, Split
from promdif.estimators.methods.pctree.partitions import find_best_partition
from promdif.estimators.types import Bools, Ints

# Tests this close in log p are tied, and the covariate named first wins.
_TIE_TOLERANCE = 1e-6


@dataclass(frozen=True)
class NodeData:
    """The answers and covariates of a node's rows."""

    rows: ScoredRows
    covariates: list[Covariate]

    def take_rows(self, chosen: Ints) -> "NodeData":
        """Some rows, without the covariates that can no longer split."""
        rows = self.rows.take_rows(chosen)
        covariates = [entry.take_rows(chosen, rows.counts) for entry in self.covariates]
        return NodeData(rows, [entry for entry in covariates if entry.values.size > 1])

    def get_covariate(self, name: str) -> Covariate:
        """The covariate called `name`."""
        return next(entry for entry in self.covariates if entry.name == name)


@dataclass(frozen=True)
class TreeSettings:
    """`binary` marks the items with two categories; None asks for no effect sizes."""

    min_size: int
    max_depth: int | None
    alpha: float
    ordered_test: OrderedTest
    binary: Bools | None


def grow_tree(data: NodeData, root: ConditionalFit, settings: TreeSettings) -> tuple[Node, ...]:
    """All nodes, depth first."""
    nodes: list[Node] = []
    n_root = float(data.rows.counts.sum())
    stack: list[tuple[NodeData, ConditionalFit, int | None, tuple[Condition, ...]]]
    stack = [(data, root, None, ())]
    while stack:
        data, fit, parent, path = stack.pop()
        n, loglik = float(data.rows.counts.sum()), fit.loglik if fit.converged else math.nan
        node = Node(len(nodes) + 1, parent, path, n, loglik, *fit.compute_thresholds())
        node = _examine_node(node, data, fit, settings, n_root)
        nodes.append(node)
        if node.split is not None:
            second = node.split.is_second_child(data.get_covariate(node.split.covariate))
            for side in 1, 0:
                child = data.take_rows(np.flatnonzero(second == side))
                child_fit = fit_score_counts(child.rows.count_scores(), fit)
                stack.append((child, child_fit, node.number, (*path, node.split.sides[side])))
    return tuple(nodes)


def _examine_node(
    node: Node, data: NodeData, fit: ConditionalFit, settings: TreeSettings, n_root: float
) -> Node:
    """The node with its tests, and its split or the reason why it has none."""
    if not fit.admissible:
        return replace(node, stop_reason="its thresholds cannot be estimated")
    if node.n < 2 * settings.min_size:
        return replace(node, stop_reason="too few people for two children")
    if len(node.path) == settings.max_depth:
        return replace(node, stop_reason="the maximum depth")
    tests = run_score_tests(
        fit, data.rows, data.covariates, settings.min_size, settings.ordered_test
    )
    if not tests:
        return replace(node, stop_reason="no covariate can be tested")
    node, min_log_p = replace(node, tests=tuple(tests)), min(test.log_p for test in tests)
    if min_log_p > math.log(settings.alpha):
        return replace(node, stop_reason="no significant instability")
    covariate = data.get_covariate(
        next(t.covariate for t in tests if t.log_p <= min_log_p + _TIE_TOLERANCE)
    )
    second, log_candidates = _find_best_split(fit, data.rows, covariate, settings.min_size)
    if second is None:
        return replace(node, stop_reason=f"every split on {covariate.name} leaves too few people")
    node = replace(node, split=Split.divide_levels(covariate, second))
    if settings.binary is None:
        return node
    # The split was selected because its sides differ, so the item tests are adjusted for the
    # search. A node's share of the error rate is its share of the sample.
    log_splits = log_candidates + math.log(len(tests) * n_root / node.n)
    side = np.append(second, NEITHER_SIDE).astype(np.int8)[covariate.codes]
    return replace(node, effects=compute_item_effects(data.rows, side, settings.binary, log_splits))


def _find_best_split(
    fit: ConditionalFit, rows: ScoredRows, covariate: Covariate, min_size: int
) -> tuple[Bools | None, float]:
    """The levels of the second child, and the logarithm of the number of candidates."""
    n_levels = covariate.values.size
    if covariate.kind == "nominal":
        return find_best_partition(fit, rows, covariate, min_size), math.log(
            2 ** (n_levels - 1) - 1
        )
    cuts = find_admissible_cuts(covariate, min_size)
    if not cuts.size:
        return None, 0.0
    return np.arange(n_levels) > find_best_cut(fit, rows, covariate, cuts), math.log(cuts.size)
