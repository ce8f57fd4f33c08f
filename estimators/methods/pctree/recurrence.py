"""How often each split recurs when the tree is regrown on subsamples.

Subsamples are drawn without replacement. A bootstrap sample repeats rows, which doubles the
variance that the score tests expect and makes them split on noise.
"""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from promdif.estimators.data.responses import group_rows
from promdif.estimators.errors import EstimationError
from promdif.estimators.inference.partial_credit.conditional import fit_score_counts
from promdif.estimators.methods.pctree.grow import NodeData, TreeSettings, grow_tree
from promdif.estimators.methods.pctree.nodes import Node
from promdif.estimators.types import Mapper

SUBSAMPLE_SHARE = 0.632

# The covariate and side of each split above a node, then the node's own covariate.
Position = tuple[tuple[tuple[str, bool], ...], str]


@dataclass(frozen=True)
class Recurrence:
    """Shares of the resampled trees that split on the covariate at this position, and anywhere."""

    at_position: float
    anywhere: float


def compute_split_recurrence(
    nodes: tuple[Node, ...],
    data: NodeData,
    settings: TreeSettings,
    resamples: int,
    seed: int,
    mapper: Mapper,
) -> dict[int, Recurrence]:
    """By node number."""
    positions = _get_positions(nodes)
    if not (resamples and positions):
        return {}
    if (data.rows.counts % 1).any():
        raise EstimationError("resampling needs whole counts")
    settings = replace(
        settings, min_size=math.ceil(SUBSAMPLE_SHARE * settings.min_size), binary=None
    )
    job = partial(_grow_resampled_tree, _sort_canonically(data), settings, seed)
    trees = list(mapper(job, range(resamples)))
    named = [{covariate for _, covariate in tree} for tree in trees]
    return {
        number: Recurrence(
            sum(position in tree for tree in trees) / resamples,
            sum(position[1] in covariates for covariates in named) / resamples,
        )
        for number, position in positions.items()
    }


def _sort_canonically(data: NodeData) -> NodeData:
    """Distinct rows, sorted, so that the draws depend on the people and not on their order."""
    widest_first = sorted(data.covariates, key=lambda covariate: -covariate.values.size)
    group, example = group_rows([*(entry.codes for entry in widest_first), *data.rows.codes.T])
    counts = np.zeros(group.size)
    counts[example] = np.bincount(group, data.rows.counts)
    return replace(data, rows=data.rows.replace_counts(counts)).take_rows(example)


def _grow_resampled_tree(
    data: NodeData, settings: TreeSettings, seed: int, index: int
) -> set[Position]:
    rng = np.random.default_rng([seed, index])
    counts = rng.binomial(data.rows.counts.astype(np.int64), SUBSAMPLE_SHARE).astype(np.float64)
    drawn = replace(data, rows=data.rows.replace_counts(counts)).take_rows(np.flatnonzero(counts))
    return set(
        _get_positions(
            grow_tree(drawn, fit_score_counts(drawn.rows.count_scores()), settings)
        ).values()
    )


def _get_positions(nodes: tuple[Node, ...]) -> dict[int, Position]:
    positions: dict[int, Position] = {}
    for node in nodes:
        if node.split is None:
            continue
        steps: tuple[tuple[str, bool], ...] = ()
        if node.parent is not None:
            ancestors, covariate = positions[node.parent]
            steps = (*ancestors, (covariate, node.number == node.parent + 1))
        positions[node.number] = steps, node.split.covariate
    return positions
