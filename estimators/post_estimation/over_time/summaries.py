"""The tables `trajectories`, `dropout` and `responders`, for everybody and for each level."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from promdif.estimators.data.moderators import MIN_GROUP_SIZE
from promdif.estimators.post_estimation.impact.comparisons import Group
from promdif.estimators.post_estimation.impact.estimates import ImpactEstimator
from promdif.estimators.post_estimation.over_time.panel import ABSENT, Panel, format_change
from promdif.estimators.types import Bools, Floats


class Subgroup(NamedTuple):
    """The rows in `mask`. `covariate` and `level` are None for everybody."""

    covariate: str | None
    level: str | None
    mask: Bools


class TrajectoryRow(NamedTuple):
    covariate: str | None
    level: str | None
    occasion: str
    position: int
    n: int
    raw_mean: float
    raw_se: float
    adjusted_mean: float
    adjusted_se: float


class DropoutRow(NamedTuple):
    covariate: str | None
    level: str | None
    occasion: str
    outcome: str
    n: int
    baseline_mean: float


class ResponderRow(NamedTuple):
    covariate: str | None
    level: str | None
    occasion: str
    direction: str
    mid: float
    n: int
    raw_share: float
    adjusted_share: float


def list_trajectory_rows(
    estimator: ImpactEstimator, panel: Panel, subgroup: Subgroup
) -> Iterator[TrajectoryRow]:
    """The subgroup's mean total at each occasion, among those who answered then."""
    for position, occasion in enumerate(panel.occasions, 1):
        indexes = np.flatnonzero(subgroup.mask & panel.get_occasion_mask(occasion))
        group = Group.select_rows(estimator.rows, indexes)
        if group.size < MIN_GROUP_SIZE:
            continue
        raw, raw_se = estimator.estimate_raw(((1.0, group),))
        bias = estimator.estimate_bias(((1.0, group),))
        adjusted = raw - bias.value, math.hypot(raw_se, estimator.draw_values(bias).std())
        labels = subgroup.covariate, subgroup.level, occasion, position
        yield TrajectoryRow(*labels, round(group.size), raw, raw_se, *adjusted)


def list_dropout_rows(
    estimator: ImpactEstimator, panel: Panel, subgroup: Subgroup, earlier: str, later: str
) -> Iterator[DropoutRow]:
    """How many of the subgroup's starters answered again, and how both had scored before."""
    before, has_left = panel.get_rows(earlier), panel.get_rows(later) == ABSENT
    is_starter = (before != ABSENT) & subgroup.mask[before]
    labels = subgroup.covariate, subgroup.level, format_change(earlier, later)
    for outcome, mask in (("stayed", ~has_left), ("dropped out", has_left)):
        group = Group.select_rows(estimator.rows, before[is_starter & mask])
        mean = float(group.shares @ estimator.totals[group.indexes])
        is_large = group.size >= MIN_GROUP_SIZE
        yield DropoutRow(*labels, outcome, round(group.size), mean if is_large else math.nan)


def list_responder_rows(
    panel: Panel,
    subgroup: Subgroup,
    pair: tuple[str, str],
    totals: Floats,
    adjusted_totals: Floats,
    mid: float,
) -> Iterator[ResponderRow]:
    """The shares whose total rose, and fell, by `mid` or more."""
    before, after = panel.select_pairs(*pair, subgroup.mask)
    group = Group.select_rows(panel.rows, after)
    if group.size < MIN_GROUP_SIZE:
        return
    for direction, sign in (("increase", 1), ("decrease", -1)):
        # A total stands for an interval one point wide. Without that, an adjustment of 0.01 would
        # reclassify everybody whose change is exactly `mid`.
        raw_share, adjusted_share = (
            float(group.shares @ np.clip(sign * (y[after] - y[before]) - math.ceil(mid) + 1, 0, 1))
            for y in (totals, adjusted_totals)
        )
        labels = subgroup.covariate, subgroup.level, format_change(*pair), direction
        yield ResponderRow(*labels, mid, round(group.size), raw_share, adjusted_share)
