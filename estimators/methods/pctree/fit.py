"""The public entry to PCTree."""

import math
from typing import get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from promdif.estimators.data.alignment import align_rows
from promdif.estimators.data.responses import Responses
from promdif.estimators.data.score_counts import ScoredRows
from promdif.estimators.errors import EstimationError, NotEstimable
from promdif.estimators.inference.dif_effects import ALPHA
from promdif.estimators.inference.partial_credit.conditional import (
    fit_score_counts,
    require_estimates,
)
from promdif.estimators.methods.pctree.covariate import encode_covariates
from promdif.estimators.methods.pctree.grow import NodeData, TreeSettings, grow_tree
from promdif.estimators.methods.pctree.instability import OrderedTest
from promdif.estimators.methods.pctree.recurrence import compute_split_recurrence
from promdif.estimators.methods.pctree.result import PcTree
from promdif.estimators.types import Mapper


def fit_pctree(
    items: pd.DataFrame,
    covariates: pd.DataFrame,
    min_node_size: int | None = None,
    max_depth: int | None = None,
    *,
    counts: ArrayLike | None = None,
    alpha: float = ALPHA,
    ordered_test: OrderedTest = "levels",
    resamples: int = 0,
    seed: int = 0,
    mapper: Mapper = map,
) -> PcTree:
    """Find the groups, defined by covariates, whose PCM thresholds differ.

    A row with a missing covariate is excluded from that covariate's test, cut and effect sizes, and
    is assigned to the larger child.

    Args:
        items: (people, items), whole-number codes from 0; NaN is a missing answer.
        covariates: (people, covariates), aligned with `items` by index.
        min_node_size: by default, ten times the parameters per item.
        max_depth: the maximum number of levels of splits.
        counts: (people,), the frequency weight of each row.
        alpha: the level of each node's tests, adjusted for the covariates.
        ordered_test: test an ordered covariate for any difference, or for a trend.
        resamples: the number of subsamples on which to regrow the tree.
        seed: the seed of all random draws.
        mapper: a `map`-like function that runs the independent fits.
    """
    _check_options(min_node_size, max_depth, alpha, ordered_test, resamples)
    responses = Responses.from_frame(items, counts)
    covariates = align_rows(items.index, covariates, "covariates")
    data = _build_root_data(responses, covariates)
    overall = data.rows.count_scores()
    root = require_estimates(fit_score_counts(overall))
    min_size = min_node_size or math.ceil(10 * root.n_params / len(responses.names))
    binary = np.count_nonzero(overall.totals, axis=1) == 2
    settings = TreeSettings(min_size, max_depth, alpha, ordered_test, binary)
    nodes = grow_tree(data, root, settings)
    recurrence = compute_split_recurrence(nodes, data, settings, resamples, seed, mapper)
    tested = {test.covariate for test in nodes[0].tests}
    untested = tuple(str(name) for name in covariates.columns if str(name) not in tested)
    return PcTree(responses.names, nodes, min_size, recurrence, untested)


def _build_root_data(responses: Responses, covariates: pd.DataFrame) -> NodeData:
    usable = np.flatnonzero(responses.usable)
    if not usable.size:
        raise NotEstimable("nobody answered any item")
    encoded = encode_covariates(covariates, responses.counts)
    if not encoded:
        raise NotEstimable("a tree needs a covariate to split on")
    # Children keep this order, which spares each of them the costliest sort.
    widest = max(encoded, key=lambda covariate: covariate.values.size)
    in_order = usable[np.argsort(widest.codes[usable])]
    return NodeData(ScoredRows.encode_responses(responses), encoded).take_rows(in_order)


def _check_options(
    min_node_size: int | None,
    max_depth: int | None,
    alpha: float,
    ordered_test: str,
    resamples: int,
) -> None:
    if min_node_size is not None and min_node_size < 1:
        raise EstimationError(f"min_node_size must be 1 or more, got {min_node_size}")
    if max_depth is not None and max_depth < 0:
        raise EstimationError(f"max_depth must be 0 or more, got {max_depth}")
    if not 0 < alpha < 1:
        raise EstimationError(f"alpha must be between 0 and 1, got {alpha}")
    if ordered_test not in get_args(OrderedTest):
        raise EstimationError(f"ordered_test must be 'levels' or 'trend', got {ordered_test!r}")
    if resamples < 0:
        raise EstimationError(f"resamples must be 0 or more, got {resamples}")
