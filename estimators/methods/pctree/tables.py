"""The tables of a fitted tree."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from promdif.estimators.methods.pctree.nodes import Node
from promdif.estimators.methods.pctree.recurrence import Recurrence
from promdif.estimators.tables import build_table


class NodeRow(NamedTuple):
    """A row of `tree_nodes`."""

    node: int
    parent: int | None
    depth: int
    n: int
    is_leaf: bool
    condition: str | None
    rule: str
    loglik: float
    stop_reason: str | None
    split_covariate: str | None = None
    split_value: float | None = None
    split_levels: str | None = None
    effect_class: str | None = None
    material: bool = False
    recurrence: float | None = None
    covariate_recurrence: float | None = None


class ScoreTestRow(NamedTuple):
    """A row of `tree_tests`."""

    node: int
    covariate: str
    statistic: float
    p_value: float
    log10_p: float


class EffectRow(NamedTuple):
    """A row of `tree_effects`."""

    node: int
    covariate: str
    item: str
    measure: str
    estimate: float
    se: float
    size: float
    size_se: float
    p_value: float
    effect_class: str
    material: bool
    anchor: bool
    answers_higher: str
    answers_lower: str


def build_node_table(
    nodes: Sequence[Node], material: Collection[int], recurrence: Mapping[int, Recurrence]
) -> pd.DataFrame:
    """A row for each node. `material` and `recurrence` are keyed by node number."""
    rows = []
    for node in nodes:
        position = node.number, node.parent, len(node.path), round(node.n), node.split is None
        condition = str(node.conditions[node.path[-1].covariate]) if node.path else None
        row = NodeRow(*position, condition, node.rule, node.loglik, node.stop_reason)
        if node.split is not None:
            first, shares = node.split.sides[0], recurrence.get(node.number)
            row = row._replace(
                split_covariate=first.covariate,
                split_value=first.high if first.levels is None else None,
                split_levels=None if first.levels is None else ", ".join(first.levels),
                effect_class=node.effect_class,
                material=node.number in material,
                recurrence=shares.at_position if shares else None,
                covariate_recurrence=shares.anywhere if shares else None,
            )
        rows.append(row)
    return build_table(NodeRow, rows)


def build_test_table(nodes: Sequence[Node]) -> pd.DataFrame:
    """A row for each node and tested covariate."""
    rows = [
        ScoreTestRow(node.number, covariate, statistic, math.exp(log_p), log_p / math.log(10))
        for node in nodes
        for covariate, statistic, log_p in node.tests
    ]
    return build_table(ScoreTestRow, rows)


def build_effect_table(nodes: Sequence[Node], items: Sequence[str]) -> pd.DataFrame:
    """A row for each split and each item on which its sides can be compared."""
    rows = []
    for node in nodes:
        if node.split is None or node.effects is None:
            continue
        effects, name, classes = node.effects, node.split.covariate, node.effects.classes
        earlier = node.conditions.get(name)
        sides = [replace(side, or_missing=False) for side in node.split.sides]
        first, second = (
            str(side.intersect_condition(earlier) if earlier else side) for side in sides
        )
        sizes = np.array([effects.estimate, effects.se, effects.size, effects.size_se])
        sizes[~np.isfinite(sizes)] = np.nan
        for j in np.flatnonzero(~np.isnan(effects.estimate)).tolist():
            labels = node.number, name, items[j], "delta" if effects.binary[j] else "gamma"
            p_value = math.exp(min(effects.log_p[j], 0))
            verdict = p_value, classes[j], classes[j] != "A", effects.anchor[j]
            direction = (second, first) if effects.estimate[j] > 0 else (first, second)
            rows.append(EffectRow._make((*labels, *sizes[:, j], *verdict, *direction)))
    return build_table(EffectRow, rows)


def build_threshold_table(nodes: Sequence[Node], items: Sequence[str]) -> pd.DataFrame:
    """A row for each node, item and step that has an estimate."""
    estimates = np.array([node.thresholds for node in nodes])
    known = np.isfinite(estimates)
    node, item, step = known.nonzero()
    columns = {"node": node + 1, "item": np.array(items)[item], "step": step + 1}
    errors = np.array([node.errors for node in nodes])
    return pd.DataFrame({**columns, "estimate": estimates[known], "se": errors[known]})
